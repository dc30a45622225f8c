"""How high the ground is, from the same solids that the robot collides with."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.schema import Vector
from sim2real_ros.model.frames import numbers
from sim2real_ros.model.meshes import mesh_path, triangles_of
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.world.world_file import Solid

# A point on the edge between two triangles belongs to both.
_EDGE = 1e-9
# Where a robot's feet are, around its base, and the highest step that it may start on. In m.
_STANCE, _STEP = np.linspace(-0.4, 0.4, 9), 0.3
Indices = NDArray[np.intp]


def _cross(a: Array, b: Array) -> Array:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


class Ground:
    """What hangs overhead is no ground. A wall's top is, as on an elevation map."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        # The shapes that are left out because they cannot be read.
        self.unread: list[str] = []
        self._planes: list[tuple[Array, Array]] = []
        parts = [np.zeros((0, 3, 3))]
        for solid in (each for each in solids if each.static):
            turn, origin = solid.pose[:3, :3], solid.pose[:3, 3]
            if solid.geometry.tag == "plane":
                if (normal := turn @ numbers(solid.geometry, "normal", "0 0 1"))[2] > 1e-3:
                    self._planes.append((origin, -normal[:2] / normal[2]))
            elif (triangles := triangles_of(solid.geometry)) is None:
                self.unread.append(mesh_path(solid.geometry).name)
            else:
                parts.append(triangles @ turn.T + origin)
        corners, owners = np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))
        # Twice the area as seen from above. It is negative for a triangle that faces down.
        areas = _cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        seen = np.abs(areas) > 1e-10
        self._corners, self._owners, self._areas = corners[seen], owners[seen], areas[seen]
        self._least = np.ascontiguousarray(self._corners.min(axis=1).T[:2]) - _EDGE
        self._most = np.ascontiguousarray(self._corners.max(axis=1).T[:2]) + _EDGE
        is_level = not len(self._corners) and not any(slope.any() for _, slope in self._planes)
        self._level = max((float(e[2]) for e, _ in self._planes), default=None) if is_level else None

    def _candidates(self, xs: Array, ys: Array) -> tuple[Indices, Indices, Indices]:
        """Each triangle with each point of the grid in its bounding box."""
        (left, near), (right, far) = self._least, self._most
        nearby = np.flatnonzero((left <= xs[-1]) & (right >= xs[0]) & (near <= ys[-1]) & (far >= ys[0]))
        first_x, first_y = xs.searchsorted(left[nearby]), ys.searchsorted(near[nearby])
        wide = ys.searchsorted(far[nearby], "right") - first_y
        counts = (xs.searchsorted(right[nearby], "right") - first_x) * wide
        which = np.repeat(np.arange(len(nearby)), counts)
        along, across = np.divmod(np.arange(len(which)) - (counts.cumsum() - counts)[which], wide[which])
        return nearby[which], first_x[which] + along, first_y[which] + across

    def _crossings(self, xs: Array, ys: Array) -> tuple[Indices, Indices, Array]:
        """Where upright lines meet triangles: the line's number, the triangle's, and the height."""
        triangle, i, j = self._candidates(xs, ys)
        (a, b, c), area = self._corners[triangle].transpose(1, 0, 2), self._areas[triangle]
        point, ab, ac = np.column_stack([xs[i], ys[j]]) - a[:, :2], b - a, c - a
        u, v = _cross(point, ac) / area, _cross(ab, point) / area
        inside = (u >= -_EDGE) & (v >= -_EDGE) & (u + v <= 1 + _EDGE)
        height = a[:, 2] + u * ab[:, 2] + v * ac[:, 2]
        return (i * len(ys) + j)[inside], triangle[inside], height[inside]

    def heights(self, xs: Array, ys: Array, seen_from: float) -> Array:
        """On a grid whose axes rise, for a robot at that height. NaN where there is no ground."""
        heights = np.full((len(xs), len(ys)), np.nan)
        for (x, y, z), (along, across) in self._planes:
            heights = np.fmax(heights, z + np.add.outer(along * (xs - x), across * (ys - y)))
        line, triangle, height = self._crossings(xs, ys)
        # Of each solid, the first face overhead counts too if it faces up: the line is then inside it.
        overhead, group = (
            height > seen_from,
            line * (self._owners.max(initial=0) + 1) + self._owners[triangle],
        )
        order = np.flatnonzero(overhead)[np.lexsort((height[overhead], group[overhead]))]
        first = order[np.unique(group[order], return_index=True)[1]]
        counted = ~overhead
        counted[first] = self._areas[triangle[first]] > 0
        np.fmax.at(heights.reshape(-1), line[counted], height[counted])
        return heights

    def under(self, position: Vector) -> float:
        """NaN over a void."""
        if self._level is not None:
            return self._level
        x, y, z = position
        return float(self.heights(np.array([x]), np.array([y]), z)[0, 0])

    def to_stand_on(self, position: Vector) -> float:
        """The highest ground under the feet, so that none starts inside it."""
        (x, y, z), middle = position, self.under(position)
        around = self.heights(x + _STANCE, y + _STANCE, max(z, middle + _STEP))
        return float(around[around <= middle + _STEP].max(initial=middle))
