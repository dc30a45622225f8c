"""Which sensors a simulated robot has."""

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario.scenario_file import RENDERED, Scenario

_HOW_TO_SIMULATE = {
    "scan": "Add `simulation.lidar` to the robot file",
    "camera": "Add `simulation.camera` to the robot file, and `fidelity: rendered` to the scenario",
    "height_map": "Add `height_map: {}` under `simulation` in the robot file",
    "goal": "Give the scenario `goals` with a `position`",
}


def simulated_sensors(robot: Robot, scenario: Scenario) -> tuple[str, ...]:
    """In the order in which they are sent: those that usually start a tick come last."""
    simulation = robot.settings.simulation
    present = {
        "operator": True,
        "goal": any(goal.position for goal in scenario.goals),
        "pose": robot.settings.topics.pose,
        "camera": simulation.camera and scenario.fidelity == RENDERED,
        "height_map": simulation.height_map,
        "scan": robot.simulated_lidar,
    }
    return (*(sensor for sensor, there in present.items() if there), "imu", "odom", "joint_states")


def check_sensors(policy: Policy, robot: Robot, scenario: Scenario) -> None:
    for sensor in sorted(policy.sensors - set(simulated_sensors(robot, scenario))):
        fix = _HOW_TO_SIMULATE.get(sensor, "Run your own simulation, with --plant external")
        raise InputError(f"{policy.path} reads {sensor}, which the simulated plant does not publish. {fix}.")
