"""Time is an integer count of nanoseconds everywhere, so that lockstep runs repeat exactly."""

SECOND = 1_000_000_000


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)
