"""What the named cameras send, faults included. An image is drawn only if somebody reads it."""

import zlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from sim2real_ros.robot.cameras import camera_sensor
from sim2real_ros.robot.samples import ImageSample, PackedImage, Sample
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.sensors.ray_images import RayImages
from sim2real_ros.sim.sensors.scans_and_images import picture
from sim2real_ros.sim.world.scene import Scene

# A tick's number, and what there was to see.
Moment = tuple[int, GroundTruth, Sequence[Transform]]


class Cameras:
    def __init__(self, scene: Scene, afresh: Callable[[], Scene], seed: int) -> None:
        """`afresh` gives the scene again, without what an engine has added to its world."""
        self._afresh = afresh
        self._scene, self._seed, given = scene, seed, scene.scenario.perturbations
        self._names = list(scene.robot.settings.simulation.cameras)
        self._moments = deque[Moment](maxlen=1 + round(given.camera_delay / scene.period))
        self._freezing = stream(seed, "frozen").permutation(self._names)[: given.frozen_cameras].tolist()
        self._frozen_at: Moment | None = None

    @cached_property
    def _images(self) -> RayImages:
        return RayImages(self._afresh(), self._scene.bodies, self._seed)

    def _drawn(self, name: str, moment: Moment, stamp: int) -> ImageSample:
        given, pixels = self._scene.scenario.perturbations, self._images.image(name, *moment[1:])
        if given.camera_noise:
            random = np.random.default_rng([self._seed, zlib.crc32(name.encode()), moment[0]])
            pixels += given.camera_noise * random.standard_normal(pixels.shape, np.float32)
        return picture(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8), given, stamp)

    def read(
        self, stamp: int, time: float, truth: GroundTruth, objects: Sequence[Transform]
    ) -> dict[str, Sample]:
        self._moments.append((round(time / self._scene.period), truth, objects))
        shown = self._moments[0]
        if self._frozen_at is None and time >= self._scene.scenario.perturbations.failure_time:
            self._frozen_at = shown
        moments = {name: (name in self._freezing and self._frozen_at) or shown for name in self._names}
        return {
            camera_sensor(e): PackedImage(stamp, partial(self._drawn, e, moments[e], stamp))
            for e in self._names
        }
