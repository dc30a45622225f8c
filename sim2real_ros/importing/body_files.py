"""Reads a `Body` from URDF, xacro or SDF, or only its joints from MJCF."""

import itertools
import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.files.xml_tree import Element, read_xml
from sim2real_ros.importing.body import Body, Joint, Link, Shape, turned
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model_file import body_of, read_model

_MOVABLE = ("revolute", "continuous", "prismatic")
_MAX_MESH_BYTES = 256 * 2**20
# Exporters write such a range for a joint that has none.
_ENDLESS = 100.0
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def _numbers(element: Element | None, key: str, default: str) -> Array:
    """URDF writes as an attribute what SDF writes as a child."""
    text = None if element is None else element.get(key) or element.findtext(key)
    return np.array((text or default).split(), dtype=float)


def _number(element: Element | None, key: str, default: float = 0.0) -> float:
    return float(_numbers(element, key, str(default))[0])


def _placement(element: Element | None) -> Array:
    matrix, pose = np.eye(4), None if element is None else element.find("pose")
    if pose is not None and (pose.text or "").strip():
        values = np.array((pose.text or "").split(), dtype=float)
        matrix[:3, 3], angles = (
            values[:3],
            np.radians(values[3:]) if pose.get("degrees") == "true" else values[3:],
        )
    else:
        origin = None if element is None else element.find("origin")
        matrix[:3, 3], angles = _numbers(origin, "xyz", "0 0 0"), _numbers(origin, "rpy", "0 0 0")
    q = rotations.normalized(tuple(angles)) if len(angles) == 4 else rotations.from_rpy(*angles)
    matrix[:3, :3] = np.array([rotations.rotate(q, tuple(axis)) for axis in np.eye(3)]).T
    return matrix


def _mesh_points(path: Path) -> Array | None:
    if path.suffix.lower() not in (".stl", ".obj"):
        return None
    data = read_bytes(path, _MAX_MESH_BYTES)
    if len(data) == 84 + 50 * int.from_bytes(data[80:84], "little"):
        return np.frombuffer(data, _STL_TRIANGLE, offset=84)["corners"].reshape(-1, 3).astype(float)
    rows = re.findall(rb"^\s*(?:v|vertex)\s+(\S+)\s+(\S+)\s+(\S+)", data, re.MULTILINE)
    return np.array(rows).astype(float) if rows else None


def _shape(geometry: Element, body: Body) -> Shape:
    if geometry.tag == "sphere":
        return Shape(np.zeros((1, 3)), _number(geometry, "radius"))
    if geometry.tag == "box":
        return Shape(
            np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * _numbers(geometry, "size", "0 0 0")
        )
    if geometry.tag in ("cylinder", "capsule"):
        radius, ends = _number(geometry, "radius"), np.outer([-0.5, 0.5], [0, 0, _number(geometry, "length")])
        rim = [turned(np.eye(3)[2], angle)[:, 0] * radius for angle in np.linspace(0, math.tau, 48)]
        return (
            Shape(ends, radius)
            if geometry.tag == "capsule"
            else Shape(np.concatenate([ends[0] + rim, ends[1] + rim]))
        )
    mesh = Path(geometry.get("filename") or geometry.findtext("uri") or geometry.tag)
    if (points := _mesh_points(mesh)) is None:
        body.unread_meshes.append(mesh.name)
        return Shape(np.zeros((1, 3)))
    return Shape(points * _numbers(geometry, "scale", "1 1 1"))


def _link(element: Element, pose: Array, body: Body) -> Link:
    inertial = element.find("inertial")
    frame, shapes = pose @ _placement(inertial), []
    tensor = None if inertial is None else inertial.find("inertia")
    inertia = np.array([[_number(tensor, "i" + "".join(sorted(a + b))) for b in "xyz"] for a in "xyz"])
    mass = (
        0.0
        if inertial is None
        else _number(inertial.find("mass"), "value") or float((inertial.findtext("mass") or "").strip() or 0)
    )
    for collision in element.findall("collision"):
        place = pose @ _placement(collision)
        for geometry in collision.findall("geometry/*"):
            points, radius = _shape(geometry, body)
            shapes.append(Shape(points @ place[:3, :3].T + place[:3, 3], radius))
    return Link(mass, frame[:3, 3], frame[:3, :3] @ inertia @ frame[:3, :3].T, shapes)


def _end(joint: Element, side: str) -> str:
    element = joint.find(side)
    return "" if element is None else element.get("link") or (element.text or "").strip()


def _poses(model: Element, path: Path) -> Callable[[Element], Array]:
    joints = model.findall("joint")
    links = {link.get("name"): link for link in model.findall("link")}
    above = {_end(joint, "child"): joint for joint in joints}
    frames = {each.get("name"): each for each in [*model.findall("frame"), *joints]} | links

    def reference(element: Element) -> Element | None:
        if model.tag == "robot":
            return (
                above.get(element.get("name", ""))
                if element.tag == "link"
                else links.get(_end(element, "parent"))
            )
        pose = element.find("pose")
        stated = None if pose is None else pose.get("relative_to")
        return frames.get(stated or element.get("attached_to") or _end(element, "child"))

    def pose_of(element: Element) -> Array:
        matrix, current = np.eye(4), element
        for _ in range(len(frames) + len(joints) + 1):
            matrix = _placement(current) @ matrix
            if (outer := reference(current)) is None:
                return matrix
            current = outer
        raise InputError(f"{path}: `{element.get('name')}` is its own ancestor. A model must be a tree.")

    return pose_of


def _joint(element: Element, pose: Array, in_urdf: bool) -> Joint:
    limit = element.find("limit" if in_urdf else "axis/limit")
    axis, xyz = (
        _numbers(element.find("axis"), "xyz", "1 0 0" if in_urdf else "0 0 1"),
        element.find("axis/xyz"),
    )
    if xyz is None or xyz.get("expressed_in") != "__model__":
        axis = pose[:3, :3] @ axis
    lower, upper = _number(limit, "lower", -math.inf), _number(limit, "upper", math.inf)
    bounded = element.get("type") != "continuous" and 0 < upper - lower < 2 * _ENDLESS
    velocity, effort = (
        value if 0 < (value := _number(limit, key)) < math.inf else None for key in ("velocity", "effort")
    )
    return Joint(
        _end(element, "parent"),
        _end(element, "child"),
        pose[:3, 3],
        axis / (np.linalg.norm(axis) or 1.0),
        element.get("type") == "prismatic",
        (lower, upper) if bounded else None,
        velocity,
        effort,
    )


def _from_mjcf(path: Path, root: Element) -> Body:
    body = Body(path, root.get("model") or path.stem)
    for parent in root.findall("worldbody") + root.findall(".//body"):
        body.parents |= {child.get("name", ""): parent.get("name", "") for child in parent.findall("body")}
        for joint in parent.findall("joint"):
            if joint.get("name") and joint.get("type") not in ("free", "ball"):
                body.joints[joint.get("name", "")] = Joint(
                    "", parent.get("name", ""), np.zeros(3), np.zeros(3)
                )
    return body


def read_body(path: Path) -> Body:
    if (root := read_xml(path)).tag == "mujoco":
        return _from_mjcf(path, root)
    model = body_of(read_model(path))
    body, pose_of = Body(path, model.get("name") or path.stem), _poses(model, path)
    for element in [*model.findall("link"), *model.findall("joint")]:
        name = element.get("name", "")
        try:
            if element.tag == "link":
                body.links[name] = _link(element, pose_of(element), body)
                continue
            body.parents[_end(element, "child")] = _end(element, "parent")
            if element.get("type") in _MOVABLE and element.find("mimic") is None:
                body.joints[name] = _joint(element, pose_of(element), model.tag == "robot")
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(
                f"{path}: the {element.tag} `{name}` has a bad number ({error}). Correct it."
            ) from error
    return body
