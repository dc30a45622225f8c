"""Poses, axes and inertias, read alike from URDF and SDF. A pose is a 4 x 4 matrix."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from transforms3d.quaternions import mat2quat

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion

INERTIA_KEYS = [["i" + "".join(sorted(a + b)) for b in "xyz"] for a in "xyz"]
_ORIGIN = np.eye(4)
# Gazebo needs some of both in every link.
LEAST_MASS, LEAST_INERTIA = 1e-6, 1e-10
MOVABLE = ("revolute", "continuous", "prismatic")


def written(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)


def numbers(element: Element | None, key: str, default: str) -> Array:
    """URDF writes as an attribute what SDF writes as a child."""
    text = None if element is None else element.get(key) or element.findtext(key)
    return np.array((text or default).split(), dtype=float)


def number(element: Element | None, key: str, default: float = 0.0) -> float:
    return float(numbers(element, key, str(default))[0])


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("true", "1")


def pose_matrix(position: Iterable[float], rotation: Sequence[float]) -> Array:
    """`rotation` is roll, pitch and yaw, or a quaternion."""
    matrix = np.eye(4)
    is_rpy = len(rotation) != 4
    q = rotations.from_rpy(*rotation) if is_rpy else rotations.normalized(cast(Quaternion, rotation))
    matrix[:3, :3], matrix[:3, 3] = rotations.matrix(q), list(position)
    return matrix


def placement(element: Element | None) -> Array:
    pose = None if element is None else element.find("pose")
    if pose is not None and (texts := (pose.text or "").split()):
        position, angles = np.split(np.array(texts, dtype=float), [3])
        radians = np.radians(angles) if is_true(pose.get("degrees")) else angles
        return pose_matrix(position, radians.tolist())
    origin = None if element is None else element.find("origin")
    return pose_matrix(numbers(origin, "xyz", "0 0 0"), numbers(origin, "rpy", "0 0 0").tolist())


def frame_of(element: Element) -> str:
    """The frame that its pose names, if any."""
    pose = element.find("pose")
    return "" if pose is None else pose.get("relative_to", "")


def joint_end(joint: Element, side: str) -> str:
    element = joint.find(side)
    return "" if element is None else element.get("link") or (element.text or "").strip()


def by_name(model: Element, *tags: str) -> dict[str | None, Element]:
    return {each.get("name"): each for tag in tags for each in model.findall(tag)}


def poses_in(model: Element, path: Path) -> Callable[[Element], Array]:
    joints, links = model.findall("joint"), by_name(model, "link")
    above = {joint_end(joint, "child"): joint for joint in joints}
    frames = by_name(model, "frame", "model", "joint", "link")

    def reference(element: Element) -> Element | None:
        if model.tag == "robot" and element.tag == "link":
            return above.get(element.get("name", ""))
        if model.tag == "robot":
            return links.get(joint_end(element, "parent"))
        return frames.get(frame_of(element) or element.get("attached_to") or joint_end(element, "child"))

    def pose_of(element: Element) -> Array:
        matrix, current = np.eye(4), element
        for _ in range(len(frames) + len(joints) + 1):
            matrix = placement(current) @ matrix
            if (outer := reference(current)) is None:
                return matrix
            current = outer
        raise InputError(f"{path}: `{element.get('name')}` is its own ancestor. A model must be a tree.")

    return pose_of


def axis_of(joint: Element, pose: Array, in_urdf: bool) -> Array:
    """In the frame in which `pose` places the joint."""
    axis, xyz = numbers(joint.find("axis"), "xyz", "1 0 0" if in_urdf else "0 0 1"), joint.find("axis/xyz")
    if xyz is None or xyz.get("expressed_in") != "__model__":
        axis = pose[:3, :3] @ axis
    return axis / (float(np.linalg.norm(axis)) or 1.0)


def inertial_of(link: Element, pose: Array = _ORIGIN) -> tuple[float, Array, Array]:
    """Mass, its centre and the inertia about that, in the frame in which `pose` places the link."""
    inertial = link.find("inertial")
    if inertial is None:
        return 0.0, pose[:3, 3].copy(), np.zeros((3, 3))
    frame, tensor = pose @ placement(inertial), inertial.find("inertia")
    inertia = np.array([[number(tensor, key) for key in row] for row in INERTIA_KEYS])
    mass = number(inertial.find("mass"), "value") or float((inertial.findtext("mass") or "").strip() or 0)
    return mass, frame[:3, 3], frame[:3, :3] @ inertia @ frame[:3, :3].T


def dynamics_path(model: Element) -> str:
    return "dynamics" if model.tag == "robot" else "axis/dynamics"


def put(parent: Element, path: str, key: str, value: float, in_urdf: bool) -> None:
    if in_urdf:
        child(parent, path).set(key, repr(float(value)))
    else:
        child(parent, path if key == "value" else f"{path}/{key}").text = repr(float(value))


def write_inertial(link: Element, mass: float, centre: Array, inertia: Array, in_urdf: bool) -> None:
    inertial = child(link, "inertial")
    inertial.clear()
    if in_urdf:
        child(inertial, "origin").set("xyz", written(centre))
    else:
        child(inertial, "pose").text = written((*centre, 0, 0, 0))
    put(inertial, "mass", "value", mass, in_urdf)
    for key, value in zip(np.ravel(INERTIA_KEYS).tolist(), inertia.ravel().tolist(), strict=True):
        put(inertial, "inertia", key, value, in_urdf)


def set_pose(element: Element, pose: Array) -> None:
    """In SDF. A quaternion stays exact at a right angle of pitch."""
    w, x, y, z = mat2quat(pose[:3, :3])
    written_as = child(element, "pose")
    written_as.attrib, written_as.text = {"rotation_format": "quat_xyzw"}, written((*pose[:3, 3], x, y, z, w))


def root_link(model: Element) -> Element:
    """The link that hangs from no other; in a model that is bolted down, the one bolted."""
    joints, links = model.findall("joint"), model.findall("link")
    hanging = {joint_end(joint, "child") for joint in joints if joint_end(joint, "parent") != "world"}
    return next((link for link in links if link.get("name") not in {"world", *hanging}), links[0])


def base_link(model: Element, name: str | None) -> Element:
    """The link of that name, or else the root."""
    return by_name(model, "link").get(name or "", root_link(model))
