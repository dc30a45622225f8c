"""Laser scans, read as REP 117 says and seen from the base."""

import math

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import ScanSample
from sim2real_ros.robot.settings import Lidar


def _valid(scan: ScanSample) -> NDArray[np.bool_]:
    """NaN, 0 and anything else below the minimum is a failed measurement, not an obstacle."""
    described = scan.range_max > scan.range_min and math.isfinite(scan.angle_min + scan.angle_increment)
    measured = np.isneginf(scan.ranges) | ((scan.ranges >= scan.range_min) & (scan.ranges > 0))
    valid: NDArray[np.bool_] = measured & described
    return valid


def valid_bearings(scan: ScanSample, lidar: Lidar) -> Array:
    """The directions in which it has measured, whatever it found there."""
    clear = scan._replace(ranges=np.where(_valid(scan), np.inf, np.nan)).taken_in(scan.frame, scan.mount)
    return beams_from_base(clear, lidar, math.inf)[0]


def beams_from_base(scan: ScanSample, lidar: Lidar, farthest: float) -> tuple[Array, Array]:
    """Bearing and distance of each valid beam. One with no return is `farthest` away."""
    ranges = np.where(np.isneginf(scan.ranges), scan.range_min, scan.ranges)
    clear, valid = np.isposinf(ranges) | (ranges > scan.range_max), _valid(scan)
    angles = scan.angle_min + scan.angle_increment * np.flatnonzero(valid)
    reach = np.where(clear, 1e6, ranges)[valid]
    origin, mount = scan.mount or (lidar.xyz, rotations.from_rpy(*lidar.rpy))
    forward, left = rotations.rotate(mount, (1.0, 0.0, 0.0)), rotations.rotate(mount, (0.0, 1.0, 0.0))
    along, across = reach * np.cos(angles), reach * np.sin(angles)
    x = origin[0] + along * forward[0] + across * left[0]
    y = origin[1] + along * forward[1] + across * left[1]
    return np.arctan2(y, x), np.minimum(np.hypot(x, y), farthest)


def resample(scan: ScanSample, lidar: Lidar, bearings: Array, farthest: float) -> Array:
    """The nearest return around each of evenly spaced `bearings`; all NaN if no beam is valid."""
    seen, distance = beams_from_base(scan, lidar, farthest)
    if not len(seen):
        return np.full(len(bearings), np.nan)
    width = bearings[1] - bearings[0] if len(bearings) > 1 else 2 * np.pi
    sector = (((seen - bearings[0] + width / 2) % (2 * np.pi)) // width).astype(np.intp)
    inside = sector < len(bearings)
    nearest = np.full(len(bearings), np.inf)
    np.minimum.at(nearest, sector[inside], distance[inside])
    # A sector with no valid beam borrows from a neighbouring beam, if there is one.
    empty = np.flatnonzero(np.isinf(nearest))
    apart = np.abs((seen[None, :] - bearings[empty, None] + np.pi) % (2 * np.pi) - np.pi)
    close = apart.min(axis=1) <= 1.5 * max(width, abs(scan.angle_increment))
    nearest[empty] = np.where(close, distance[apart.argmin(axis=1)], farthest)
    return nearest
