"""Any robot model as a URDF that needs no other file, for RViz and Foxglove. A mesh becomes its box."""

from xml.etree.ElementTree import SubElement

import numpy as np
from transforms3d.euler import mat2euler

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, to_text
from sim2real_ros.model.frames import written
from sim2real_ros.model.links import Link, Shape
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.bodies import links_of
from sim2real_ros.sim.scenario.scenario_file import PHYSICS, Scenario
from sim2real_ros.sim.world.scene import Scene, Spawn


def _shifted(place: Array) -> Array:
    pose = np.eye(4)
    pose[:3, 3] = place
    return pose


def _add_origin(element: Element, pose: Array) -> None:
    SubElement(element, "origin", xyz=written(pose[:3, 3]), rpy=written(mat2euler(pose[:3, :3])))


def _add_visual(link: Element, shape: Shape, frame: Array) -> None:
    visual, pose = SubElement(link, "visual"), frame @ shape.pose
    geometry = SubElement(visual, "geometry")
    if shape.kind == "mesh":
        pose = pose @ _shifted((shape.size.min(axis=0) + shape.size.max(axis=0)) / 2)
    if shape.kind in ("box", "mesh"):
        SubElement(
            geometry, "box", size=written(np.ptp(shape.size, axis=0) if shape.kind == "mesh" else shape.size)
        )
    elif shape.kind == "sphere":
        SubElement(geometry, "sphere", radius=repr(shape.radius))
    else:
        length = shape.length + 2 * shape.radius * (shape.kind == "capsule")
        SubElement(geometry, "cylinder", radius=repr(shape.radius), length=repr(length))
    _add_origin(visual, pose)
    SubElement(SubElement(visual, "material", name="robot"), "color", rgba="0.15 0.39 0.66 1")


def _add_joint(root: Element, link: Link, parent: Link) -> None:
    """In a URDF a link's frame is on its joint's axis."""
    joint = link.joint
    kind = "continuous" if joint.kind == "revolute" and not joint.limits else joint.kind
    element = SubElement(root, "joint", name=joint.name or f"{link.name}_mount", type=kind)
    SubElement(element, "parent", link=parent.name)
    SubElement(element, "child", link=link.name)
    _add_origin(element, _shifted(-parent.joint.anchor) @ link.pose @ _shifted(joint.anchor))
    if kind != "fixed":
        SubElement(element, "axis", xyz=written(joint.axis))
    if kind in ("revolute", "prismatic"):
        lower, upper = joint.limits or (-1e6, 1e6)
        SubElement(element, "limit", lower=repr(lower), upper=repr(upper), effort="0", velocity="0")
    if mimic := joint.mimic:
        SubElement(
            element, "mimic", joint=mimic.leader, multiplier=repr(mimic.multiplier), offset=repr(mimic.offset)
        )


def urdf_of(robot: Robot) -> str:
    """Empty if the robot has no model here, or one that is no tree."""
    try:
        scene = Scene(robot, Scenario(format=1, name=""), 0, PHYSICS, 1.0)
        links = {each.name: each for each in links_of(scene, Spawn((0.0, 0.0, 0.0), (0.0, 0.0, 0.0)))}
    except InputError:
        return ""
    root = Element("robot", name=robot.name)
    for link in links.values():
        element = SubElement(root, "link", name=link.name)
        for shape in (each for each in link.shapes if each.kind != "plane"):
            _add_visual(element, shape, _shifted(-link.joint.anchor))
        if link.parent is not None:
            _add_joint(root, link, links[link.parent])
    return to_text(root)
