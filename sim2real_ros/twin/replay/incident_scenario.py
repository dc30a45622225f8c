"""An incident's recording as a scenario that begins at a given moment."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, Final, Literal

import msgspec
import numpy as np

from sim2real_ros.files.schema import Vector, without_defaults
from sim2real_ros.incidents.archive import Trigger
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.sim.scenario.perturbations import USUAL, on_top_of
from sim2real_ros.sim.scenario.scenario_file import Dropout, Push, Scenario, StartState, VelocityCommand
from sim2real_ros.sim.scenario.task import Condition, Goal, Rule, Success
from sim2real_ros.sim.world.scene import Spawn
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.recording import Recording
from sim2real_ros.twin.rehearsal.judgement import commands_of
from sim2real_ros.twin.replay.causes import Causes, EstimatedPush
from sim2real_ros.twin.replay.recorded_envelope import START_JOLT

# How long the policy must go on after the moment of the trigger.
AFTERMATH = 2.5
# How long it must drive at least, where it may fail at any time.
_ALONE = 6.0
_MAX_COMMANDS = 200
_SENSORS: tuple[Literal["joint_states", "imu", "odom"], ...] = ("joint_states", "imu", "odom")
_ENVELOPE: Final = ("tilt", "tilt_rate", "joint_speed", "speed")


def rule_for(event: Trigger) -> Rule | None:
    """A policy that drives alone has no envelope, so the scenario gets the limit that it broke."""
    if event.trigger == "no_clearance":
        return Rule(name=event.trigger, when=[Condition(quantity="lacks_clearance", above=0.5)])
    for quantity in _ENVELOPE:
        if (event.trigger, event.detail) == ("left_envelope", quantity):
            return Rule(name=event.trigger, when=[Condition(quantity=quantity, above=event.limit)])
    return None


def _dropouts(recording: Recording, start: float, end: float) -> Iterator[Dropout]:
    for sensor, track in zip(_SENSORS, (recording.joints, recording.imu, recording.odom), strict=True):
        gap = track.gap
        for index in np.flatnonzero(np.diff(track.times) > 1.6 * gap):
            last, again = track.times[index : index + 2].tolist()
            if again > start and last < end:
                began = max(last + gap / 2, start)
                duration = max(again - gap / 2 - began, gap / 2)
                yield Dropout(sensor=sensor, time=began - start, duration=duration)


def _commands(recording: Recording, start: float, end: float) -> list[VelocityCommand]:
    times = np.linspace(start, end, min(int((end - start) / 0.02), _MAX_COMMANDS) + 1)
    velocities = recording.operator.held(times, 0.0) if len(recording.operator) else np.zeros((1, 3))
    commands: list[VelocityCommand] = []
    for time, (vx, vy, wz) in zip(times.tolist(), velocities.tolist(), strict=False):
        if not commands or (vx, vy, wz) != commands[-1].velocity:
            commands.append(VelocityCommand(time=time - start, velocity=(vx, vy, wz)))
    return commands


def _pushes(push: EstimatedPush | None, start: float) -> list[Push]:
    if push and (left := push.time + push.seconds - max(push.time, start)) > 0.005:
        force = (push.force.real, push.force.imag, 0.0)
        return [Push(time=max(push.time - start, 0.0), force=force, duration=left)]
    return []


def _goals(recording: Recording, start: float, end: float) -> list[Goal]:
    if not len(recording.goal):
        return []
    held = recording.goal.held(np.arange(start, end, 0.1), recording.goal.values[0])[:, :2].tolist()
    return [Goal(position=(x, y)) for (x, y), _ in itertools.groupby(held)]


def _beyond_twin(name: str, value: float, robot: Robot) -> float:
    if name == "actuator_delay":
        step = robot.settings.simulation.step
        value = round(value / step) * step
    fitted = with_overlay(robot).settings.simulation.fitted
    return on_top_of(name, fitted[name], value) if name in fitted else value


def _rounded(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _rounded(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_rounded(value) for value in tree]
    return round(float(tree), 4) + 0.0 if isinstance(tree, float) else tree


def scenario_from(
    robot: Robot, recording: Recording, event: Trigger, causes: Causes, start: float, body: BodyModel | None
) -> Scenario | None:
    """None if the state at `start` was not recorded."""
    count, at, end = len(robot.joints), np.array([start]), recording.seconds(event.stamp) + AFTERMATH
    joints = recording.joints.at(at, 2 * count)[0]
    imu, odom = recording.imu.at(at, 6)[0], recording.odom.at(at, 6)[0]
    is_jointed = bool(robot.kind.commanded_joints)
    if np.isnan(joints if is_jointed else odom[3:]).any() or (len(recording.imu) and np.isnan(imu).any()):
        return None
    joints, imu, odom = map(np.nan_to_num, (joints, imu, odom))
    state = StartState(
        linear_velocity=tuple(odom[3:].tolist()),
        angular_velocity=tuple(imu[3:].tolist()),
        joint_velocities=dict(zip(robot.joints, joints[count:].tolist(), strict=True)),
    )
    if is_jointed:
        # The angle of a wheel does not matter.
        angles = {name: joints[i] for i, (name, e) in enumerate(robot.settings.joints.items()) if e.position}
        height = (
            body.height_for(Spawn((0.0, 0.0, 0.0), (imu[0], imu[1], 0.0)), joints[:count]) if body else None
        )
        state = msgspec.structs.replace(state, joints=angles, roll=imu[0], pitch=imu[1], height=height)
    place = {"start_x": odom[0], "start_y": odom[1], "start_yaw": odom[2], "start_spread": 0.0}
    values = {name: _beyond_twin(name, value, robot) for name, value in causes.values.items()}
    goals, rule = _goals(recording, start, end), rule_for(event)
    scenario = Scenario(
        format=1,
        name="incident",
        duration=end - start,
        start=state,
        commands=_commands(recording, start, end),
        perturbations=msgspec.structs.replace(USUAL, **values, **place),
        pushes=_pushes(causes.push, start),
        dropouts=list(_dropouts(recording, start, end)),
        goals=goals,
        repeat_goals=bool(goals),
        success=Success(never=[rule] if rule else []),
    )
    return msgspec.convert(_rounded(without_defaults(scenario)), Scenario)


def from_rest(scenario: Scenario) -> Scenario:
    """For a refusal, which was about the robot's lasting conditions and not about one moment."""
    perturbations = msgspec.structs.replace(scenario.perturbations, start_spread=USUAL.start_spread)
    return msgspec.structs.replace(scenario, start=StartState(), perturbations=perturbations, dropouts=[])


def prolonged(
    scenario: Scenario, robot: Robot, rules: list[Rule], probes: list[Vector]
) -> Iterator[Scenario]:
    """Under these rules too: with the recorded commands, and then with each that a rehearsal would try."""
    duration = max(scenario.duration or 0.0, START_JOLT + _ALONE)
    success = Success(never=[*(e for e in scenario.success.never if e.name != "left_envelope"), *rules])
    yield (longer := msgspec.structs.replace(scenario, duration=duration, success=success))
    recorded = [each.velocity for each in scenario.commands]
    fastest = max(recorded, key=lambda each: math.hypot(*each))
    for velocity in dict.fromkeys(
        () if scenario.goals else commands_of(recorded[-1], fastest, robot) + probes
    ):
        if {velocity} != set(recorded):
            yield msgspec.structs.replace(longer, commands=[VelocityCommand(time=0.0, velocity=velocity)])
