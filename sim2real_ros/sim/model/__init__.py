"""The robot's model and its motors."""
