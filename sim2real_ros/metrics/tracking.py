"""How well a robot follows a reference clip. The runner measures it from the sensors, in every stage."""

import math
from collections import deque

import numpy as np

from sim2real_ros.metrics.records.motion import ClipRecord
from sim2real_ros.policy.tracking.anchor import angle_of
from sim2real_ros.policy.tracking.playback import Playback
from sim2real_ros.robot import rotations
from sim2real_ros.robot.state import RobotState

# In rad RMS. A clip that moves less is a pose, and only the errors can judge it.
_LEAST_MOTION = 0.02
# In rad. After the clip, a robot that leans so far both from upright and from its reference is down.
DOWN = 0.8


class ClipScore:
    def __init__(self, playback: Playback, rate: float) -> None:
        self._playback, self._rate = playback, rate
        # By joint: the clip's angle, the error, and the squares of both.
        self._sums = np.zeros((2, 2, len(playback.joints)))
        self._turned = self._displaced = 0.0
        self._scored = self._reached = self._rested = self._stamp = 0
        self._spins = deque[float](maxlen=round(rate))

    def add(self, tick: int, stamp: int, state: RobotState, drives: bool) -> None:
        """After the playback has made the target of `tick`. Errors count only while the policy `drives`."""
        playback, target = self._playback, self._playback.target
        if target is None or tick < playback.begins:
            return
        self._reached = max(self._reached, min(tick + 1, playback.ends) - playback.begins)
        if tick >= playback.settles:
            self._rested, self._stamp = tick + 1 - playback.settles, stamp
            # A robot that is down is still too, and the fall limits around a wild clip do not see it.
            is_down = min(target.lean, rotations.tilt(state.orientation)) > DOWN
            self._spins.append(math.nan if is_down else math.hypot(*state.angular_velocity))
        if tick >= playback.ends or not drives:
            return
        wanted, turned = target.frame.angles[playback.in_clip], angle_of(target.offset.orientation)
        values = np.array([wanted, state.joint_position[playback.on_robot] - wanted])
        if math.isfinite(values.sum() + turned):
            self._sums += (values, values * values)
            self._turned += turned**2
            self._displaced += math.hypot(*target.offset.position) ** 2
            self._scored += 1

    def record(self) -> ClipRecord:
        clip, count = self._playback.clip, self._scored
        record = ClipRecord(clip.seconds, self._reached / len(clip), count / self._rate)
        record.rest_seconds, record.rest_stamp = self._rested / self._rate, self._stamp
        if self._spins and math.isfinite(spin := math.hypot(*self._spins) / math.sqrt(len(self._spins))):
            record.rest_spin = spin
        if not count:
            return record
        means, squares = self._sums / count
        motion, missed = (squares - means * means).mean(axis=1).tolist()
        record.motion_error = math.sqrt(squares[1].mean())
        record.motion_share = 1 - missed / motion if motion >= _LEAST_MOTION**2 else None
        record.anchor_error = math.sqrt(self._turned / count)
        record.anchor_distance = (
            math.sqrt(self._displaced / count) if math.isfinite(self._displaced) else None
        )
        return record
