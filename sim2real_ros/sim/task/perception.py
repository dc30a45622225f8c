"""What a simulated cell publishes: its goal, the poses of its objects, and the force at the tool."""

import math

import numpy as np

from sim2real_ros.kinematics.poses import transform_of
from sim2real_ros.robot import rotations
from sim2real_ros.robot.cell.parts import TASK_GOAL, WRENCH, sensor_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import NoSample, PoseSample, Sample, WrenchSample
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.scenario.scenario_file import Scenario

# The noise of a torque is that of a force with this lever, in m.
_LEVER = 0.05


def cell_sensors(robot: Robot, scenario: Scenario) -> tuple[str, ...]:
    """Those that the scenario has nothing for are silent."""
    settings = robot.settings
    goal = [TASK_GOAL] if settings.arm or scenario.task else []
    wrench = [WRENCH] if settings.arm and settings.topics.wrench else []
    return (*goal, *map(sensor_of, settings.objects), *wrench)


class Perception:
    def __init__(self, robot: Robot, scenario: Scenario, seed: int) -> None:
        given, noise = scenario.perturbations, robot.settings.simulation.noise
        self._sensors, self._frame = cell_sensors(robot, scenario), robot.cell_frame
        self._random, self._names = stream(seed, "perception"), list(robot.settings.objects)
        self._of_a_pose = given.sensor_noise * np.repeat([noise.object_position, noise.object_orientation], 3)
        self._of_a_wrench = given.sensor_noise * noise.force * np.repeat([1.0, _LEVER], 3)
        angle = stream(seed, "object_bias").uniform(0, math.tau)
        self._bias = given.object_bias * np.array([math.cos(angle), math.sin(angle), 0, 0, 0, 0])

    def _seen(self, pose: Array) -> Transform:
        x, y, z, *rpy = (self._random.standard_normal(6) * self._of_a_pose + self._bias).tolist()
        (east, north, up), turn = transform_of(pose)
        return Transform((east + x, north + y, up + z), rotations.multiply(turn, rotations.from_rpy(*rpy)))

    def read(
        self, stamp: int, goal: Array | None, objects: dict[str, Array], wrench: Array
    ) -> dict[str, Sample]:
        samples: dict[str, Sample] = dict.fromkeys(self._sensors, NoSample(stamp))
        if goal is not None:
            samples[TASK_GOAL] = PoseSample(stamp, self._frame, transform_of(goal))
        for name in filter(objects.__contains__, self._names):
            samples[sensor_of(name)] = PoseSample(stamp, self._frame, self._seen(objects[name]))
        if WRENCH in samples:
            values = (wrench + self._random.standard_normal(6) * self._of_a_wrench).tolist()
            samples[WRENCH] = WrenchSample(stamp, tuple(values[:3]), tuple(values[3:]))
        return samples
