"""Notices our own commands coming back as input, through any node, by their exact bits.

The graph cannot settle this: a driver that also publishes a remote's sticks looks just like a relay.
"""

import math
from collections import deque

import numpy as np

from sim2real_ros.robot.commands import Command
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
    operated = robot.topic("operator") and (robot.topic("intervention") or not it.fixed_command)
    steers = robot.kind.manual_command((0.0, 0.0, 0.0)) is not None
    return ["operator"] * bool(operated and steers) + ["incumbent"] * bool(it.outside)


def marked(command: Command, robot: Robot) -> Command:
    """An operator's command comes back as it was. The sign of a zero on an unused axis tells it apart."""
    return np.where((robot.highest == 0) & (command == 0), -command, command)


def _note(times: dict[bytes, int], value: bytes, now: int) -> None:
    times.pop(value, None)
    times[value] = now
    if len(times) > _REMEMBERED:
        del times[next(iter(times))]


class Echo:
    """An echo is a change of the input to a value that we have just sent first."""

    def __init__(self, robot: Robot, key: str) -> None:
        self._robot, self._key = robot, key
        # A node that reads our commands and publishes this input. With one, a single echo is enough.
        self.suspect: str | None = None
        self._ours: dict[bytes, int] = {}
        self._theirs: dict[bytes, int] = {}
        self._last_sent = self._last_heard = b""
        self._echoes: deque[int] = deque(maxlen=_ENOUGH)

    def note_sent(self, command: Command, now: int, is_marked: bool = False) -> None:
        value = self._robot.kind.as_driven(command).tobytes()
        theirs = now - self._theirs.get(value, -math.inf) < _THEIRS
        if (
            value != self._last_sent
            and command.any()
            and not (value == self._last_heard or (theirs and not is_marked))
        ):
            _note(self._ours, value, now)
        self._last_sent = value

    def hear(self, command: Command, now: int) -> Event | None:
        value = command.tobytes()
        changed, self._last_heard = value != self._last_heard, value
        _note(self._theirs, value, now)
        if not changed or now - self._ours.pop(value, -math.inf) > _ROUND_TRIP:
            return None
        self._echoes.append(now)
        if not self.suspect and (len(self._echoes) < _ENOUGH or now - self._echoes[0] > _COUNTS):
            return None
        return Event("command_loop", loop_through(self.suspect or "another node", self._robot, self._key))


def loop_through(nodes: str, robot: Robot, key: str) -> str:
    return (
        f"what is sent on {robot.topic('command')} comes back through {nodes} on {robot.topic(key)}, which "
        f"is `topics.{key}` in {robot.path.name}. Name a topic there that only the {key} publishes"
    )
