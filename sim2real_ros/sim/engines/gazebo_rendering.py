"""Gazebo's rendered lidar and camera. They come over gz-transport, and each tick waits for them."""

import itertools
import os
import threading
from typing import TYPE_CHECKING
from xml.etree.ElementTree import SubElement

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import base_link, written
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.engines.gazebo_world import add_system
from sim2real_ros.sim.engines.interface import Frames
from sim2real_ros.sim.sensors.lidar import beam_angles
from sim2real_ros.sim.world import terrain
from sim2real_ros.sim.world.crowd import RADIUS
from sim2real_ros.sim.world.scene import Scene

if TYPE_CHECKING:
    from google.protobuf.message import Message

# A software renderer takes seconds to start.
_FRAME_TIMEOUT = 60.0
_HEIGHT = 1.7
_scenes = itertools.count()


def walker_name(index: int) -> str:
    return f"walker_{index}"


class Renderer:
    def __init__(self, scene: Scene, model: Element) -> None:
        """Adds the sensors to the model and the walkers to the world, before Gazebo loads them."""
        try:
            from gz import transport
            from gz.msgs import image_pb2, laserscan_pb2
        except ImportError as error:
            problem = "Rendered sensors need Gazebo Jetty's Python bindings for gz.transport and gz.msgs"
            raise InputError(f"{problem}. Install them, or use ./run, which does.") from error
        self._node, self._arrived = transport.Node(), threading.Condition()
        self._latest: dict[str, Message] = {}
        self._topics: dict[str, str] = {}
        self._period, settings = scene.period, scene.robot.settings
        self._link = base_link(model, settings.base_link)
        child(add_system(scene.world, "Sensors"), "render_engine").text = "ogre2"
        given = scene.scenario.perturbations
        self.walkers = len(scene.scenario.people) + given.people + given.moving_objects
        for index in range(self.walkers):
            link = terrain.add_static_link(scene.world, walker_name(index))
            size = {"radius": repr(RADIUS), "length": repr(_HEIGHT)}
            terrain.add_shape(link, "cylinder", (0, 0, _HEIGHT / 2), True, **size)
        if lidar := scene.robot.simulated_lidar:
            first, increment = beam_angles(lidar)
            values = {
                "lidar/scan/horizontal/samples": lidar.beams,
                "lidar/scan/horizontal/min_angle": first,
                "lidar/scan/horizontal/max_angle": first + increment * (lidar.beams - 1),
                "lidar/range/min": max(lidar.range[0], 0.01),
                "lidar/range/max": lidar.range[1],
            }
            mount = (*settings.lidar.xyz, *settings.lidar.rpy)
            self._add("gpu_lidar", mount, values, laserscan_pb2.LaserScan)
        if camera := settings.simulation.camera:
            values = {
                "camera/horizontal_fov": camera.field_of_view,
                "camera/image/width": camera.width,
                "camera/image/height": camera.height,
            }
            self._add("camera", (*camera.xyz, 0, 0, 0), values, image_pb2.Image)

    def _add(self, kind: str, pose: tuple[float, ...], values: dict[str, float], message: type) -> None:
        sensor = SubElement(self._link, "sensor", name=kind, type=kind)
        topic = self._topics[kind] = f"/sim2real/run_{os.getpid()}_{next(_scenes)}/{kind}"
        common = {"pose": written(pose), "topic": topic, "update_rate": 1 / self._period, "always_on": "true"}
        for path, value in (common | values).items():
            child(sensor, path).text = str(value)

        def keep(received: "Message") -> None:
            with self._arrived:
                self._latest[kind] = received
                self._arrived.notify_all()

        self._node.subscribe(message, topic, keep)

    def has_frames(self, since: float, timeout: float) -> bool:
        def fresh() -> bool:
            stamps = [each.header.stamp for each in self._latest.values()]
            return sum(each.sec + each.nsec / SECOND >= since for each in stamps) == len(self._topics)

        with self._arrived:
            return self._arrived.wait_for(fresh, timeout)

    def frames(self, time: float) -> Frames:
        """The ranges and the pixels of the period that ends at Gazebo's `time`."""
        if not self.has_frames(time - self._period * 0.999, _FRAME_TIMEOUT):
            raise TimeoutError("Gazebo's renderer sent no frame")
        scan, image = self._latest.get("gpu_lidar"), self._latest.get("camera")
        pixels = None if image is None else np.frombuffer(image.data, np.uint8).reshape(image.height, -1, 3)
        return None if scan is None else np.array(scan.ranges), pixels

    def close(self) -> None:
        # With a subscriber left, the process aborts at its exit.
        for topic in self._topics.values():
            self._node.unsubscribe(topic)
        self._node = None
