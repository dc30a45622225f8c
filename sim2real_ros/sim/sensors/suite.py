"""Everything that a simulated robot publishes in one tick."""

from typing import cast

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.samples import NoSample, OdomSample, PosesSample, Sample, ScanSample, TwistSample
from sim2real_ros.sim.engines.interface import Rendering, Simulation
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.scenario.task import Goal
from sim2real_ros.sim.sensors.available import simulated_sensors
from sim2real_ros.sim.sensors.body import SimulatedSensors
from sim2real_ros.sim.sensors.faults import SensorFaults
from sim2real_ros.sim.sensors.height_map import HeightMapper
from sim2real_ros.sim.sensors.lidar import CastLidar
from sim2real_ros.sim.sensors.scans_and_images import Scanner, picture
from sim2real_ros.sim.world.crowd import Crowd
from sim2real_ros.sim.world.scene import Scene


def _pose(stamp: int, x: float, y: float, yaw: float) -> PosesSample:
    return PosesSample(stamp, "odom", np.array([(x, y, yaw)]))


class SensorSuite:
    def __init__(
        self, scene: Scene, simulation: Simulation, crowd: Crowd, noise: np.random.Generator, seed: int
    ) -> None:
        robot, given, lidar = scene.robot, scene.scenario.perturbations, scene.robot.simulated_lidar
        self._given, self._crowd, self._period = given, crowd, scene.period
        self._sent = simulated_sensors(robot, scene.scenario)
        self._body = SimulatedSensors(robot, given, noise, seed, scene.period)
        self._faults = SensorFaults(scene.scenario, len(robot.joints), seed, scene.period)
        self._rendering = cast(Rendering, simulation) if scene.rendered else None
        self._lidar = CastLidar(robot, lidar, scene, crowd) if lidar and not scene.rendered else None
        self._scanner = Scanner(lidar, given, seed) if lidar else None
        self._ticks_per_scan = max(1, round(1 / lidar.rate / scene.period)) if lidar else 1
        mapping = robot.settings.simulation.height_map
        self._mapper = HeightMapper(mapping, scene.ground, given, seed) if mapping else None
        self._ticks_per_map = max(1, round(1 / mapping.rate / scene.period)) if mapping else 1
        self._ticks = 0
        self.last_scan: ScanSample | None = None
        self.show_crowd()

    def show_crowd(self) -> None:
        if self._rendering:
            self._rendering.show_walkers([walker.position for walker in self._crowd.walkers])

    def _surroundings(self, truth: GroundTruth, stamp: int, time: float) -> dict[str, Sample]:
        samples: dict[str, Sample] = {e: NoSample(stamp) for e in ("camera", "scan") if e in self._sent}
        ranges, pixels = self._rendering.frames() if self._rendering else (None, None)
        if pixels is not None:
            samples["camera"] = picture(pixels, self._given, stamp)
        if self._scanner and round(time / self._period) % self._ticks_per_scan == 0:
            exact = self._lidar.ranges(truth) if self._lidar else ranges
            assert exact is not None
            samples["scan"] = self.last_scan = self._scanner.scan(exact, stamp, time)
        return samples

    def read(
        self, truth: GroundTruth, operator: Vector, goal: Goal | None, stamp: int, time: float
    ) -> dict[str, Sample]:
        samples: dict[str, Sample] = {"operator": TwistSample(stamp, operator)}
        if "goal" in self._sent:
            place = goal and goal.position
            samples["goal"] = _pose(stamp, *place, 0.0) if place else NoSample(stamp)
        if "pose" in self._sent:
            # Rounded as the message's quaternion rounds it.
            level = rotations.normalized(rotations.from_rpy(0.0, 0.0, rotations.yaw(truth.orientation)))
            samples["pose"] = _pose(stamp, *truth.position[:2], rotations.yaw(level))
        measured = self._body.read(truth, stamp)
        if self._mapper and isinstance(odometry := measured["odom"], OdomSample):
            # By ticks, since time stands until the start. The first tick has one too, for arming.
            is_due, self._ticks = max(self._ticks - 1, 0) % self._ticks_per_map == 0, self._ticks + 1
            measured["odom"] = self._mapper.on_slope(odometry, truth)
            cloud = self._mapper.map(truth, odometry) if is_due else NoSample(stamp)
            measured = {"height_map": cloud, **measured}
        if self._scanner or self._rendering:
            measured = self._surroundings(truth, stamp, time) | measured
        # Before the start the sensors have no faults, or the robot could not be armed.
        if self._faults.any and time:
            measured = self._faults.apply(measured, stamp, time)
        return samples | measured
