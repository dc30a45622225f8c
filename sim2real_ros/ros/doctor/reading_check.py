"""Whether the values in the messages are of use: dead fields, joints that wrap, and the height map."""

import time
from collections.abc import Iterator

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents import survey
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import parts_of
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.cameras import is_camera
from sim2real_ros.robot.cell.parts import is_pose
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.height_maps import HeightLookup, NoGround
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import TF_TOPICS
from sim2real_ros.ros.doctor.finding import Finding
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.ros.tf_message import tf_message
from sim2real_ros.wire import cdr

# Many drivers leave these out, which matters only to a policy that has the term.
_TERMS = {
    "the position of": "joint_position",
    "the velocity of": "joint_velocity",
    "the effort of": "joint_effort",
    "the linear acceleration": "linear_acceleration",
}
# A base that is lower than this over the map, in m, is a footprint frame.
_ON_THE_GROUND = 0.03


def _is_of_surroundings(sensor: str) -> bool:
    return sensor == "height_map" or is_camera(sensor) or is_pose(sensor)


def _try_server(policy: Policy) -> Iterator[Finding]:
    try:
        policy.try_models()
    except InputError as error:
        problem, _, fix = str(error).rpartition(". ")
        yield Finding("policy server", f"{problem}.", fix)


class ReadingCheck:
    def __init__(self, probe: Probe, robot: Robot, policy: Policy | None) -> None:
        self._robot, self._policy, self._survey = robot, policy, survey.Survey(robot)
        networks = [policy.contract, *parts_of(policy.contract).values()] if policy else []
        self._terms = {spec.term for network in networks for spec in network.observations}
        sensors = set(filter(_is_of_surroundings, policy.sensors if policy else ()))
        sensors |= {robot.pace} if sensors - {"camera", "height_map"} else set()
        self._hub = SensorHub(
            robot, sensors | ({"odom"} if "height_map" in sensors else set()), clock=time.time_ns
        )
        self._of_the_server = list(_try_server(policy)) if policy and policy.served else []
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
        yield from self._of_the_server
        if self._policy and not self._hub.stale(now := time.monotonic_ns()):
            yield from self._of_surroundings(self._policy, now)

    def _is_placed(self, joint: str) -> bool:
        """A wheel's turns do not matter."""
        return self._robot.joints.index(joint) in self._robot.watched_joints

    def _of_surroundings(self, policy: Policy, now: int) -> Iterator[Finding]:
        state = self._hub.current(now)
        readers = (reader for network in policy.networks for reader in network.observer.readers)
        # Between episodes there may be no goal, and no object in view.
        for why in (e for e in state.poses.values() if isinstance(e, str) and "no message on" not in e):
            kind = "no transform" if "TF" in why else "unusable message"
            yield Finding(kind, f"{why[0].upper()}{why[1:]}.", "Correct the publisher, or `objects`.")
        for reader in (
            e for e in readers if any(_is_of_surroundings(s) and not is_pose(s) for s in e.sensors[:1])
        ):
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
