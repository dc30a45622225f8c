"""Plays a clip once: a wait, a lead-in, the clip, a lead-out and the rest after it. Time is in ticks."""

import math
from typing import NamedTuple

import numpy as np

from sim2real_ros.policy.tracking.anchor import ORIGIN, Chain, Pose
from sim2real_ros.policy.tracking.clip import Clip, Frame
from sim2real_ros.policy.tracking.settings import Motion
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.state import UNKNOWN, RobotState

# In m. No base moves so far between two ticks, so the odometry was reset or corrected.
_JUMP = 0.5
# In rad. A body that tilts more may point straight up or down, where a little pitch turns its yaw round.
_LYING = 1.0


def _placing(clip: Pose, robot: Pose) -> Pose:
    """The move and the turn about the vertical that bring the clip's anchor nearest to the robot's."""
    if max(rotations.tilt(clip.orientation), rotations.tilt(robot.orientation)) < _LYING:
        return robot.level().then(clip.level().inverse())
    _, _, z, w = rotations.multiply(robot.orientation, rotations.inverse(clip.orientation))
    turned = Pose(robot.position, rotations.from_rpy(0.0, 0.0, 2 * math.atan2(z, w)))
    return turned.then(Pose(clip.position, rotations.IDENTITY).inverse())


class Target(NamedTuple):
    """What the tracker is to follow on this tick."""

    frame: Frame
    # The frame's anchor, seen from the robot's. Its position is NaN without odometry.
    offset: Pose

    @property
    def lean(self) -> float:
        """The angle between the two anchors, leaving their headings aside."""
        down = rotations.gravity(self.frame.anchor.orientation)
        chord = math.dist(down, rotations.rotate(self.offset.orientation, down))
        return 2 * math.asin(min(chord / 2, 1.0))


class Playback:
    def __init__(
        self,
        clip: Clip,
        motion: Motion,
        robot: Robot,
        rate: float,
        default_pose: dict[str, float],
        where: str,
    ) -> None:
        self.clip, self._rate = clip, rate
        self.chain = Chain(motion.anchor, robot.joints, f"{where}: `motion.anchor`", robot.path.name)
        # The joints that both the clip and the policy have, by their places in the clip and on the robot.
        self.joints = tuple(joint for joint in clip.joints if joint in default_pose)
        self.in_clip = np.array([clip.joints.index(joint) for joint in self.joints], dtype=np.intp)
        self.on_robot = np.array([robot.joints.index(joint) for joint in self.joints], dtype=np.intp)
        self._hands_over = motion.standing is not None
        self._blend = max(1, round(motion.blend * rate))
        self.takes_over = round(motion.wait * rate) * self._hands_over
        self.begins = self.takes_over + round(motion.lead_in * rate)
        self.ends = self.begins + len(clip)
        self.rests = self.ends + round(motion.lead_out * rate)
        self.settles = self.rests + self._blend * self._hands_over
        self._rest = self._rest_frame(motion, default_pose)
        self.reset()

    def _rest_frame(self, motion: Motion, default_pose: dict[str, float]) -> Frame:
        """Where the clip ends, and facing as it does there."""
        clip = self.clip
        last, still = clip.frame(-1), np.zeros(len(clip.joints))
        if motion.holds_last_frame:
            return last._replace(speeds=still)
        angles, base = last.angles.copy(), clip.bases[-1].level()
        angles[self.in_clip] = [default_pose[joint] for joint in self.joints]
        upright = base._replace(position=(*base.position[:2], max(clip.heights[0], clip.heights[-1])))
        return Frame(angles, still, clip.chain.anchor(upright, angles), last.number)

    def reset(self) -> None:
        self.tick = 0
        self.target: Target | None = None
        # The robot's own pose as a frame, from which the lead-in starts.
        self._from: Frame | None = None
        # The clip's world and the odometry's frame, each in the IMU's world.
        self._alignment = self._odometry = ORIGIN
        # The base's place on this tick, and when it was last known.
        self._place = self._last_place = UNKNOWN

    @property
    def schedule(self) -> tuple[float, ...]:
        return self._rate, self.takes_over, self.begins, self.ends, self.rests

    @property
    def weight(self) -> float:
        """The tracker's part in the command. The rest is the standing policy's."""
        if not self._hands_over:
            return 1.0
        rising = (self.tick - self.takes_over + 1) / self._blend if self.takes_over else 1.0
        return max(0.0, min(1.0, rising, 1 - (self.tick - self.rests + 1) / self._blend))

    def _locate(self, state: RobotState, afresh: bool) -> None:
        """Finds the base's place in the IMU's world, whose heading need not be the odometry's."""
        given = Pose((*state.pose[:2], state.odometry_height), rotations.IDENTITY)
        turn = rotations.yaw(state.orientation) - state.pose[2]
        self._place, before = UNKNOWN, self._last_place
        if not math.isfinite(turn + sum(given.position)):
            return
        jumped = math.dist(self._odometry.then(given).position, before) > _JUMP
        if afresh or jumped or before is UNKNOWN:
            here = Pose(before if jumped else given.position, rotations.from_rpy(0.0, 0.0, turn))
            self._odometry = here.then(given.inverse())
        self._place = self._last_place = self._odometry.then(given).position

    def _robot_anchor(self, state: RobotState) -> Pose:
        return self.chain.anchor(Pose(self._place, state.orientation), state.joint_position)

    def _align(self, state: RobotState) -> None:
        """Puts the first frame where the robot is, and facing its way. Gravity settles roll and pitch."""
        first, anchor = self.clip.frame(0), self._robot_anchor(state)
        if not math.isfinite(anchor.orientation[3] + state.joint_position[self.on_robot].sum()):
            return
        self._alignment = _placing(first.anchor, anchor)
        if self._from is None or self.tick <= self.takes_over:
            angles: Array = first.angles.copy()
            angles[self.in_clip] = state.joint_position[self.on_robot]
            leaning = self._alignment.inverse().then(anchor).orientation
            self._from = first._replace(angles=angles, anchor=Pose(first.anchor.position, leaning))

    def _frame(self, start: Frame) -> Frame:
        tick, clip = self.tick, self.clip
        if tick < self.begins:
            span = max(self.begins - self.takes_over, 1)
            return start.towards(clip.frame(0), max(tick - self.takes_over, 0) / span, span / self._rate)
        if tick < self.ends:
            return clip.frame(tick - self.begins)
        if tick < self.rests:
            span = self.rests - self.ends
            return clip.frame(-1).towards(self._rest, (tick - self.ends + 1) / span, span / self._rate)
        return self._rest

    def follow(self, state: RobotState) -> Target | None:
        """This tick's target. None until the robot's pose has been seen."""
        aligns = self.tick <= self.begins or self._from is None
        self._locate(state, aligns)
        if aligns:
            self._align(state)
        if self._from is not None:
            frame = self._frame(self._from)
            offset = self._robot_anchor(state).inverse().then(self._alignment.then(frame.anchor))
            self.target = Target(frame, offset)
        return self.target
