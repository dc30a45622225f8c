"""Finds where a bag's odometry resets or jumps, and joins its stretches up again."""

from typing import NamedTuple

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

# A step is a jump if the motion before and after it cannot explain this much of it, in metres and radians.
_SHIFT, _TURN = 0.15, 0.2
# In m/s and rad/s: a robot may speed up by so much between two messages, however it moved around them.
_SURGE, _SWERVE = 1.0, 1.5
# In seconds. Over a longer silence, nothing is known of how the robot moved.
_SILENCE = 1.0


class Jump(NamedTuple):
    # Of the messages before and after it.
    before: int
    after: int
    metres: float
    radians: float
    # False for a silence after which the pose is plausible, and is kept.
    is_reset: bool = True


def _excess(steps: Array, seconds: Array, surge: float) -> Array:
    """Messages come in bursts, so one step may be as long as those around it, whatever its time."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 4), 9)
    return steps - 2 * np.sort(around, axis=1)[:, -3] - surge * seconds


def without_jumps(poses: Array) -> tuple[Array, list[Jump]]:
    """`poses` has rows of a stamp, x, y and yaw. Across a jump, the robot goes on as it did before."""
    stamps, places, yaws = poses[:, 0], poses[:, 1] + 1j * poses[:, 2], np.unwrap(poses[:, 3])
    if len(poses) < 2:
        return poses, []
    seconds, moves, turns = np.diff(stamps) / SECOND, np.diff(places) * np.exp(-1j * yaws[:-1]), np.diff(yaws)
    jumped = _excess(np.abs(moves), seconds, _SURGE) > _SHIFT
    jumped |= _excess(np.abs(turns), seconds, _SWERVE) > _TURN
    silent = seconds > max(_SILENCE, 5 * np.median(seconds))
    # A driver that was restarted counts from zero again.
    jumped |= silent & (np.abs(places[1:]) < _SHIFT) & (np.abs(moves) > _SHIFT)
    jumps = []
    for at in np.flatnonzero(jumped | silent).tolist():
        size = float(abs(moves[at])), float(abs(turns[at]))
        jumps.append(Jump(int(stamps[at]), int(stamps[at + 1]), *size, bool(jumped[at])))
        if not jumped[at]:
            continue
        share = min(seconds[at] / seconds[at - 1], 2.0) if at and seconds[at] < _SILENCE else 0.0
        moves[at], turns[at] = moves[at - 1] * share, turns[at - 1] * share
    if jumped.any():
        yaws = yaws[0] + np.append(0, np.cumsum(turns))
        places = places[0] + np.append(0, np.cumsum(moves * np.exp(1j * yaws[:-1])))
    return np.column_stack([stamps, places.real, places.imag, yaws]), jumps
