"""A level lidar, cast against the world's outline and the crowd."""

import cmath

import numpy as np

from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.simulation_settings import SimulatedLidar
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.world.crowd import RADIUS, Crowd
from sim2real_ros.sim.world.outline import ranges_to_discs
from sim2real_ros.sim.world.scene import Scene


def beam_angles(lidar: SimulatedLidar) -> tuple[float, float]:
    """The first angle and the increment, as the message's float32 holds them."""
    increment = lidar.field_of_view / lidar.beams
    return float(np.float32((increment - lidar.field_of_view) / 2)), float(np.float32(increment))


class CastLidar:
    def __init__(self, robot: Robot, lidar: SimulatedLidar, scene: Scene, crowd: Crowd) -> None:
        mount, (first, increment) = robot.settings.lidar, beam_angles(lidar)
        self._outline = scene.cut_at(robot.settings.simulation.spawn_height + mount.xyz[2])
        self._crowd, self._farthest, self._offset = crowd, lidar.range[1], complex(*mount.xyz[:2])
        forward, left, _ = np.array(rotations.matrix(rotations.from_rpy(*mount.rpy))).T
        beams = [cmath.rect(1.0, first + increment * index) for index in range(lidar.beams)]
        level = np.array([b.real * complex(*forward[:2]) + b.imag * complex(*left[:2]) for b in beams])
        self._directions = level / np.abs(level)

    def ranges(self, truth: GroundTruth) -> Array:
        heading = cmath.rect(1.0, rotations.yaw(truth.orientation))
        origin, directions = complex(*truth.position[:2]) + heading * self._offset, heading * self._directions
        ranges = self._outline.ranges(origin, directions, self._farthest)
        if walkers := self._crowd.walkers:
            centres = np.array([walker.position for walker in walkers])
            ranges = np.minimum(ranges, ranges_to_discs(origin, directions, centres, RADIUS))
        return ranges
