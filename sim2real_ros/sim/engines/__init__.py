"""The physics engines by name. Neither is imported until it is used."""

import importlib.util

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.gazebo_engine import GazeboEngine
from sim2real_ros.sim.engines.gazebo_modules import gazebo, installed_release
from sim2real_ros.sim.engines.interface import Engine
from sim2real_ros.sim.scenario.scenario_file import FAST, PHYSICS, RENDERED, Fidelity, Scenario
from sim2real_ros.sim.world.scene import Scene, Spawn

GAZEBO, MUJOCO = "gazebo", "mujoco"
ENGINES = (GAZEBO, MUJOCO)
_HOW_TO_SIMULATE = {
    "scan": "Add `simulation.lidar` to the robot file",
    "camera": "Add `simulation.camera` to the robot file, and `fidelity: rendered` to the scenario",
    "goal": "Give the scenario `goals` with a `position`",
}


def require(engine: str) -> None:
    if engine == GAZEBO:
        installed_release()
    elif importlib.util.find_spec("mujoco") is None:
        raise InputError("MuJoCo was not found. Install it: pip install 'sim2real_ros[mujoco]'.")


def is_installed(engine: str) -> bool:
    try:
        require(engine)
    except InputError:
        return False
    return True


def best_installed() -> str:
    engine = next(filter(is_installed, ENGINES), GAZEBO)
    require(engine)
    return engine


def version_of(engine: str) -> str:
    require(engine)
    return (
        gazebo().version() if engine == GAZEBO else f"MuJoCo {importlib.import_module('mujoco').__version__}"
    )


def fidelity_of(engine: str, scenario: Scenario) -> Fidelity:
    """The class at which this engine runs the scenario."""
    return FAST if engine == MUJOCO else RENDERED if scenario.fidelity == RENDERED else PHYSICS


def simulated_sensors(robot: Robot, scenario: Scenario) -> tuple[str, ...]:
    """In the order in which they are sent: those that usually start a tick come last."""
    simulation = robot.settings.simulation
    present = {
        "operator": True,
        "goal": any(goal.position for goal in scenario.goals),
        "pose": robot.settings.topics.pose,
        "camera": simulation.camera and scenario.fidelity == RENDERED,
        "scan": robot.simulated_lidar,
    }
    return (*(sensor for sensor, there in present.items() if there), "imu", "odom", "joint_states")


def start_engine(engine: str, scene: Scene, spawn: Spawn, step: float, start_position: Array) -> Engine:
    require(engine)
    if engine == MUJOCO:
        from sim2real_ros.sim.engines.mujoco_engine import MujocoEngine

        return MujocoEngine(scene, spawn, step, start_position)
    return GazeboEngine(scene, spawn, step, start_position)


def check_sensors(policy: Policy, robot: Robot, scenario: Scenario) -> None:
    for sensor in sorted(policy.sensors - set(simulated_sensors(robot, scenario))):
        fix = _HOW_TO_SIMULATE.get(sensor, "Run your own simulation, with --plant external")
        raise InputError(f"{policy.path} reads {sensor}, which the simulated plant does not publish. {fix}.")
