"""The costs of a stretch of driving, as a run's figures, a gate and a canary's comparison all read them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from sim2real_ros.metrics.windows import Window


class Cost(NamedTuple):
    # Its name among a result's metrics.
    metric: str
    sensors: tuple[str, ...]
    squared: Callable[[Window], float]
    # Added before two are compared, so that two costs near 0 compare as equal.
    floor: float


COSTS = {
    "tracking_error": Cost(
        "tracking_error", ("odom", "operator"), lambda w: math.dist(w.velocity[:2], w.command[:2]) ** 2, 0.01
    ),
    "time_per_metre": Cost("time_per_metre", ("odom",), lambda w: (w.speed + 0.05) ** -2, 0.0),
    "tilt": Cost("tilt_rms", ("imu",), lambda w: w.tilt_squared, 0.05),
    "tilt_rate": Cost("tilt_rate_rms", ("imu",), lambda w: w.tilt_rate_squared, 0.2),
    "effort": Cost("effort_rms", ("joint_states",), lambda w: w.effort_squared, 0.1),
}


class Costs:
    """Each is the RMS over the windows in which it is known."""

    def __init__(self) -> None:
        self._squares, self._seconds = dict.fromkeys(COSTS, 0.0), dict.fromkeys(COSTS, 0.0)

    def add(self, window: Window) -> None:
        for name, cost in COSTS.items():
            if math.isfinite(squared := cost.squared(window)):
                self._squares[name] += squared * window.seconds
                self._seconds[name] += window.seconds

    def of(self, name: str) -> float | None:
        return math.sqrt(self._squares[name] / self._seconds[name]) if self._seconds[name] else None

    def record(self) -> dict[str, float | None]:
        return {cost.metric: self.of(name) for name, cost in COSTS.items()}
