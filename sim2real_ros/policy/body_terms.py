"""Observation terms about the robot itself and the policy's own past."""

import math

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import AXES
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.robot.state import RobotState


def command(context: TermContext) -> TermReader:
    """What the operator asks for: vx, vy, wz."""
    axes = [AXES.index(axis) for axis in context.spec.axes or AXES]
    return TermReader(len(axes), ("operator",), lambda state, _: [state.operator[axis] for axis in axes])


def gravity(_: TermContext) -> TermReader:
    """Down in the base frame: (0, 0, -1) when upright."""
    return TermReader(3, ("imu",), lambda state, _: rotations.gravity(state.orientation))


def orientation(context: TermContext) -> TermReader:
    """The base's quaternion."""
    order = ["xyzw".index(letter) for letter in context.required("order")]
    return TermReader(4, ("imu",), lambda state, _: [state.orientation[index] for index in order])


def angular_velocity(context: TermContext) -> TermReader:
    """The base's angular velocity, rad/s."""
    if context.spec.frame == "world":
        return TermReader(3, ("imu",), lambda s, _: rotations.rotate(s.orientation, s.angular_velocity))
    return TermReader(3, ("imu",), lambda state, _: state.angular_velocity)


def linear_acceleration(_: TermContext) -> TermReader:
    """As the IMU gives it, with gravity, in the base frame."""
    return TermReader(3, ("imu",), lambda state, _: state.linear_acceleration)


def linear_velocity(context: TermContext) -> TermReader:
    """The base's linear velocity, from odometry."""
    point, in_world = context.spec.at, context.spec.frame == "world"

    def read(state: RobotState, _: Memory) -> Vector:
        velocity = state.linear_velocity
        if point:
            swing = rotations.cross(state.angular_velocity, point)
            velocity = (velocity[0] + swing[0], velocity[1] + swing[1], velocity[2] + swing[2])
        return rotations.rotate(state.orientation, velocity) if in_world else velocity

    return TermReader(3, ("odom", "imu") if point or in_world else ("odom",), read)


def _joint_term(context: TermContext, field: str, relative: bool) -> TermReader:
    names = tuple(context.spec.joints or context.joints)
    if not names:
        raise InputError(f"{context.where} reads joints, but the contract lists none. Add `joints`.")
    source = indices_of(names, context.robot.joints, context.where, context.robot.path.name)
    zeroed = indices_of(context.spec.zeroed or [], names, context.where, "this term")
    origin = np.zeros(len(names))
    if relative:
        # A joint that the policy sees but does not drive rests at the robot's start pose.
        known = dict(zip(context.robot.joints, np.nan_to_num(context.robot.start_pose), strict=True))
        known.update(zip(context.joints, context.default_pose, strict=True))
        origin = np.array([known[name] for name in names])

    def read(state: RobotState, _: Memory) -> Array:
        values: Array = getattr(state, field)[source]
        if relative:
            values -= origin
        if len(zeroed):
            values[zeroed] = 0.0
        return values

    return TermReader(len(names), ("joint_states",), read, names)


def joint_position(context: TermContext) -> TermReader:
    """One per joint."""
    return _joint_term(context, "joint_position", context.spec.relative is not False)


def joint_velocity(context: TermContext) -> TermReader:
    """One per joint."""
    return _joint_term(context, "joint_velocity", False)


def joint_effort(context: TermContext) -> TermReader:
    """One per joint."""
    return _joint_term(context, "joint_effort", False)


def last_action(context: TermContext) -> TermReader:
    """The model's last output, clipped but not scaled."""
    return TermReader(context.actions, (), lambda _, memory: memory.last_action)


def phase(context: TermContext) -> TermReader:
    """Sine and cosine of a clock that counts ticks. With `shifts`, all the sines and then all the cosines."""
    spec = context.spec
    period, start = context.required("period"), spec.start or 0.0
    standing_below = (
        (spec.standing_below or 0.0) if spec.standing_at is None else context.required("standing_below")
    )
    shifts = [math.tau * shift for shift in spec.shifts or [0.0]]
    waves = (math.cos, math.sin) if spec.cosine_first else (math.sin, math.cos)
    stopped = spec.standing_at
    standing = [0.0 if stopped is None else wave(math.tau * stopped) for wave in waves for _ in shifts]

    def read(state: RobotState, memory: Memory) -> list[float]:
        if math.hypot(*state.operator) < standing_below:
            return standing
        angle = math.tau * ((start + memory.seconds) % period) / period
        return [wave(angle + shift) for wave in waves for shift in shifts]

    return TermReader(len(standing), ("operator",) if standing_below else (), read)


def constant(context: TermContext) -> TermReader:
    """The same on every tick."""
    values = np.array(context.required("values"), dtype=float)
    return TermReader(len(values), (), lambda _state, _memory: values)


def encoder(context: TermContext) -> TermReader:
    """The encoder's output on this tick."""
    if not context.latent:
        raise InputError(f"{context.where} reads an encoder's output, but none runs first. Add `encoder`.")
    return TermReader(context.latent, (), lambda _, memory: memory.latent)


def estimates(context: TermContext) -> TermReader:
    """The estimator's outputs on this tick, in SI units."""
    if not context.estimates:
        raise InputError(f"{context.where} reads estimates, but no `estimator` runs before it. Add one.")
    names = context.spec.names or context.estimates
    chosen = indices_of(names, context.estimates, context.where, "`estimator`")
    return TermReader(len(chosen), (), lambda _, memory: memory.estimates[chosen])


def base_action(context: TermContext) -> TermReader:
    """For a correction: this tick's action of the base policy."""
    if not context.has_base_action:
        raise InputError(f"{context.where}: only a `correction` can read `base_action`. Remove it.")
    return TermReader(context.actions, (), lambda _, memory: memory.base_action)
