"""What a stretch of driving exercised, and whether that is enough to say anything about a policy."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import UNSET

from sim2real_ros.metrics.following import Following, pooled
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.motion import ExerciseRecord, ExerciseSummary, ExerciseTotals, Purpose
from sim2real_ros.metrics.windows import Window
from sim2real_ros.robot.commands import AXES, STANDSTILL
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

# In m/s and rad: less than this may be a sensor's noise.
MOVING = 0.02
NOTHING = "nothing"


def is_commanded(window: Window) -> bool:
    return max(map(abs, window.command)) >= STANDSTILL


class JointRange:
    """How far the joint that moved most has moved between its extremes."""

    def __init__(self) -> None:
        self._extremes: tuple[Array, Array] | None = None

    def add(self, position: Array) -> None:
        low, high = self._extremes or (position, position)
        self._extremes = np.fmin(low, position), np.fmax(high, position)

    @property
    def value(self) -> float | None:
        spans = (self._extremes[1] - self._extremes[0]).tolist() if self._extremes else []
        return max(filter(math.isfinite, spans), default=None)


class Exercise:
    def __init__(self) -> None:
        self.joints, self._following = JointRange(), Following()
        self._measured = self._distance = self._commanded = self._travel = self._travel_on_command = 0.0
        self._ranges: list[tuple[float, float]] = []

    def add(self, window: Window) -> None:
        ranges = self._ranges or [(each, each) for each in window.command]
        axes = zip(ranges, window.command, strict=True)
        self._ranges = [(min(low, value), max(high, value)) for (low, high), value in axes]
        self._commanded += window.seconds * is_commanded(window)
        self._following.add(window)
        if math.isfinite(window.speed):
            self._measured += window.seconds
            self._distance += window.speed * window.seconds
        if window.speed >= MOVING:
            self._travel += window.speed * window.seconds
            self._travel_on_command += window.speed * window.seconds * is_commanded(window)

    def record(self) -> ExerciseRecord:
        ranges = zip(AXES, self._ranges, strict=False)
        record = recast(self._following.record(), ExerciseRecord, joint_range=self.joints.value)
        record.commanded_seconds = self._commanded
        record.commands = {axis: [round(low, 6), round(high, 6)] for axis, (low, high) in ranges}
        if self._measured:
            record.distance, record.mean_speed = self._distance, self._distance / self._measured
            record.travel, record.travel_on_command = self._travel, self._travel_on_command
        return record


def purpose_of(sensors: Collection[str], robot: Robot) -> Purpose:
    """`sensors` are those that the policy reads."""
    navigates, commanded = "goal" in sensors or "path" in sensors, "operator" in sensors
    travels = robot.kind.always_travels or navigates or commanded
    return Purpose(travels, commanded and not navigates, navigates)


def summarise(record: ExerciseTotals, seconds: float | None, purpose: Purpose) -> ExerciseSummary:
    """The drift of a robot that was told to stand is no distance."""
    distance = record.travel_on_command if purpose.reads_commands else record.travel
    widest = max((high - low for low, high in record.commands.values()), default=None)
    return ExerciseSummary(seconds, purpose.travels, distance, record.commands, widest, record.joint_range)


def together(records: Iterable[ExerciseTotals]) -> ExerciseTotals:
    """Several runs as one."""
    records = list(records)
    total = recast(pooled(records), ExerciseTotals)
    for axis, pair in (item for each in records for item in each.commands.items()):
        both = pair + total.commands.get(axis, [])
        total.commands[axis] = [min(both), max(both)]
    for name in ("travel", "travel_on_command", "commanded_seconds", "joint_range"):
        if known := [value for each in records if (value := getattr(each, name)) is not None]:
            setattr(total, name, max(known) if name == "joint_range" else math.fsum(known))
    return total


# How each amount is written.
_AMOUNTS = {
    "seconds": "{} s under the policy",
    "distance": "{} m of travel",
    "command_range": "a range of commands of {}",
    "joint_range": "{} rad of joint motion",
    "comparisons": "{} comparisons decided",
    "link_delay": "a link delay of {} s",
}


def _amount(name: str, value: float) -> str:
    return _AMOUNTS[name].format(f"{value:.3g}" if value < 100 else f"{value:.0f}")


class ExerciseAmounts(Protocol):
    """A run's summary, or a signed result's."""

    @property
    def travels(self) -> bool: ...
    @property
    def distance(self) -> float | None: ...


class Minimum(NamedTuple):
    # None where the user has set none. The default then applies, if the amount was measured.
    given: float | None
    default: float
    # Where it is set.
    key: str


def shortfalls(amounts: ExerciseAmounts, minimums: Mapping[str, Minimum]) -> Iterator[str]:
    """Each as a phrase. By default a robot that travels must have travelled, and any other have moved."""
    idle = "joint_range" if amounts.travels and amounts.distance is not None else "distance"
    for name, (given, default, key) in minimums.items():
        value = getattr(amounts, name)
        least = given if given is not None else 0.0 if name == idle or value is None else default
        if least and value is None:
            yield f"no measured {name.replace('_', ' ')}, and {key} is {least:g}"
        elif value is not None and not value >= least * (1 - 1e-6):
            yield f"only {_amount(name, value)}, and {key} is {least:g}"


def in_words(summary: ExerciseSummary) -> str:
    moved = "distance" if summary.travels and summary.distance is not None else "joint_range"
    parts = [_amount(name, e) for name in ("seconds", moved) if (e := getattr(summary, name)) is not None]
    ranges = [
        f"{axis} {low:.2g}" + f" to {high:.2g}" * (high > low)
        for axis, (low, high) in summary.commands.items()
        if low or high
    ]
    parts += [f"commands of {', '.join(ranges)}"] if ranges else []
    if (decided := summary.comparisons) is not UNSET:
        parts.append(f"{decided:.0f} comparison{'s' * (decided != 1)} decided")
    return "; ".join(parts) or NOTHING
