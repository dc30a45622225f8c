"""What a physics engine gets, and what it must offer. examples/pybullet_engine/README.md is the guide."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.model.links import Link, Shape
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.engines.bodies import links_of, shapes_of_world
from sim2real_ros.sim.model.gearbox import losses_of
from sim2real_ros.sim.physics import Body, GroundTruth, MotorControl
from sim2real_ros.sim.scenario.scenario_file import FAST, Fidelity
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.sim.world.terrain import gravity_of

# The lidar's ranges and the camera's pixels.
Frames = tuple[Array | None, NDArray[np.uint8] | None]


class Setup:
    """The robot and the world of one simulation, with the scenario's perturbations applied.

    `scene`, `spawn` and `losses` are for the built-in engines, and may change.
    """

    def __init__(
        self, scene: Scene, spawn: Spawn, step: float, joint_position: Array, engine: "Engine"
    ) -> None:
        self._engine = engine
        self.scene, self.spawn, self.losses = scene, spawn, losses_of(scene, step)
        # A task's objects, in the world frame.
        self.bodies: list[Body] = scene.bodies
        if self.bodies and "objects" not in engine.features:
            problem = (
                f"The scenario `{scene.scenario.name}` has `objects`, which {engine.title} cannot simulate"
            )
            raise InputError(f"{problem}. Use Gazebo or MuJoCo.")
        self.step, self.gravity = step, gravity_of(scene.world)
        self.joints, self.joint_position = scene.robot.joints, joint_position
        self.joint_velocity = spawn.joint_velocity or (0.0,) * len(self.joints)
        # Of the first link's origin, in the world frame.
        orientation = rotations.from_rpy(*spawn.rpy)
        self.linear_velocity = rotations.rotate(orientation, spawn.linear_velocity)
        self.angular_velocity = rotations.rotate(orientation, spawn.angular_velocity)

    def links(self) -> list[Link]:
        """The robot, depth first. Raises InputError for a model that is not a tree of simple joints."""
        links = links_of(self.scene, self.spawn)
        for link in links:
            needs = {
                "armature": link.joint.armature and f"armature at the joint `{link.joint.name}`",
                "mimic": link.joint.mimic and f"the mimic joint `{link.joint.name}`",
                "has_gravity": not link.has_gravity and f"the link `{link.name}` without gravity",
            }
            for what in (what for name, what in needs.items() if what and name not in self._engine.features):
                problem = (
                    f"{self.scene.robot.path.name} has {what}, which {self._engine.title} cannot simulate"
                )
                raise InputError(f"{problem}. Use Gazebo or MuJoCo.")
        return links

    def world(self) -> list[Shape]:
        """Raises InputError for a world with more than simple shapes that stand still."""
        return shapes_of_world(self.scene)

    def gear_losses(self, motors: MotorControl, position: Array, velocity: Array) -> list[float]:
        """The effort to subtract at each joint. The losses have a state, so call this once in every step."""
        if not self.losses:
            return [0.0] * len(self.joints)
        powered = (motors.kp != 0) | (motors.kd != 0) | (motors.constant != 0)
        states = motors.effort(position, velocity).tolist(), velocity.tolist(), powered.tolist()
        return [loss(*state) for loss, *state in zip(self.losses, *states, strict=True)]


class Simulation(Protocol):
    """One robot in one world. The same setup and the same calls must give the same bits."""

    def advance(self, steps: int, motors: MotorControl, push: Vector | None) -> None:
        """`push` is a force in the world frame, on the base link's centre of mass, in each of the steps."""

    def truth(self) -> GroundTruth: ...

    def close(self) -> None: ...


class Rendering(Protocol):
    """What a simulation has too, if its engine `renders`."""

    def show_walkers(self, places: list[complex]) -> None: ...

    def frames(self) -> Frames: ...


class Handling(Protocol):
    """What a simulation has too, if its engine's `features` name `objects`. Poses are in the world frame."""

    def object_poses(self) -> list[Transform]:
        """Of each of the setup's `bodies`."""

    def place_objects(self, poses: list[Transform]) -> None:
        """By the end of the next step. Those that are fixed stay."""


class Engine(ABC):
    """An entry point in `sim2real_ros.engines` names a subclass. It must import without its simulator."""

    # The name in messages.
    title: str
    # `physics` lets it pass the scenarios that require more than `fast`.
    fidelity: Fidelity = FAST
    # Perturbations that it cannot simulate. A scenario that uses one is refused.
    unsupported: tuple[str, ...] = ()
    # Which of a joint's `armature` and `mimic`, a link's `has_gravity` and a scenario's `objects` it applies.
    # A run that needs another is refused.
    features: tuple[str, ...] = ()
    # Whether it has a camera and a rendered lidar. Every other sensor is computed from `truth`.
    renders = False
    # Whether it runs faster when its process is kept on one core.
    prefers_one_core = False
    # Whether a process may hold several of its simulations, and step them in turn.
    batches = False

    @abstractmethod
    def check_installed(self) -> None:
        """Raises an InputError that says how to install the simulator, if it is missing."""

    @abstractmethod
    def version(self) -> str:
        """The simulator's name and version, for results and for the cache of episodes."""

    def libraries(self) -> str:
        """The versions of whatever else changes its results, for the cache too."""
        return ""

    @abstractmethod
    def start(self, setup: Setup) -> Simulation: ...
