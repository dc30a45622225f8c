"""Which readings are believed. One that is not counts as a lost message: the last good one stands until the
sensor's time-out, and then the quantity is unknown."""

import math
from typing import Any

from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.turns import Turns, Winding
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import USUAL_JOINT_SPEED, Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion
from sim2real_ros.robot.state import UNKNOWN, RobotState
from sim2real_ros.robot.time import SECOND

# No robot turns or travels faster, in rad/s and m/s.
FASTEST = 100.0
# A position may be so many `limits.position_tolerance`s outside the range, and a velocity so many limits.
_ABSURD = 10.0
# A joint may move at twice its limit, and by this much more for noise and backlash.
_SLACK = 0.05
# A field is dead once it has stood bit for bit while its partner showed so much motion, at so many rad/s.
_DEAD_AFTER, _MOVING = 0.3, 0.2
# After so many changes a sensor is known to have noise.
_NOISY_AFTER = 20
# In rad/s. A coarse gyro at rest may repeat its bias, but no accelerometer repeats itself along with it.
_BIAS, _NOT_ZERO = 0.02, 1e-6
# Over more seconds than this, a velocity says nothing of how far a joint or the base has gone.
_LONGEST_GAP = 0.5
# A pose that changes at a speed between these, in m/s or rad/s, shows motion.
_CREEP, _JUMP = 0.02, 5.0


class _Joint:
    def __init__(self, lowest: float, highest: float, tolerance: float, speed: float) -> None:
        self._usual, self._speed = (lowest - tolerance, highest + tolerance), speed
        self._possible = max(lowest - _ABSURD * tolerance, -1e9), min(highest + _ABSURD * tolerance, 1e9)
        self._endless = math.isinf(highest)
        self.position = self.velocity = self.effort = math.nan
        self.position_at = self.velocity_at = self._stamp = 0
        # The last sample's, if it was held back.
        self._doubted = math.nan
        self._was_fast = False
        # What the velocity told of while the position stood, and the reverse. Some drivers never fill a
        # wheel's position, so one that has never changed is not held to it.
        self._unseen_motion, self._unseen_speed = math.nan if self._endless else 0.0, 0.0

    def take(
        self, position: float, velocity: float, stamp: int, now: int, timeout: int, strict: bool
    ) -> bool:
        """True if both were believed at once, as they usually are."""
        speed, step, (lowest, highest) = abs(velocity), abs(position - self.position), self._usual
        explained = _SLACK + 2 * speed * (stamp - self._stamp) / SECOND
        if 0 < speed <= self._speed and 0 < step <= explained and lowest <= position <= highest:
            self.position, self.velocity, self._stamp = position, velocity, stamp
            self.position_at = self.velocity_at = now
            self._unseen_motion = self._unseen_speed = 0.0
            self._doubted, self._was_fast = math.nan, False
            return True
        # Messages that come in a burst were measured apart, and unstamped ones may be read together.
        seconds = max(stamp - self._stamp, now - self.position_at) / SECOND
        # A reset encoder is believed again once it has been missed, and a reset simulator at once.
        anew = now - self.position_at > 3 * timeout or stamp < self._stamp - timeout
        self._compare(position - self.position, velocity, min(seconds, timeout / SECOND))
        if self._is_possible(position, seconds, anew) and not (
            strict and self._doubts(position, speed, seconds)
        ):
            self.position, self.position_at, self._stamp = position, now, stamp
        suddenly_fast, self._was_fast = speed > self._speed and not self._was_fast, speed > self._speed
        dead = abs(self._unseen_speed) >= _DEAD_AFTER
        if speed <= _ABSURD * self._speed and not dead and not (strict and suddenly_fast):
            self.velocity, self.velocity_at = velocity, now
        return False

    def _compare(self, moved: float, velocity: float, seconds: float) -> None:
        if abs(moved) > 0:
            self._unseen_motion = 0.0
        elif not abs(velocity) > _MOVING:
            self._unseen_motion *= 1 - min(seconds, 1.0)
        # A stalled gripper may report the speed that it was told. Only a velocity that changes is measured.
        elif moved == 0 and velocity != self.velocity and abs(self._unseen_motion) < _DEAD_AFTER:
            self._unseen_motion += max(-self._speed, min(velocity, self._speed)) * seconds
        if velocity != 0:
            self._unseen_speed = 0.0
        elif (
            _MOVING * seconds < abs(moved) <= self._speed * seconds and abs(self._unseen_speed) < _DEAD_AFTER
        ):
            self._unseen_speed += moved

    def _is_possible(self, position: float, seconds: float, anew: bool) -> bool:
        step = abs(position - self.position)
        reach = 2 * max(self._speed, abs(self.velocity)) * seconds + _SLACK
        jumps = step > reach and not (anew or (self._endless and abs(step - math.tau) <= reach))
        stuck = abs(self._unseen_motion) >= _DEAD_AFTER
        return self._possible[0] <= position <= self._possible[1] and not (jumps or stuck)

    def _doubts(self, position: float, speed: float, seconds: float) -> bool:
        """A step that its velocity does not explain, or out of the range, waits for the next sample."""
        lowest, highest = self._usual
        explained = 2 * _SLACK + 2 * min(max(0.0, speed, abs(self.velocity)), self._speed) * seconds
        leaves = lowest <= self.position <= highest and not lowest <= position <= highest
        # The next sample confirms it by being nearer to it than to the last that was believed.
        confirms = abs(position - self._doubted) < abs(position - self.position)
        doubts = (leaves or abs(position - self.position) > explained) and not confirms
        self._doubted = position if doubts else math.nan
        return doubts


class _TurningJoint(_Joint):
    """Its turns are counted first, so that a wrap is no jump."""

    def __init__(self, winding: Winding, *limits: float) -> None:
        super().__init__(*limits)
        self._winding = winding

    def take(
        self, position: float, velocity: float, stamp: int, now: int, timeout: int, strict: bool
    ) -> bool:
        seconds = max(stamp - self._stamp, 0) / SECOND
        is_recent, moved = seconds <= _LONGEST_GAP, velocity * seconds
        moved = moved if is_recent and abs(velocity) <= 2 * self._speed else 0.0
        offset = self._winding.offset_for(position, moved, is_recent)
        super().take(position + offset, velocity, stamp, now, timeout, strict)
        if self.position == position + offset:
            self._winding.believe(position, offset)
        return False


class JointReadings:
    """Plain floats: this runs on every sample, and on a dozen values numpy is slower.

    If `strict`, what is possible but surprising must be said twice. That suits stops and holds, not a policy.
    """

    def __init__(self, robot: Robot, state: RobotState, timeout: int, strict: bool) -> None:
        self._timeout, self._wary = timeout, strict
        # Views of the state's arrays, which take single values faster than numpy does.
        arrays = state.joint_position, state.joint_velocity, state.joint_effort
        self._fields: list[Any] = [each.data for each in arrays]
        speeds = [joint.velocity or USUAL_JOINT_SPEED for joint in robot.settings.joints.values()]
        tolerances = robot.position_tolerance.tolist()
        self.turns = Turns(robot)
        self._joints = [
            _TurningJoint(winding, *limits)
            if (winding := self.turns.windings.get(index))
            else _Joint(*limits)
            for index, limits in enumerate(zip(*robot.joint_ranges.tolist(), tolerances, speeds, strict=True))
        ]
        # Where each joint was first seen, for as long as no effort has been other than 0.
        self._effortless: dict[int, float] | None = {}
        self._efforts_are_dead = False
        self._oldest = 0
        self._last: list[list[float]] = [[], [], []]
        self._changes = 0

    def merge(
        self, source: list[int], target: list[int], sample: list[list[float]], stamp: int, now: int
    ) -> None:
        """`sample` holds a message's positions, velocities and efforts. Its `source` are our `target`."""
        positions, velocities, efforts = sample
        if velocities != self._last[1]:
            self._changes += 1
        # A driver that had noise and now repeats itself bit for bit, in motion, is sending a cached copy.
        elif sample == self._last and self._changes > _NOISY_AFTER and max(map(abs, velocities)) > _MOVING:
            source = target = []
        self._last, joints, timeout, strict = sample, self._joints, self._timeout, self._wary
        (position, velocity, effort), usual = self._fields, 0
        for theirs, ours in zip(source, target, strict=True):
            joint = joints[ours]
            usual += joint.take(positions[theirs], velocities[theirs], stamp, now, timeout, strict)
            position[ours], velocity[ours] = joint.position, joint.velocity
            effort[ours] = joint.effort = efforts[theirs]
        if self._effortless is not None:
            self._watch_efforts(self._effortless, target)
        elif usual == len(joints):
            self._oldest = now
            return
        self._publish(now)

    def _watch_efforts(self, first: dict[int, float], indices: list[int]) -> None:
        """A driver with no torque sensing may send zeros. Joints do not all move without any effort."""
        joints = {index: self._joints[index] for index in indices if self._joints[index].effort == 0}
        if any(abs(self._joints[index].effort) > 0 for index in indices):
            self._effortless = None
            return
        for index, joint in joints.items():
            if not math.isnan(joint.position):
                self._efforts_are_dead |= (
                    abs(joint.position - first.setdefault(index, joint.position)) > _DEAD_AFTER
                )
        for joint in joints.values() if self._efforts_are_dead else ():
            joint.effort = math.nan

    def return_home(self, pose: Array) -> None:
        """Count the turns of endless joints from this pose, in which NaN leaves a joint alone."""
        for index, winding in self.turns.windings.items():
            if change := winding.return_home(float(pose[index])):
                self._joints[index].position += change
                self._fields[0][index] += change

    def expire(self, now: int) -> None:
        if now - self._oldest > self._timeout:
            self._publish(now)

    def _publish(self, now: int) -> None:
        since, self._oldest = now - self._timeout, now
        position, velocity, effort = self._fields
        for index, joint in enumerate(self._joints):
            position[index], velocity[index], effort[index] = joint.position, joint.velocity, joint.effort
            if joint.position_at != now or joint.velocity_at != now:
                self._oldest = min(self._oldest, joint.position_at, joint.velocity_at)
                position[index] = joint.position if joint.position_at >= since else math.nan
                velocity[index] = joint.velocity if joint.velocity_at >= since else math.nan


class BodyReadings:
    """The IMU's orientation and rates, and odometry's velocity."""

    def __init__(self, state: RobotState, imu_timeout: int, odom_timeout: int) -> None:
        self._state, self._imu_timeout, self._odom_timeout = state, imu_timeout, odom_timeout
        self._orientation_at = self._spin_at = self._velocity_at = self._imu_at = 0
        self._last: tuple[Quaternion, Vector, Vector] = (state.orientation, UNKNOWN, UNKNOWN)
        self._unseen_turn = self._unseen_spin = 0.0
        self._pose, self._pose_at, self._unseen_travel, self._unseen_yaw = UNKNOWN, 0, 0j, 0.0
        self._twist_has_worked = False
        # How far the twist has said that the base went, since its position last changed, and when that was.
        self._unseen_way, self._moved_at = 0.0, 0
        self._gyro_changes = self._accelerometer_changes = 0

    def merge_imu(self, q: Quaternion, spin: Vector, acceleration: Vector, now: int) -> None:
        state, (last_q, last_spin, last_acceleration) = self._state, self._last
        seconds = min(now - self._imu_at, self._imu_timeout) / SECOND
        tipping, turning = math.hypot(*spin[:2]), math.hypot(*spin)
        # A sensor that had noise and now repeats itself bit for bit is a driver's cached copy.
        least = _NOT_ZERO if self._accelerometer_changes > _NOISY_AFTER else _BIAS
        repeated = (q, spin, acceleration) == self._last
        frozen = repeated and self._gyro_changes > _NOISY_AFTER and turning > least
        self._gyro_changes += spin != last_spin
        self._accelerometer_changes += acceleration != last_acceleration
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

    @property
    def position_is_dead(self) -> bool:
        """As from a driver that fills in only the twist. A pose that comes at 2 Hz or more is not."""
        return self._unseen_way >= _DEAD_AFTER and self._pose_at - self._moved_at > _LONGEST_GAP * SECOND

    def merge_odometry(self, velocity: Vector, turning: float, pose: Vector, now: int) -> None:
        """A driver that fills in only the pose leaves the twist at 0, which is no robot that stands."""
        (x, y, yaw), (last_x, last_y, last_yaw), seconds = pose, self._pose, (now - self._pose_at) / SECOND
        step, turn = complex(x - last_x, y - last_y), (yaw - last_yaw + math.pi) % math.tau - math.pi
        # A jump is a reset or a correction, and slow creep is drift.
        least, most = _CREEP * seconds, _JUMP * min(max(seconds, 0.01), _LONGEST_GAP)
        self._unseen_travel += step if least < abs(step) < most else 0.0
        self._unseen_yaw += turn if least < abs(turn) < most else 0.0
        self._twist_has_worked |= any(velocity[:2])
        # A pose that stands agrees with a twist of 0, if that twist is known to tell the truth at all.
        agrees = self._twist_has_worked and abs(step) + abs(turn) <= least
        self._unseen_travel *= not (any(velocity[:2]) or agrees)
        self._unseen_yaw *= not (turning != 0 or agrees)
        if step != 0:
            self._unseen_way, self._moved_at = 0.0, now
        elif _MOVING < (speed := math.hypot(*velocity[:2])) < FASTEST:
            self._unseen_way += speed * min(seconds, _LONGEST_GAP)
        self._pose, self._pose_at = pose, now
        if math.hypot(*velocity) < FASTEST and abs(self._unseen_travel) < _DEAD_AFTER:
            self._state.linear_velocity, self._velocity_at = velocity, now
        self._state.odometry_yaw_rate = turning if abs(self._unseen_yaw) < _DEAD_AFTER else math.nan
        self.expire(now)

    def expire(self, now: int) -> None:
        state = self._state
        if now - self._orientation_at > self._imu_timeout:
            state.orientation = (*UNKNOWN, math.nan)
        if now - self._spin_at > self._imu_timeout:
            state.angular_velocity = UNKNOWN
        if now - self._velocity_at > self._odom_timeout:
            state.linear_velocity = UNKNOWN
