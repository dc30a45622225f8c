"""Which readings are believed. One that is not counts as a lost message: the last good one stands until the
sensor's time-out, and then the quantity is unknown."""

import math

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.state import UNKNOWN, RobotState
from sim2real_ros.robot.time import SECOND

# No robot turns or travels faster, in rad/s and m/s.
FASTEST = 100.0
# For a joint with no `velocity` limit.
_USUAL_SPEED = 50.0
# A position may be so many `limits.position_tolerance`s outside the range, and a velocity so many limits.
_ABSURD = 10.0
# A joint may move at twice its limit, and by this much more for noise and backlash.
_SLACK = 0.05
# A field is dead once it has stood bit for bit while its partner showed so much motion, at so many rad/s.
_DEAD_AFTER, _MOVING = 0.3, 0.2
_NOISY_AFTER = 20


class JointReadings:
    """Plain floats: this runs on every sample, and on a dozen values numpy is slower."""

    def __init__(self, robot: Robot, state: RobotState, timeout: int) -> None:
        self._state, self._timeout = state, timeout
        room = _ABSURD * robot.position_tolerance
        lowest, highest = robot.joint_ranges
        speeds = [joint.velocity or _USUAL_SPEED for joint in robot.settings.joints.values()]
        self._joints = list(map(_Joint, (lowest - room).tolist(), (highest + room).tolist(), speeds))
        self._oldest = 0

    def merge(
        self, indices: list[int], positions: list[float], velocities: list[float], stamp: int, now: int
    ) -> None:
        for index, position, velocity in zip(indices, positions, velocities, strict=True):
            self._joints[index].take(position, velocity, stamp, now, self._timeout)
        self.expire(now, force=True)

    def expire(self, now: int, force: bool = False) -> None:
        if force or now - self._oldest > self._timeout:
            since, joints, state = now - self._timeout, self._joints, self._state
            state.joint_position[:] = [e.position if e.position_at >= since else math.nan for e in joints]
            state.joint_velocity[:] = [e.velocity if e.velocity_at >= since else math.nan for e in joints]
            self._oldest = min([now] + [min(each.position_at, each.velocity_at) for each in joints])


class _Joint:
    __slots__ = (
        "_highest", "_lowest", "_speed", "_stamp", "_unseen_motion", "_unseen_speed",
        "position", "position_at", "velocity", "velocity_at",
    )  # fmt: skip

    def __init__(self, lowest: float, highest: float, speed: float) -> None:
        self._lowest, self._highest, self._speed = max(lowest, -1e9), min(highest, 1e9), speed
        self.position = self.velocity = math.nan
        self.position_at = self.velocity_at = self._stamp = 0
        # What the velocity told of while the position stood, and the reverse. Some drivers never fill a
        # wheel's position, so one that has never changed is not held to it.
        self._unseen_motion, self._unseen_speed = -math.inf, 0.0

    def take(self, position: float, velocity: float, stamp: int, now: int, timeout: int) -> None:
        # Messages that come in a burst were measured apart, and unstamped ones may be read together.
        age = max(stamp - self._stamp, now - self.position_at)
        moved, seconds = position - self.position, age / SECOND
        reach = 2 * max(self._speed, abs(self.velocity)) * seconds + _SLACK
        wraps = self._highest == 1e9 and abs(abs(moved) - math.tau) <= reach
        # A reset encoder is believed again once it has been missed, and a reset simulator at once.
        anew = now - self.position_at > 3 * timeout or stamp < self._stamp - timeout
        jumps = abs(moved) > reach and not (wraps or anew)
        if moved == 0 and abs(velocity) > _MOVING:
            self._unseen_motion += min(abs(velocity), self._speed) * min(seconds, timeout / SECOND)
        elif abs(moved) > 0:
            self._unseen_motion = 0.0
        if self._lowest <= position <= self._highest and not jumps and self._unseen_motion < _DEAD_AFTER:
            self.position, self.position_at, self._stamp = position, now, stamp
            if velocity == 0 and _MOVING * seconds < abs(moved) <= reach:
                self._unseen_speed += moved if abs(self._unseen_speed) < _DEAD_AFTER else 0.0
        if 0 < abs(velocity) <= _ABSURD * self._speed:
            self.velocity, self.velocity_at, self._unseen_speed = velocity, now, 0.0
        elif velocity == 0 and abs(self._unseen_speed) < _DEAD_AFTER:
            self.velocity, self.velocity_at = velocity, now


class BodyReadings:
    """The IMU's orientation and rates, and odometry's velocity."""

    def __init__(self, state: RobotState, imu_timeout: int, odom_timeout: int) -> None:
        self._state, self._imu_timeout, self._odom_timeout = state, imu_timeout, odom_timeout
        self._orientation_at = self._spin_at = self._velocity_at = self._imu_at = 0
        self._last: tuple[Quaternion, Vector, Vector] = (state.orientation, UNKNOWN, UNKNOWN)
        self._unseen_turn = self._unseen_spin = 0.0
        self._changes = 0

    def merge_imu(self, q: Quaternion, spin: Vector, acceleration: Vector, now: int) -> None:
        state, (last_q, last_spin, _) = self._state, self._last
        seconds = min(now - self._imu_at, self._imu_timeout) / SECOND
        tipping, turning = math.hypot(*spin[:2]), math.hypot(*spin)
        # A sensor that had noise and now repeats itself bit for bit is a driver's cached copy.
        frozen = (q, spin, acceleration) == self._last and self._changes > _NOISY_AFTER and turning > 1e-6
        self._changes += spin != last_spin
        self._last, self._imu_at = (q, spin, acceleration), now
        if q != last_q:
            self._unseen_turn = 0.0
        elif _MOVING < tipping < FASTEST:
            self._unseen_turn += tipping * seconds
        if turning != 0:
            self._unseen_spin = 0.0
        elif abs(self._unseen_spin) < _DEAD_AFTER:
            tipped = rotations.tilt(q) - rotations.tilt(last_q)
            self._unseen_spin += tipped if abs(tipped) > _MOVING * seconds else 0.0
        if not frozen and self._unseen_turn < _DEAD_AFTER and not math.isnan(q[3]):
            state.orientation, self._orientation_at = q, now
        if not frozen and abs(self._unseen_spin) < _DEAD_AFTER and turning < FASTEST:
            state.angular_velocity, self._spin_at = spin, now
        state.linear_acceleration = acceleration
        self.expire(now)

    def merge_odometry(self, velocity: Vector, now: int) -> None:
        if math.hypot(*velocity) < FASTEST:
            self._state.linear_velocity, self._velocity_at = velocity, now
        self.expire(now)

    def expire(self, now: int) -> None:
        state = self._state
        if now - self._orientation_at > self._imu_timeout:
            state.orientation = (*UNKNOWN, math.nan)
        if now - self._spin_at > self._imu_timeout:
            state.angular_velocity = UNKNOWN
        if now - self._velocity_at > self._odom_timeout:
            state.linear_velocity = UNKNOWN
