"""Whether TF and the navigator give what the robot file expects of them."""

import time
from collections.abc import Collection, Iterator
from functools import partial

from sim2real_ros.loop.placement import with_context
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import STATUS_TOPICS, TF, TF_STATIC, TF_TOPICS
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.robot.transforms import NoTransform, TransformTree
from sim2real_ros.ros import graph
from sim2real_ros.ros.doctor.finding import Finding
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.tf_message import tf_message
from sim2real_ros.wire import cdr


class PlacementCheck:
    def __init__(self, probe: Probe, robot: Robot, sensors: Collection[str]) -> None:
        assert robot.tf
        self._probe, self._robot, self._heard = probe, robot, with_context(robot, sensors)
        self._tree = TransformTree(nanoseconds(robot.tf.timeout))
        for key in self._heard.intersection(TF_TOPICS):
            Feed(probe.loop, tf_message(), str(robot.topic(key)), partial(self._on_links, key), Wants.ALL)

    def _on_links(self, key: str, data: bytes, arrival: int) -> None:
        for link in cdr.read_transforms(data).links:
            self._tree.add(link, arrival, static=key == TF_STATIC)

    def findings(self, frames: Collection[str], stamp: int) -> Iterator[Finding]:
        """`frames` are those of the scans, goals and paths that were heard."""
        robot, base = self._robot, self._robot.base_frame
        fixes = {TF: "Set `tf.topic`. A stack in a namespace usually has `tf`."}
        fixes |= dict.fromkeys(STATUS_TOPICS, "Start Nav2, or name its actions under `navigation`.")
        for key in sorted(self._heard.intersection(fixes)):
            if not graph.publishers(self._probe.node, topic := str(robot.topic(key))):
                yield Finding("missing topic", f"Nobody publishes {topic} {self._probe.where}.", fixes[key])
        if TF not in self._heard:
            return
        try:
            # With no plan in hand, the top of the tree is the likeliest frame for one.
            if len(above := self._tree.ancestors(base)) == 1:
                raise NoTransform(f"TF does not say where `{base}` is")
            for frame in sorted({*frames, above[-1]}):
                self._tree.lookup(base, frame, time.monotonic_ns(), stamp)
        except NoTransform as error:
            fix = "Start localization and robot_state_publisher, and check `tf.base_frame` and `tf.timeout`."
            yield Finding("no transform", f"{str(error)[0].upper()}{str(error)[1:]}.", fix)
