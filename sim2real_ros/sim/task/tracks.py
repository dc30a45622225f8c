"""Where the objects and the goal were, for a report's replay."""

import math

from sim2real_ros.kinematics.poses import transform_of
from sim2real_ros.metrics.records.episodes import ObjectTrack
from sim2real_ros.robot.cell.parts import GOAL
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.task.layout import Layout

# Of each object. Beyond that every second one is dropped.
_MOST_FRAMES = 4000
# In metres, and in the parts of a quaternion.
_MOVED = 5e-4


class ObjectTracks:
    def __init__(self, layout: Layout) -> None:
        self._tracks = []
        for name, shape, *_ in layout.bodies:
            size = (
                shape.size.ravel().tolist() if shape.kind in ("box", "mesh") else [shape.radius, shape.length]
            )
            self._tracks.append(ObjectTrack(name, shape.kind, size))
        self._tracks += [] if layout.goal is None else [ObjectTrack(GOAL, GOAL, [])]

    def add(self, stamp: int, poses: list[Transform], goal: Array | None) -> None:
        """A pose holds until the next."""
        every = poses if goal is None else [*poses, transform_of(goal)]
        for track, (place, turn) in zip(self._tracks, every, strict=True):
            if not track.poses or math.dist(track.poses[-1], (*place, *turn)) > _MOVED:
                track.stamps.append(stamp)
                track.poses.append([round(each, 4) for each in (*place, *turn)])
            if len(track.stamps) > _MOST_FRAMES:
                track.stamps, track.poses = track.stamps[::2], track.poses[::2]

    def record(self) -> list[ObjectTrack]:
        return self._tracks
