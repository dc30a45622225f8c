"""The envelope that held in an incident, as rules of a scenario."""

import math

import msgspec
import numpy as np

from sim2real_ros.incidents.archive import Trigger
from sim2real_ros.metrics.body_watch import HEIGHT, SAG, BodyWatch
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.sim.scenario.task import Rule
from sim2real_ros.supervision.canary.envelope import Envelope
from sim2real_ros.twin.recording import Recording

ENVELOPE = "envelope."
# A scenario starts its policy with no history, which a canary does not. That jolt is not held against it.
START_JOLT = 1.0
# This long into its turn, the motion is the incumbent's own.
_OWN_MOTION = 0.5


def _watched_until(robot: Robot, recording: Recording, moment: float) -> tuple[BodyWatch, bool]:
    """As the supervisor's watch was then, and whether the bag shows what is usual under the incumbent."""
    watch, count = BodyWatch(robot, legs_of(robot) if robot.kind.can_fall else ()), len(robot.joints)
    times = recording.commands.times[recording.commands.times <= moment]
    joints, imu = recording.joints.at(times, 2 * count), recording.imu.at(times, 6)
    alone = 0.0
    for index, seconds in enumerate(np.diff(times).tolist(), 1):
        is_incumbent = recording.sources[index : index + 1] == [INCUMBENT]
        alone = alone + seconds if is_incumbent else 0.0
        position, velocity = joints[index, :count], joints[index, count:]
        state = RobotState(position, velocity, np.zeros(count), rotations.from_rpy(*imu[index, :3]))
        if seconds > 0:
            watch.add(state, recording.commands.values[index], nanoseconds(seconds), alone > _OWN_MOTION)
    return watch, any(watch.usual.values())


def _rule(name: str, limit: float, at_once: bool) -> Rule:
    limit = round(float(limit), 4)
    bound = {"quantity": name, "above": limit}
    if name in (HEIGHT, SAG):
        bound = {"quantity": "height_over_feet", "below": limit}
    when = [bound] if at_once else [bound, {"quantity": "time", "above": START_JOLT}]
    return msgspec.convert({"name": ENVELOPE + name, "when": when}, Rule)


def envelope_rules(robot: Robot, recording: Recording, event: Trigger, tracks: bool) -> list[Rule]:
    """A policy that drives alone has no usual height to sag from, so that limit becomes a height."""
    watch, knows_usual = _watched_until(robot, recording, recording.seconds(event.stamp))
    readings = Envelope(robot, watch, tracks).readings(RobotState.unknown(len(robot.joints)))
    limits = {name: limit for name, _, limit in readings if knows_usual} | dict(robot.envelope)
    usual = watch.usual.get(HEIGHT, math.nan) if knows_usual else math.nan
    broken = event.detail if event.trigger == "left_envelope" else None
    if broken in (*robot.envelope, *watch.names) and event.limit is not None:
        limits[event.detail] = event.limit
        if broken == SAG and not knows_usual and event.value is not None and event.value < 1:
            usual = watch.values.get(HEIGHT, math.nan) / (1 - event.value)
    if SAG in limits:
        limits[SAG] = usual * (1 - limits[SAG])
    return [
        _rule(name, limit, name == broken != "command_rate")
        for name, limit in sorted(limits.items())
        if math.isfinite(limit)
    ]
