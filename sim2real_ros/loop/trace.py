"""A run as frames, in bounded memory: all of it thinned, and every tick around the moments that matter."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.metrics.body_watch import WATCHED
from sim2real_ros.metrics.quantities import QUANTITIES, yaw_rate
from sim2real_ros.metrics.records.trace import ChannelTrace, Column, QuantityTrace, TraceRecord
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, COMPARED, INCUMBENT, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.envelope import Reading

MOST_FRAMES, MOST_MOMENTS = 1500, 4
BEFORE, AFTER = 4 * SECOND, 2 * SECOND
# A little under a tick at 50 Hz, so that jitter drops none of those.
_SHORTEST_GAP = SECOND // 80
_QUANTITIES = (*QUANTITIES, *WATCHED)
_SLOT = {name: 4 + 2 * index for index, name in enumerate(_QUANTITIES)}
_SCALARS = 4 + 2 * len(_QUANTITIES)
Frame = tuple[int, NDArray[np.float32]]


@dataclass(slots=True)
class _Moment:
    weight: float
    until: int
    frames: list[Frame]


def _column(values: NDArray[np.float32]) -> Column:
    """Empty if nothing was ever known."""
    known = np.isfinite(values)
    rounded = np.where(known, values, 0).astype(float).round(4).tolist()
    return (
        [each if ok else None for each, ok in zip(rounded, known.tolist(), strict=True)]
        if known.any()
        else []
    )


class Trace:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._kind, self._width = robot, robot.kind, len(robot.kind.channels)
        self._nothing = np.full(robot.lowest.size, np.nan)
        # Which of position, velocity and effort each channel shows. A policy's first command settles it.
        self._quantities = np.zeros(self._width, dtype=np.int64)
        self._learned_at: int | None = None
        self._cells = self._cells_for(self._quantities)
        self._thinned: list[Frame] = []
        self._recent: deque[Frame] = deque()
        self._moments: list[_Moment] = []
        self._stride, self._count = 1, 0

    def _cells_for(self, quantities: NDArray[np.int64]) -> NDArray[np.int64]:
        """Of what `add` joins: the scalars, a base's velocity, the joints' three readings, three commands."""
        joints, columns = len(self._robot.joints), np.arange(self._width)
        in_a_command = columns if self._kind.takes_twist else quantities * self._width + columns
        readings, commands = _SCALARS + 3, _SCALARS + 3 + 3 * joints
        measured = (_SCALARS if self._kind.takes_twist else readings) + in_a_command
        targets = (commands + index * self._nothing.size + in_a_command for index in range(3))
        return np.concatenate([np.arange(_SCALARS), readings + np.arange(joints), measured, *targets])

    def _learn(self, stamp: int, command: Command, state: RobotState) -> None:
        driven = self._kind.as_driven(command)
        if np.isfinite(driven).all():
            quantities = self._kind.compare(driven, driven, state.joint_position, state.joint_velocity)[0]
            rows = self._kind.rows
            self._quantities = np.full(self._width, rows[0]) if len(rows) == 1 else quantities
            self._cells, self._learned_at = self._cells_for(self._quantities), stamp

    def add(
        self,
        stamp: int,
        state: RobotState,
        sent: Command | None,
        proposed: Mapping[str, Command | None],
        readings: Iterable[Reading] = (),
    ) -> None:
        recent = self._recent
        if recent and abs(stamp - recent[-1][0]) < _SHORTEST_GAP:
            return
        commands = sent, proposed.get(INCUMBENT), proposed.get(CANDIDATE)
        if (
            self._learned_at is None
            and (first := next((e for e in commands[1:] if e is not None), None)) is not None
        ):
            self._learn(stamp, first, state)
        q = (
            rotations.from_rpy(0.0, 0.0, state.pose[2])
            if math.isnan(state.orientation[3])
            else state.orientation
        )
        scalars = [*q, *[math.nan] * (_SCALARS - 4), *state.linear_velocity[:2], yaw_rate(state)]
        for name, value, limit in readings:
            scalars[_SLOT[name] : _SLOT[name] + 2] = value, limit
        parts = (self._nothing if each is None else each.ravel() for each in commands)
        joined = np.concatenate(
            (scalars, state.joint_position, state.joint_velocity, state.joint_effort, *parts)
        )
        self._keep((stamp, joined.take(self._cells).clip(-1e30, 1e30).astype(np.float32)))

    def _keep(self, frame: Frame) -> None:
        stamp, recent = frame[0], self._recent
        recent.append(frame)
        while not 0 <= stamp - recent[0][0] <= BEFORE:
            recent.popleft()
        for moment in self._moments:
            if 0 <= moment.until - stamp <= AFTER and len(moment.frames) < MOST_FRAMES // 3:
                moment.frames.append(frame)
        if self._count % self._stride == 0:
            self._thinned.append(frame)
            if len(self._thinned) > MOST_FRAMES:
                self._thinned, self._stride = self._thinned[::2], 2 * self._stride
        self._count += 1

    def mark(self, stamp: int, weight: float = 0.0) -> None:
        """Keeps the ticks around it, if it is among the weightiest moments. Of equal ones, the first stay."""
        if near := next((each for each in self._moments if 0 <= each.until - stamp <= AFTER), None):
            near.weight = max(near.weight, weight)
            return
        moments = [*self._moments, _Moment(weight, stamp + AFTER, list(self._recent))]
        self._moments = sorted(moments, key=lambda each: -each.weight)[:MOST_MOMENTS]

    def record(self) -> TraceRecord | None:
        kept = dict((*self._thinned, *self._recent, *(e for moment in self._moments for e in moment.frames)))
        if not kept:
            return None
        stamps, width = sorted(kept), self._width
        columns = np.array([kept[each] for each in stamps]).T
        scalars, joints, channels = np.split(columns, [_SCALARS, _SCALARS + len(self._robot.joints)])
        channels = channels.reshape(4, width, -1)
        if not self._kind.takes_twist:
            # Until then they were positions.
            channels[
                np.ix_(np.ones(4, bool), self._quantities > 0, np.array(stamps) < (self._learned_at or 0))
            ] = np.nan
        named = enumerate(zip(self._kind.channels, self._quantities.tolist(), strict=True))
        return TraceRecord(
            stamps,
            list(map(_column, scalars[:4])),
            list(map(_column, joints)),
            [
                ChannelTrace(name, COMPARED[e], self._kind.unit(e, index), *map(_column, channels[:, index]))
                for index, (name, e) in named
            ],
            [
                QuantityTrace(name, values, _column(scalars[slot + 1]))
                for name, slot in _SLOT.items()
                if (values := _column(scalars[slot]))
            ],
        )
