"""Whether a base could still stop short of what its scan shows."""

import math

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.samples import ScanSample
from sim2real_ros.robot.scans import beams_from_base
from sim2real_ros.robot.settings import Clearance, Lidar
from sim2real_ros.supervision.events import Event

_STANDING = 0.02
_POSES = 24


def lack_of_clearance(scan: ScanSample, lidar: Lidar, rule: Clearance, velocity: Vector) -> Event | None:
    """Sweeps the footprint along the arc of `velocity`, as far as stopping would take."""
    speed = math.hypot(*velocity[:2])
    if not speed > _STANDING:
        return None
    bearing, distance = beams_from_base(scan, lidar, math.inf)
    if not len(distance):
        return Event("no_clearance", "the scan has no valid beam")
    needed = speed * rule.reaction + speed**2 / (2 * rule.deceleration) + rule.margin
    near = distance < needed + rule.radius
    if not near.any():
        return None
    points = distance[near] * np.exp(1j * bearing[near])
    step = needed / _POSES
    headings = math.atan2(velocity[1], velocity[0]) + velocity[2] / speed * step * (np.arange(_POSES) + 0.5)
    apart = np.abs(np.cumsum(step * np.exp(1j * headings))[:, None] - points)
    # What is close already counts only if the robot comes closer still: it may drive away from a wall.
    hit = (apart < np.minimum(rule.radius, distance[near] - 1e-3)).any(axis=1)
    return Event("no_clearance", "free metres", float(hit.argmax() * step), needed) if hit.any() else None
