"""Turns an incident into a scenario."""
