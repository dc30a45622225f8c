"""The robot and its world as shapes to draw. They are those that collide: what the simulator used."""

import numpy as np
import scipy
from msgspec import Struct

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.clearances import box_shape
from sim2real_ros.metrics.records.episodes import ObjectTrack
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import Link, OnlyInGazeboError, Shape
from sim2real_ros.robot.cell.parts import GOAL
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.bodies import links_of, shapes_of_world
from sim2real_ros.sim.world.scene import Scene, Spawn

MOST_SHAPES = 400
_CORNERS, _WALL_HEIGHT = 60, 0.6
_BONE = 0.025
_GOAL = [0.04, 0.02, 0.01]


class Drawn(Struct, omit_defaults=True):
    # `box`, `sphere`, `cylinder`, `capsule` or `mesh`.
    kind: str
    # The first three rows of a 4 x 4 matrix, as every pose here.
    pose: list[float]
    # A box's edges; a radius and a length; or a mesh's x, y and z for each point.
    size: list[float]
    faces: list[int] = []


class DrawnLink(Struct):
    name: str
    # An index, or -1.
    parent: int
    pose: list[float]
    # The index of the robot's joint that moves it, or -1; with the factor and the offset of a mimic joint.
    joint: int
    ratio: tuple[float, float]
    slides: bool
    anchor: list[float]
    axis: list[float]
    shapes: list[Drawn]


class Body(Struct):
    links: list[DrawnLink]
    base: int
    is_bolted: bool


def _numbers(values: Array) -> list[float]:
    return [round(each, 5) for each in np.ravel(values).tolist()]


def _hull(points: Array) -> tuple[Array, list[int]]:
    """Of the points that reach furthest in evenly spread directions."""
    heights, turns = np.linspace(-1, 1, _CORNERS), np.arange(_CORNERS) * np.pi * (3 - 5**0.5)
    rims = np.sqrt(1 - heights**2)
    directions = np.array([rims * np.cos(turns), rims * np.sin(turns), heights])
    corners = points[np.unique((points / (np.ptp(points, axis=0) + 1e-9) @ directions).argmax(axis=0))]
    faces = scipy.spatial.ConvexHull(corners, qhull_options="QJ").simplices if len(corners) > 3 else []
    return corners, np.ravel(faces).tolist()


def _drawn(shape: Shape) -> Drawn:
    pose = _numbers(shape.pose[:3])
    if shape.kind == "mesh":
        corners, faces = _hull(shape.size)
        return Drawn("mesh", pose, _numbers(corners), faces)
    return Drawn(
        shape.kind, pose, _numbers(shape.size) if shape.kind == "box" else [shape.radius, shape.length]
    )


def _link(link: Link, names: list[str], robot: Robot) -> DrawnLink:
    joint = link.joint
    leader, *ratio = joint.mimic or (joint.name, 1.0, 0.0)
    if joint.name in robot.joints:
        leader, ratio = joint.name, [1.0, 0.0]
    return DrawnLink(
        link.name,
        -1 if link.parent is None else names.index(link.parent),
        _numbers(link.pose[:3]),
        robot.joints.index(leader) if leader in robot.joints else -1,
        (ratio[0], ratio[1]),
        joint.kind == "prismatic",
        _numbers(joint.anchor),
        _numbers(joint.axis),
        [_drawn(each) for each in link.shapes if each.kind != "plane"],
    )


def _bone(link: Link, child: Link) -> list[Drawn]:
    """A rod from joint to joint, where a model has left a link bare or given it only small contact points."""
    ends = np.array([link.joint.anchor, child.pose[:3, :3] @ child.joint.anchor + child.pose[:3, 3]])
    length = float(np.linalg.norm(ends[1] - ends[0]))
    if length < _BONE or any(each.kind != "sphere" or each.radius > length / 2 for each in link.shapes):
        return []
    corners, faces = _hull((ends[:, None] + _BONE * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3))
    return [Drawn("mesh", _numbers(np.eye(4)[:3]), _numbers(corners), faces)]


def body_of(scene: Scene) -> Body:
    """Raises InputError for a model that is missing, or is no tree."""
    links = links_of(scene, Spawn((0.0, 0.0, scene.robot.settings.simulation.spawn_height), (0.0, 0.0, 0.0)))
    names, base = [each.name for each in links], next((n for n, e in enumerate(links) if e.is_base), 0)
    drawn = [_link(each, names, scene.robot) for each in links]
    for child in (each for each in links if each.parent is not None):
        parent = names.index(str(child.parent))
        drawn[parent].shapes += _bone(links[parent], child)
    return Body(drawn, base, links[0].joint.kind != "free")


def _walls(scene: Scene) -> list[Shape]:
    """For a world of meshes: its outline at the height of a bumper."""
    walls = []
    for start, end in scene.obstacles.segments.reshape(-1, 2).tolist():
        pose, along = np.eye(4), (end - start) / (abs(end - start) or 1)
        pose[:2, :2] = [[along.real, -along.imag], [along.imag, along.real]]
        pose[:3, 3] = (start + end).real / 2, (start + end).imag / 2, _WALL_HEIGHT / 2
        walls.append(Shape("box", pose, 0.0, np.array([abs(end - start), 0.02, _WALL_HEIGHT]), 0.0, 0.0))
    return walls


def world_around(scene: Scene, path: Array) -> list[Drawn]:
    """The shapes that are nearest to these rows of x and y. The floor's plane is left to the viewer."""
    try:
        shapes = [each for each in shapes_of_world(scene) if each.kind != "plane"]
    except OnlyInGazeboError:
        shapes = _walls(scene)

    def distance(shape: Shape) -> float:
        reach = float(np.abs(shape.size).max()) / 2 if shape.kind == "box" else shape.radius
        return float(np.hypot(*(path - shape.pose[:2, 3]).T).min()) - reach

    nearest = sorted(shapes, key=distance)[:MOST_SHAPES] if len(shapes) > MOST_SHAPES else shapes
    return [_drawn(each) for each in nearest]


def shape_of_track(track: ObjectTrack) -> Drawn:
    """A goal is drawn as a small box, whose sides show its axes."""
    if track.kind != "mesh":
        kind, size = ("box", _GOAL) if track.kind == GOAL else (track.kind, track.size)
        return Drawn(kind, _numbers(np.eye(4)[:3]), size)
    return _drawn(Shape("mesh", np.eye(4), 0.0, np.reshape(track.size, (-1, 3)), 0.0, 0.0))


def zones_of(robot: Robot) -> list[Drawn]:
    if (arm := robot.settings.arm) is None:
        return []
    base = pose_matrix((0, 0, robot.settings.simulation.spawn_height), (0, 0, 0)) @ arm_of(robot).origin
    shapes = map(box_shape, arm.keep_out.values())
    return [_drawn(each._replace(pose=base @ each.pose)) for each in shapes]
