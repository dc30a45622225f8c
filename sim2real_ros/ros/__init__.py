"""What the nodes share: QoS, parameters, subscriptions and the event loop."""
