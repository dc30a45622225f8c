"""The robot file, and the state and command types."""
