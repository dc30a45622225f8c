"""An arm's incident as a scenario: its episode, under the mildest cause that brings it back."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from transforms3d.euler import quat2euler

from sim2real_ros.incidents.archive import Incident
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import APPLIED, Playback
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.verdict import FAIL, PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.cell.parts import GOAL, TASK_GOAL, sensor_of
from sim2real_ros.robot.commands import CAMERA_UNUSABLE, OF_A_SERVER
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import TF
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.robot.wiring import in_namespace
from sim2real_ros.sim.scenario.scenario_file import Scenario, StartState, one_episode, perturbed, scenario_for
from sim2real_ros.sim.task.keys import Drawn, Placement
from sim2real_ros.supervision.events import ELSE_STOP, TABLE
from sim2real_ros.twin.replay.trials import SEEDS, Trials, without_role

# What a bag does not show, from mild to harsh.
_CAUSES = {
    "object_mass_scale": (1.5, 2.5, 4.0),
    "object_friction_scale": (0.7, 0.5, 0.35),
    "object_bias": (0.003, 0.006, 0.012),
    "actuator_delay": (0.02, 0.05, 0.1),
}
_OF_CAMERAS = {
    "lighting": (0.7, 0.5, 0.3),
    "camera_turn": (0.03, 0.08, 0.2),
    "camera_delay": (0.05, 0.1, 0.2),
}
_OF_CHUNKS = {"inference_time": (0.15, 0.25, 0.4)}
# A goal that moves by so many metres is that of a new episode. A height so near to the usual one is noise.
_NEW_GOAL, _NOISE = 0.01, 0.005


class Beginning(NamedTuple):
    """Of an episode."""

    joints: dict[str, float]
    poses: dict[str, Transform]


def is_of_a_task(trigger: str) -> bool:
    return trigger == "worse_than_incumbent" or (trigger in TABLE and ELSE_STOP in TABLE[trigger].effects)


def _last_beginning(incident: Incident, robot: Robot, role: str) -> Beginning | None:
    """If the bag begins in the middle of that episode, its first moment."""
    bag, namespace, now = Bag(incident.path), incident.note.namespace, 0
    sensors = {"joint_states", TASK_GOAL, *map(sensor_of, robot.settings.objects)}
    on_site = robot.wired(in_namespace(namespace, True))
    # A simulated stage has no TF, whatever the robot file says of the site.
    robot = on_site if on_site.tf and TF in Playback(bag, on_site, [TF], namespace).topics else robot
    hub, found, source = SensorHub(robot, sensors, clock=lambda: now), None, ""
    for sensor, now, value in Playback(bag, robot, {*hub.sensors, APPLIED}, namespace):
        if sensor != APPLIED:
            hub.add(sensor, value, now)
        elif value.stamp <= incident.note.event.stamp:
            state = hub.current(now)
            poses = {name: pose for name, pose in state.poses.items() if not isinstance(pose, str)}
            goals = [each[GOAL].translation for each in (poses, found.poses if found else {}) if GOAL in each]
            is_new = source != role or (len(goals) == 2 and math.dist(*goals) > _NEW_GOAL)
            if np.isfinite(state.joint_position).all():
                joints = dict(zip(robot.joints, state.joint_position.round(4).tolist(), strict=True))
                found, source = (
                    Beginning(joints, poses) if value.source == role and is_new else found,
                    value.source,
                )
    return found


def _at(given: Placement, pose: Transform) -> dict[str, tuple[Drawn, ...]]:
    """A value that the scenario fixes, such as the table's height, is better known than it was seen."""
    x, y, z, w = pose.rotation
    seen = {"position": (pose.translation, _NOISE), "rpy": (quat2euler((w, x, y, z)), 10 * _NOISE)}
    return {
        key: tuple(
            usual if isinstance(usual, float) and abs(usual - value) < noise else round(float(value), 4)
            for usual, value in zip(getattr(given, key), values, strict=True)
        )
        for key, (values, noise) in seen.items()
    }


def _from(beginning: Beginning, usual: Scenario) -> Scenario:
    assert usual.task
    poses, task = beginning.poses, usual.task
    objects = {
        name: replace(e, **_at(e, poses[name])) if name in poses else e for name, e in usual.objects.items()
    }
    if task.goal and GOAL in poses:
        task = replace(task, goal=replace(task.goal, **_at(task.goal, poses[GOAL])))
    return replace(usual, objects=objects, task=task, start=StartState(joints=beginning.joints))


def _causes(has_objects: bool, policy: Policy) -> Iterator[dict[str, float]]:
    names = [name for name in _CAUSES if has_objects or not name.startswith("object_")]
    own = (_OF_CAMERAS if policy.network.observer.cameras else {}) | (_OF_CHUNKS if policy.queue else {})
    yield {}
    for step, count in itertools.product(range(3), (1, 2)):
        yield from ({name: values[step]} for name, values in own.items() if count == 1)
        for chosen in itertools.combinations(names, count):
            yield {name: _CAUSES[name][step] for name in chosen}


def _goes_wrong(trials: Trials, policy: Policy, scenario: Scenario, engine: str, trigger: str) -> int:
    """On how many seeds it meets that hazard, or with no such trigger fails in any way."""
    runs = trials.runs(policy, scenario, engine)
    if trigger == "worse_than_incumbent":
        return sum(verdict_of(checks_of(run))[0] == FAIL for run in runs)
    return sum(any(without_role(each.trigger) == trigger for each in run.faults()) for run in runs)


def task_scenario(
    incident: Incident, robot: Robot, role: str, trials: Trials, engines: list[str]
) -> tuple[Scenario | None, str, dict[str, float]]:
    """The scenario, why it is one or why there is none, and its causes."""
    usual, trigger = one_episode(scenario_for(robot)), incident.note.event.trigger
    if usual.task is None:
        return None, f"{robot.where('simulation.scenario')} names no scenario with a `task`. Add one.", {}
    if trigger in (*OF_A_SERVER, CAMERA_UNUSABLE):
        return None, "No policy copes with a server or a camera that is out of order. Repair that.", {}
    beginning = _last_beginning(incident, robot, role)
    start = _from(beginning, usual) if beginning else usual
    policy, coping = trials.policy, trials.coping
    why = f"{policy.name} copes with that episode under every cause that was tried."
    for causes in _causes(bool(usual.objects), policy):
        scenario = perturbed(start, causes)
        for engine in engines:
            if (failures := _goes_wrong(trials, policy, scenario, engine, trigger)) <= len(SEEDS) / 2:
                break
            if any(verdict_of(checks_of(run))[0] != PASS for run in trials.runs(coping, scenario, engine)):
                why = f"Where {policy.name} fails, {coping.name} fails too, so that explains nothing."
                break
        else:
            under = " and ".join(f"{name} {value:g}" for name, value in causes.items()) or "no further cause"
            where = (
                "the recorded episode"
                if beginning
                else "the usual task, as the bag holds none of its episodes"
            )
            found = f"{policy.name} fails on {failures} of {len(SEEDS)} seeds in {engine}"
            return scenario, f"In {where}, with {under}, {found}, and {coping.name} copes.", causes
    return None, why, {}
