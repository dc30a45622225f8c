"""The world of one run, with its perturbations applied, for any engine."""

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.model.frames import base_link, poses_in
from sim2real_ros.sim.model.model_file import body_of, check_fit, read_model
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.scenario.perturbations import on_twin
from sim2real_ros.sim.scenario.scenario_file import RENDERED, Fidelity, Scenario
from sim2real_ros.sim.world import terrain
from sim2real_ros.sim.world.outline import Outline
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
        self.robot, self.path = robot, world_path(scenario)
        self.rendered = fidelity == RENDERED
        self.root = read_world(self.path, visuals=self.rendered)
        self.world = self.root.findall("world")[0]
        self.contract = contract_of(self.world, self.path)
        check_supported(self.contract, robot, scenario, fidelity)
        given = on_twin(scenario.perturbations, robot)
        scenario = self.scenario = msgspec.structs.replace(scenario, perturbations=given)
        terrain.rearrange(self.world, self.contract, scenario, seed)
        # Before the floor is shaped: a bump is no obstacle.
        self._solids = solids_of(self.world, self.path)
        terrain.shape_floor(self.world, self.contract, given, seed)
        if self.rendered:
            terrain.dim_lights(self.world, given.lighting)

    def model(self) -> Element:
        model = read_model(self.robot.model_path())
        check_fit(self.robot, model)
        return model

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
