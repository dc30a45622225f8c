"""/tf, /tf_static and the robot's description for a bag that lacks them, so that a viewer shows the robot."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import Element, parse_xml
from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import Link, Transform
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import STRING, TRANSFORMS

DESCRIPTION = "robot_description"
TF, TF_STATIC = Topic("/tf", TRANSFORMS), Topic("/tf_static", TRANSFORMS)
_SHORTEST_GAP = SECOND // 80


class _Joint(NamedTuple):
    kind: str
    parent: str
    origin: Transform
    axis: Vector
    # Its position is that of this joint, times a factor, plus an offset.
    follows: tuple[str, float, float]

    def at(self, positions: Mapping[str, float]) -> Transform:
        leader, factor, offset = self.follows
        value, (x, y, z) = factor * positions.get(leader, 0.0) + offset, self.axis
        if self.kind == "prismatic":
            return self.origin.then(Transform((value * x, value * y, value * z)))
        sine = math.sin(value / 2)
        return self.origin.then(Transform(rotation=(sine * x, sine * y, sine * z, math.cos(value / 2))))


def _attributes(joint: Element, tag: str) -> dict[str, str]:
    return next((each.attrib for each in joint.findall(tag)), {})


def _vector(joint: Element, tag: str, key: str) -> Vector:
    x, y, z = map(float, _attributes(joint, tag).get(key, "0 0 0").split())
    return x, y, z


def _joints(root: Element) -> Iterator[tuple[str, _Joint]]:
    """By the link that each carries."""
    for each in root.findall("joint"):
        origin = Transform(
            _vector(each, "origin", "xyz"), rotations.from_rpy(*_vector(each, "origin", "rpy"))
        )
        mimic = {"joint": each.attrib["name"], "multiplier": "1", "offset": "0"} | _attributes(each, "mimic")
        follows = mimic["joint"], float(mimic["multiplier"]), float(mimic["offset"])
        parent, child = (_attributes(each, tag)["link"] for tag in ("parent", "child"))
        yield child, _Joint(each.attrib["type"], parent, origin, _vector(each, "axis", "xyz"), follows)


class ViewerTopics:
    def __init__(self, robot: Robot, urdf: str) -> None:
        """`urdf` is one that a stage wrote."""
        root = parse_xml(urdf, Path(DESCRIPTION))
        self._robot, self._urdf, self._joints = robot, urdf, dict(_joints(root))
        self._root = root.findall("link")[0].attrib["name"]

    def _base(self, state: RobotState) -> Transform:
        """The IMU gives the tilt, and odometry the rest. Without odometry the robot stays at the origin."""
        x, y, yaw = state.pose
        q = rotations.IDENTITY if math.isnan(state.orientation[3]) else state.orientation
        if not math.isnan(yaw):
            q = rotations.multiply(rotations.from_rpy(0.0, 0.0, yaw - rotations.yaw(q)), q)
        z = (
            self._robot.settings.simulation.spawn_height
            if math.isnan(state.odometry_height)
            else state.odometry_height
        )
        return Transform((0.0, 0.0, z) if math.isnan(x + y) else (x, y, z), q)

    def _moving(self, stamp: int, state: RobotState) -> list[Link]:
        positions = dict(zip(self._robot.joints, np.nan_to_num(state.joint_position).tolist(), strict=True))
        root, link = self._base(state), self._robot.settings.base_link
        while link is not None and link in self._joints:
            root, link = root.then(self._joints[link].at(positions).inverse()), self._joints[link].parent
        moving = (
            Link(stamp, e.parent, name, e.at(positions))
            for name, e in self._joints.items()
            if e.kind != "fixed"
        )
        return [Link(stamp, state.pose_frame or "odom", self._root, root), *moving]

    def _transforms(self, messages: Sequence[Message], sensors: Mapping[str, str]) -> Iterator[Message]:
        readers: dict[str, Callable[[bytes], Sample]] = {"imu": cdr.read_imu, "odom": cdr.read_odometry}
        readers["joint_states"] = cdr.JointStateReader()
        hub, last = SensorHub(self._robot, (), optional=list(sensors.values())), None
        heard = {sensors.get(each.topic.name) for each in messages}
        pace = next((e for e in (self._robot.pace, "odom", "joint_states") if e in heard), None)
        for topic, time, data in sorted(
            (e for e in messages if e.topic.name in sensors), key=lambda e: e.time
        ):
            with contextlib.suppress(cdr.Malformed):
                sample = readers[sensor := sensors[topic.name]](data)
                hub.add(sensor, sample._replace(stamp=sample.stamp or time), time)
                if sensor == pace and (last is None or time - last >= _SHORTEST_GAP):
                    last = time
                    yield Message(
                        TF, time, cdr.write_transforms(self._moving(sample.stamp or time, hub.state))
                    )

    def missing_from(self, messages: Sequence[Message], namespace: str) -> list[Message]:
        """A site's own TF and description are left as they are."""
        topics, first = {each.topic for each in messages}, min((each.time for each in messages), default=0)
        description = Topic(f"{namespace}/{DESCRIPTION}", STRING)
        added = [] if description in topics else [Message(description, first, cdr.write_string(self._urdf))]
        if any(each.type == TRANSFORMS for each in topics):
            return added
        named = {e: name for e in ("joint_states", "imu", "odom") if (name := self._robot.topic(e))}
        sensors = {name if name.startswith("/") else f"{namespace}/{name}": e for e, name in named.items()}
        fixed = [
            Link(first, e.parent, name, e.origin) for name, e in self._joints.items() if e.kind == "fixed"
        ]
        return [
            *added,
            Message(TF_STATIC, first, cdr.write_transforms(fixed)),
            *self._transforms(messages, sensors),
        ]
