"""Places along a path."""

import numpy as np

from sim2real_ros.robot.joints import Array


def points_ahead(points: Array, distances: Array) -> Array:
    """Rows of x and y, so far along the path from its point that is nearest to the origin."""
    lengths = np.hypot(*np.diff(points, axis=0).T)
    along = np.concatenate([[0.0], np.cumsum(lengths)])
    here = 0.0
    if len(lengths):
        # The nearest point of the path may lie between two of its poses.
        starts, spans = points[:-1], np.diff(points, axis=0)
        share = (-(starts * spans).sum(axis=1) / np.maximum(lengths**2, 1e-12)).clip(0.0, 1.0)
        nearest = np.hypot(*(starts + share[:, None] * spans).T).argmin()
        here = along[nearest] + share[nearest] * lengths[nearest]
    return np.column_stack([np.interp(here + distances, along, points[:, axis]) for axis in (0, 1)])
