"""The world of one run, with its perturbations applied, for any engine."""

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import base_link, poses_in
from sim2real_ros.model.model_file import body_of, simulated_model
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.physics import Body, GroundTruth
from sim2real_ros.sim.scenario.perturbations import on_twin
from sim2real_ros.sim.scenario.scenario_file import RENDERED, Fidelity, Scenario
from sim2real_ros.sim.world import rough, terrain
from sim2real_ros.sim.world.ground import Ground
from sim2real_ros.sim.world.outline import Outline
from sim2real_ros.sim.world.seen_space import at_own_start, check_places
from sim2real_ros.sim.world.world_contract import check_supported, contract_of
from sim2real_ros.sim.world.world_file import read_world, solids_of, world_path

# A base runs into what stands at these heights above the floor.
_BUMPER_HEIGHTS = (0.1, 0.3)


class Spawn(NamedTuple):
    position: Vector
    rpy: Vector
    # In the base frame.
    linear_velocity: Vector = (0.0, 0.0, 0.0)
    angular_velocity: Vector = (0.0, 0.0, 0.0)
    joint_velocity: tuple[float, ...] = ()


class Scene:
    def __init__(
        self, robot: Robot, scenario: Scenario, seed: int, fidelity: Fidelity, period: float
    ) -> None:
        self.period = period
        # Someone may watch it in the simulator's own window.
        self.has_viewer = False
        # Those of a task, in the world frame.
        self.bodies: list[Body] = []
        self.robot, self.path = robot, world_path(scenario)
        self.rendered = fidelity == RENDERED
        self.root = read_world(self.path, visuals=self.rendered)
        self.world = self.root.findall("world")[0]
        self.contract = contract_of(self.world, self.path)
        check_supported(self.contract, robot, scenario, fidelity)
        scenario = at_own_start(scenario, self.contract)
        if self.contract.unseen_is_blocked:
            check_places(scenario, self.contract, solids_of(self.world, self.path))
        given = on_twin(scenario.perturbations, robot)
        scenario = self.scenario = msgspec.structs.replace(scenario, perturbations=given)
        terrain.rearrange(self.world, self.contract, scenario, seed)
        # Before the floor is shaped: a bump is no obstacle.
        self._solids = solids_of(self.world, self.path)
        if boxes := rough.boxes_of(scenario, self.contract.area, seed):
            terrain.add_boxes(self.world, boxes, self.rendered)
        # The spawn height counts from the ground only here. Elsewhere it includes that of a raised floor.
        self.has_terrain, self._is_rough = bool(boxes), bool(boxes or robot.settings.simulation.height_map)
        terrain.shape_floor(self.world, self.contract, given, seed)
        if self.rendered:
            terrain.dim_lights(self.world, given.lighting)

    @cached_property
    def ground(self) -> Ground:
        ground = Ground(solids_of(self.world, self.path) if self._is_rough else self._solids)
        unread = ground.unread + [
            f"an <{e.tag}>" for e in self.world.iter() if e.tag in ("include", "population")
        ]
        unread += ["a model that is not static" for each in self._solids if not each.static]
        if unread and self.robot.settings.simulation.height_map:
            problem = f"{self.path} has {unread[0]}, which the simulated height map would miss"
            raise InputError(
                f"{problem}. Use static meshes and simple shapes, or a scenario's `height_field`."
            )
        return ground

    @cached_property
    def start_level(self) -> float:
        """The height of the ground that the robot starts on."""
        given, simulation = self.scenario.perturbations, self.robot.settings.simulation
        start = given.start_x, given.start_y, self.scenario.start.height or simulation.spawn_height
        level = self.ground.to_stand_on(start) if self._is_rough else self.ground.under(start)
        if math.isnan(level) and self._is_rough:
            place = f"x = {start[0]:g}, y = {start[1]:g}"
            raise InputError(
                f"{self.path} has no ground under the start, {place}. Set `start_x` and `start_y`."
            )
        return level

    @property
    def spawn_lift(self) -> float:
        return self.start_level if self._is_rough else 0.0

    def ground_under(self, position: Vector) -> float:
        """Over a void, it is that of the start."""
        level = self.ground.under(position)
        return self.start_level if math.isnan(level) else level

    def height_of(self, position: Vector) -> float:
        """Over the ground, as the spawn height counts it."""
        if self._is_rough:
            return position[2] - self.ground_under(position)
        # Nothing reads a base's or an arm's height over the ground, which takes time to find.
        rise = self.ground_under(position) - self.start_level if self.robot.settings.fall.height else 0.0
        return position[2] - (0.0 if math.isnan(rise) else rise)

    def model(self) -> Element:
        return simulated_model(self.robot)

    def spawn_at(self, truth: GroundTruth) -> Spawn:
        """Where the model's origin goes, for its base to be in this state."""
        model, q = body_of(self.model()), truth.orientation
        link = base_link(model, self.robot.settings.base_link)
        base = np.eye(4)
        base[:3, :3], base[:3, 3] = rotations.matrix(q), truth.position
        origin = base @ np.linalg.inv(poses_in(model, self.robot.model_path())(link))
        (x, y, z), turn = origin[:3, 3].tolist(), origin[:3, :3]
        roll, yaw = math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
        rpy = roll, math.atan2(-turn[2, 0], math.hypot(turn[2, 1], turn[2, 2])), yaw
        linear, angular = (rotations.unrotate(q, e) for e in (truth.linear_velocity, truth.angular_velocity))
        return Spawn((x, y, z), rpy, linear, angular, tuple(truth.joint_velocity.tolist()))

    def cut_at(self, height: float) -> Outline:
        return Outline(self._solids, [height])

    @cached_property
    def obstacles(self) -> Outline:
        return Outline(self._solids, _BUMPER_HEIGHTS)
