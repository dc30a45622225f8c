"""Whether a base could still stop short of what its scan shows."""

import math

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import ScanSample
from sim2real_ros.robot.scans import beams_from_base, valid_bearings
from sim2real_ros.robot.settings import Clearance, Lidar
from sim2real_ros.supervision.events import Event

_STANDING = 0.02
_POSES = 24


def clearance_problem(scan: ScanSample | None, robot: Robot, velocity: Vector) -> Event | None:
    """An obstacle in the way of `velocity`, or else a part of that way which the scan does not show."""
    rule, lidar = robot.settings.clearance, robot.settings.lidar
    if rule is None:
        return None
    if scan is None or not len(seen := valid_bearings(scan, lidar)):
        return Event("sensor_unknown", f"no valid beam on {robot.topic('scan')}")
    return lack_of_clearance(scan, lidar, rule, velocity) or _blind_sector(seen, rule, velocity)


def _stopping_distance(speed: float, rule: Clearance) -> float:
    return speed * rule.reaction + speed**2 / (2 * rule.deceleration) + rule.margin


def _blind_sector(seen: Array, rule: Clearance, velocity: Vector) -> Event | None:
    speed = math.hypot(*velocity[:2])
    if not speed > _STANDING:
        return None
    needed = _stopping_distance(speed, rule)
    # The way spans the footprint's width where it would stop, and bends by half of the turn until then.
    bend = max(-math.pi / 2, min(velocity[2] * needed / speed / 2, math.pi / 2))
    middle = math.atan2(velocity[1], velocity[0]) + bend / 2
    half = math.atan2(rule.radius, needed + rule.radius) + abs(bend) / 2
    apart = (seen - middle + math.pi) % math.tau - math.pi
    widest = float(np.diff(np.sort([-half, half, *apart[np.abs(apart) < half]])).max())
    if widest > rule.blind_angle or widest == 2 * half:
        detail = "a gap in the scan in the direction of travel; rad"
        return Event("sensor_unknown", detail, widest, rule.blind_angle)
    return None


def lack_of_clearance(scan: ScanSample, lidar: Lidar, rule: Clearance, velocity: Vector) -> Event | None:
    """Sweeps the footprint along the arc of `velocity`, as far as stopping would take."""
    speed = math.hypot(*velocity[:2])
    if not speed > _STANDING:
        return None
    bearing, distance = beams_from_base(scan, lidar, math.inf)
    needed = _stopping_distance(speed, rule)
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
