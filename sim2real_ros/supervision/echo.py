"""Notices our own commands coming back as input, through any node, by their exact bits.

The graph cannot settle this: a driver that also publishes a remote's sticks looks just like a relay.
"""

import math
from collections import deque

import numpy as np

from sim2real_ros.robot.commands import INCUMBENT, OPERATOR, Applied, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.events import Event

# The longest way round; how long an input's value is still its own; and how long an echo counts.
_ROUND_TRIP, _THEIRS, _COUNTS = SECOND // 2, SECOND, 5 * SECOND
_REMEMBERED, _ENOUGH = 512, 3


def inputs_like_commands(it: Situation) -> list[str]:
    """The keys of `topics` that are read, and on which a command would fit."""
    robot = it.robot
    operated = robot.topic(OPERATOR) and (robot.topic("intervention") or not it.fixed_command)
    steers = robot.kind.manual_command((0.0, 0.0, 0.0)) is not None
    return [OPERATOR] * bool(operated and steers) + [INCUMBENT] * bool(it.outside)


def loop_through(nodes: str, robot: Robot, key: str) -> str:
    return (
        f"what is sent on {robot.topic('command')} comes back through {nodes} on {robot.topic(key)}, which "
        f"is `topics.{key}` in {robot.path.name}. Name a topic there that only the {key} publishes"
    )


def _marked(velocity: Command, robot: Robot) -> Command:
    """The same to a driver, in other bits: the other zero on an unused axis, or else one last place less."""
    unused = (robot.highest == 0) & (velocity == 0)
    return np.where(unused, -velocity, velocity) if unused.any() else np.nextafter(velocity, 0.0)


def _note(times: dict[bytes, int], value: bytes, now: int) -> None:
    times.pop(value, None)
    times[value] = now
    if len(times) > _REMEMBERED:
        del times[next(iter(times))]


class _Input:
    """An echo is a change of the input to a value that we have just sent first."""

    def __init__(self) -> None:
        self._ours: dict[bytes, int] = {}
        self._theirs: dict[bytes, int] = {}
        self._last = b""
        self.echoes: deque[int] = deque(maxlen=_ENOUGH)

    def note_sent(self, value: bytes, now: int, is_marked: bool) -> None:
        if value != self._last and (is_marked or now - self._theirs.get(value, -math.inf) >= _THEIRS):
            _note(self._ours, value, now)

    def is_looped(self, value: bytes, now: int) -> bool:
        changed, self._last = value != self._last, value
        _note(self._theirs, value, now)
        if not changed or now - self._ours.pop(value, -math.inf) > _ROUND_TRIP:
            return False
        self.echoes.append(now)
        return len(self.echoes) == _ENOUGH and now - self.echoes[0] <= _COUNTS


class LoopWatch:
    def __init__(self, robot: Robot, keys: list[str]) -> None:
        self._robot, self.inputs = robot, {key: _Input() for key in keys}
        # By key, the nodes that the graph shows between our commands and that input.
        self.suspects: dict[str, str] = {}
        self._last_sent = b""
        self._was_marked = False

    def outgoing(self, applied: Applied, now: int) -> Applied:
        command, kind = applied.command, self._robot.kind
        if command is None or not self.inputs:
            return applied
        # What we pass on would come back as it came. And one echo may be chance, so it is put to the test.
        echoed = any(each.echoes and now - each.echoes[-1] < _ROUND_TRIP for each in self.inputs.values())
        wanted = applied.source in self.inputs or (echoed and not self._was_marked)
        self._was_marked = wanted and any(kind.velocity_in(command) or ())
        if self._was_marked:
            command = _marked(command, self._robot)
        if (value := kind.as_driven(command).tobytes()) != self._last_sent and command.any():
            for each in self.inputs.values():
                each.note_sent(value, now, self._was_marked)
        self._last_sent = value
        return applied._replace(command=command)

    def hear(self, key: str, command: Command, now: int) -> Event | None:
        if key not in self.inputs or not self.inputs[key].is_looped(command.tobytes(), now):
            return None
        return Event("command_loop", loop_through(self.suspects.get(key, "another node"), self._robot, key))
