"""A model as a tree of links in plain numbers. A pose is a 4 x 4 matrix."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model import frames
from sim2real_ros.model.frames import joint_end, number, numbers, placement
from sim2real_ros.model.meshes import mesh_path, read_mesh
from sim2real_ros.model.mimic import Mimic, mimics_in
from sim2real_ros.model.urdf_repairs import gazebo_number
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

SIMPLE_SHAPES = ("plane", "box", "sphere", "cylinder", "capsule")
_MOVABLE = {"revolute": "revolute", "continuous": "revolute", "prismatic": "prismatic"}
_DYNAMICS = {key: key for key in ("damping", "friction", "spring_reference", "armature")}
_DYNAMICS["stiffness"] = "spring_stiffness"
_ENDLESS = 1e6
_ORIGIN = np.eye(4)


class Shape(NamedTuple):
    # `plane`, `box`, `sphere`, `cylinder`, `capsule` or `mesh`. A normal or a length is along z.
    kind: str
    # In its link's frame, or in the world's.
    pose: Array
    # A contact has the lower friction of its two shapes.
    friction: float
    # A box's three edges, or a mesh's points, whose convex hull collides.
    size: Array
    radius: float
    length: float


class Joint(NamedTuple):
    # `revolute`, `prismatic`, `fixed`, or `free` for the first link of a robot that is not bolted down.
    kind: str
    name: str = ""
    # A point on the axis, and its direction, in the frame of the link that moves.
    anchor: Array = np.zeros(3)
    axis: Array = np.array([0.0, 0.0, 1.0])
    limits: tuple[float, float] | None = None
    damping: float = 0.0
    friction: float = 0.0
    stiffness: float = 0.0
    spring_reference: float = 0.0
    # An engine gets these only if its `features` name them. Armature adds to this joint's inertia alone.
    armature: float = 0.0
    mimic: Mimic | None = None


class Link(NamedTuple):
    name: str
    # None for the first link, whose parent is the world.
    parent: str | None
    # In the parent's frame, with the joint at 0.
    pose: Array
    joint: Joint
    mass: float
    # The centre of mass, and the 3 x 3 inertia about it, in the link's frame.
    centre: Array
    inertia: Array
    # They collide with the world, and not with the robot.
    shapes: list[Shape]
    is_base: bool
    has_gravity: bool = True


class OnlyInGazeboError(InputError):
    def __init__(self, message: str, finding: str = "") -> None:
        super().__init__(message)
        self.finding = finding


def only_in_gazebo(path: object, what: str) -> InputError:
    finding = f"{path} has {what}"
    return OnlyInGazeboError(f"{finding}, which this engine cannot simulate. Use Gazebo.", finding)


@contextmanager
def reading_numbers(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} has a bad number or name ({error}). Correct it.") from error


def friction_of(collision: Element) -> float:
    return number(collision.find("surface/friction/ode"), "mu", 1.0)


def shape_of(geometry: Element, pose: Array, friction: float, path: Path) -> Shape:
    if geometry.tag in SIMPLE_SHAPES:
        size = numbers(geometry, "size", "1 1 1")
    elif mesh := read_mesh(mesh_path(geometry)):
        size = np.unique(mesh.points, axis=0) * numbers(geometry, "scale", "1 1 1")
    else:
        raise only_in_gazebo(path, f"the collision shape {mesh_path(geometry).name}")
    return Shape(geometry.tag, pose, friction, size, number(geometry, "radius"), number(geometry, "length"))


class _Tree:
    def __init__(self, model: Element, robot: Robot, with_shapes: bool) -> None:
        self.model, self._path = model, robot.model_path()
        self._with_shapes, self._mimics = with_shapes, mimics_in(model, self._path)
        if model.find("model") is not None or model.find("include") is not None:
            raise only_in_gazebo(self._path, "a nested model")
        if model.find("gazebo/joint") is not None:
            raise only_in_gazebo(self._path, "a joint inside a <gazebo> tag")
        for link in model.findall("link/inertial[@auto]/.."):
            if frames.is_true(link.findall("inertial")[0].get("auto")):
                raise only_in_gazebo(self._path, f"an automatic <inertial> in `{link.get('name')}`")
        self._pose_of = frames.poses_in(model, self._path)
        self._elements = frames.by_name(model, "link")
        self._base = frames.base_link(model, robot.settings.base_link)
        self.below: dict[str, list[Element]] = defaultdict(list)
        for joint in model.findall("joint"):
            self.below[joint_end(joint, "parent")].append(joint)
        self.links: dict[str, Link] = {}

    def _friction(self, name: str, collision: Element) -> float:
        stated = gazebo_number(self.model, name, "collision/surface/friction/ode/mu", "mu1")
        return friction_of(collision) if stated is None else stated

    def _joint(self, joint: Element | None, link_pose: Array) -> Joint:
        if joint is None or joint.get("type") == "fixed":
            return Joint("free" if joint is None else "fixed")
        kind, pose, in_urdf = joint.get("type", ""), self._pose_of(joint), self.model.tag == "robot"
        if kind not in _MOVABLE:
            raise only_in_gazebo(self._path, f"the {kind} joint `{joint.get('name')}`")
        limit, dynamics = (joint.find(tag if in_urdf else f"axis/{tag}") for tag in ("limit", "dynamics"))
        lower, upper = (
            max(number(limit, "lower", -np.inf), -_ENDLESS),
            min(number(limit, "upper", np.inf), _ENDLESS),
        )
        values = {field: number(dynamics, key) for field, key in _DYNAMICS.items()}
        for field, tag in (("stiffness", "springStiffness"), ("spring_reference", "springReference")):
            values[field] = gazebo_number(self.model, joint.get("name", ""), tag) or values[field]
        return Joint(
            _MOVABLE[kind],
            joint.get("name", ""),
            (np.linalg.inv(link_pose) @ pose)[:3, 3],
            link_pose[:3, :3].T @ frames.axis_of(joint, pose, in_urdf),
            (lower, upper) if kind != "continuous" and 0 < upper - lower < 2 * _ENDLESS else None,
            **values,
            mimic=self._mimics.get(joint.get("name", "")),
        )

    def add(self, link: Element, parent: str | None, to_parent: Array, joint: Element | None) -> None:
        """`to_parent` takes the model's frame into the parent's."""
        name, pose = link.get("name", ""), self._pose_of(link)
        if name in self.links:
            raise only_in_gazebo(self._path, f"a closed chain at `{name}`")
        shapes = [
            shape_of(geometry, placement(collision), self._friction(name, collision), self._path)
            for collision in link.findall("collision")
            for geometry in collision.findall("geometry/*")
            if self._with_shapes
        ]
        inertial, moved_by, is_base = frames.inertial_of(link), self._joint(joint, pose), link is self._base
        weighs = (link.findtext("gravity") or "").strip().lower() not in ("false", "0")
        self.links[name] = Link(name, parent, to_parent @ pose, moved_by, *inertial, shapes, is_base, weighs)
        for each in self.below[name]:
            self.add(self._elements[joint_end(each, "child")], name, np.linalg.inv(pose).astype(float), each)


def links_in(model: Element, robot: Robot, start: Array = _ORIGIN, with_shapes: bool = True) -> list[Link]:
    tree, root = _Tree(model, robot, with_shapes), frames.root_link(model)
    first = root.get("name", "")
    mount = next((each for each in tree.below["world"] if joint_end(each, "child") == first), None)
    if mount is not None and mount.get("type") == "fixed":
        # What else hangs from the world, as a second arm does, may as well hang from the first.
        tree.below[first] += [each for each in tree.below["world"] if each is not mount]
    with reading_numbers(robot.model_path()):
        tree.add(root, None, start, mount)
    for name in sorted(frames.by_name(model, "link").keys() - tree.links.keys() - {"world"}, key=str):
        raise only_in_gazebo(robot.model_path(), f"the link `{name}`, with no joint to the rest")
    return list(tree.links.values())
