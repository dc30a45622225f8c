"""Counts an arm's collisions by its geometry, alike in every engine. None lets a robot hit itself."""

import numpy as np

from sim2real_ros.kinematics.clearances import KEEP_OUT, Clearances
from sim2real_ros.model.links import SIMPLE_SHAPES, Shape, shape_of
from sim2real_ros.robot.cell.parts import TABLE
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.physics import Body
from sim2real_ros.sim.world.scene import Scene
from sim2real_ros.sim.world.world_file import solids_of

# In metres. Engines stop a contact a little short of touching.
_TOUCHING, _PARTED, _OUT_OF_REACH = 2e-4, 5e-3, 4.0


def _surroundings(scene: Scene, to_base: Array) -> list[tuple[str, Shape]]:
    found, table = [], scene.robot.settings.arm and scene.robot.settings.arm.table
    for solid in solids_of(scene.world, scene.path):
        if solid.static and solid.geometry.tag in SIMPLE_SHAPES:
            shape = shape_of(solid.geometry, to_base @ solid.pose, solid.friction, scene.path)
            top = shape.pose[2, 3] + (shape.size[2] if shape.kind == "box" else shape.length) / 2
            if shape.kind == "plane" or (isinstance(table, float) and abs(top - table) < 0.01):
                found.append((TABLE, shape))
            elif (
                np.linalg.norm(shape.pose[:3, 3]) - np.linalg.norm(shape.size) - shape.length < _OUT_OF_REACH
            ):
                found.append((f"a {shape.kind} of the world", shape))
    return found


class Contacts:
    def __init__(self, scene: Scene, to_base: Array, bodies: list[Body], position: Array) -> None:
        fixed = [(each.name, each.shape._replace(pose=each.pose)) for each in bodies if each.fixed]
        self._clearances = Clearances(scene.robot, _surroundings(scene, to_base) + fixed)
        # A link that stands on the table from the start has not hit it.
        self._touching = self._within(self._clearances.distances(position), _TOUCHING)

    def _within(self, distances: Array, limit: float) -> set[str]:
        pairs = (self._clearances.pairs[each] for each in np.flatnonzero(distances < limit))
        return {
            f"{e.link} entered `{e.other}`" if e.hazard == KEEP_OUT else f"{e.link} hit {e.other}"
            for e in pairs
        }

    def new(self, position: Array) -> str | None:
        """What has begun to touch. Several links that do so at once are one collision."""
        distances = self._clearances.distances(position)
        if distances.min(initial=_PARTED) >= _PARTED:
            self._touching = set()
            return None
        touching = self._within(distances, _TOUCHING)
        begun = touching - self._touching
        self._touching = touching | (self._touching & self._within(distances, _PARTED))
        return min(begun, default=None)
