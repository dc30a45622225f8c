"""Whether a robot does what it is told, as ratios that a push or a slow response hardly changes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sim2real_ros.metrics.records.motion import RATIOS, FollowingRecord
from sim2real_ros.metrics.windows import RESPONSE_TIMES, Window

# With less than this, in m and rad, a ratio is mostly noise. One episode of many is judged only on more.
ENOUGH, ENOUGH_FOR_AN_EPISODE = 0.25, 1.0
# In m/s and rad/s. Good walkers drift by as much.
_LEAST_CHANGE, _LEAST_TURN = 0.1, 0.25
# In rad/s. And what a second with no turn commanded counts for: a shove's spin takes a few to average out.
_MOST_VEER, _STRAIGHT_SECOND = 0.3, 0.125


class Following:
    """Least-squares slopes of the velocity on the command, at the response time that fits best."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._velocity = np.zeros(2)
        self._commands = np.zeros((len(RESPONSE_TIMES), 2))
        # For each response time: velocity times command, and the command squared.
        self._travel, self._turn = np.zeros((2, 2, len(RESPONSE_TIMES)))
        self._distance = self._angle = self._straight = self._veered = 0.0

    def add(self, window: Window) -> None:
        if not (window.commands_before and math.isfinite(window.speed)):
            return
        seconds, velocity = window.seconds, np.array(window.velocity[:2])
        before = np.array(window.commands_before)
        commands, turns = before[:, :2], before[:, 2] * (np.abs(before[:, 2]) >= _LEAST_TURN)
        self._seconds += seconds
        self._velocity += velocity * seconds
        self._commands += commands * seconds
        self._travel += np.array([commands @ velocity, (commands**2).sum(1)]) * seconds
        self._distance += math.hypot(*commands[-1]) * seconds
        if math.isfinite(turning := window.velocity[2]):
            self._turn += np.array([turns * turning, turns**2]) * seconds
            self._angle += abs(float(turns[-1])) * seconds
            if not turns.any():
                self._straight += seconds
                self._veered += (turning - window.command[2]) * seconds

    def record(self) -> FollowingRecord:
        seconds = self._seconds or 1.0
        steady = np.array([self._commands @ self._velocity, (self._commands**2).sum(1)]) / seconds
        changes = self._travel - steady
        deviation = math.sqrt(max(changes[1].min(), 0.0) / seconds)
        change = deviation * seconds if deviation >= _LEAST_CHANGE else 0.0
        return FollowingRecord(
            speed_ratio=_slope(self._travel) if self._distance else None,
            commanded_distance=self._distance,
            change_ratio=_slope(changes) if change else None,
            commanded_change=change,
            turn_ratio=_slope(self._turn) if self._angle else None,
            commanded_turn=self._angle,
            veer=abs(self._veered) / self._straight if self._straight else None,
            commanded_straight=self._straight * _STRAIGHT_SECOND,
        )


def _slope(sums: Any) -> float:
    fits = ((both / math.sqrt(square), both / square) for both, square in sums.T.tolist() if square > 0)
    return float(max(fits)[1])


def pooled(records: Sequence[FollowingRecord]) -> FollowingRecord:
    """Of several runs, each weighted by its commands."""
    found = FollowingRecord()
    for ratio, amount in RATIOS.items():
        pairs = [(value, getattr(e, amount)) for e in records if (value := e.ratio(ratio)) is not None]
        total = math.fsum(weight for _, weight in pairs)
        setattr(found, amount, total)
        setattr(found, ratio, math.fsum(value * weight for value, weight in pairs) / total if total else None)
    return found


def findings(
    record: FollowingRecord, least: float, enough: float = ENOUGH, of_an_operator: bool = True
) -> Iterator[tuple[bool, str]]:
    """Whether each ratio that can be judged is within its limits, and a sentence about it.

    Commands that are not an operator's are another policy's. A candidate may well be faster than that, or
    take another way.
    """
    if (speed := record.ratio("speed_ratio", enough)) is None or not least:
        pass
    elif of_an_operator:
        limits = f"it must be {least:.0%} to {1 / least:.0%}"
        yield least <= speed <= 1 / least, f"The robot reached {speed:z.0%} of the commanded speed; {limits}."
    else:
        limits = f"it must be at least {least:.0%}"
        text = f"The robot reached {speed:z.0%} of the speed that the incumbent asked for; {limits}."
        yield least <= speed, text
    for ratio, what in (("change_ratio", "changes of speed"), ("turn_ratio", "turns")):
        if least and of_an_operator and (value := record.ratio(ratio, enough)) is not None:
            limits = f"it must be at least {least / 2:.0%}"
            text = f"The robot made {value:z.0%} of the commanded {what}; {limits}."
            yield value >= least / 2, text
    # Going straight is what a robot that stands does too, so this is no finding in its favour.
    veer = record.ratio("veer", enough) or 0.0
    if least and of_an_operator and speed is not None and veer > _MOST_VEER:
        text = f"The robot turned at {veer:.2f} rad/s that nobody commanded; the limit is {_MOST_VEER:g}."
        yield False, text
