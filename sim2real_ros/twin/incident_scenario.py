"""An incident's recording as a scenario that begins at a given moment."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.incidents.archive import Trigger
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.sim.scenario.perturbations import on_top_of
from sim2real_ros.sim.world.scene import Spawn
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.causes import Causes
from sim2real_ros.twin.recording import Recording

# How long the policy must go on after the moment of the trigger.
AFTERMATH = 2.5
_MOST_ORDERS = 200


def rule_for(event: Trigger) -> dict[str, Any] | None:
    """A policy that drives alone has no envelope, so the scenario gets the limit that it broke."""
    if event.trigger == "no_clearance":
        return {"name": event.trigger, "when": [{"quantity": "lacks_clearance", "above": 0.5}]}
    if event.trigger == "left_envelope" and event.detail in ("tilt", "tilt_rate", "joint_speed", "speed"):
        return {"name": event.trigger, "when": [{"quantity": event.detail, "above": event.limit}]}
    return None


def dropouts_in(recording: Recording, start: float, end: float) -> Iterator[dict[str, Any]]:
    for sensor, track in (
        ("joint_states", recording.joints),
        ("imu", recording.imu),
        ("odom", recording.odom),
    ):
        gap = track.gap
        for index in np.flatnonzero(np.diff(track.times) > 1.6 * gap):
            last, again = track.times[index : index + 2].tolist()
            if again > start and last < end:
                began = max(last + gap / 2, start)
                yield {
                    "sensor": sensor,
                    "time": began - start,
                    "duration": max(again - gap / 2 - began, gap / 2),
                }


def _orders(recording: Recording, start: float, end: float) -> list[dict[str, Any]]:
    times, orders = (
        np.linspace(start, end, min(int((end - start) / 0.02), _MOST_ORDERS) + 1),
        list[dict[str, Any]](),
    )
    asked = recording.operator.held(times, 0.0) if len(recording.operator) else np.zeros((1, 3))
    for time, velocity in zip(times.tolist(), asked.tolist(), strict=False):
        if not orders or velocity != orders[-1]["velocity"]:
            orders.append({"time": time - start, "velocity": velocity})
    return orders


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
) -> dict[str, Any] | None:
    """As the keys of its file. None if the state at `start` was not recorded."""
    count, at, end = len(robot.joints), np.array([start]), recording.seconds(event.stamp) + AFTERMATH
    joints, imu, odom = (
        recording.joints.at(at, 2 * count)[0],
        recording.imu.at(at, 6)[0],
        recording.odom.at(at, 6)[0],
    )
    if np.isnan(odom if robot.takes_twist else joints).any() or (len(recording.imu) and np.isnan(imu).any()):
        return None
    joints, imu, odom = map(np.nan_to_num, (joints, imu, odom))
    state: dict[str, Any] = {"linear_velocity": odom[3:].tolist(), "angular_velocity": imu[3:].tolist()}
    state["joint_velocities"] = dict(zip(robot.joints, joints[count:].tolist(), strict=True))
    if body:
        # A wheel's angle says nothing.
        state["joints"] = {
            name: joints[i] for i, (name, e) in enumerate(robot.settings.joints.items()) if e.position
        }
        height = body.height_for(Spawn((0.0, 0.0, 0.0), (imu[0], imu[1], 0.0)), joints[:count])
        state |= {"roll": imu[0], "pitch": imu[1], "height": height}
    place = {"start_x": odom[0], "start_y": odom[1], "start_yaw": odom[2], "start_spread": 0.0}
    values = {name: _beyond_twin(name, value, robot) for name, value in causes.values.items()}
    keys = {
        "duration": end - start,
        "start": state,
        "commands": _orders(recording, start, end),
        "perturbations": values | place,
    }
    if (push := causes.push) and (left := push.time + push.seconds - max(push.time, start)) > 0.005:
        force = [push.force.real, push.force.imag, 0.0]
        keys["pushes"] = [{"time": max(push.time - start, 0.0), "force": force, "duration": left}]
    if dropouts := list(dropouts_in(recording, start, end)):
        keys["dropouts"] = dropouts
    if len(recording.goal):
        held = recording.goal.held(np.arange(start, end, 0.1), recording.goal.values[0])[:, :2].tolist()
        keys |= {"goals": [{"position": each} for each, _ in itertools.groupby(held)], "repeat_goals": True}
    if rule := rule_for(event):
        keys["success"] = {"never": [rule]}
    return dict(_rounded(keys))
