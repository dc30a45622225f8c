"""The canary's schedule and comparison, beside the safety kernel."""
