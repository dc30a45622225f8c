"""The poses of objects and of the task's goal, from topics or TF, in the base frame."""

import math
from collections.abc import Collection

from sim2real_ros.robot import rotations
from sim2real_ros.robot.cell.parts import GOAL, is_pose, object_of, sensor_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import PoseSample
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.robot.transforms import NoTransform, Transform, TransformTree

# In metres. Millimetres that are taken for metres come out farther than this.
_FARTHEST = 50.0


class CellPoses:
    def __init__(self, robot: Robot, sensors: Collection[str], tree: TransformTree | None) -> None:
        self._robot, self._tree, self._base = robot, tree, robot.cell_frame
        self._names = [object_of(each) or GOAL for each in sorted(sensors) if is_pose(each)]
        # Each with its arrival.
        self._heard: dict[str, tuple[PoseSample, int]] = {}

    def hear(self, sensor: str, sample: PoseSample, now: int) -> None:
        name = object_of(sensor) or GOAL
        before = self._heard.get(name)
        # A tracker that has lost an object may repeat its last message, stamp and all.
        if name == GOAL or not (
            before and sample.stamp and -10 * SECOND < sample.stamp - before[0].stamp <= 0
        ):
            self._heard[name] = sample, now

    def place(self, state: RobotState, now: int, stamp: int) -> None:
        state.poses = {}
        for name in self._names:
            try:
                state.poses[name] = self._pose(name, now, stamp)
            except NoTransform as error:
                state.poses[name] = f"the pose of `{name}` is unknown: {error}"

    def _pose(self, name: str, now: int, stamp: int) -> Transform:
        keys, topic = self._robot.settings.objects.get(name), self._robot.topic(sensor_of(name))
        if keys and keys.frame and self._tree:
            return self._tree.lookup(self._base, keys.frame.removeprefix("/"), now, stamp)
        if name not in self._heard:
            raise NoTransform(f"no message on {topic}")
        (taken, frame, (place, turn)), arrival = self._heard[name]
        if keys and max(now - arrival, stamp - taken if taken else 0) > nanoseconds(keys.timeout):
            raise NoTransform(f"the last one on {topic} is over {keys.timeout:g} s old")
        pose = Transform(place, rotations.normalized(turn))
        if not math.hypot(*place, *pose.rotation) < _FARTHEST:
            raise NoTransform(f"the one on {topic} is not in metres, or its rotation is no unit quaternion")
        if frame in ("", self._base):
            return pose
        if self._tree is None:
            raise NoTransform(
                f"{topic} is in `{frame}`, not `{self._base}`; add `tf: {{}}` to the robot file"
            )
        # Kept so, or what a camera on the wrist saw would move with the wrist.
        pose = self._tree.lookup(self._base, frame, now, stamp).then(pose)
        self._heard[name] = PoseSample(taken, self._base, pose), arrival
        return pose
