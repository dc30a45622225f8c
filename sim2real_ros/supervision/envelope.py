"""The states in which a candidate may drive."""

import math

from sim2real_ros.metrics.quantities import QUANTITIES, command_rate
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import Event


class EnvelopeCheck:
    def __init__(self, limits: dict[str, float]) -> None:
        self._limits = [
            (name, QUANTITIES[name][1], limit) for name, limit in limits.items() if name in QUANTITIES
        ]
        self._command_rate = limits.get("command_rate")
        self.sensors = frozenset(QUANTITIES[name][0] for name, _, _ in self._limits)

    def breach(self, state: RobotState) -> Event | None:
        for name, measure, limit in self._limits:
            value = measure(state)
            # What cannot be measured is not known to be inside.
            if not value <= limit:
                return Event(
                    "left_envelope", name if math.isfinite(value) else f"{name} is {value}", value, limit
                )
        return None

    def jolt(self, command: Command, before: Command | None, elapsed: int) -> Event | None:
        """A proposal that is too far from the same policy's last one. It is caught before it is sent."""
        if not self._command_rate or before is None:
            return None
        value = command_rate(command, before, elapsed / SECOND)
        return (
            Event("left_envelope", "command_rate", value, self._command_rate)
            if value > self._command_rate
            else None
        )
