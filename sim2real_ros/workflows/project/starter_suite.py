"""A first suite for a robot: its usual work, and the same with what goes wrong for its kind."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.scenario.scenario_file import one_episode, scenario_file_for

_GRAVITY, _SECONDS = 9.81, 10.0
# When, and what share of the robot file's speed; and the turn in rad/s. No policy is asked to reverse.
_PATROL = ((0.0, 1.0, 0.0), (3.0, 1.0, 0.4), (5.5, 0.0, 0.0), (7.0, 0.8, -0.4))
Tree = dict[str, Any]


class Starter(NamedTuple):
    name: str
    # The suite's `class`.
    kind: str
    purpose: str
    scenario: Tree


def _usual_work(robot: Robot, policy: Policy) -> Tree:
    simulation = robot.settings.simulation
    if simulation.scenario:
        own: Tree = without_defaults(one_episode(scenario_file_for(robot)))
        # The robot file names its world, and a path of this computer would not travel.
        return {key: value for key, value in own.items() if key != "world" or not simulation.world}
    if policy.tracker:
        return {"duration": round(policy.tracker.seconds, 1)}
    speed = simulation.command[0]
    if not (speed and "operator" in policy.sensors):
        return {"duration": _SECONDS}
    commands = [{"time": at, "velocity": [round(share * speed, 2), 0, turn]} for at, share, turn in _PATROL]
    return {"duration": _SECONDS, "repeat_every": _SECONDS, "commands": commands}


def _troubles(robot: Robot, policy: Policy) -> Iterator[tuple[str, str, str, Tree]]:
    mass, late = mass_of(robot), round(0.5 * policy.period / SECOND, 3)
    timing = {"actuator_delay": [0, late], "actuator_jitter": 0.001, "sensor_noise": [1, 2]}
    yield "late", "chaos", "Commands reach the motors late, and the sensors are noisy.", timing
    load = {"payload": [0, round(0.1 * mass, 1)], "motor_strength": [0.9, 1.05]}
    if robot.kind.can_fall:
        yield "loaded", "shift", "A payload, weak motors, other floors.", load | {"floor_friction": [0.6, 1]}
        pushes = {"push_force": [0, round(0.1 * mass * _GRAVITY)], "push_interval": 2.5}
        yield "pushed", "human", "People bump into it.", pushes
    elif robot.kind.always_travels:
        wheels = {"left_wheel_scale": [0.97, 1], "odometry_bias": [-0.02, 0.02]}
        yield "worn", "shift", "A payload, a worn wheel and drifting odometry.", load | wheels
    else:
        worn = {"motor_strength": [0.9, 1.05], "mass_scale": [0.95, 1.1], "joint_bias": 0.005}
        # On a finger that slides, that is metres.
        worn |= {"joint_bias": 0.001} if robot.gripper else {}
        yield "worn", "shift", "Weak motors, other masses, and encoders that are a little off.", worn
    if scenario_file_for(robot).objects:
        parts = {
            "object_mass_scale": [0.8, 1.2],
            "object_friction_scale": [0.8, 1.1],
            "object_bias": [0, 0.003],
        }
        yield (
            "parts",
            "shift",
            "Heavier or more slippery objects, which are seen a little out of place.",
            parts,
        )


def starters(robot: Robot, policy: Policy) -> Iterator[Starter]:
    work = _usual_work(robot, policy)
    usual = "usual", "golden", "The robot's usual work. Change it to be like yours.", Tree()
    for name, kind, purpose, changes in (usual, *_troubles(robot, policy)):
        spreads = work.get("perturbations", {}) | changes
        head = {"format": 1, "name": name}
        yield Starter(
            name, kind, purpose, head | work | head | ({"perturbations": spreads} if spreads else {})
        )
