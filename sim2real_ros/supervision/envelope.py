"""The states in which a candidate may drive."""

import math
from collections.abc import Callable

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.settings import Envelope
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.events import Event

# Each quantity's sensor and its measure.
QUANTITIES: dict[str, tuple[str, Callable[[RobotState], float]]] = {
    "tilt": ("imu", lambda state: rotations.tilt(state.orientation)),
    "tilt_rate": ("imu", lambda state: math.hypot(*state.angular_velocity[:2])),
    "joint_speed": ("joint_states", lambda state: float(np.abs(state.joint_velocity).max(initial=0.0))),
    "speed": ("odom", lambda state: math.hypot(*state.linear_velocity[:2])),
}


class EnvelopeCheck:
    def __init__(self, envelope: Envelope) -> None:
        self._limits = [
            (name, measure, limit)
            for name, (_, measure) in QUANTITIES.items()
            if (limit := getattr(envelope, name))
        ]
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
