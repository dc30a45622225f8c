"""Which way is up in a scan, and its unit of length. Few files say, and some that do are wrong."""

from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site.floor import Plane, lowest_plane, thinned

MAX_TILT = 35.0
_HIGH_CEILING = 3.5
# Each turns that axis to z.
TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "-y": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.diag([1.0, -1, -1]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
_UPSIDE_DOWN = TURNS["-z"]


def _extent(values: Array) -> float:
    return float(np.ptp(np.quantile(values, [0.02, 0.98])))


def guessed_scale(points: Array, path: Path) -> tuple[float, list[str]]:
    """A site's smallest extent is its height, or the width of a corridor: a few metres."""
    if len(points) < 8:
        return 1.0, []
    some = points[:: len(points) // 100_000 + 1]
    middle = some - np.median(some, axis=0)
    inner = middle[np.linalg.norm(middle, axis=1) <= np.quantile(np.linalg.norm(middle, axis=1), 0.98)]
    extents = [_extent(axis) for axis in (middle @ np.linalg.eigh(np.cov(inner.T))[1]).T]
    least, size = min(extents), " x ".join(f"{each:.4g}" for each in sorted(extents, reverse=True))
    if max(extents) < 0.5 or 60 < least < 150:
        raise InputError(f"{path} measures {size}, which is no site in metres. Give its unit with --scale.")
    if least <= 60:
        return 1.0, []
    unit, scale = ("millimetres", 0.001) if least > 900 else ("centimetres", 0.01)
    return scale, [f"It measures {size}, so its unit was taken to be {unit}. If not, give --scale."]


def _ends(points: Array) -> tuple[bool, bool, float]:
    """Whether a surface closes it below, and above; and its height."""
    planes = [lowest_plane(each, MAX_TILT) for each in (points, points @ _UPSIDE_DOWN.T)]
    below, above = (
        plane is not None and bool((plane.heights(each) < -0.3).mean() < 0.05)
        for plane, each in zip(planes, (points, points @ _UPSIDE_DOWN.T), strict=True)
    )
    return below, above, _extent((planes[0] or Plane(TURNS["z"][2], 0.0)).heights(points))


def guessed_up(points: Array, usual: str) -> tuple[str, list[str]]:
    """`usual`, unless the site is clearly flat along the other of y and z."""
    other, some = "y" if usual == "z" else "z", thinned(points, 0.1, 5000)
    if len(some) < 100:
        return usual, []
    *usual_ends, usual_height = _ends(some @ TURNS[usual].T)
    below, above, height = _ends(some @ TURNS[other].T)
    length = _extent(some[:, 0])
    if usual_height > _HIGH_CEILING and 0.3 < length < min(height, _HIGH_CEILING):
        return usual, [f"{usual} was taken to be up, but the scan is lower along x. Check --up."]
    if not 0.3 < height < min(usual_height, length) / 1.15:
        return usual, []
    if below and above:
        # A floor and a ceiling, or the walls of a corridor.
        corridor = usual_ends == [True, False] or (length > 3 * usual_height and usual_height < 5)
        clear = not corridor and 1.9 < height < _HIGH_CEILING < usual_height
    else:
        clear = height > 1.5 or usual_height > 2.9
    if not clear:
        return usual, [f"{usual} was taken to be up, but the scan is lower along {other}. Check --up."]
    up = f"-{other}" if above and not below else other
    return up, [f"The scan lies flat with {up} up, and was turned so. If that is wrong, give --up."]


def doubts_of_up(points: Array) -> list[str]:
    """A ceiling looks like a floor, but less hangs from it than stands on a floor. That is at z = 0."""
    heights = points[:, 2]
    top = np.quantile(heights, 0.98)
    if not 1.9 < top < _HIGH_CEILING:
        return []
    standing, hanging = (
        len(thinned(points[(each > 0.2) & (each < 1.0), :2], 0.1, len(points)))
        for each in (heights, top - heights)
    )
    # What covers it all is the lower face of a roof.
    whole = len(thinned(points[:, :2], 0.1, len(points)))
    problem = "More hangs from the ceiling than stands on the floor, so the scan may be upside down"
    return [f"{problem}. If so, give --up=-z or --up=-y."] * (1.15 * standing < hanging < 0.8 * whole)
