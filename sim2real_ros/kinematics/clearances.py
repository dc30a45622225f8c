"""How far an arm's links are from zones, the table and each other, at a pose and along a way."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.errors import suggest
from sim2real_ros.files.extras import library
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.hulls import hull_of
from sim2real_ros.model.links import Shape
from sim2real_ros.robot.cell.parts import TABLE, TOOL
from sim2real_ros.robot.cell.settings import Box
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

WORKSPACE, KEEP_OUT, SELF_COLLISION, SOLID = "left_workspace", "keep_out", "self_collision", "solid"
_POINT, _MOST_PAIRS = 1e-4, 5000
# Links that are nearer than this in the start pose are built to be.
_BUILT_TO_TOUCH = 1e-3


class Pair(NamedTuple):
    # The event's name, or SOLID.
    hazard: str
    link: str
    other: str

    def describe(self) -> str:
        return "the tool" if self.hazard == WORKSPACE else f"{self.link} and {self.other}"


class Breach(NamedTuple):
    pair: Pair
    distance: float
    allowed: float


class _Part(NamedTuple):
    name: str
    joint: int
    geometry: int
    # By the model's joint, how far any of its points can move for each rad or m of that joint.
    reach: Array


def _geometry(coal: Any, shape: Shape) -> tuple[Any, float]:
    """And the radius around its own origin that holds it."""
    if shape.kind == "plane":
        return coal.Halfspace(np.array([0.0, 0.0, 1.0]), 0.0), math.inf
    if shape.kind == "box":
        return coal.Box(*shape.size), float(np.linalg.norm(shape.size)) / 2
    if shape.kind == "sphere":
        return coal.Sphere(shape.radius), shape.radius
    if shape.kind != "mesh":
        kind = coal.Cylinder if shape.kind == "cylinder" else coal.Capsule
        return kind(shape.radius, shape.length), shape.radius + shape.length / 2
    corners, faces = hull_of(shape.size)
    points, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    points.extend(list(corners))
    triangles.extend([coal.Triangle(*face) for face in faces.tolist()])
    return coal.Convex(points, triangles), float(np.linalg.norm(corners, axis=1).max())


def _simple(kind: str, position: Array, size: Array | None = None, radius: float = 0.0) -> Shape:
    return Shape(
        kind, pose_matrix(position, (0, 0, 0)), 1.0, np.zeros(3) if size is None else size, radius, 0.0
    )


def box_shape(box: Box) -> Shape:
    return _simple("box", np.add(box.min, box.max) / 2, np.subtract(box.max, box.min))


class Clearances:
    """Meshes count as their convex hulls."""

    def __init__(self, robot: Robot, solids: Sequence[tuple[str, Shape]] | None = None) -> None:
        """With `solids`, in the base frame, those take the place of the table and the workspace."""
        self._robot, self._arm, self._coal = robot, arm_of(robot), library("coal", "arm")
        arm, keys = self._arm, self._arm.settings
        self._shapes = arm.pin.GeometryModel()
        self.pairs: list[Pair] = []
        self._reaches: list[Array] = []
        self._check_names()
        self._allowed = {frozenset(pair) for pair in keys.may_touch}
        placed = arm.placed.items()
        parts = [self._add(name, e.joint, e.pose, shape) for name, e in placed for shape in e.link.shapes]
        ball, point = (
            self._add(TOOL, arm.tool_joint, arm.tool_pose, _simple("sphere", np.zeros(3), radius=radius))
            for radius in (max(keys.tool.radius, _POINT), _POINT)
        )
        moving = [part for part in parts if part.joint]
        for name, box in keys.keep_out.items():
            self._keep_from(KEEP_OUT, name, box_shape(box), [*moving, ball])
        for name, shape in solids or ():
            self._keep_from(SOLID, name, shape, moving)
        if solids is None and keys.table is not None:
            self._keep_from(TABLE, TABLE, _simple("plane", np.array([0, 0, keys.table])), [*moving, point])
        if solids is None and keys.workspace:
            self._keep_inside(keys.workspace, point)
        if keys.self_collision:
            self._keep_apart(parts)
        if len(self.pairs) > _MOST_PAIRS:
            problem = f"has {len(self.pairs)} pairs of shapes to check, and the limit is {_MOST_PAIRS}"
            raise robot.error("arm", f"{problem}. Give the model fewer collision shapes.")
        self._data = self._shapes.createData()
        self._reach = np.reshape(self._reaches, (len(self.pairs), len(arm.moved)))

    def _check_names(self) -> None:
        keys = self._arm.settings
        known = [*self._arm.placed, *keys.keep_out, TABLE, TOOL]
        for index, pair in enumerate(keys.may_touch):
            for name in (name for name in pair if name not in known):
                raise self._robot.error(f"arm.may_touch[{index}]", f"names `{name}`. {suggest(name, known)}")

    def _add(self, name: str, joint: int, pose: Array, shape: Shape) -> _Part:
        arm, (geometry, radius), pose = self._arm, _geometry(self._coal, shape), pose @ shape.pose
        body = arm.pin.GeometryObject(f"{name} {self._shapes.ngeoms}", joint, arm.pin.SE3(pose), geometry)
        reach, farthest = np.zeros(len(arm.moved)), radius + float(np.linalg.norm(pose[:3, 3]))
        for row in reversed(arm.above(joint)):
            moved = arm.moved[row].joint
            slides = moved.kind == "prismatic"
            reach[row] = 1.0 if slides else farthest
            farthest += float(np.linalg.norm(arm.model.jointPlacements[row + 1].translation))
            farthest += max(map(abs, moved.limits or (10.0,))) * slides
        return _Part(name, joint, self._shapes.addGeometryObject(body), reach)

    def _pair(self, hazard: str, first: _Part, second: _Part) -> None:
        if frozenset((first.name, second.name)) not in self._allowed:
            self._shapes.addCollisionPair(self._arm.pin.CollisionPair(first.geometry, second.geometry))
            self.pairs.append(Pair(hazard, first.name, second.name))
            # A joint that carries both does not bring them together.
            self._reaches.append((first.reach + second.reach) * ((first.reach > 0) != (second.reach > 0)))

    def _keep_from(self, hazard: str, name: str, shape: Shape, parts: list[_Part]) -> None:
        obstacle = self._add(name, 0, np.eye(4), shape)
        for part in parts:
            self._pair(hazard, part, obstacle)

    def _keep_inside(self, box: Box, point: _Part) -> None:
        quarter = math.pi / 2
        inward = [
            (0, quarter, 0),
            (-quarter, 0, 0),
            (0, 0, 0),
            (0, -quarter, 0),
            (quarter, 0, 0),
            (math.pi, 0, 0),
        ]
        for corner, rpy in zip([box.min] * 3 + [box.max] * 3, inward, strict=True):
            wall = _simple("plane", np.zeros(3))._replace(pose=pose_matrix(corner, rpy))
            self._keep_from(WORKSPACE, "workspace", wall, [point])

    def _keep_apart(self, parts: list[_Part]) -> None:
        """Not neighbours, not the gripper's own parts, and not links that touch in the start pose."""
        arm, robot = self._arm, self._robot
        # Each part of a hand counts as the arm's last link.
        of_the_arm = np.abs(arm.spread[:, arm.columns]).sum(axis=1)
        owners = {
            e.joint: max((row + 1 for row in arm.above(e.joint) if of_the_arm[row]), default=0) for e in parts
        }
        data = self._shapes.createData()
        start = arm.configuration(np.nan_to_num(robot.start_pose))
        arm.pin.updateGeometryPlacements(arm.model, arm.data, self._shapes, data, start)
        candidates, touching = [], set()
        for first, second in itertools.combinations(parts, 2):
            one, other = sorted((owners[first.joint], owners[second.joint]))
            if one != other and one != arm.model.parents[other]:
                candidates.append((first, second))
                both = (
                    (self._shapes.geometryObjects[e.geometry].geometry, data.oMg[e.geometry])
                    for e in (first, second)
                )
                placed = [
                    each
                    for shape, at in both
                    for each in (shape, self._coal.Transform3s(at.rotation, at.translation))
                ]
                gap = self._coal.distance(*placed, self._coal.DistanceRequest(), self._coal.DistanceResult())
                touching |= {(first.name, second.name)} if gap < _BUILT_TO_TOUCH else set()
        for first, second in candidates:
            if (first.name, second.name) not in touching:
                self._pair(SELF_COLLISION, first, second)

    def distances(self, position: Array, pairs: list[int] | None = None) -> Array:
        """In metres, of all pairs or of these. One that overlaps has a negative distance."""
        arm, pin, shapes, data = self._arm, self._arm.pin, self._shapes, self._data
        pin.updateGeometryPlacements(arm.model, arm.data, shapes, data, arm.configuration(position))
        chosen = range(len(self.pairs)) if pairs is None else pairs
        return np.array([pin.computeDistance(shapes, data, each).min_distance for each in chosen])

    def breach(self, start: Array, end: Array, at_start: Array, allowed: Array) -> Breach | None:
        """The first pair that comes nearer than `allowed` as the joints go straight from start to end.

        A pair is looked at again only when it may have used up its room, so nothing thin is stepped over.
        """
        most = self._reach @ np.abs(self._arm.spread @ (end - start)) + 1e-12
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
