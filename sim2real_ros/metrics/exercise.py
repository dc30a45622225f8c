"""What a stretch of driving exercised, and whether that is enough to say anything about a policy."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.metrics.following import Following, pooled
from sim2real_ros.metrics.windows import Window
from sim2real_ros.robot.commands import AXES, STANDSTILL
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

# In m/s and rad: less than this may be a sensor's noise.
MOVING = 0.02
NOTHING = "nothing"
Facts = Mapping[str, Any]
_SUMMED = ("travel", "travel_on_command", "commanded_seconds")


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
        self._ranges = [
            (min(*pair, e), max(*pair, e)) for pair, e in zip(ranges, window.command, strict=True)
        ]
        self._commanded += window.seconds * is_commanded(window)
        self._following.add(window)
        if math.isfinite(window.speed):
            self._measured += window.seconds
            self._distance += window.speed * window.seconds
        if window.speed >= MOVING:
            self._travel += window.speed * window.seconds
            self._travel_on_command += window.speed * window.seconds * is_commanded(window)

    def record(self) -> dict[str, Any]:
        measured, ranges = self._measured, zip(AXES, self._ranges, strict=False)
        return {
            "distance": self._distance if measured else None,
            "mean_speed": self._distance / measured if measured else None,
            "travel": self._travel if measured else None,
            "travel_on_command": self._travel_on_command if measured else None,
            "commanded_seconds": self._commanded,
            "commands": {axis: [round(low, 6), round(high, 6)] for axis, (low, high) in ranges},
            "joint_range": self.joints.value,
        } | self._following.record()


class Purpose(NamedTuple):
    """What the policy is for, as far as its contract and its robot tell."""

    travels: bool = False
    reads_commands: bool = False
    navigates: bool = False


def purpose_of(sensors: Collection[str], robot: Robot) -> Purpose:
    """`sensors` are those that the policy reads."""
    navigates, commanded = "goal" in sensors or "path" in sensors, "operator" in sensors
    return Purpose(
        robot.kind.always_travels or navigates or commanded, commanded and not navigates, navigates
    )


def command_range(commands: Mapping[str, list[float]]) -> float | None:
    return max((high - low for low, high in commands.values()), default=None)


def facts_of(record: Facts, seconds: float | None, purpose: Purpose) -> dict[str, Any]:
    """From an Exercise's record. The drift of a robot that was told to stand is no distance."""
    commands = record.get("commands") or {}
    return {
        "seconds": seconds,
        "travels": purpose.travels,
        "distance": record.get("travel_on_command" if purpose.reads_commands else "travel"),
        "commands": commands,
        "command_range": command_range(commands),
        "joint_range": record.get("joint_range"),
    }


def together(records: Iterable[Facts]) -> dict[str, Any]:
    """Several Exercises' records as one."""
    records, commands = list(records), dict[str, list[float]]()

    def known(name: str) -> list[float]:
        return [each[name] for each in records if each.get(name) is not None]

    for axis, pair in (item for each in records for item in each.get("commands", {}).items()):
        commands[axis] = [min(pair + commands.get(axis, [])), max(pair + commands.get(axis, []))]
    sums = {name: math.fsum(known(name)) if known(name) else None for name in _SUMMED}
    return (
        sums
        | pooled(records)
        | {"commands": commands, "joint_range": max(known("joint_range"), default=None)}
    )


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


class Minimum(NamedTuple):
    # None where the user has set none. The default then applies, if the amount was measured.
    given: float | None
    default: float
    # Where it is set.
    key: str


def shortfalls(facts: Facts, minimums: Mapping[str, Minimum]) -> Iterator[str]:
    """Each as a phrase. By default a robot that travels must have travelled, and any other have moved."""
    by_distance = bool(facts.get("travels")) and facts.get("distance") is not None
    idle = "joint_range" if by_distance else "distance"
    for name, (given, default, key) in minimums.items():
        value = facts.get(name)
        least = given if given is not None else 0.0 if name == idle or value is None else default
        if least and value is None:
            yield f"no measured {name.replace('_', ' ')}, and {key} is {least:g}"
        elif value is not None and not value >= least * (1 - 1e-6):
            yield f"only {_amount(name, value)}, and {key} is {least:g}"


def summary(facts: Facts) -> str:
    amounts = (
        "seconds",
        "distance" if facts.get("travels") and facts.get("distance") is not None else "joint_range",
    )
    parts = [_amount(name, facts[name]) for name in amounts if facts.get(name) is not None]
    ranges = [
        f"{axis} {low:.2g}" + f" to {high:.2g}" * (high > low)
        for axis, (low, high) in (facts.get("commands") or {}).items()
        if low or high
    ]
    parts += [f"commands of {', '.join(ranges)}"] if ranges else []
    if (decided := facts.get("comparisons")) is not None:
        parts.append(f"{decided:.0f} comparison{'s' * (decided != 1)} decided")
    return "; ".join(parts) or NOTHING
