"""An envelope from the incumbent's peaks."""

from collections.abc import Iterable, Mapping

# Factors on the largest value seen. The body moves much alike under any good policy.
# How fast joints and commands move differs from gait to gait.
MARGINS = {"tilt": 1.6, "tilt_rate": 1.8, "speed": 1.5, "joint_speed": 2.0, "command_rate": 2.0}


def calibrated(peaks: Iterable[Mapping[str, float]], widen: float = 1.0) -> dict[str, float]:
    runs = list(peaks)
    largest = {name: max((run.get(name, 0.0) for run in runs), default=0.0) for name in MARGINS}
    return {name: float(f"{peak * MARGINS[name] * widen:.3g}") for name, peak in largest.items() if peak > 0}
