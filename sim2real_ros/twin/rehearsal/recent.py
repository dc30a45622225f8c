"""The last seconds of the robot's motion, and the commands that it was given."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from transforms3d.euler import quat2euler

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.legs import Leg, Legs
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.twin.recording import Recording, Track

# A fit needs the first, and more than the second is not kept.
NEEDED, KEPT = 3 * SECOND // 2, 5 * SECOND // 2
_LONGEST_GAP = SECOND // 4
# A floor is taken to be level up to this rise for each metre.
LEVEL = 0.07
# In metres: feet that are less far apart, or a shorter way, show no slope.
_APART, _WAY = 0.15, 0.5
Tick = tuple[RobotState, Applied]


def attitude(state: RobotState) -> Vector:
    x, y, z, w = state.orientation
    roll, pitch, yaw = quat2euler((w, x, y, z))
    return roll, pitch, yaw


class RecentMotion:
    def __init__(self, robot: Robot, period: int, legs: Sequence[Leg]) -> None:
        self._robot, self._period = robot, period
        self._legs = Legs(legs, robot.joints) if legs else None
        # A state and its command may come in either order, and wait here for each other.
        self._states: deque[tuple[int, RobotState]] = deque(maxlen=2 * SECOND // period + 2)
        self._commands: deque[Applied] = deque(maxlen=self._states.maxlen)
        self.ticks: deque[Tick] = deque()
        # The stamp at which the policies were started.
        self.began: int | None = None
        self.fastest_command: Vector = (0.0, 0.0, 0.0)
        # Why the last tick could not be used.
        self.lacks = ""

    def see(self, stamp: int, state: RobotState) -> None:
        joints = state.joint_position.copy(), state.joint_velocity.copy(), state.joint_effort.copy()
        own = replace(state, joint_position=joints[0], joint_velocity=joints[1], joint_effort=joints[2])
        self._states.append((stamp, own))
        self._pair()

    def hear(self, applied: Applied) -> None:
        if applied.source not in (INCUMBENT, CANDIDATE):
            self.began = None
            self.ticks.clear()
            self._commands.clear()
            return
        self.began = applied.stamp if self.began is None else self.began
        self._commands.append(applied)
        self._pair()

    def _pair(self) -> None:
        states, commands = self._states, self._commands
        while states and commands:
            apart = commands[0].stamp - states[0][0]
            if abs(apart) <= self._period // 2:
                self._add(states.popleft()[1], commands.popleft())
            # After a jump of the clock, the side that has waited longer is from before it.
            elif apart > 0 if abs(apart) < KEPT else len(states) > len(commands):
                states.popleft()
            else:
                commands.popleft()

    def _add(self, state: RobotState, applied: Applied) -> None:
        self.lacks = self._completed(state)
        if self.lacks or applied.command is None:
            return
        ticks = self.ticks
        if ticks and not 0 < applied.stamp - ticks[-1][1].stamp <= max(_LONGEST_GAP, 2 * self._period):
            ticks.clear()
        ticks.append((state, applied))
        while applied.stamp - ticks[0][1].stamp > KEPT:
            ticks.popleft()
        self.fastest_command = max(self.fastest_command, state.operator, key=lambda each: math.hypot(*each))

    def _completed(self, state: RobotState) -> str:
        """Fills in what a driver may leave out. Returns what is still missing."""
        position, velocity = state.joint_position, state.joint_velocity
        wheels = self._robot.endless
        position[wheels] = np.nan_to_num(position[wheels])
        if np.isnan(position).any() or np.isnan(velocity).any():
            return "a position and a velocity of every joint"
        if math.isnan(state.orientation[3] + sum(state.angular_velocity)):
            return "the IMU's orientation and angular velocity"
        if math.isnan(sum(state.linear_velocity)):
            if self._legs is None:
                return "odometry"
            readings = position, velocity, state.orientation, state.angular_velocity
            state.linear_velocity = self._legs.base_velocity(*readings)
        return ""

    def incline(self, ticks: Sequence[Tick]) -> float:
        """The floor's rise for each metre: between the feet, and for two legs also along the way."""
        if self._legs is None:
            return 0.0
        states = [state for state, _ in ticks]
        soles = np.array([self._legs.soles(each.joint_position, each.orientation) for each in states])
        # Each foot where it stands, which it does for over half of the time.
        stands = soles[..., 2] <= np.median(soles[..., 2], axis=0)
        feet = (soles * stands[..., None]).sum(axis=0) / stands.sum(axis=0)[:, None]
        directions, spans, _ = np.linalg.svd((feet := feet - feet.mean(axis=0))[:, :2], full_matrices=False)
        known = spans > _APART / math.sqrt(2)
        rises = (directions.T @ feet[:, 2])[known] / spans[known]
        # Odometry in a plane has no vertical speed, and a leaning base would pass for a climb.
        if known.sum() < 2 and any(each.linear_velocity[2] for each in states):
            way = np.sum([rotations.rotate(e.orientation, e.linear_velocity) for e in states], axis=0)
            x, y, z = way * self._period / SECOND
            rises = np.append(rises, z / max(math.hypot(x, y), _WAY))
        return float(np.linalg.norm(rises))

    def since(self, stamp: int | None) -> list[Tick]:
        """The ticks after `stamp`, if they are enough for a fit."""
        ticks = self.ticks
        if not ticks or ticks[-1][1].stamp - ticks[0][1].stamp < NEEDED:
            return []
        if stamp is not None and 0 <= ticks[-1][1].stamp - stamp < NEEDED:
            return []
        return list(ticks)


def as_recording(ticks: Sequence[Tick]) -> Recording:
    origin = ticks[0][1].stamp
    times = np.array([applied.stamp - origin for _, applied in ticks]) / SECOND
    rows = (
        [np.concatenate([state.joint_position, state.joint_velocity]) for state, _ in ticks],
        [(*attitude(state), *state.angular_velocity) for state, _ in ticks],
        [(0.0, 0.0, 0.0, *state.linear_velocity) for state, _ in ticks],
        [state.operator for state, _ in ticks],
        [applied.command for _, applied in ticks],
    )
    joints, imu, odom, operator, commands = (Track(times, np.array(each)) for each in rows)
    no_goal = Track(np.zeros(0), np.zeros(0))
    return Recording(
        "The robot's recent motion", origin, joints, imu, odom, operator, no_goal, commands, [], []
    )
