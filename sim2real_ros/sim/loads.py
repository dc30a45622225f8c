"""The perturbations that change the robot's model, in URDF or SDF: masses and joint friction."""

import numpy as np

from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.frames import INERTIA_KEYS, inertial_of, number, root_link, written
from sim2real_ros.sim.perturbations import Perturbations

# A payload is a solid ball of this radius.
_PAYLOAD_RADIUS = 0.08


def _put(parent: Element, path: str, key: str, value: float, in_urdf: bool) -> None:
    if in_urdf:
        child(parent, path).set(key, repr(float(value)))
    else:
        child(parent, path if key == "value" else f"{path}/{key}").text = repr(float(value))


def _write_inertial(link: Element, mass: float, centre: Array, inertia: Array, in_urdf: bool) -> None:
    inertial = child(link, "inertial")
    inertial.clear()
    if in_urdf:
        child(inertial, "origin").set("xyz", written(centre))
    else:
        child(inertial, "pose").text = written((*centre, 0, 0, 0))
    _put(inertial, "mass", "value", mass, in_urdf)
    for key, value in zip(np.ravel(INERTIA_KEYS).tolist(), inertia.ravel().tolist(), strict=True):
        _put(inertial, "inertia", key, value, in_urdf)


def _add_payload(link: Element, given: Perturbations, in_urdf: bool) -> None:
    mass, centre, inertia = inertial_of(link, np.eye(4))
    offset, total = np.array([given.payload_x, 0.0, given.payload_z]), mass + given.payload
    apart = mass * given.payload / total * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    own = 0.4 * given.payload * _PAYLOAD_RADIUS**2 * np.eye(3)
    _write_inertial(link, total, centre + offset * given.payload / total, inertia + apart + own, in_urdf)


def load_model(model: Element, robot: Robot, given: Perturbations) -> None:
    """`model` is the element whose children are the links."""
    in_urdf, links = model.tag == "robot", model.findall("link")
    for link in links if given.mass_scale != 1 else ():
        mass, centre, inertia = inertial_of(link, np.eye(4))
        if mass:
            _write_inertial(link, mass * given.mass_scale, centre, inertia * given.mass_scale, in_urdf)
    if given.payload:
        named = (link for link in links if link.get("name") == robot.settings.base_link)
        _add_payload(next(named, root_link(model)), given, in_urdf)
    added = dict(zip(robot.joints, (robot.implicit_damping + given.joint_drag).tolist(), strict=True))
    path = "dynamics" if in_urdf else "axis/dynamics"
    for joint in model.findall("joint"):
        if extra := added.get(joint.get("name", "")):
            _put(joint, path, "damping", number(joint.find(path), "damping") + extra, in_urdf)
