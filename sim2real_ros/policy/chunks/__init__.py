"""Plays one chunk of actions while the next is inferred."""
