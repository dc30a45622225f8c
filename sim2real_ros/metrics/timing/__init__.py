"""Rates, latencies and clocks."""
