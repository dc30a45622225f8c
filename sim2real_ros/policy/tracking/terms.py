"""Observation terms about the reference clip."""

from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.term_types import TermContext, TermReader, Unobservable
from sim2real_ros.policy.tracking.playback import Playback, Target
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array, indices_of


def _playback(context: TermContext) -> Playback:
    if context.playback is None:
        raise InputError(f"{context.where} reads a clip, but the contract has none. Add `motion`.")
    return context.playback


def _reader(
    context: TermContext, width: int, value: Callable[[Target], Sequence[float] | Array], *sensors: str
) -> TermReader:
    playback = _playback(context)

    def read(*_: object) -> Sequence[float] | Array:
        if playback.target is None:
            raise Unobservable("the clip cannot be aligned: the orientation or a joint's position is unknown")
        return value(playback.target)

    return TermReader(width, ("imu", "joint_states", *sensors), read)


def _joint_term(context: TermContext, *fields: str) -> TermReader:
    names = tuple(context.spec.joints or context.joints)
    columns = indices_of(names, _playback(context).clip.joints, context.where, "the clip")

    def values(target: Target) -> Array:
        return np.concatenate([getattr(target.frame, field)[columns] for field in fields])

    return _reader(context, len(names) * len(fields), values)


def motion_command(context: TermContext) -> TermReader:
    """The clip's joint positions, and then its joint velocities."""
    return _joint_term(context, "angles", "speeds")


def motion_joint_position(context: TermContext) -> TermReader:
    """The clip's joint positions, not relative to any pose."""
    return _joint_term(context, "angles")


def motion_joint_velocity(context: TermContext) -> TermReader:
    """The clip's joint velocities."""
    return _joint_term(context, "speeds")


def motion_anchor_orientation(context: TermContext) -> TermReader:
    """The clip's anchor in the robot's anchor frame: the matrix's first two columns, row by row."""

    def columns(target: Target) -> list[float]:
        return [value for row in rotations.matrix(target.offset.orientation) for value in row[:2]]

    return _reader(context, 6, columns)


def motion_anchor_position(context: TermContext) -> TermReader:
    """Where the clip's anchor is in the robot's anchor frame, by odometry."""
    return _reader(context, 3, lambda target: target.offset.position, "odom")


def motion_frame(context: TermContext) -> TermReader:
    """The number of the stored frame, for a model's input `time_step`."""
    return _reader(context, 1, lambda target: (round(target.frame.number),))
