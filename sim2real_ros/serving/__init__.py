"""Policies behind openpi's protocol."""
