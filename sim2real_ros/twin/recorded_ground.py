"""The ground in a bag's height maps: where it was uneven, and as terrain for a scenario."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import Playback
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import OdomSample
from sim2real_ros.robot.signals import TF
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.scenario.height_field import HeightField
from sim2real_ros.sim.scenario.scenario_file import FAST, Scenario
from sim2real_ros.sim.world.rough import MAX_BOXES, field_boxes
from sim2real_ros.sim.world.scene import Scene

# The ground within so many metres of the base is uneven if its heights differ by so many.
_STANCE, UNEVEN = 0.6, 0.04
# A scenario gets a square of so many metres, from the maps of so many seconds, in the finest cells that fit.
_SIDE, _SECONDS, _CELLS = 8.0, 5.0, (0.05, 0.08, 0.125)
# Heights that differ by less are noise, and become one box.
_LEVELS = 0.02


class View(NamedTuple):
    """In the odometry frame."""

    arrival: int
    stamp: int
    base: Array
    points: Array

    @property
    def relief(self) -> float:
        near = self.points[np.abs(self.points[:, :2] - self.base[:2]).max(axis=1) < _STANCE, 2]
        return float(np.ptp(np.percentile(near, (5, 95)))) if len(near) else 0.0


def views_in(path: Path, robot: Robot, namespace: str) -> Iterator[View]:
    """One for each map that can be placed."""
    on_site, now, is_new = robot.wired(robot.wiring._replace(on_site=True)), 0, False
    playback = Playback(Bag(path), on_site, SensorHub(on_site, ("height_map", "odom")).sensors, namespace)
    hub = SensorHub(on_site if TF in playback.topics else robot, ("height_map", "odom"), clock=lambda: now)
    for role, now, sample in playback if "height_map" in playback.topics else ():
        is_new |= hub.add(role, sample, now) is not None and role == "height_map"
        if is_new and isinstance(sample, OdomSample) and (ground := hub.current(now).height_map):
            base = Transform(sample.position, rotations.normalized(sample.orientation))
            into, is_new = base.then(ground.base.inverse()), False
            points = ground.points @ np.array(rotations.matrix(into.rotation)).T + into.translation
            yield View(now, sample.stamp or now, np.array(sample.position), points)


def _heights(points: Array, cell: float) -> Array:
    """By x and y, around the origin. What no point shows is like the nearest cell that one does."""
    count = round(_SIDE / cell)
    cells = np.floor(points[:, :2] / cell + count / 2).astype(np.intp)
    inside = ((cells >= 0) & (cells < count)).all(axis=1)
    flat = cells[inside] @ (count, 1)
    sums, seen = (np.bincount(flat, each, count**2).reshape(count, -1) for each in (points[inside, 2], None))
    nearest = scipy.ndimage.distance_transform_edt(seen == 0, return_distances=False, return_indices=True)
    heights = scipy.ndimage.median_filter((sums / np.maximum(seen, 1))[tuple(nearest)], 3)
    # Levels count from the commonest height, or a floor between two of them would become rubble.
    values, frequency = np.unique(heights.round(3), return_counts=True)
    commonest = values[frequency.argmax()]
    return commonest + _LEVELS * np.rint((heights - commonest) / _LEVELS)


class RecordedGround:
    def __init__(self, views: list[View], stamp: int) -> None:
        """Around where the robot was at `stamp`."""
        x, y = min(views, key=lambda view: abs(view.stamp - stamp)).base[:2].round(4).tolist()
        self._views, points = views, np.concatenate([view.points for view in views]) - (x, y, 0.0)
        for cell in _CELLS:
            heights = _heights(points, cell)
            self._lowest = float(heights.min())
            rows = (heights - self._lowest).T[::-1].round(3).tolist()
            self._field = HeightField(heights=rows, resolution=cell, scale=1.0, centre=(x, y))
            if sum(1 for _ in field_boxes(self._field, 1.0)) <= MAX_BOXES:
                break

    def under(self, scenario: Scenario, robot: Robot, stamp: int) -> Scenario:
        """The scenario on this ground, starting as high as the base was at `stamp`."""
        times, heights = np.array([(view.stamp - stamp, view.base[2]) for view in self._views]).T
        # The height under the feet is seen from above all the terrain.
        start = msgspec.structs.replace(scenario.start, height=100.0)
        scenario = msgspec.structs.replace(scenario, height_field=self._field, start=start)
        level = Scene(robot, scenario, 0, FAST, 1.0).start_level
        height = max(float(np.interp(0.0, times, heights)) - self._lowest - level + _LEVELS / 2, 0.0)
        return msgspec.structs.replace(
            scenario, start=msgspec.structs.replace(start, height=round(height, 4))
        )


def uneven_ground(path: Path, robot: Robot, namespace: str, stamp: int) -> RecordedGround | None:
    """None if the bag has no height map, or if the ground was level in the second before `stamp`."""
    views = [e for e in views_in(path, robot, namespace) if -_SECONDS < (e.stamp - stamp) / SECOND < 1]
    if any(each.relief > UNEVEN for each in views if -SECOND <= each.stamp - stamp <= 0):
        return RecordedGround(views, stamp)
    return None
