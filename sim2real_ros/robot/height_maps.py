"""Looks up heights in a cloud of points on the ground."""

import math

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import HeightMap

# Only the points near the base are indexed. They are chosen again when it has gone so far, in m.
_TRAVEL = 0.5
# The base is between these heights above the ground under it, or the map and odometry disagree. In m.
_LOWEST, _HIGHEST = -0.05, 2.5


class NoGround(Exception):  # noqa: N818
    """With the reason."""


class HeightLookup:
    def __init__(self, reach: float, max_gap: float) -> None:
        """`reach` is the farthest from the base that will be asked for."""
        # Here, since it is slow to import and few policies need it.
        from scipy.spatial import KDTree

        self._index, self._reach, self._max_gap = KDTree, reach + max_gap + _TRAVEL, max_gap
        self._points: np.ndarray | None = None
        self._centre, self._heights, self._tree = (0.0, 0.0), np.zeros(0), KDTree(np.zeros((0, 2)))

    def _prepare(self, points: np.ndarray, x: float, y: float) -> None:
        if points is self._points and math.dist(self._centre, (x, y)) <= _TRAVEL:
            return
        near = points[(np.abs(points[:, 0] - x) <= self._reach) & (np.abs(points[:, 1] - y) <= self._reach)]
        self._tree = self._index(near[:, :2], balanced_tree=False, compact_nodes=False)
        # The tree answers with the index after the last where it finds nothing.
        self._points, self._centre, self._heights = points, (x, y), np.append(near[:, 2], np.nan)

    def heights(self, ground: HeightMap, places: Array) -> Array:
        """Of the nearest point to each row of x and y. Raises NoGround if one is not known."""
        x, y, z = ground.base.translation
        self._prepare(ground.points, x, y)
        _, nearest = self._tree.query(np.vstack([places, (x, y)]), distance_upper_bound=self._max_gap)
        heights, above = self._heights[nearest[:-1]].astype(float), z - self._heights[nearest[-1]]
        if holes := int(np.isnan(heights).sum()):
            gap = f"`height_map.max_gap`, {self._max_gap:g} m"
            raise NoGround(f"the height map has no point within {gap}, of {holes} of {len(places)} places")
        if above < _LOWEST or above > _HIGHEST:
            side = "above" if above > 0 else "below"
            raise NoGround(f"the height map and odometry put the base {abs(above):.2f} m {side} the ground")
        return heights
