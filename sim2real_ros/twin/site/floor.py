"""Finds the floor among points: its plane, and then how it bends away from that plane."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from sim2real_ros.robot.joints import Array

UP = np.array([0.0, 0.0, 1.0])
# In metres: a point that is this near to a plane lies on it.
THICKNESS = 0.03
_TRIALS, _SAMPLE = 1500, 12_000
_PATCH, _STEP, _NEIGHBOURS = 0.25, 0.05, 12


class Plane(NamedTuple):
    normal: Array
    offset: float

    def heights(self, points: Array) -> Array:
        return points @ self.normal - self.offset

    @property
    def tilt(self) -> float:
        return math.degrees(math.acos(min(1.0, self.normal[2])))


def levelling(up: Array) -> Array:
    """The smallest rotation that turns `up` to z."""
    return Rotation.align_vectors([UP], [up])[0].as_matrix()


def _cell_numbers(points: Array, size: float) -> NDArray[np.int64]:
    cells = np.floor(points / size).clip(-(2**19), 2**19).astype(np.int64)
    return cells @ (2**21) ** np.arange(points.shape[1], dtype=np.int64)


def thinned(points: Array, size: float, most: int = _SAMPLE) -> Array:
    """One point to a cube, so that what is near the scanner counts no more than what is far."""
    _, firsts = np.unique(_cell_numbers(points, size), return_index=True)
    return points[np.random.default_rng(0).permutation(firsts)[:most]]


def without_strays(points: Array, size: float) -> Array:
    """Without the points that are nearly alone in a cube of `size`, where most have much company."""
    _, cells, counts = np.unique(_cell_numbers(points, size), return_inverse=True, return_counts=True)
    return points[counts[cells] > min(3, np.median(counts[cells]) / 20)]


def _fitted(points: Array, plane: Plane, thickness: float) -> Plane:
    # The foot of a wall is near the floor too, so the band narrows.
    for band in (thickness, thickness, thickness / 2, thickness / 3):
        near = points[np.abs(plane.heights(points)) < band]
        if len(near) < 3:
            break
        normal = np.linalg.eigh(np.cov(near.T))[1][:, 0]
        normal *= math.copysign(1, normal @ plane.normal)
        plane = Plane(normal, float(np.median(near @ normal)))
    return plane


def _surface_counts(heights: Array, levels: Array, thickness: float) -> NDArray[np.intp]:
    """The points at each level, less those of walls, which are as many above or below. `heights` rise."""
    edges = np.array([-6, -5, -3, -2, -1, 1, 2, 3, 5, 6]) * thickness
    bands = np.diff(np.searchsorted(heights, levels[:, None] + edges), axis=1)
    # The lesser of two bands, as one may hold the other face of a slab.
    return bands[:, 4] - 2 * (bands[:, [0, 2]].min(axis=1) + bands[:, [6, 8]].min(axis=1))


def lowest_plane(points: Array, max_tilt: float, thickness: float = THICKNESS) -> Plane | None:
    """The lowest large surface within `max_tilt` degrees of level, by RANSAC. `points` are thinned."""
    if len(points) < 12:
        return None
    random = np.random.default_rng(0)
    # Three points that are near each other are far more often on one surface.
    firsts, reach = random.integers(len(points), size=_TRIALS), min(len(points), 150)
    near = KDTree(points).query(points[firsts], reach)[1]
    a, b, c = points[np.take_along_axis(near, random.integers(reach, size=(_TRIALS, 3)), axis=1).T]
    normals = np.cross(b - a, c - a)
    normals *= np.sign(normals[:, 2:]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
    level = normals[:, 2] > math.cos(math.radians(max_tilt))
    planes = [
        Plane(normal, float(normal @ point)) for normal, point in zip(normals[level], a[level], strict=True)
    ]

    def support(plane: Plane) -> int:
        return int(_surface_counts(np.sort(plane.heights(points)), np.zeros(1), thickness)[0])

    best = [_fitted(points, each, thickness) for each in sorted(planes, key=support)[-20:]]
    if not best or support(largest := max(best, key=support)) < max(10, 0.01 * len(points)):
        return None
    # That may be a ceiling or a table, and the floor is parallel to it.
    heights = np.sort(largest.heights(points))
    counts = _surface_counts(heights, heights, thickness)
    lowest = heights[counts >= max(10, 0.15 * counts.max())][0]
    near_it = np.flatnonzero((heights >= lowest) & (heights < lowest + 4 * thickness))
    offset = largest.offset + heights[near_it[counts[near_it].argmax()]]
    plane = _fitted(points, largest._replace(offset=offset), thickness)
    return plane if plane.normal[2] > math.cos(math.radians(max_tilt)) else None


def is_at_bottom(plane: Plane, points: Array) -> bool:
    """A ceiling has most things below it. Stairs and reflections are below a floor too, but are few."""
    return bool((plane.heights(points) < -0.3).mean() < 0.25)


def other_face(points: Array) -> float:
    """In a model, a floor is a slab. The z of a face that covers the one at z = 0 from above, or else 0."""
    under = np.unique(_cell_numbers(points[np.abs(points[:, 2]) < THICKNESS, :2], 0.5))
    low = points[(points[:, 2] > 1.5 * THICKNESS) & (points[:, 2] < 0.6)]
    heights = np.sort(low[:, 2])
    if len(low):
        top = low[
            np.abs(low[:, 2] - heights[_surface_counts(heights, heights, THICKNESS).argmax()]) < THICKNESS
        ]
        if (
            len(top) > (np.abs(points[:, 2]) < THICKNESS).sum() / 2
            and np.isin(under, _cell_numbers(top[:, :2], 0.5)).mean() > 0.8
        ):
            return float(np.median(top[:, 2]))
    return 0.0


class Floor:
    """The floor of points that are levelled to z = 0. It follows a slope or a scan's drift, but no step."""

    def __init__(self, points: Array) -> None:
        cells = _cell_numbers(points[:, :2], _PATCH)
        order = np.lexsort((points[:, 2], cells))
        _, firsts, counts = np.unique(cells[order], return_index=True, return_counts=True)
        # Of each patch, the middle of its lowest layer: the lowest point itself is noise.
        heights, bottoms = points[order, 2], points[order[firsts + counts // 50], 2]
        in_layer = np.add.reduceat(heights < np.repeat(bottoms, counts) + _STEP, firsts)
        patches = points[order[firsts + in_layer // 2]]
        found = np.abs(patches[:, 2]) < THICKNESS
        self._patches = patches[found]
        for _ in range(100 if found.any() else 0):
            rest = np.flatnonzero(~found)
            joining = rest[np.abs(patches[rest, 2] - self._levels(patches[rest])) < _STEP]
            if not len(joining):
                break
            found[joining] = True
            self._patches = patches[found]

    def _levels(self, points: Array) -> Array:
        if not len(self._patches) or not len(points):
            return np.zeros(len(points))
        ranks = range(1, min(_NEIGHBOURS, len(self._patches)) + 1)
        return np.median(
            self._patches[KDTree(self._patches[:, :2]).query(points[:, :2], ranks)[1], 2], axis=1
        )

    def levels(self, points: Array) -> Array:
        """The floor's z under each point."""
        _, firsts, cells = np.unique(_cell_numbers(points[:, :2], _PATCH), True, True)
        return self._levels(points[firsts])[cells]

    def flattened(self, points: Array) -> Array:
        return points - np.outer(self.levels(points), UP)

    def rise(self) -> float:
        levels = self._levels(self._patches)
        return float(np.ptp(np.quantile(levels, [0.01, 0.99]))) if len(levels) else 0.0

    def notes(self) -> list[str]:
        rise = self.rise()
        return [f"The floor rises and falls by {rise:.2f} m. In the world it is flat."] * (rise > 0.1)
