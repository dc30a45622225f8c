"""Puts the base and the newest height map into one level frame, or says why it cannot."""

import math
from collections import deque

import numpy as np

from sim2real_ros.loop.placement import Placement
from sim2real_ros.policy.tracking.anchor import angle_of
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import CloudSample, HeightMap, OdomSample
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import NoTransform, Transform, frame_name

_REMEMBERED_POSES = 2000
# A cloud on the robot is placed with odometry that is stamped at most this far from it.
_NEAR = SECOND // 10
# In rad. Heights are along z, so a frame that leans more would show a slope where there is none.
_LEVEL = 0.1
# Odometry was reset if it changes by so many m or rad more than so many a second explain.
_JUMP, _FASTEST = 0.5, 5.0


def _moved(points: np.ndarray, by: Transform) -> np.ndarray:
    return points @ np.array(rotations.matrix(by.rotation)).T + np.array(by.translation)


def _has_jumped(before: Transform, after: Transform, seconds: float) -> bool:
    angle = angle_of(rotations.multiply(rotations.inverse(before.rotation), after.rotation))
    return max(math.dist(before.translation, after.translation), angle) > _JUMP + _FASTEST * seconds


class HeightMaps:
    def __init__(self, robot: Robot, placement: Placement | None) -> None:
        self._base, self._placement = robot.base_frame, placement
        self._poses: deque[tuple[int, Transform]] = deque(maxlen=_REMEMBERED_POSES)
        self._odometry_frame = ""
        self.cloud: CloudSample | None = None
        # The newest cloud when odometry was reset. It would show the ground of another place.
        self._outdated: CloudSample | None = None
        # The last cloud that was taken on the robot, and its points in the odometry frame.
        self._anchored: tuple[CloudSample, np.ndarray] | None = None

    def hear_odometry(self, sample: OdomSample) -> None:
        self._odometry_frame = frame_name(sample.frame)
        pose = Transform(sample.position, rotations.normalized(sample.orientation))
        then, before = self._poses[-1] if self._poses else (sample.stamp, pose)
        if sample.stamp < then or _has_jumped(before, pose, (sample.stamp - then) / SECOND):
            self._poses.clear()
            self._outdated = self.cloud
        self._poses.append((sample.stamp, pose))

    def _base_at(self, stamp: int) -> Transform:
        if not (stamp and self._poses[-1][0]):
            return self._poses[-1][1]
        then, pose = min(self._poses, key=lambda each: abs(each[0] - stamp))
        if abs(then - stamp) > _NEAR:
            raise NoTransform(
                f"it is on the robot, and no odometry is stamped within {_NEAR / SECOND:g} s of it"
            )
        return pose

    def _anchor(self, cloud: CloudSample, mount: Transform) -> np.ndarray:
        """It shows the ground from where the robot was then, and must not travel on with it."""
        if self._anchored is None or self._anchored[0] is not cloud:
            self._anchored = cloud, _moved(cloud.points, self._base_at(cloud.stamp).then(mount))
        return self._anchored[1]

    def _placed(self, cloud: CloudSample, now: int, stamp: int) -> HeightMap:
        frame, base, placement = cloud.frame, self._poses[-1][1], self._placement
        if not frame:
            raise NoTransform("its frame_id is empty")
        if frame == self._odometry_frame:
            return HeightMap(cloud.points, base)
        if frame == self._base:
            return HeightMap(self._anchor(cloud, Transform()), base)
        if placement is None:
            known = f"neither odometry's `{self._odometry_frame}` nor the base's `{self._base}`"
            raise NoTransform(f"its frame `{frame}` is {known}; add `tf: {{}}` to the robot file")
        tree = placement.tree
        if placement.is_on_board(frame):
            return HeightMap(self._anchor(cloud, tree.lookup(self._base, frame, now, stamp)), base)
        odometry = tree.lookup(frame, self._odometry_frame, now, stamp)
        if rotations.tilt(odometry.rotation) > _LEVEL:
            raise NoTransform(f"`{frame}` and `{self._odometry_frame}` are not level with each other")
        return HeightMap(cloud.points, odometry.then(base))

    def place(self, now: int, stamp: int) -> HeightMap | None:
        """None until both have come. Raises NoTransform."""
        if self.cloud is None or not self._poses:
            return None
        if self.cloud is self._outdated:
            raise NoTransform("odometry has jumped since it came")
        placed = self._placed(self.cloud, now, stamp)
        if not math.hypot(*placed.base.translation, *placed.base.rotation) < 1e9:
            raise NoTransform("odometry's pose is not finite, or its orientation is no unit quaternion")
        return placed
