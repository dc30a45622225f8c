"""The perturbations that change the robot's model, in URDF or SDF: masses and joint friction."""

from collections.abc import Iterator

import numpy as np

from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model import frames
from sim2real_ros.model.frames import by_name, inertial_of, number, put, write_inertial
from sim2real_ros.model.model_file import body_of, model_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.perturbations import Perturbations

# A payload is a solid ball of this radius.
_PAYLOAD_RADIUS = 0.08


def _add_payload(model: Element, robot: Robot, given: Perturbations) -> None:
    in_urdf, arm = model.tag == "robot", robot.settings.arm
    link = frames.base_link(model, arm.tool.link if arm else robot.settings.base_link)
    mass, centre, inertia = inertial_of(link)
    offset = np.array(arm.tool.xyz) - centre if arm else np.array([given.payload_x, 0.0, given.payload_z])
    total = mass + given.payload
    apart = mass * given.payload / total * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    own = 0.4 * given.payload * _PAYLOAD_RADIUS**2 * np.eye(3)
    write_inertial(link, total, centre + offset * given.payload / total, inertia + apart + own, in_urdf)


def load_model(model: Element, robot: Robot, given: Perturbations) -> None:
    """`model` is the element whose children are the links."""
    in_urdf, links = model.tag == "robot", model.findall("link")
    for link in links if given.mass_scale != 1 else ():
        mass, centre, inertia = inertial_of(link)
        if mass:
            write_inertial(link, mass * given.mass_scale, centre, inertia * given.mass_scale, in_urdf)
    if given.payload:
        _add_payload(model, robot, given)
    added = dict(zip(robot.joints, (robot.implicit_damping + given.joint_drag).tolist(), strict=True))
    path = frames.dynamics_path(model)
    for joint in model.findall("joint"):
        if extra := added.get(joint.get("name", "")):
            put(joint, path, "damping", number(joint.find(path), "damping") + extra, in_urdf)
        if given.joint_friction and joint.get("name") in added:
            friction = number(joint.find(path), "friction") + given.joint_friction
            put(joint, path, "friction", friction, in_urdf)
    for link, axis, _ in _driven_links(model, robot) if given.armature else ():
        # SDF has no armature. The other two moments get half of it, as any real body's would.
        mass, centre, inertia = inertial_of(link)
        rotor = given.armature * (np.eye(3) + np.outer(axis, axis)) / 2
        write_inertial(link, mass, centre, inertia + rotor, in_urdf)


def _driven_links(model: Element, robot: Robot) -> Iterator[tuple[Element, Array, Array]]:
    """For each joint its child, and in that link's frame the axis and a point on it."""
    pose_of, in_urdf = frames.poses_in(model, robot.model_path()), model.tag == "robot"
    links, joints = by_name(model, "link"), by_name(model, "joint")
    for joint in (joints[name] for name in robot.joints):
        link, pose = links[frames.joint_end(joint, "child")], pose_of(joint)
        inward = np.linalg.inv(pose_of(link))
        yield link, inward[:3, :3] @ frames.axis_of(joint, pose, in_urdf), (inward @ pose)[:3, 3]


def joint_loads(model: Element, robot: Robot) -> list[tuple[float, float]]:
    """Of each joint's child alone: its inertia about the axis, and its mass times its distance from that."""
    loads = []
    for link, axis, origin in _driven_links(model, robot):
        mass, centre, inertia = inertial_of(link)
        arm = float(np.linalg.norm(np.cross(centre - origin, axis)))
        loads.append((float(axis @ inertia @ axis) + mass * arm**2, mass * arm))
    return loads


def mass_of(robot: Robot) -> float:
    links = body_of(model_of(robot)).findall("link")
    return sum(inertial_of(link)[0] for link in links)


def own_lag(robot: Robot) -> float:
    """The time constant with which a base's model follows a twist, by its mass and its wheels' gain."""
    if not (drive := robot.settings.simulation.drive) or not robot.settings.model:
        return 0.0
    return mass_of(robot) * drive.radius**2 / len(drive.left + drive.right) / drive.kd
