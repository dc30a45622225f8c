"""What the robot did: falls, speed and how well it followed the operator."""

import math
from typing import Any

from sim2real_ros.metrics.quantities import QUANTITIES, ground_velocity
from sim2real_ros.metrics.series import Series
from sim2real_ros.robot import rotations
from sim2real_ros.robot.settings import Fall
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND

# Velocities are averaged over about a stride first, so that swaying on the spot is not speed.
WINDOW = SECOND // 2


def fall_in(state: RobotState, rule: Fall) -> tuple[str, float, float] | None:
    """The quantity, value and limit by which the robot has fallen."""
    if rule.tilt and (tilt := rotations.tilt(state.orientation)) > rule.tilt:
        return "tilt", tilt, rule.tilt
    if rule.height and state.height < rule.height:
        return "height", state.height, rule.height
    return None


class Motion:
    def __init__(self, rule: Fall, settling: int) -> None:
        self._rule, self._settling = rule, settling
        self._peaks: dict[str, float] = {}
        self.falls: list[dict[str, Any]] = []
        self._down = False
        self._first_stamp: int | None = None
        self._stamp = 0
        self._driven = 0
        self._watched_for_falls = False
        self._max_tilt = -math.inf
        self._window_time = 0
        self._window = [0.0] * 4
        self._timed = self._distance = self._squared_error = 0.0
        self._series = Series("tilt", "speed", "asked", "x", "y")

    def add(self, stamp: int, state: RobotState, driven: bool, answerable: bool = False) -> None:
        """Only time in which a policy had authority counts, and falls then or while it is `answerable`."""
        elapsed = 0 if self._first_stamp is None else min(max(stamp - self._stamp, 0), WINDOW)
        self._first_stamp = self._first_stamp or stamp
        self._stamp = stamp
        tilt = rotations.tilt(state.orientation)
        forward, left = ground_velocity(state)
        self._series.add(stamp, tilt, forward, state.operator[0], state.pose[0], state.pose[1])
        fall = fall_in(state, self._rule)
        if (driven or answerable) and fall and not self._down and len(self.falls) < 1000:
            self.falls.append({"stamp": stamp, "quantity": fall[0], "value": fall[1], "limit": fall[2]})
        self._down = fall is not None
        if not driven:
            return
        self._driven += elapsed
        for name, (_, measure) in QUANTITIES.items() if self._driven > self._settling else ():
            if self._peaks.get(name, 0.0) < (value := measure(state)) < math.inf:
                self._peaks[name] = value
        if math.isfinite(tilt):
            self._watched_for_falls = True
            self._max_tilt = max(self._max_tilt, tilt)
        if not self._down and math.isfinite(forward + left + state.operator[0] + state.operator[1]):
            self._add_velocity(elapsed, (forward, left, *state.operator[:2]))

    def _add_velocity(self, elapsed: int, values: tuple[float, ...]) -> None:
        self._window = [total + value * elapsed for total, value in zip(self._window, values, strict=True)]
        self._window_time += elapsed
        if self._window_time >= WINDOW:
            forward, left, asked_forward, asked_left = (total / self._window_time for total in self._window)
            seconds = self._window_time / SECOND
            self._timed += seconds
            self._distance += math.hypot(forward, left) * seconds
            self._squared_error += ((forward - asked_forward) ** 2 + (left - asked_left) ** 2) * seconds
            self._window, self._window_time = [0.0] * 4, 0

    def record(self) -> dict[str, Any]:
        timed = self._timed
        return {
            "origin": self._first_stamp,
            "end": self._stamp,
            "driven_seconds": self._driven / SECOND,
            "falls": self.falls if self._watched_for_falls else None,
            "max_tilt": self._max_tilt if self._watched_for_falls else None,
            "peaks": self._peaks,
            "distance": self._distance if timed else None,
            "mean_speed": self._distance / timed if timed else None,
            "tracking_error": math.sqrt(self._squared_error / timed) if timed else None,
            "series": self._series.record(),
        }
