"""Which sensors a simulated robot has."""

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import parts_of
from sim2real_ros.policy.world_terms import reach_of
from sim2real_ros.robot.cameras import camera_of, camera_sensor
from sim2real_ros.robot.cell.parts import TASK_GOAL, WRENCH, is_pose, sensor_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario.scenario_file import RENDERED, Scenario
from sim2real_ros.sim.task.perception import cell_sensors
from sim2real_ros.wire.sensors import kind_of

_HOW_TO_SIMULATE = {
    "scan": "Add `simulation.lidar` to the robot file",
    "camera": "Add `simulation.camera` to the robot file, and `fidelity: rendered` to the scenario",
    "height_map": "Add `height_map: {}` under `simulation` in the robot file",
    "goal": "Give the scenario `goals` with a `position`",
    TASK_GOAL: "Give the scenario a `task` with a `goal`",
    "object": "Give the scenario that object under `objects`",
    WRENCH: "Add `arm` to the robot file",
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
    others = (sensor for sensor, there in present.items() if there)
    return (
        *map(camera_sensor, simulation.cameras),
        *cell_sensors(robot, scenario),
        *others,
        "imu",
        "odom",
        "joint_states",
    )


def lacking_sensors(policy: Policy, robot: Robot, scenario: Scenario) -> list[str]:
    """Those that the policy reads, and that would never come."""
    sent = {sensor_of(name) for name in scenario.objects}
    sent |= {TASK_GOAL} if scenario.task and scenario.task.goal else set()
    return sorted(
        policy.sensors - {e for e in simulated_sensors(robot, scenario) if e in sent or not is_pose(e)}
    )


def _check_map_size(policy: Policy, robot: Robot, size: float) -> None:
    networks = policy.contract, *parts_of(policy.contract).values()
    for spec in (each for network in networks for each in network.observations if each.grid):
        if (reach := reach_of(spec, str(policy.path))) > size / 2:
            problem = (
                f"is {size:g} m, and the `grid` of {policy.path.name} reaches {reach:.2f} m from the base"
            )
            raise robot.error("simulation.height_map.size", f"{problem}. Raise it to {2 * reach + 0.5:.1f}.")


def check_sensors(policy: Policy, robot: Robot, scenario: Scenario) -> None:
    if mapping := robot.settings.simulation.height_map:
        _check_map_size(policy, robot, mapping.size)
    for sensor in lacking_sensors(policy, robot, scenario):
        fix = _HOW_TO_SIMULATE.get(kind_of(sensor), "Run your own simulation, with --plant external")
        fix = "Add it to `simulation.cameras` in the robot file" if camera_of(sensor) else fix
        raise InputError(f"{policy.path} reads {sensor}, which the simulated plant does not publish. {fix}.")
