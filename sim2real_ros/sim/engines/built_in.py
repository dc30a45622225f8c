"""Gazebo and MuJoCo. Neither simulator is imported until it is used."""

import importlib.util

from sim2real_ros.files.errors import InputError
from sim2real_ros.sim.engines.gazebo_modules import gazebo, installed_release
from sim2real_ros.sim.engines.gazebo_simulation import GazeboSimulation
from sim2real_ros.sim.engines.interface import Engine, Setup, Simulation
from sim2real_ros.sim.scenario.scenario_file import PHYSICS

_FEATURES = ("armature", "mimic", "has_gravity", "objects")


class Gazebo(Engine):
    title = "Gazebo"
    fidelity = PHYSICS
    features = _FEATURES
    renders = True
    # It wakes threads in each tick, which is much slower across cores.
    prefers_one_core = True

    def check_installed(self) -> None:
        installed_release()

    def version(self) -> str:
        return gazebo().version()

    def libraries(self) -> str:
        return gazebo().physics_libraries()

    def start(self, setup: Setup) -> Simulation:
        return GazeboSimulation(setup)


class Mujoco(Engine):
    title = "MuJoCo"
    features = _FEATURES
    batches = True

    def check_installed(self) -> None:
        if importlib.util.find_spec("mujoco") is None:
            raise InputError("MuJoCo was not found. Install it: pip install 'sim2real_ros[mujoco]'.")

    def version(self) -> str:
        return f"MuJoCo {importlib.import_module('mujoco').__version__}"

    def start(self, setup: Setup) -> Simulation:
        from sim2real_ros.sim.engines.mujoco_simulation import MujocoSimulation

        return MujocoSimulation(setup)
