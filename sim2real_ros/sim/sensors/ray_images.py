"""Images of the shapes that collide, by MuJoCo's ray caster, which needs no graphics driver."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import SubElement

import numpy as np

from sim2real_ros.files.errors import suggest
from sim2real_ros.files.extras import library
from sim2real_ros.files.xml_tree import Element, to_text
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import Shape
from sim2real_ros.robot.cameras import MountedCamera
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.engines.bodies import links_of, shapes_of_world, start_state
from sim2real_ros.sim.engines.mjcf import add_geom
from sim2real_ros.sim.physics import Body, GroundTruth
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.world.scene import Scene, Spawn

_FLOOR, _WORLD, _SKY = (0.62, 0.55, 0.42), (0.5, 0.5, 0.5), (0.75, 0.8, 0.9)
_LINKS = ((0.8, 0.82, 0.85), (0.2, 0.35, 0.6))
_AMBIENT, _WAVES, _FARTHEST = 0.45, 6, 100.0


def _turn(axis: Array, angle: float) -> Array:
    """As a 4 x 4 pose."""
    turn, cross = np.eye(4), np.cross(np.eye(3), axis)
    turn[:3, :3] += math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
    return turn


def _direction(random: np.random.Generator) -> Array:
    vector = random.standard_normal(3)
    return vector / math.hypot(*vector)


class RayImages:
    """Every shape is a geom of the world, which is put in its place for each image."""

    def __init__(self, scene: Scene, bodies: Sequence[Body], seed: int) -> None:
        self._mujoco, self._robot, given = (
            library("mujoco", "cameras"),
            scene.robot,
            scene.scenario.perturbations,
        )
        self._links = links_of(scene, Spawn((0.0, 0.0, 0.0), (0.0, 0.0, 0.0)))
        self._names = [each.name for each in self._links]
        self._base = next((index for index, each in enumerate(self._links) if each.is_base), 0)
        world, objects = shapes_of_world(scene), scene.scenario.objects
        # What carries each shape: a link, an object after the links, or -1 for the world.
        parts: list[tuple[int, Shape, Any]] = [
            (-1, e, _FLOOR if e.kind == "plane" else _WORLD) for e in world
        ]
        parts += [
            (n, e, _LINKS[n % 2])
            for n, link in enumerate(self._links)
            for e in link.shapes
            if e.kind != "plane"
        ]
        parts += [(len(self._links) + n, e.shape, objects[e.name].colour) for n, e in enumerate(bodies)]
        root = Element("mujoco")
        assets, holder = SubElement(root, "asset"), SubElement(root, "worldbody")
        for _, shape, _ in parts:
            # A body each, since MuJoCo skips a body that a ray cannot meet.
            add_geom(
                holder if shape.kind == "plane" else SubElement(holder, "body", mocap="true"), shape, assets
            )
        self._model = model = self._mujoco.MjModel.from_xml_string(to_text(root))
        self._data = self._mujoco.MjData(model)
        # MuJoCo numbers the world's own geoms first.
        parts.sort(key=lambda each: each[1].kind != "plane")
        self._carriers = np.array([each for each, shape, _ in parts if shape.kind != "plane"], int)
        self._colours = np.array([*(colour for *_, colour in parts), _SKY])
        self._is_world = np.array([*(each < 0 for each, *_ in parts), False])
        random = stream(seed, "light")
        light = np.array([0.3, -0.2, 1.0]) + given.light_spread * _direction(random)
        self._light = light / math.hypot(*light)
        self._tint = given.lighting * (1 + 0.25 * given.light_spread * random.uniform(-1, 1, 3))
        random = stream(seed, "texture")
        self._waves = (
            random.standard_normal((3, _WAVES)) * np.geomspace(3, 60, _WAVES),
            random.uniform(0, 7, _WAVES),
        )
        self._pattern = (
            given.texture * (random.standard_normal((_WAVES, 3)) + random.standard_normal((_WAVES, 1))) / 8
        )
        self._mounts = {
            name: self._mount(name, each, scene, seed)
            for name, each in scene.robot.settings.simulation.cameras.items()
        }

    def _mount(self, name: str, keys: MountedCamera, scene: Scene, seed: int) -> tuple[int, Array, Array]:
        """Its link, its pose on that, and each pixel's ray."""
        if keys.link and keys.link not in self._names:
            lacks = f"is `{keys.link}`, which the model lacks. {suggest(keys.link, self._names)}"
            raise self._robot.error(f"simulation.cameras.{name}.link", lacks)
        given, random = scene.scenario.perturbations, stream(seed, f"camera {name}")
        place = np.add(keys.xyz, given.camera_shift * _direction(random))
        pose = pose_matrix(place, keys.rpy) @ _turn(_direction(random), given.camera_turn)
        pitch = 2 * math.tan(keys.field_of_view / 2) / keys.width
        up, left = np.meshgrid(
            *(pitch * ((n - 1) / 2 - np.arange(n)) for n in (keys.height, keys.width)), indexing="ij"
        )
        rays = np.stack([np.ones_like(up), left, up], axis=-1)
        return (
            self._names.index(keys.link) if keys.link else self._base,
            pose,
            rays / np.linalg.norm(rays, axis=2)[..., None],
        )

    def _link_poses(self, truth: GroundTruth) -> Array:
        """A joint with no motor and no leader is drawn at rest."""
        position, poses = truth.joint_position, list[Array]()
        angles = start_state(self._links, self._robot.joints, position, position.tolist())
        for link in self._links:
            joint, move = link.joint, np.eye(4)
            if joint.kind == "revolute":
                move = _turn(joint.axis, angles[joint.name][0])
                move[:3, 3] = joint.anchor - move[:3, :3] @ joint.anchor
            elif joint.kind == "prismatic":
                move[:3, 3] = joint.axis * angles[joint.name][0]
            poses.append(
                (np.eye(4) if link.parent is None else poses[self._names.index(link.parent)])
                @ link.pose
                @ move
            )
        placed: Array = (
            pose_matrix(truth.position, truth.orientation)
            @ np.linalg.inv(poses[self._base])
            @ np.array(poses)
        )
        return placed

    def _place(self, poses: Array) -> None:
        self._data.mocap_pos[:] = poses[self._carriers, :3, 3]
        for quaternion, pose in zip(self._data.mocap_quat, poses[self._carriers], strict=True):
            self._mujoco.mju_mat2Quat(quaternion, pose[:3, :3].ravel())
        self._mujoco.mj_kinematics(self._model, self._data)
        self._mujoco.mj_comPos(self._model, self._data)

    def image(self, name: str, truth: GroundTruth, objects: Sequence[Transform]) -> Array:
        """Rows x columns x red, green and blue. It may go past 1."""
        poses = np.array([*self._link_poses(truth), *(pose_matrix(*each) for each in objects), np.eye(4)])
        self._place(poses)
        link, mount, rays = self._mounts[name]
        pose, count = poses[link] @ mount, rays.size // 3
        towards, origin = rays.reshape(-1, 3) @ pose[:3, :3].T, pose[:3, 3].copy()
        hit, distances, normals = np.zeros(count, np.int32), np.zeros(count), np.zeros((count, 3))
        self._mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            towards.ravel(),
            None,
            1,
            -1,
            hit,
            distances,
            normals.ravel(),
            count,
            _FARTHEST,
        )
        colours = self._colours[hit]
        if self._pattern.any():
            points = origin + distances[:, None] * towards
            colours *= 1 + self._is_world[hit, None] * (
                np.sin(points @ self._waves[0] + self._waves[1]) @ self._pattern
            )
        lit = np.where(hit < 0, 1.0, _AMBIENT + (1 - _AMBIENT) * np.maximum(normals @ self._light, 0.0))
        image: Array = (colours * lit[:, None] * self._tint).reshape(rays.shape)
        return image
