"""The policy contract, and running a model by it."""
