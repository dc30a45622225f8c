"""Imports what a motion tracker has besides its network: the clip, the anchor and a standing policy."""
