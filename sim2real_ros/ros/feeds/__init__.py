"""Subscriptions to other people's topics, whatever their QoS. Start at feed.py."""
