"""Finds the fields of a log that are there but dead: they stand still while another field shows motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.joints import Array

Mask = NDArray[np.bool_]
# A field is dead once it has stood bit for bit while the other showed so much motion, in rad or m, and for
# so many seconds. A driver may repeat a slow sensor's value in between.
DEAD_AFTER, _SHORTEST = 0.3, 0.4
# Slower motion may be drift, or below a coarse sensor's resolution. Faster motion is a jump.
_CREEP, _JUMP = 0.05, 100.0
_MISSING = "is empty, invalid or marked as not given"


class Dead(NamedTuple):
    sensor: str
    # Such as `the velocity of knee`.
    field: str
    # Such as `does not change while the position does`.
    sign: str
    # By sample.
    when: Mask
    # Where it is in the sensor's row.
    columns: slice

    @property
    def is_missing(self) -> bool:
        return self.sign == _MISSING

    def sentence(self, where: str) -> str:
        share = "" if self.when.all() else f", in {max(self.when.mean(), 0.01):.0%} of the samples"
        return f"Dead field: {self.field} {where} {self.sign}{share}."


def rate_of(times: Array, values: Array) -> Array:
    """Of each column, from the sample before."""
    return np.diff(values, axis=0, prepend=values[:1]) / np.diff(times, prepend=-np.inf).clip(1e-6)[:, None]


def unrecorded(times: Array, recorded: Array, longest: float) -> Mask:
    """The `times` that are far from all `recorded` ones: in a gap of over `longest` s, or beyond an end."""
    longest = max(longest, 3 * float(np.median(np.diff(recorded))))
    before, after = (np.searchsorted(recorded, times, side) for side in ("right", "left"))
    last, following = np.append(times[:1], recorded)[before], np.append(recorded, times[-1:])[after]
    return np.asarray(following - last > longest)


def frozen(times: Array, values: Array, rates: Array, least: float = DEAD_AFTER, lag: float = 0.0) -> Mask:
    """The samples in which all columns of `values` stand, while `rates` add up to the `least` motion.

    The motion of the last `lag` seconds does not count, because it may not have come through yet.
    """
    speeds = np.abs(rates).max(axis=1, keepdims=True)
    steps = np.diff(times, prepend=times[:1]).clip(0, 1)[:, None]
    travel = np.cumsum(np.where((speeds > _CREEP) & (speeds < _JUMP), rates, 0.0) * steps, axis=0)
    ends = np.append(np.flatnonzero((values[1:] != values[:-1]).any(axis=1)) + 1, len(times))
    starts, dead = np.append(0, ends[:-1]), np.zeros(len(times), dtype=bool)
    long = (ends - starts > 3) & (times[ends - 1] - times[starts] >= _SHORTEST + lag)
    for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
        counted = travel[start : max(int(np.searchsorted(times, times[end - 1] - lag, "right")), start + 1)]
        # Less the largest step, so that one jump, as at a reset, is no motion.
        jump = np.abs(np.diff(counted, axis=0)).max(initial=0.0)
        dead[start:end] = np.ptp(counted, axis=0).max() - jump >= least
    return dead


class _Search:
    def __init__(self, sensor: str, times: Array, rows: Array) -> None:
        self._sensor, self._times, self._rows = sensor, times, rows
        self.found: list[Dead] = []

    def rate(self, columns: slice) -> Array:
        return rate_of(self._times, self._rows[:, columns])

    def check(self, field: str, columns: slice, rates: Array, other: str, lag: float = 0.0) -> None:
        values = self._rows[:, columns]
        missing = np.asarray(~np.isfinite(values).all(axis=1))
        if missing.mean() > 0.05:
            self.found.append(Dead(self._sensor, field, _MISSING, missing, columns))
        if (when := frozen(self._times, values, rates, lag=lag)).any():
            sign = f"{'does not change' if values[when].any() else 'stays 0'} while {other}"
            self.found.append(Dead(self._sensor, field, sign, when, columns))

    def check_rate(self, field: str, columns: slice, rates: Array, other: str) -> None:
        """A steady rate is right, if the motion is that rate."""
        values = self._rows[:, columns]
        unexplained = rates[:, : values.shape[1]] - values
        self.check(
            field, columns, np.where(np.abs(unexplained) > 0.5 * np.abs(values), unexplained, 0.0), other
        )


def dead_joint_fields(times: Array, rows: Array, joints: Sequence[str]) -> list[Dead]:
    """Rows of positions, velocities and efforts. The positions are continuous."""
    search, count = _Search("joint_states", times, rows), len(joints)
    efforts_work = np.nan_to_num(np.diff(rows[:, 2 * count :], axis=0)).any()
    for index, name in enumerate(joints):
        position, velocity, effort = (slice(at, at + 1) for at in range(index, 3 * count, count))
        # A stalled gripper may report the speed that it was told. Only a velocity that changes is measured.
        measured = rows[:, velocity] * (np.ptp(np.nan_to_num(rows[:, velocity])) > 0)
        search.check(f"the position of {name}", position, measured, "its velocity shows motion")
        moves = search.rate(position)
        if not (search.found and search.found[-1].columns == position):
            search.check_rate(f"the velocity of {name}", velocity, moves, "its position moves")
        # One joint's effort may rest at 0 or at its limit.
        if not efforts_work:
            search.check(f"the effort of {name}", effort, moves, "its position moves")
    return search.found


def dead_imu_fields(times: Array, rows: Array, turning: Array) -> list[Dead]:
    """Rows of continuous roll, pitch and yaw, angular velocity and acceleration. `turning` is odometry's."""
    search, angles, spin = _Search("imu", times, rows), slice(0, 3), slice(3, 6)
    by_others = np.nan_to_num(np.column_stack([rows[:, spin], turning]))
    search.check("the orientation", angles, by_others, "the robot turns")
    if not search.found:
        level = (np.abs(rows[:, :2]) < 0.3).all(axis=1, keepdims=True)
        search.check("the orientation's yaw", slice(2, 3), by_others[:, 2:] * level, "the robot turns")
    turns = np.where(np.isfinite(rates := search.rate(angles)), rates, 0.0)
    if any(each.when.all() for each in search.found):
        turns[:, 2] = by_others[:, 3]
    search.check_rate("the angular velocity", spin, turns, "the robot turns")
    search.check("the linear acceleration", slice(6, 9), turns[:, :2], "the robot tilts")
    return search.found


def dead_odometry_fields(times: Array, rows: Array) -> list[Dead]:
    """Rows of x, y, continuous yaw, the linear velocity in the base frame, and the yaw rate."""
    search, place, yaw = _Search("odom", times, rows), slice(0, 2), slice(2, 3)
    linear, angular = slice(3, 6), slice(6, 7)
    search.check("the pose's position", place, rows[:, 3:5], "the twist shows motion")
    search.check("the pose's orientation", yaw, rows[:, angular], "the twist shows turning")
    if not search.found:
        moves = search.rate(place) @ (1, 1j) * np.exp(-1j * rows[:, 2])
        # Whatever the frame of a twist that works, its speed is the pose's.
        speed = np.hypot(rows[:, 3], rows[:, 4])
        moves = np.where(np.abs(np.abs(moves) - speed) > 0.5 * speed, moves, rows[:, 3] + 1j * rows[:, 4])
        rates = np.column_stack([moves.real, moves.imag, rows[:, 5]])
        search.check_rate("the linear twist", linear, rates, "the pose moves")
        search.check_rate("the angular twist", angular, search.rate(yaw), "the pose turns")
    return search.found
