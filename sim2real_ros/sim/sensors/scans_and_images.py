"""Scans and images as their drivers would report them, faults included."""

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import ImageSample, ScanSample
from sim2real_ros.robot.simulation_settings import SimulatedLidar
from sim2real_ros.sim.scenario.perturbations import Perturbations, stream
from sim2real_ros.sim.sensors.lidar import beam_angles


class Scanner:
    def __init__(self, lidar: SimulatedLidar, given: Perturbations, seed: int) -> None:
        self._lidar, self._given = lidar, given
        self._noise, faults = stream(seed, "scan"), stream(seed, "beams")
        self._geometry = (*beam_angles(lidar), *np.array(lidar.range, dtype=np.float32).tolist())
        covered = np.arange(lidar.beams) < round(given.occlusion * lidar.beams)
        self._covered = np.roll(covered, faults.integers(lidar.beams))
        self._dead = faults.permutation(lidar.beams) < round(given.dead_beams * lidar.beams)

    def scan(self, exact: Array, stamp: int, time: float) -> ScanSample:
        given, (nearest, farthest) = self._given, self._geometry[2:]
        noise = self._noise.standard_normal(len(exact)) * (self._lidar.noise * given.sensor_noise)
        ranges = exact + given.range_bias + noise
        # As REP 117 has it: too near, no return, and no measurement.
        ranges[ranges < nearest], ranges[ranges > farthest] = -np.inf, np.inf
        ranges[self._covered | (self._dead & (time >= given.failure_time))] = np.nan
        first, increment = self._geometry[:2]
        return ScanSample(stamp, first, increment, nearest, farthest, ranges.astype(np.float32).astype(float))


def picture(pixels: NDArray[np.uint8], given: Perturbations, stamp: int) -> ImageSample:
    seen = pixels.astype(np.float32) * np.float32(1 / 255)
    seen[:, : round(given.occlusion * seen.shape[1])] = 0.0
    return ImageSample(stamp, seen)
