"""The elevation map that a mapping node would publish: the ground around the base, in the odometry frame."""

import math
from functools import lru_cache

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import CloudSample, OdomSample
from sim2real_ros.robot.simulation_settings import SimulatedHeightMap
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.scenario.perturbations import Perturbations, stream
from sim2real_ros.sim.world.ground import Ground

# The ground is worked out once for each square of so many cells, and each band of the base's height, in m.
_TILE, _BAND = 32, 0.25


class HeightMapper:
    def __init__(self, settings: SimulatedHeightMap, ground: Ground, given: Perturbations, seed: int) -> None:
        self._settings, self._ground, self._given = settings, ground, given
        self._noise, self._cells = stream(seed, "height_map"), math.ceil(settings.size / settings.resolution)
        self._tile = lru_cache(maxsize=256)(self._heights_of_tile)

    def _centres(self, first: int, count: int) -> Array:
        return (first + 0.5 + np.arange(count)) * self._settings.resolution

    def _heights_of_tile(self, i: int, j: int, band: int) -> Array:
        xs, ys = self._centres(i * _TILE, _TILE), self._centres(j * _TILE, _TILE)
        return self._ground.heights(xs, ys, band * _BAND)

    def _heights(self, i: int, j: int, z: float) -> Array:
        cells, band = self._cells, math.ceil(z / _BAND)
        along, across = (range(first // _TILE, (first + cells - 1) // _TILE + 1) for first in (i, j))
        tiles = np.block([[self._tile(a, b, band) for b in across] for a in along])
        return tiles[i % _TILE :, j % _TILE :][:cells, :cells]

    def _levelled(self, x: Array | float, z: Array | float) -> Array:
        """A slope is simulated by tilting gravity, so it must be added to every height."""
        return np.add(z / math.cos(self._given.slope), x * math.tan(self._given.slope))

    def on_slope(self, odometry: OdomSample, truth: GroundTruth) -> OdomSample:
        x, y, z = odometry.position
        return odometry._replace(position=(x, y, float(self._levelled(truth.position[0], z))))

    def map(self, truth: GroundTruth, odometry: OdomSample) -> CloudSample:
        settings, given, cells, (x, y, z) = self._settings, self._given, self._cells, truth.position
        i, j = (round(each / settings.resolution - cells / 2) for each in (x, y))
        xs, ys = np.meshgrid(self._centres(i, cells), self._centres(j, cells), indexing="ij")
        noise = self._noise.standard_normal(xs.shape) * (settings.noise * given.sensor_noise)
        heights = self._levelled(xs, self._heights(i, j, z)) + noise + given.height_map_bias
        # A map is made with odometry, so it drifts with it.
        east, north = odometry.position[0] - x + given.height_map_shift, odometry.position[1] - y
        points = np.stack([xs + east, ys + north, heights], axis=-1)[np.isfinite(heights)]
        return CloudSample(odometry.stamp, odometry.frame, points.astype(np.float32))
