"""Bags, the flight recorder, and a site's incidents."""
