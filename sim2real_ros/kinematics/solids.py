"""An arm's collision shapes for coal, and which of them could hit each other."""

import itertools
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.kinematics.arm import ArmModel
from sim2real_ros.model.frames import by_name
from sim2real_ros.model.hulls import hull_of
from sim2real_ros.model.links import Shape
from sim2real_ros.model.meshes import triangles_of
from sim2real_ros.robot.joints import Array

# Links that are nearer than this in the start pose are built to be. In metres.
_BUILT_TO_TOUCH = 1e-3
# Two links with only two joints between them are tried at so many angles of each.
_ANGLES = 25
# In margins.
_NEAR = 1.4


class Solid(NamedTuple):
    name: str
    # The model's joint that carries it, and its pose in that joint's frame.
    joint: int
    pose: Array
    geometry: Any
    # By the model's joint, how far any of its points can move for each rad or m of that joint.
    reach: Array
    # Of a mesh, whose `geometry` is its convex hull.
    surface: Any = None


def _surface(geometry: Element) -> Any:
    if geometry.tag != "mesh" or (triangles := triangles_of(geometry)) is None:
        return None
    surface, corners = library("coal", "arm").BVHModelOBBRSS(), triangles.reshape(-1, 3).astype(float)
    surface.beginModel(len(triangles), len(corners))
    surface.addVertices(corners)
    surface.addTriangles(np.arange(len(corners)).reshape(-1, 3))
    surface.endModel()
    return surface


def _geometry(shape: Shape) -> tuple[Any, float]:
    """And the radius around its own origin that holds it."""
    coal = library("coal", "arm")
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


def solid_of(arm: ArmModel, name: str, shape: Shape, joint: int = 0, pose: Array | None = None) -> Solid:
    """By default it stands still in the base frame."""
    (geometry, radius), pose = _geometry(shape), shape.pose if pose is None else pose @ shape.pose
    reach, farthest = np.zeros(len(arm.moved)), radius + float(np.linalg.norm(pose[:3, 3]))
    for row in reversed(arm.above(joint)):
        moved = arm.moved[row].joint
        slides = moved.kind == "prismatic"
        reach[row] = 1.0 if slides else farthest
        farthest += float(np.linalg.norm(arm.model.jointPlacements[row + 1].translation))
        farthest += max(map(abs, moved.limits or (10.0,))) * slides
    return Solid(name, joint, pose, geometry, reach)


def relative_reach(first: Solid, second: Solid) -> Array:
    """A joint that carries both does not bring them together."""
    reach: Array = (first.reach + second.reach) * ((first.reach > 0) != (second.reach > 0))
    return reach


class _Queries:
    def __init__(self, arm: ArmModel, pairs: list[tuple[Solid, Solid]], by_surface: bool) -> None:
        self._arm, self._shapes, numbers = arm, arm.pin.GeometryModel(), dict[int, int]()
        for each in itertools.chain.from_iterable(pairs):
            if id(each) not in numbers:
                geometry = each.surface if by_surface and each.surface is not None else each.geometry
                body = arm.pin.GeometryObject(str(len(numbers)), each.joint, arm.pin.SE3(each.pose), geometry)
                numbers[id(each)] = self._shapes.addGeometryObject(body)
        for first, second in pairs:
            self._shapes.addCollisionPair(arm.pin.CollisionPair(numbers[id(first)], numbers[id(second)]))
        self._data = self._shapes.createData()

    def at(self, configuration: Array, chosen: Iterable[int]) -> Array:
        arm, pin, shapes, data = self._arm, self._arm.pin, self._shapes, self._data
        pin.updateGeometryPlacements(arm.model, arm.data, shapes, data, configuration)
        return np.array([pin.computeDistance(shapes, data, each).min_distance for each in chosen])


class Distances:
    """Between pairs of solids. Beyond a little more than `arm.margin`, a distance may be too small."""

    def __init__(self, arm: ArmModel, pairs: list[tuple[Solid, Solid]]) -> None:
        self._hulls, self._near = _Queries(arm, pairs, False), _NEAR * arm.settings.margin
        own = [all(e.name in arm.placed for e in pair) and any(e.surface for e in pair) for pair in pairs]
        self._has_mesh, self._meshes = np.array(own, bool), _Queries(arm, pairs, True) if any(own) else None
        self.reach = np.reshape([relative_reach(*each) for each in pairs], (len(pairs), len(arm.moved)))
        # Where each pair was last measured by its meshes, and the result.
        self._measured_at, self._measured = np.zeros(self.reach.shape), np.zeros(len(pairs))

    def at(self, configuration: Array, chosen: list[int] | None = None) -> Array:
        """In metres, of all pairs or of those chosen. Two that overlap have a negative distance."""
        pairs = np.arange(len(self._has_mesh)) if chosen is None else np.array(chosen)
        found = self._hulls.at(configuration, pairs.tolist())
        # Two links whose hulls are near are measured by their meshes, which takes a hundred times as long.
        for index in np.flatnonzero(self._has_mesh[pairs] & (found < self._near)) if self._meshes else ():
            pair = int(pairs[index])
            least = self._measured[pair] - self.reach[pair] @ np.abs(configuration - self._measured_at[pair])
            if self._meshes and least < self._near:
                least = self._measured[pair] = self._meshes.at(configuration, [pair])[0]
                self._measured_at[pair] = configuration
            found[index] = least if least > 0 else found[index]
        return found


@lru_cache(maxsize=8)
def solids_of(arm: ArmModel) -> list[Solid]:
    links, solids = by_name(arm.source, "link"), []
    for name, (link, joint, pose) in arm.placed.items():
        for shape, geometry in zip(link.shapes, links[name].findall("collision/geometry/*"), strict=True):
            solids.append(solid_of(arm, name, shape, joint, pose)._replace(surface=_surface(geometry)))
    return solids


def _can_touch(arm: ArmModel, pair: tuple[Solid, Solid], distances: Distances, index: int) -> bool:
    """A wrist is built to pass close by the forearm. With more joints between, any two links may."""
    rows, configuration = np.flatnonzero(relative_reach(*pair)), arm.configuration(arm.start_pose)
    if len(rows) > 2:
        return True
    limits = (arm.moved[row].joint.limits or (-math.pi, math.pi) for row in rows)
    for angles in itertools.product(
        *(np.linspace(low, min(high, low + math.tau), _ANGLES) for low, high in limits)
    ):
        configuration[rows] = angles
        if distances.at(configuration, [index])[0] < _BUILT_TO_TOUCH:
            return True
    return False


@lru_cache(maxsize=8)
def pairs_within(arm: ArmModel) -> list[tuple[Solid, Solid]]:
    """Not neighbours, not a hand's own parts, not links that touch in the start pose or that never can."""
    moves_tool = np.abs(arm.spread[:, arm.columns]).sum(axis=1)

    def owner(solid: Solid) -> int:
        """Each part of a hand counts as the arm's last link."""
        return max((row + 1 for row in arm.above(solid.joint) if moves_tool[row]), default=0)

    pairs = []
    for pair in itertools.combinations(solids_of(arm), 2):
        one, other = sorted(map(owner, pair))
        pairs += [pair] * (one not in (other, arm.model.parents[other]))
    distances = Distances(arm, pairs)
    at_start = distances.at(arm.configuration(arm.start_pose))
    touching = {
        (a.name, b.name) for (a, b), gap in zip(pairs, at_start, strict=True) if gap < _BUILT_TO_TOUCH
    }
    apart = (
        (index, each) for index, each in enumerate(pairs) if (each[0].name, each[1].name) not in touching
    )
    return [each for index, each in apart if _can_touch(arm, each, distances, index)]
