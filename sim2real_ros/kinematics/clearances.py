"""How far an arm's links are from zones, the table and each other, at a pose and along a way."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import suggest
from sim2real_ros.kinematics.arm import ArmModel, arm_of
from sim2real_ros.kinematics.solids import Distances, Solid, pairs_within, solid_of, solids_of
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import Shape
from sim2real_ros.robot.cell.parts import TABLE, TOOL
from sim2real_ros.robot.cell.settings import Box
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

WORKSPACE, KEEP_OUT, SELF_COLLISION, SOLID = "left_workspace", "keep_out", "self_collision", "solid"
_POINT, _MOST_PAIRS = 1e-4, 5000


class Pair(NamedTuple):
    # The event's name, or SOLID.
    hazard: str
    link: str
    other: str

    def describe(self) -> str:
        return f"{self.link} and {'the edge' if self.hazard == WORKSPACE else self.other}"


class Breach(NamedTuple):
    pair: Pair
    distance: float
    allowed: float


def _simple(kind: str, position: Array, size: Array | None = None, radius: float = 0.0) -> Shape:
    return Shape(
        kind, pose_matrix(position, (0, 0, 0)), 1.0, np.zeros(3) if size is None else size, radius, 0.0
    )


def box_shape(box: Box) -> Shape:
    return _simple("box", np.add(box.min, box.max) / 2, np.subtract(box.max, box.min))


def _walls(box: Box) -> Iterator[Shape]:
    """Half-spaces, whose z axes point into the box."""
    up = math.pi / 2
    inward = [(0, up, 0), (-up, 0, 0), (0, 0, 0), (0, -up, 0), (up, 0, 0), (math.pi, 0, 0)]
    for corner, rpy in zip([box.min] * 3 + [box.max] * 3, inward, strict=True):
        yield _simple("plane", np.zeros(3))._replace(pose=pose_matrix(corner, rpy))


def _check_names(robot: Robot, arm: ArmModel) -> None:
    known = [*arm.placed, *arm.settings.keep_out, TABLE, TOOL]
    for index, pair in enumerate(arm.settings.may_touch):
        for name in (name for name in pair if name not in known):
            raise robot.error(f"arm.may_touch[{index}]", f"names `{name}`. {suggest(name, known)}")


def _hazards(arm: ArmModel, world: Sequence[tuple[str, Shape]] | None) -> Iterator[tuple[str, Solid, Solid]]:
    keys, moving = arm.settings, [each for each in solids_of(arm) if each.joint]
    ball, point = (
        solid_of(arm, TOOL, _simple("sphere", np.zeros(3), radius=radius), arm.tool_joint, arm.tool_pose)
        for radius in (max(keys.tool.radius, _POINT), _POINT)
    )
    obstacles = [(KEEP_OUT, name, box_shape(box), [*moving, ball]) for name, box in keys.keep_out.items()]
    obstacles += [(SOLID, name, shape, moving) for name, shape in world or ()]
    if world is None and keys.table is not None:
        obstacles.append((TABLE, TABLE, _simple("plane", np.array([0, 0, keys.table])), [*moving, point]))
    if world is None and keys.workspace:
        obstacles += [(WORKSPACE, "workspace", wall, [point]) for wall in _walls(keys.workspace)]
    for hazard, name, shape, parts in obstacles:
        obstacle = solid_of(arm, name, shape)
        yield from ((hazard, part, obstacle) for part in parts)
    yield from ((SELF_COLLISION, *pair) for pair in (pairs_within(arm) if keys.self_collision else ()))


class Clearances:
    """Against all but each other, links count as their convex hulls."""

    def __init__(self, robot: Robot, world: Sequence[tuple[str, Shape]] | None = None) -> None:
        """Named shapes of a `world`, in the base frame, take the place of the table and the workspace."""
        arm = self._arm = arm_of(robot)
        _check_names(robot, arm)
        allowed = {frozenset(pair) for pair in arm.settings.may_touch}
        found = [each for each in _hazards(arm, world) if frozenset(e.name for e in each[1:]) not in allowed]
        if len(found) > _MOST_PAIRS:
            problem = f"has {len(found)} pairs of shapes to check, and the limit is {_MOST_PAIRS}"
            raise robot.error("arm", f"{problem}. Give the model fewer collision shapes.")
        self.pairs = [Pair(hazard, first.name, second.name) for hazard, first, second in found]
        self._distances = Distances(arm, [each[1:] for each in found])

    def distances(self, position: Array, pairs: list[int] | None = None) -> Array:
        """In metres, of all pairs or of these. One that overlaps has a negative distance."""
        return self._distances.at(self._arm.configuration(position), pairs)

    def breach(self, start: Array, end: Array, at_start: Array, allowed: Array) -> Breach | None:
        """The first pair that comes nearer than `allowed` as the joints go straight from start to end.

        A pair is looked at again only when it may have used up its room, so nothing thin is stepped over.
        """
        most = self._distances.reach @ np.abs(self._arm.spread @ (end - start)) + 1e-12
        # No step is shorter than the margin, in which nothing can get from outside it to a touch.
        least = self._arm.settings.margin
        due = np.maximum(at_start - allowed, 0.0) / most
        due = np.where(due < 1, np.minimum(np.maximum(due, least / most), 1.0), math.inf)
        while (share := float(due.min(initial=math.inf))) <= 1:
            chosen = np.flatnonzero(due <= share + 0.5 * least / most)
            room = (found := self.distances(start + share * (end - start), chosen.tolist())) - allowed[chosen]
            if room[worst := int(room.argmin())] < 0:
                return Breach(self.pairs[chosen[worst]], float(found[worst]), float(allowed[chosen[worst]]))
            is_clear = (share + room / most[chosen] >= 1) | (share == 1)
            due[chosen] = np.where(
                is_clear, math.inf, np.minimum(share + np.maximum(room, least) / most[chosen], 1)
            )
        return None
