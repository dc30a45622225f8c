"""A bag's scans, each at the place from which it was taken."""

import cmath
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import Playback
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.scans import beams_from_base
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.world.outline import Outline, Points
from sim2real_ros.sim.world.world_file import read_world, solids_of
from sim2real_ros.twin.site.occupancy import Grid, empty_grid, enclosed, within, without_specks
from sim2real_ros.twin.site.odometry_jumps import Jump, without_jumps

MAX_SCANS = 2000
_FARTHEST = 30.0
_MATCHES_WITHIN = (0.4, 0.3, 0.2, 0.15, 0.1, 0.1, 0.07, 0.07)


class PlacedScan(NamedTuple):
    stamp: int
    # Of the lidar itself, with the base's heading as a unit number.
    place: complex
    heading: complex
    # From the lidar, along the base's axes.
    returns: Points

    @property
    def points(self) -> Points:
        return self.place + self.heading * self.returns

    def moved(self, turn: complex, shift: complex) -> "PlacedScan":
        return self._replace(place=self.place * turn + shift, heading=self.heading * turn)


class Drive(NamedTuple):
    views: list[PlacedScan]
    jumps: list[Jump]
    notes: list[str]


def views_in(path: Path, robot: Robot, namespace: str = "", joined: bool = False) -> list[PlacedScan]:
    return drive_in(path, robot, namespace, joined).views


def drive_in(path: Path, robot: Robot, namespace: str = "", joined: bool = True) -> Drive:
    """Places the scans by the pose topic, or else by odometry. A long bag is thinned out evenly.

    With `joined`, all are in the frame that the poses began in, though they reset or jump.
    """
    source, lidar = "pose" if robot.topic("pose") else "odom", robot.settings.lidar
    playback, hub = Playback(Bag(path), robot, ("scan", source), namespace), SensorHub(robot, [source])
    playback.require("scan", source)
    scans: list[tuple[int, Points]] = []
    poses, stride, seen, mount = [(0, 0.0, 0.0, 0.0)], 1, 0, complex(*lidar.xyz[:2])
    notes, latest = [], 0
    for role, now, sample in playback:
        if role == "scan" and (sample.stamp or now) < latest - SECOND:
            seconds = (latest - scans[0][0]) / SECOND
            notes.append(f"The bag's clock goes back after {seconds:.1f} s. The later scans are lost.")
            break
        latest = sample.stamp or now if role == "scan" else latest
        if role == source and hub.add(role, sample._replace(stamp=sample.stamp or now), now):
            stamp = sample.stamp or now
            if np.isfinite(hub.state.pose).all() and stamp - poses[-1][0] > stride * SECOND // 50:
                poses.append((stamp, *hub.state.pose))
        elif role == "scan" and (seen := seen + 1) % stride == 0:
            bearings, distances = beams_from_base(sample, lidar, np.inf)
            returns = distances * np.exp(1j * bearings) - mount
            scans.append((sample.stamp or now, returns[distances < _FARTHEST]))
            if len(scans) > MAX_SCANS:
                scans, stride = scans[::2], 2 * stride
    rows = np.array(poses[1:] or poses, dtype=float)
    rows, jumps = without_jumps(rows) if joined else (rows, [])
    stamps, x, y, yaw = rows.T
    yaw, views = np.unwrap(yaw), []
    for stamp, returns in scans:
        if len(returns) >= 10 and stamps[0] <= stamp <= stamps[-1]:
            east, north, angle = (float(np.interp(stamp, stamps, each)) for each in (x, y, yaw))
            heading = cmath.rect(1.0, angle)
            views.append(PlacedScan(stamp, complex(east, north) + heading * mount, heading, returns))
    if len(views) < 2:
        raise InputError(f"{path} has no scans with returns while its {source} runs. Are both on one clock?")
    if (lost := sum(not stamps[0] <= stamp <= stamps[-1] for stamp, _ in scans) / len(scans)) > 0.1:
        notes.append(f"{lost:.0%} of the scans are lost, as they come before or after all of its {source}.")
    return Drive(views, jumps, notes)


def _as_rows(points: Points) -> Array:
    return np.column_stack([points.real, points.imag])


def _correction(view: PlacedScan, tree: KDTree) -> tuple[complex, complex]:
    """The rotation and shift that align the scan with the points, by ICP."""
    turn, shift, known = 1 + 0j, 0j, tree.data @ np.array([1, 1j])
    for reach in _MATCHES_WITHIN:
        points = view.moved(turn, shift).points
        distances, nearest = tree.query(_as_rows(points), distance_upper_bound=reach)
        if (matched := np.isfinite(distances)).sum() < max(10, len(points) // 4):
            return 1 + 0j, 0j
        ours, theirs = points[matched], known[nearest[matched]]
        more = cmath.rect(1.0, cmath.phase(np.vdot(ours - ours.mean(), theirs - theirs.mean())))
        turn, shift = turn * more, (shift - ours.mean()) * more + theirs.mean()
    return turn, shift


def matched(views: Sequence[PlacedScan], known: Points) -> list[PlacedScan]:
    """Odometry drifts, so each scan is aligned with the `known` points."""
    tree, turn, shift, placed = KDTree(_as_rows(known)), 1 + 0j, 0j, []
    for view in views:
        more, further = _correction(view.moved(turn, shift), tree)
        turn, shift = turn * more, shift * more + further
        placed.append(view.moved(turn, shift))
    return placed


def hits_and_passes(views: Sequence[PlacedScan], grid: Grid, short_of: float) -> tuple[Array, Array]:
    """For each cell, the views with a return in it, and those that saw through it to well beyond."""
    hits, passes = np.zeros(grid.occupied.shape, np.float32), np.zeros(grid.occupied.shape, np.float32)
    for view in views:
        ranges = np.abs(view.returns)
        steps = np.arange(0, ranges.max(), grid.resolution)
        along = view.place + view.heading * np.outer(view.returns / ranges, steps)
        hits[grid.cells_of(view.points)] += 1
        passes[grid.cells_of(along[steps < ranges[:, None] - short_of])] += 1
    return hits, passes  # type: ignore[return-value]


def grid_of_views(
    views: Sequence[PlacedScan], resolution: float, source: object, blocked: bool = False
) -> Grid:
    """What is seen through more often than it is hit, such as a passer-by, is left out.

    With `blocked`, what no beam passed through is unseen.
    """
    grid = empty_grid(np.concatenate([view.points for view in views]), resolution, source)
    hits, passes = hits_and_passes(views, grid, 2 * resolution)
    grid = without_specks(grid._replace(occupied=(hits >= min(2, len(views) / 4)) & (hits > 0.4 * passes)), 2)
    # Beams stop short of a wall, and spread out with distance.
    return enclosed(grid, within(passes > 0, 2)) if blocked else grid


def outline_of(world: Path, robot: Robot) -> Outline:
    height = robot.settings.simulation.spawn_height + robot.settings.lidar.xyz[2]
    return Outline(solids_of(read_world(world).findall("world")[0], world), [max(height, 0.01)])


def range_errors(view: PlacedScan, outline: Outline) -> Array:
    """The recorded minus the simulated range of each return. Minus infinity where the world has nothing."""
    ranges = np.abs(view.returns)
    return ranges - outline.ranges(view.place, view.heading * view.returns / ranges, _FARTHEST)
