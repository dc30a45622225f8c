"""Reads a `Body` from URDF, xacro, SDF or MJCF."""

import itertools
import logging
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from transforms3d.axangles import axangle2mat

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.importing.body import Body, Joint, Link, Shape
from sim2real_ros.model import frames
from sim2real_ros.model.frames import joint_end, number, numbers
from sim2real_ros.model.hulls import lighten_meshes
from sim2real_ros.model.joint_limits import NO_LIMIT, limit_path, settle_limits
from sim2real_ros.model.meshes import read_mesh
from sim2real_ros.model.mimic import mimics_in
from sim2real_ros.model.mjcf.reader import read_mjcf
from sim2real_ros.model.mjcf.source import Source, read_model_xml
from sim2real_ros.model.model_file import body_of, read_model_file
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.simulation_settings import Base

log = logging.getLogger(__name__)
# Exporters write such a range for a joint that has none.
_ENDLESS = 100.0
_UNIT_CUBE = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


def _shape(geometry: Element, body: Body) -> Shape:
    if geometry.tag == "sphere":
        return Shape(np.zeros((1, 3)), number(geometry, "radius"))
    if geometry.tag == "box":
        return Shape(_UNIT_CUBE * numbers(geometry, "size", "0 0 0"))
    if geometry.tag in ("cylinder", "capsule"):
        radius, ends = number(geometry, "radius"), np.outer([-0.5, 0.5], [0, 0, number(geometry, "length")])
        if geometry.tag == "capsule":
            return Shape(ends, radius)
        rim = [axangle2mat((0, 0, 1), angle)[:, 0] * radius for angle in np.linspace(0, math.tau, 48)]
        return Shape(np.concatenate([ends[0] + rim, ends[1] + rim]))
    mesh = Path(geometry.get("filename") or geometry.findtext("uri") or geometry.tag)
    if (read := read_mesh(mesh)) is None:
        body.unread_meshes.append(mesh.name)
        return Shape(np.zeros((1, 3)))
    return Shape(read.points * numbers(geometry, "scale", "1 1 1"))


def _link(element: Element, pose: Array, body: Body) -> Link:
    mass, centre, inertia = frames.inertial_of(element, pose)
    shapes = []
    for collision in element.findall("collision"):
        place = pose @ frames.placement(collision)
        for geometry in collision.findall("geometry/*"):
            points, radius = _shape(geometry, body)
            shapes.append(Shape(points @ place[:3, :3].T + place[:3, 3], radius))
    return Link(mass, centre, inertia, shapes, pose)


def _joint(element: Element, pose: Array, model: Element) -> Joint:
    limit, dynamics = element.find(limit_path(model)), element.find(frames.dynamics_path(model))
    lower, upper = number(limit, "lower", -math.inf), number(limit, "upper", math.inf)
    bounded = element.get("type") != "continuous" and 0 < upper - lower < 2 * _ENDLESS
    maxima = number(limit, "velocity"), number(limit, "effort")
    velocity, effort = (each if 0 < each < NO_LIMIT else None for each in maxima)
    return Joint(
        joint_end(element, "child"),
        pose[:3, 3],
        frames.axis_of(element, pose, model.tag == "robot"),
        element.get("type") == "prismatic",
        (lower, upper) if bounded else None,
        velocity,
        effort,
        number(dynamics, "damping"),
        number(dynamics, "friction"),
        number(dynamics, "armature"),
    )


def _whole_body(path: Path, base: Base | None, xacro_args: Mapping[str, str] | None) -> Body:
    root, stated_base, mjcf, _ = read_model_file(path, base, xacro_args)
    settle_limits(model := body_of(root), path)
    lighten_meshes(model, path)
    body, pose_of = Body(path, model.get("name") or path.stem), frames.poses_in(model, path)
    body.stated_base, body.asked_base, body.xacro_args, body.mjcf = (
        stated_base,
        base,
        dict(xacro_args or {}),
        mjcf,
    )
    mimics, driven = mimics_in(model, path), mjcf and mjcf.actuators
    for element in [*model.findall("link"), *model.findall("joint")]:
        name = element.get("name", "")
        try:
            if element.tag == "link":
                body.links[name] = _link(element, pose_of(element), body)
                continue
            body.parents[joint_end(element, "child")] = joint_end(element, "parent")
            if element.get("type") in frames.MOVABLE:
                joints = (
                    body.passive_joints if name in mimics or (driven and name not in driven) else body.joints
                )
                joints[name] = _joint(element, pose_of(element), model)._replace(mimic=mimics.get(name))
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(f"{path}: the {element.tag} `{name}` has a bad number ({error}).") from error
    return body


def _joints_alone(path: Path, base: Base | None, why: InputError) -> Body:
    root = Source(path).root
    stated: Base = (
        "fixed" if root.find(".//freejoint") is root.find(".//joint[@type='free']") is None else "free"
    )
    body = Body(path, root.get("model") or path.stem, stated_base=stated, asked_base=base)
    for parent in root.findall("worldbody") + root.findall("worldbody//body"):
        body.parents |= {child.get("name", ""): parent.get("name", "") for child in parent.findall("body")}
        for joint in parent.findall("joint[@name]"):
            if joint.get("type") not in ("free", "ball"):
                body.joints[joint.get("name", "")] = Joint(parent.get("name", ""), np.zeros(3), np.zeros(3))
    if not body.joints:
        raise why
    log.warning("%s Until then only its joints' names are read, which is enough for shadow.", why)
    return body


def read_body(path: Path, base: Base | None = None, xacro_args: Mapping[str, str] | None = None) -> Body:
    """Of an MJCF that cannot be simulated it gives only the joints, with a warning."""
    if not xacro_args and (root := read_model_xml(path)).tag == "mujoco":
        try:
            read_mjcf(path, root.get("model") or path.stem)
        except InputError as error:
            return _joints_alone(path, base, error)
    return _whole_body(path, base, xacro_args)


def body_of_robot(robot: Robot) -> Body:
    settings = robot.settings.simulation
    return _whole_body(robot.model_path(), settings.base, settings.xacro_arguments)
