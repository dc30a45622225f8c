"""Keeps the simulation true to the floor: fits, worlds, drift, and incidents as scenarios."""
