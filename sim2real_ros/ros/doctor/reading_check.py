"""Whether the values in the messages are of use: dead fields, joints that wrap, and the height map."""

import time
from collections.abc import Iterator

import numpy as np

from sim2real_ros.incidents import survey
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import parts_of
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.height_maps import HeightLookup, NoGround
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import TF_TOPICS
from sim2real_ros.ros.doctor.finding import Finding
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.tf_message import tf_message
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import kind_of

# Many drivers leave these out, which matters only to a policy that has the term.
_TERMS = {
    "the position of": "joint_position",
    "the velocity of": "joint_velocity",
    "the effort of": "joint_effort",
    "the linear acceleration": "linear_acceleration",
}
_SURROUNDINGS = {"height_map": "height_scan", "camera": "camera"}
# A base that is lower than this over the map, in m, is a footprint frame.
_ON_THE_GROUND = 0.03


class ReadingCheck:
    def __init__(self, probe: Probe, robot: Robot, policy: Policy | None) -> None:
        self._robot, self._policy, self._survey = robot, policy, survey.Survey(robot)
        networks = [policy.contract, *parts_of(policy.contract).values()] if policy else []
        self._terms = {spec.term for network in networks for spec in network.observations}
        sensors = {sensor for sensor, term in _SURROUNDINGS.items() if term in self._terms}
        self._hub = SensorHub(
            robot, sensors | ({"odom"} if "height_map" in sensors else set()), clock=time.time_ns
        )
        for key in set(TF_TOPICS).intersection(self._hub.sensors):
            self._follow_tf(probe, key)

    def _follow_tf(self, probe: Probe, key: str) -> None:
        def handle(data: bytes, arrival: int) -> None:
            self._hub.add(key, cdr.read_transforms(data), arrival)

        Feed(probe.loop, tf_message(), str(self._robot.topic(key)), handle, Wants.ALL)

    def add(self, sensor: str, sample: Sample, arrival: int) -> None:
        self._survey.add(sensor, sample, arrival)
        self._hub.add(sensor, sample, arrival)

    def findings(self) -> Iterator[Finding]:
        for dead, sentence in self._survey.sentences(self._survey.dead()):
            term = next((term for start, term in _TERMS.items() if dead.field.startswith(start)), None)
            if term in self._terms or (term is None and not dead.is_missing):
                yield Finding(
                    "dead field", sentence.replace("Dead field: the", "The"), "Make the driver fill it in."
                )
        for joint in self._survey.wrapping_joints():
            if not self._robot.settings.joints[joint].wraps and self._is_placed(joint):
                problem, _, fix = survey.wrap_sentence(self._robot, joint).rpartition(". ")
                yield Finding("wrapped joint", f"{problem}.", fix)
        if self._policy and not self._hub.stale(now := time.monotonic_ns()):
            yield from self._of_surroundings(self._policy, now)

    def _is_placed(self, joint: str) -> bool:
        """A wheel's turns do not matter."""
        return self._robot.joints.index(joint) in self._robot.watched_joints

    def _of_surroundings(self, policy: Policy, now: int) -> Iterator[Finding]:
        state = self._hub.current(now)
        readers = (reader for network in policy.networks for reader in network.observer.readers)
        for reader in (each for each in readers if "".join(map(kind_of, each.sensors[:1])) in _SURROUNDINGS):
            try:
                if set(reader.sensors) <= set(self._hub.sensors):
                    reader.read(state, policy.memory)
            except Unobservable as error:
                problem = f"The policy cannot use {self._robot.topic(reader.sensors[0])}: {error}."
                yield Finding(
                    "unusable message", problem, "Correct the publisher, or the keys that it names."
                )
                return
        if (ground := state.height_map) and self._robot.settings.simulation.spawn_height > 3 * _ON_THE_GROUND:
            x, y, z = ground.base.translation
            try:
                lookup = HeightLookup(0.0, self._robot.settings.height_map.max_gap)
                above = z - lookup.heights(ground, np.array([(x, y)]))[0]
            except NoGround:
                return
            if above < _ON_THE_GROUND:
                problem = f"By odometry and the height map, the base is {above:.2f} m above the ground."
                fix = "Publish the odometry of the base, with its z, and not that of a footprint."
                yield Finding("base height", problem, fix)
