"""A run as a few frames, for the report's animation."""

import math

from sim2real_ros.metrics.records.nodes import TrackRecord
from sim2real_ros.robot import rotations
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.world.crowd import Crowd
from sim2real_ros.sim.world.scene import Scene

_FRAMES = 120
_MOST_SEGMENTS = 2000


class Track:
    def __init__(self, scene: Scene, crowd: Crowd) -> None:
        self._scene, self._crowd = scene, crowd
        self._interval, self._next = max((scene.scenario.duration or 0.0) / _FRAMES, 0.05), 0.0
        self._frames: list[list[float]] = []

    def add(self, time: float, truth: GroundTruth, last: bool) -> None:
        if time < self._next and not last:
            return
        self._next = time + self._interval - 1e-9
        ahead, left, down = rotations.gravity(truth.orientation)
        angles = rotations.yaw(truth.orientation), math.atan2(ahead, -down), math.atan2(left, -down)
        crowd = (part for each in self._crowd.walkers for part in (each.position.real, each.position.imag))
        self._frames.append([round(value, 3) for value in (time, *truth.position, *angles, *crowd)])

    def record(self) -> TrackRecord:
        scene = self._scene
        outline = scene.obstacles.segments[:_MOST_SEGMENTS].round(2).view(float).reshape(-1, 4).tolist()
        goals = [goal.position for goal in scene.scenario.goals if goal.position]
        return TrackRecord(self._frames, outline, goals, scene.robot.settings.simulation.footprint)
