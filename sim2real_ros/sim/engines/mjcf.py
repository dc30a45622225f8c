"""A robot and its world as MJCF, made to behave as they do in Gazebo."""

from xml.etree.ElementTree import SubElement

import numpy as np

from sim2real_ros.files.xml_tree import Element, child, to_text
from sim2real_ros.model.frames import number, written
from sim2real_ros.model.links import Joint, Link, Shape
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engines.interface import Setup
from sim2real_ros.sim.physics import Body

BASE_SITE = "base"
_JOINTS = {"revolute": "hinge", "prismatic": "slide"}


def _placed(pose: Array) -> dict[str, str]:
    return {"pos": written(pose[:3, 3]), "xyaxes": written(pose[:3, :2].T.ravel())}


def _add_options(root: Element, setup: Setup) -> None:
    limits = {"boundmass": "1e-6", "boundinertia": "1e-9", "balanceinertia": "true"}
    SubElement(root, "compiler", limits, angle="radian", fusestatic="true", inertiafromgeom="false")
    option = SubElement(root, "option", timestep=repr(setup.step), gravity=written(setup.gravity))
    given = setup.scene.scenario.perturbations
    if given.floor_friction is not None or given.patch_friction is not None or setup.bodies:
        # Slower, but the default pyramid lifts what slides, and grips too little.
        option.attrib |= {"cone": "elliptic", "impratio": "10"}
    # A state that diverges must show as such, and not start over.
    SubElement(option, "flag", autoreset="disable")
    # Gazebo's contacts and limits are rigid, so these are as stiff as the step allows.
    stiff, default = f"{2.5 * setup.step!r} 1", SubElement(root, "default")
    SubElement(default, "geom", solref=stiff)
    SubElement(default, "joint", solreflimit=stiff, solreffriction=stiff, solimpfriction="0.999 0.9999 0.001")


def add_geom(body: Element, shape: Shape, assets: Element) -> Element:
    of_robot, friction = body.tag == "body", shape.friction
    contact = {
        # Gazebo takes the lower friction of two surfaces, and lets no robot collide with itself.
        "friction": repr(friction),
        "priority": str(-round(1000 * min(friction, 1e5))),
        "condim": "3" if friction > 1e-3 else "1",
        "contype": str(int(of_robot)),
        "conaffinity": str(int(not of_robot)),
    }
    geom = SubElement(body, "geom", _placed(shape.pose) | contact, type=shape.kind)
    if shape.kind == "mesh":
        geom.set("mesh", name := str(len(assets)))
        SubElement(assets, "mesh", name=name, vertex=written(shape.size.ravel()))
    elif shape.kind in ("plane", "box"):
        geom.set("size", written(shape.size / 2) if shape.kind == "box" else "0 0 1")
    else:
        geom.set("size", written((shape.radius, shape.length / 2) if shape.length else (shape.radius,)))
    return geom


def _add_joint(body: Element, joint: Joint) -> None:
    values = {
        "pos": written(joint.anchor),
        "axis": written(joint.axis),
        "damping": repr(joint.damping),
        "frictionloss": repr(joint.friction),
        "stiffness": repr(joint.stiffness),
        "springref": repr(joint.spring_reference),
    }
    if joint.armature:
        values["armature"] = repr(joint.armature)
    if joint.limits:
        values["range"] = written(joint.limits)
    SubElement(body, "joint", values, name=joint.name, type=_JOINTS[joint.kind])


def _add_inertial(body: Element, given: Link | Body) -> None:
    moments = written((given.inertia + 1e-12 * np.eye(3))[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
    SubElement(body, "inertial", pos=written(given.centre), mass=repr(given.mass), fullinertia=moments)


def _add_object(world: Element, given: Body, assets: Element) -> None:
    if given.fixed:
        add_geom(world, given.shape._replace(pose=given.pose), assets)
        return
    body = SubElement(world, "body", _placed(given.pose))
    SubElement(body, "freejoint")
    _add_inertial(body, given)
    add_geom(body, given.shape, assets).set("conaffinity", "1")


def _add_body(parent: Element, link: Link, assets: Element) -> Element:
    body = SubElement(parent, "body", _placed(link.pose))
    if not link.has_gravity:
        body.set("gravcomp", "1")
    if link.joint.kind == "free":
        SubElement(body, "freejoint")
    elif link.joint.kind != "fixed":
        _add_joint(body, link.joint)
    if link.mass > 0:
        _add_inertial(body, link)
    if link.is_base:
        SubElement(body, "site", name=BASE_SITE)
    for shape in link.shapes:
        add_geom(body, shape, assets)
    return body


def _tie_mimic_joints(root: Element, links: list[Link], step: float) -> None:
    mimics = {link.joint.name: link.joint.mimic for link in links if link.joint.mimic}
    if not mimics:
        return
    stiff = {"solref": f"{2.5 * step!r} 1", "solimp": "0.9999 0.9999 0.001"}
    for name, (leader, multiplier, offset) in mimics.items():
        relation = {"joint1": name, "joint2": leader, "polycoef": written((offset, multiplier, 0, 0, 0))}
        SubElement(child(root, "equality"), "joint", relation | stiff)
    # Implicit damping comes after the constraints, and would pull tied joints apart. Armature does its work.
    child(root, "option/flag").set("eulerdamp", "disable")
    for joint in root.iterfind("worldbody//joint"):
        joint.set("armature", repr(number(joint, "armature") + step * number(joint, "damping")))


def mjcf_of(setup: Setup, links: list[Link]) -> str:
    root = Element("mujoco")
    _add_options(root, setup)
    assets, world, actuators = (SubElement(root, tag) for tag in ("asset", "worldbody", "actuator"))
    for shape in setup.world():
        add_geom(world, shape, assets)
    bodies: dict[str | None, Element] = {None: world}
    for link in links:
        bodies[link.name] = _add_body(bodies[link.parent], link, assets)
    for each in setup.bodies:
        _add_object(world, each, assets)
    for name in setup.joints:
        SubElement(actuators, "general", joint=name, biastype="affine", forcerange="-1 1")
    _tie_mimic_joints(root, links, setup.step)
    return to_text(root)
