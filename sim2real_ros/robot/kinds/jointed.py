"""What legged robots and arms share. Their command has a column per joint, and the rows of `ROWS`."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sim2real_ros.robot.commands import (
    CANDIDATE,
    COMPARED,
    EFFORT,
    KD,
    KP,
    POSITION,
    ROUNDING,
    ROWS,
    STOP,
    VELOCITY,
    Command,
    Refusal,
    implied_effort,
    stepped,
    with_gains_of,
)
from sim2real_ros.robot.joints import MAX_JOINTS, Array
from sim2real_ros.robot.kinds.interface import Compared, Kind
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds

if TYPE_CHECKING:
    from sim2real_ros.robot.description import Robot

# Of the limit. Enough to show in the sensors, and too little to do harm on a bench.
_PROBE_STRENGTH = 0.05
_IDLE_JOINT_SPEED = 0.1
_UNITS = ("rad", "rad/s", "N m", "N m")


class Jointed(Kind):
    takes_twist = always_travels = False
    pace, usual_rate, usual_costs = "joint_states", 50.0, ()
    shadow_sensors = frozenset({"joint_states"}), frozenset({"odom", "imu", "operator"})

    def __init__(self, robot: "Robot") -> None:
        super().__init__(robot)
        if not robot.joints:
            raise robot.error("joints", f"has 0 joints. List 1 to {MAX_JOINTS}.")
        self.channels = self.commanded_joints = robot.joints
        form, interface = robot.settings.command.type, robot.settings.command.interface
        whole = form == "joint_targets" or (form == "joint_state" and interface is None)
        self.rows = (POSITION, VELOCITY, EFFORT) if whole else (ROWS.index(interface or "position"),)

    def holding(self, pose: Array) -> Command:
        command = self._robot.resting_command()
        command[POSITION] = pose
        return command

    def as_driven(self, command: Command) -> Command:
        if self._robot.takes_gains:
            return command
        driven = command.copy()
        driven[[row for row in (POSITION, VELOCITY, EFFORT) if row not in self.rows]] = 0.0
        driven[KP], driven[KD] = self._robot.driver_kp, self._robot.driver_kd
        return driven

    def unsent_gains(self, command: Command) -> list[float]:
        return [] if self._robot.takes_gains else list(command[KP:].flat)

    def limits(self) -> tuple[Command, Command]:
        limits, joints = self._settings.limits, self._settings.joints.values()
        # Finite everywhere, so that one comparison also catches infinity.
        highest = np.full((len(ROWS), len(joints)), 1e9)
        highest[KP], highest[KD] = limits.kp, limits.kd
        highest[EFFORT] = np.minimum(self._robot.effort_limit, 1e9)
        highest[VELOCITY] = [joint.velocity or 1e9 for joint in joints]
        lowest = -highest
        lowest[KP] = lowest[KD] = 0.0
        for index, joint in enumerate(joints):
            if joint.position:
                lowest[POSITION, index] = joint.position[0] - limits.target_margin
                highest[POSITION, index] = joint.position[1] + limits.target_margin
        return lowest, highest

    def cell_name(self, cell: tuple[int, ...]) -> str:
        return f"{self.channels[cell[1]]} {ROWS[cell[0]]}"

    def bounded(
        self, command: Command, source: str, state: RobotState, before: Command, seconds: float, step: float
    ) -> Command | Refusal:
        robot = self._robot
        if robot.slews:
            command = command.copy()
            rest = np.where(np.isnan(state.joint_position), before[POSITION], state.joint_position)
            slewed = stepped(command[POSITION], before[POSITION], robot.target_speed * seconds, rest)
            command[POSITION] = np.where(robot.target_speed > 0, slewed, command[POSITION])
            command = command.clip(robot.lowest, robot.highest)
        if step == math.inf and self._within_torque(self.as_driven(command), state):
            return command
        return self._torque_bounded(command, source, state, before, step)

    def _within_torque(self, driven: Command, state: RobotState) -> bool:
        measured = state.joint_position.tolist(), state.joint_velocity.tolist()
        joints = zip(*driven.tolist(), *measured, self._robot.effort_limit.tolist(), strict=True)
        return all(
            abs(kp * (target - position) + kd * (speed - velocity) + effort) <= limit
            for target, speed, effort, kp, kd, position, velocity, limit in joints
        )

    def _torque_bounded(
        self, command: Command, source: str, state: RobotState, before: Command, step: float
    ) -> Command | Refusal:
        """Draws a joint's targets towards rest until the torque is allowed, and then lowers its gains."""
        robot = self._robot
        driven, limit, blind = self.as_driven(command), robot.effort_limit, np.isnan(state.joint_position)
        if source != STOP and (unchecked := blind & (driven[KP] > 0)).any():
            return Refusal("sensors_stale", f"the position of {robot.joints[unchecked.argmax()]} is unknown")
        position = np.where(blind, command[POSITION], state.joint_position)
        velocity = np.nan_to_num(state.joint_velocity)
        torque, damping = implied_effort(driven, position, velocity), -driven[KD] * velocity
        pull, most = torque - damping, robot.settings.limits.torque_factor * limit
        if source == CANDIDATE and (wild := np.minimum(np.abs(torque), np.abs(pull)) > most).any():
            joint = wild.argmax()
            return Refusal(
                "candidate_out_of_limit", f"{robot.joints[joint]} torque", torque[joint], most[joint]
            )
        limit = limit + math.inf if robot.settings.command.limits_effort else limit
        allowed = stepped(torque, implied_effort(self.as_driven(before), position, velocity), step, 0.0)
        excess = torque - allowed.clip(-limit, limit)
        cut = (excess / np.where(pull == 0, np.inf, pull)).clip(0.0, 1.0)
        # What is left is damping, which is in our hands only where the message has gains.
        left = np.abs(torque - cut * pull) / limit
        softer = np.where((left > 1 + ROUNDING) & robot.takes_gains, left, 1.0)
        if not cut.any() and (softer == 1).all():
            return command
        bounded = command.copy()
        bounded[POSITION] -= cut * (command[POSITION] - position) * (driven[KP] > 0)
        bounded[[VELOCITY, EFFORT]] *= 1 - cut
        bounded[[EFFORT, KP, KD]] /= softer
        return bounded.clip(robot.lowest, robot.highest)

    def safe_command(self, position: Array) -> Command:
        # A position driver has no other way to stop than to be told where it is.
        command = self._robot.resting_command()
        command[POSITION] = np.where(np.isfinite(position), position, command[POSITION])
        command[KD] = self._robot.safe_kd
        if self._settings.safe_command.mode == "damp":
            command[KP] = 0.0
        return command

    def stop_duration(self, last: Command) -> int:
        return sum(nanoseconds(seconds) for _, seconds in self._robot.stop_poses)

    def stopping(self, last: Command, position: Array, elapsed: int) -> Command:
        left = elapsed / SECOND
        for pose, seconds in self._robot.stop_poses:
            position = position + np.nan_to_num(pose - position) * min(max(left / seconds, 0.0), 1.0)
            left -= seconds
        return self.holding(position) if elapsed < self.stop_duration(last) else self.safe_command(position)

    def probe(self, quiet: Command) -> Command | None:
        for row, most in ((EFFORT, 20.0), (VELOCITY, 4.0)):
            if row in self.rows:
                probe = quiet.copy()
                probe[row, -1] = _PROBE_STRENGTH * min(self._robot.highest[row, -1], most)
                # Where gains become efforts, they would work against it.
                probe[KP:, -1] *= self.rows != (EFFORT,)
                return probe
        return None

    def probe_signs(self, state: RobotState, quiet: Command) -> Array:
        held = state.joint_position[-1] if quiet[KP, -1] else math.nan
        return np.array([state.joint_effort[-1], state.joint_velocity[-1], held])

    def blend(self, first: Command, second: Command, weight: float) -> Command:
        """Targets are weighted by their gains. Blended apart, they would add a torque that nobody wants."""
        mixed: Command = (1 - weight) * first + weight * second
        for target, gain in ((POSITION, KP), (VELOCITY, KD)):
            pull = (1 - weight) * first[gain] * first[target] + weight * second[gain] * second[target]
            np.divide(pull, mixed[gain], out=mixed[target], where=mixed[gain] > 0)
        return mixed

    def change(self, command: Command, before: Command) -> float:
        # As torque. Plain floats, as this stands between a proposal and the motors.
        rows = zip(*(command - before).tolist()[:KP], *command[KP:].tolist(), strict=True)
        return float(max(abs(kp * angle + kd * speed + effort) for angle, speed, effort, kp, kd in rows))

    def apart(self, command: Command, other: Command, state: RobotState) -> float:
        measured = np.nan_to_num(state.joint_position), np.nan_to_num(state.joint_velocity)
        first, second = (implied_effort(self.as_driven(each), *measured) for each in (command, other))
        return float((np.abs(first - second) / self._robot.effort_limit).max())

    def compare(self, given: Command, proposed: Command, position: Array, velocity: Array) -> Compared:
        given = with_gains_of(given, proposed)
        no_effort = (given[EFFORT] == 0) & (proposed[EFFORT] == 0)
        quantity = np.where(given[KP] > 0, POSITION, np.where((given[KD] > 0) & no_effort, VELOCITY, EFFORT))
        # Equal targets under other gains are different commands; the torque is what they share.
        other_gains = (given[KP] != proposed[KP]) | (given[KD] != proposed[KD])
        position = np.where((given[KP] > 0) | (proposed[KP] > 0), position, 0.0)
        columns = range(len(position))
        first, second = (
            np.where(other_gains, implied_effort(each, position, velocity), each[quantity, columns])
            for each in (given, proposed)
        )
        return np.where(other_gains, COMPARED.index("implied torque"), quantity), first, second

    def unit(self, quantity: int, channel: int) -> str:
        return _UNITS[quantity]

    def worked(self, travelled: bool, joints_moved: bool) -> bool:
        return joints_moved

    def is_idle(self, command: Command, joint_velocity: Array) -> bool:
        idle = self._settings.shadow.idle_speed
        return bool(np.abs(joint_velocity).max() < (_IDLE_JOINT_SPEED if idle is None else idle))
