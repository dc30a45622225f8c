"""A level cut through the world, as line segments: what a lidar sees and a base runs into.

Points are complex numbers. Only exactly rounded arithmetic goes into a range, so that it repeats.
"""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import number
from sim2real_ros.model.meshes import MESH_SUFFIXES, mesh_path, triangles_of
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.world.world_file import Solid

log = logging.getLogger(__name__)
Points = NDArray[np.complex128]


@cache
def _warn_once(name: str) -> None:
    problem = "has no triangles that can be read, so the ray-cast lidar and the collision count miss it"
    log.warning("%s %s. Use simple shapes, or a mesh as %s.", name, problem, ", ".join(MESH_SUFFIXES))


def _cut(triangles: Array, height: float) -> Points:
    """Rows of a segment's two ends."""
    above = triangles[:, :, 2] > height
    crossed = triangles[above.any(axis=1) & ~above.all(axis=1)]
    following = np.roll(crossed, -1, axis=1)
    edges = (crossed[:, :, 2] > height) != (following[:, :, 2] > height)
    start, end = crossed[edges], following[edges]
    points = start + ((height - start[:, 2]) / (end[:, 2] - start[:, 2]))[:, None] * (end - start)
    return (points[:, 0] + 1j * points[:, 1]).reshape(-1, 2)


def _joined(segments: Points) -> Points:
    """A convex shape's cut with its corners only, as a box's face is cut in two."""
    points = np.unique(segments.round(9))
    points = points[np.argsort(np.angle(points - points.mean()))]
    turn = (np.conj(points - np.roll(points, 1)) * (np.roll(points, -1) - points)).imag
    corners = points[np.abs(turn) > 1e-7]
    return np.column_stack([corners, np.roll(corners, -1)])


def _sides(polyline: Element) -> Array:
    """The triangles of the walls of an extruded polygon."""
    try:
        feet = np.array([[*(point.text or "").split(), 0] for point in polyline.iter("point")], dtype=float)
        feet, top = feet.reshape(len(feet), 3), np.array([0, 0, number(polyline, "height", 1.0)])
    except ValueError as error:
        raise InputError("A <polyline> has a bad <point> or <height>. Write a point as `x y`.") from error
    others = np.roll(feet, -1, axis=0)
    return np.concatenate(
        [np.stack([feet, others, feet + top], 1), np.stack([others, others + top, feet + top], 1)]
    )


class Outline:
    def __init__(self, solids: Sequence[Solid], heights: Sequence[float]) -> None:
        cuts = [np.zeros((0, 2), dtype=complex)]
        for solid in solids:
            if solid.geometry.tag == "plane":
                continue
            shape = solid.geometry.tag
            triangles = _sides(solid.geometry) if shape == "polyline" else triangles_of(solid.geometry)
            if triangles is None or not len(triangles):
                _warn_once(mesh_path(solid.geometry).name)
                continue
            placed = triangles @ solid.pose[:3, :3].T + solid.pose[:3, 3]
            for cut in (_cut(placed, height) for height in heights):
                cuts.append(_joined(cut) if len(cut) and shape not in ("mesh", "polyline") else cut)
        segments = np.unique(np.concatenate(cuts), axis=0)
        self.segments: Points = segments[segments[:, 0] != segments[:, 1]]
        self._starts = self.segments[:, 0]
        self._spans = self.segments[:, 1] - self._starts

    def _offsets(self, point: complex) -> Points:
        along = ((point - self._starts) / self._spans).real.clip(0.0, 1.0)
        return self._starts + along * self._spans - point

    def distance(self, point: complex) -> float:
        return float(np.abs(self._offsets(point)).min()) if len(self.segments) else np.inf

    def ranges(self, origin: complex, directions: Points, farthest: float) -> Array:
        """Along each unit direction; infinite where nothing is hit."""
        near = np.abs(self._offsets(origin)) <= farthest
        starts, spans = self._starts[near] - origin, self._spans[near]
        x, y = directions.real[:, None], directions.imag[:, None]
        across = x * spans.imag - y * spans.real
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = (starts.real * spans.imag - starts.imag * spans.real) / across
            along = (starts.real * y - starts.imag * x) / across
        hit = (reach > 0) & (along >= 0) & (along <= 1)
        return np.where(hit, reach, np.inf).min(axis=1, initial=np.inf)


def ranges_to_discs(origin: complex, directions: Points, centres: Points, radius: float) -> Array:
    seen = (centres - origin) * np.conj(directions)[:, None]
    inside = radius**2 - seen.imag**2
    reach = np.where((inside > 0) & (seen.real > 0), seen.real - np.sqrt(np.abs(inside)), np.inf)
    return reach.min(axis=1, initial=np.inf)
