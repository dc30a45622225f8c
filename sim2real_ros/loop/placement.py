"""Puts the goal, the path and the base into one frame, and the scan onto the base, by TF."""

import math
from collections.abc import Collection

import numpy as np

from sim2real_ros.loop.navigator import Navigator
from sim2real_ros.robot import rotations
from sim2real_ros.robot.cell.parts import is_pose
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.paths import points_ahead
from sim2real_ros.robot.samples import GoalsSample, PosesSample, Sample, ScanSample, TransformsSample
from sim2real_ros.robot.signals import STATUS_TOPICS, TF_STATIC, TF_TOPICS
from sim2real_ros.robot.state import ARRIVING, UNKNOWN, RobotState
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.robot.transforms import NoTransform, Transform, TransformTree, frame_name

_TARGETS = ("goal", "path")
# A goal has no height here, so its frame must be about level with the base. In rad.
_LEVEL = 0.8


def with_context(robot: Robot, sensors: Collection[str]) -> set[str]:
    """What must be heard for these sensors."""
    wanted, navigates = set(sensors), not set(_TARGETS).isdisjoint(sensors)
    wanted -= {each for each in sensors if is_pose(each) and not robot.topic(each)}
    if robot.tf and (navigates or "scan" in sensors or "height_map" in sensors or any(map(is_pose, sensors))):
        wanted |= {*TF_TOPICS}
    if robot.navigation and navigates:
        wanted = (wanted - {"goal"}) | {"path", *filter(robot.topic, STATUS_TOPICS)}
        # Its commands show that it is alive.
        wanted |= {INCUMBENT} if robot.outside_commands == robot.topic(INCUMBENT) else set()
    return wanted


class Placement:
    def __init__(self, robot: Robot) -> None:
        assert robot.tf
        self.tree, self._base = TransformTree(nanoseconds(robot.tf.timeout)), robot.base_frame
        self._navigator = Navigator(robot.navigation) if robot.navigation else None
        self._lookahead = robot.navigation.lookahead if robot.navigation else None
        # As they came.
        self._targets: dict[str, PosesSample] = {}
        self._scan: ScanSample | None = None
        self.odometry_frame = "odom"

    def hear(self, sensor: str, sample: Sample, now: int) -> bool:
        """Whether the sample is one that is placed here."""
        if isinstance(sample, TransformsSample):
            for link in sample.links:
                self.tree.add(link, now, static=sensor == TF_STATIC)
        elif isinstance(sample, GoalsSample) and self._navigator:
            self._navigator.hear_status(sensor, sample, now)
        elif sensor == INCUMBENT and self._navigator:
            self._navigator.hear_of_life(now)
        elif isinstance(sample, ScanSample):
            self._scan = sample
        elif isinstance(sample, PosesSample) and sensor in _TARGETS:
            self._targets[sensor] = sample = sample._replace(frame=frame_name(sample.frame))
            if self._navigator:
                self._navigator.hear_plan(sample, now)
        else:
            return False
        return True

    def place_scan(self, state: RobotState, now: int, stamp: int) -> None:
        state.scan = scan = self._scan
        state.unplaced.pop("scan", None)
        try:
            if scan and scan.frame:
                state.scan = scan.taken_in(scan.frame, self.tree.lookup(self._base, scan.frame, now, stamp))
        except NoTransform as error:
            state.scan, state.unplaced["scan"] = None, f"the scan cannot be placed: {error}"

    def place_targets(self, state: RobotState, now: int, stamp: int) -> None:
        state.goal = state.path = None
        for sensor in _TARGETS:
            state.unplaced.pop(sensor, None)
        try:
            if self._navigator:
                self._follow(self._navigator, state, now, stamp)
            else:
                self._place_both(state, now, stamp)
        except NoTransform as error:
            state.goal, state.path, state.pose = None, None, UNKNOWN
            state.unplaced |= {sensor: f"the {sensor} cannot be placed: {error}" for sensor in _TARGETS}

    def _level(self, target: str, source: str, now: int, stamp: int) -> Transform:
        found = self.tree.lookup(target, source, now, stamp)
        if rotations.tilt(found.rotation) > _LEVEL:
            raise NoTransform(f"`{target}` and `{source}` are not level with each other")
        return found

    def _locate_base(self, state: RobotState, frame: str, now: int, stamp: int) -> None:
        state.pose, state.pose_frame = self._level(frame, self._base, now, stamp).planar(), frame

    def _follow(self, navigator: Navigator, state: RobotState, now: int, stamp: int) -> None:
        plan, state.navigation = navigator.plan(now)
        if plan is None:
            return
        self._locate_base(state, plan.frame, now, stamp)
        here, goal = np.array(state.pose[:2]), plan.poses[-1:]
        state.navigation = ARRIVING if navigator.arriving(math.dist(here, goal[0, :2])) else ""
        if self._lookahead:
            point, beyond = points_ahead(plan.poses[:, :2] - here, self._lookahead + np.array([0.0, 0.1]))
            if (onward := beyond - point).any():
                goal = np.array([[*(point + here), math.atan2(onward[1], onward[0])]])
        state.goal, state.path = plan._replace(poses=goal), plan

    def _place_both(self, state: RobotState, now: int, stamp: int) -> None:
        frame = ""
        for sensor in filter(self._targets.__contains__, _TARGETS):
            sample = self._targets[sensor] = self._anchored(self._targets[sensor], now, stamp)
            if not frame:
                self._locate_base(state, frame := sample.frame, now, stamp)
            setattr(state, sensor, self._into(frame, sample, now, stamp))

    def _into(self, frame: str, sample: PosesSample, now: int, stamp: int) -> PosesSample:
        if sample.frame == frame:
            return sample
        return PosesSample(
            sample.stamp, frame, self._level(frame, sample.frame, now, stamp).of_poses(sample.poses)
        )

    def _anchored(self, sample: PosesSample, now: int, stamp: int) -> PosesSample:
        """A goal in a frame of the robot would run ahead of it for ever. It means where it is now."""
        odometry = frame_name(self.odometry_frame) or "odom"
        if not sample.frame:
            return sample._replace(frame=odometry)
        return self._into(odometry, sample, now, stamp) if self.is_on_board(sample.frame) else sample

    def is_on_board(self, frame: str) -> bool:
        odometry, above_base = frame_name(self.odometry_frame) or "odom", self.tree.ancestors(self._base)
        on_board = above_base[: above_base.index(odometry)] if odometry in above_base else above_base[:1]
        return not set(on_board).isdisjoint(self.tree.ancestors(frame))
