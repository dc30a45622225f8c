"""Gives Gazebo, whose physics has neither, joint armature and mimic joints."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import by_name, inertial_of, number, put, write_inertial
from sim2real_ros.model.joint_limits import NO_LIMIT
from sim2real_ros.model.joint_settings import armatures_in
from sim2real_ros.model.links import Link, OnlyInGazeboError, links_in
from sim2real_ros.model.mimic import Mimic, mimics_in
from sim2real_ros.model.mounting import is_bolted
from sim2real_ros.robot import rotations
from sim2real_ros.sim.engines.bodies import start_state
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.engines.interface import Setup
from sim2real_ros.sim.engines.kinematics import Kinematics
from sim2real_ros.sim.engines.transmission import Transmission
from sim2real_ros.sim.model.loads import joint_loads

# A mimic joint may be so far off, in rad and in m, for so many seconds on end.
_TOLERANCE, _SLIDING_TOLERANCE, _PATIENCE = 0.05, 0.002, 0.25
# How many times its inertia Gazebo may damp a joint without friction in one step. The joints of hands and
# arms often rest on their limits, and those of a walking robot rarely do.
_IF_BOLTED, _IF_FREE = 3.0, 20.0


def _share_limits(joints: Mapping[str | None, Element], links: Sequence[Link]) -> None:
    """Tied joints reach their limits together, so that the engine stops them all in the same step."""
    ranges = {link.joint.name: link.joint.limits or (-NO_LIMIT, NO_LIMIT) for link in links}
    mimics = {e.joint.name: e.joint.mimic for e in links if e.joint.mimic and e.joint.mimic.multiplier}
    for name, (leader, multiplier, offset) in mimics.items():
        lower, upper = sorted((each - offset) / multiplier for each in ranges[name])
        ranges[leader] = max(lower, ranges[leader][0]), min(upper, ranges[leader][1])
    leaders = {mimic.leader: Mimic(mimic.leader) for mimic in mimics.values()}
    for name, (leader, multiplier, offset) in (leaders | mimics).items():
        lower, upper = sorted(multiplier * each + offset for each in ranges[leader])
        speed = number(joints[leader].find("axis/limit"), "velocity", -1.0)
        speed = speed * abs(multiplier) if 0 < speed < math.inf else NO_LIMIT
        joints[name].set("type", joints[name].get("type", "").replace("continuous", "revolute"))
        for key, value in (("lower", lower), ("upper", upper), ("velocity", speed)):
            put(joints[name], "axis/limit", key, value, in_urdf=False)


def needs_transmission(model: Element, setup: Setup) -> bool:
    """Also for damping that outweighs a joint's inertia in one step.

    Gazebo applies it implicitly, but finds friction and the force of a limit without it, so the joint sticks.
    """
    robot, joints = setup.scene.robot, by_name(model, "joint")
    if armatures_in(model) or mimics_in(model, robot.model_path()):
        return True
    if not joints.keys() >= set(robot.joints):
        return False
    dynamics = [joints[name].find("axis/dynamics") for name in robot.joints]
    usual = _IF_BOLTED if is_bolted(model) else _IF_FREE
    bearable = np.array([1.0 if number(each, "friction") else usual for each in dynamics])
    least = np.array([number(each, "damping") for each in dynamics]) * setup.step / bearable
    # Each joint's own link is quicker to weigh than all that it carries.
    if (least <= [inertia for inertia, _ in joint_loads(model, robot)]).all():
        return False
    try:
        kinematics = Kinematics(links_in(model, setup.scene.robot, with_shapes=False), robot.joints)
    except OnlyInGazeboError:
        return False
    return bool((least > kinematics.mass_matrix(kinematics.jacobians(0 * least)).diagonal()[:-6]).any())


class GazeboTransmission:
    def __init__(self, setup: Setup, model: Element) -> None:
        """Changes `model`, the robot's SDF, before Gazebo loads it."""
        self._setup, self._path = setup, setup.scene.robot.model_path()
        try:
            links = self._links = links_in(model, setup.scene.robot, with_shapes=False)
        except OnlyInGazeboError as error:
            problem = f"{error.finding}, which cannot be simulated together with armature or mimic joints"
            raise InputError(f"{problem}. Use only revolute, prismatic and fixed joints.") from error
        self.start = start_state(links, setup.joints, setup.joint_position, setup.joint_velocity)
        self._names, self._driven = list(self.start), len(setup.joints)
        self._transmission = transmission = Transmission(links, self._names, setup.step)
        elements, joints = by_name(model, "link"), by_name(model, "joint")
        for link, mass, inertia in zip(
            links, transmission.added_mass, transmission.added_inertia, strict=True
        ):
            own_mass, centre, own = inertial_of(elements[link.name])
            write_inertial(elements[link.name], own_mass + mass, centre, own + inertia, in_urdf=False)
        # The model's effort limits are for the motors, and not for these forces.
        limits = [number(joints[name].find("axis/limit"), "effort", -1.0) for name in setup.joints]
        self.effort_limit = np.array([each if each > 0 else math.inf for each in limits])
        for name in self._names:
            put(joints[name], "axis/limit", "effort", NO_LIMIT, in_urdf=False)
            put(joints[name], "axis/dynamics", "damping", 0.0, in_urdf=False)
        _share_limits(joints, links)
        slides = [joints[self._names[index]].get("type") == "prismatic" for index in transmission.followers]
        self._tolerance, self._astray = np.where(slides, _SLIDING_TOLERANCE, _TOLERANCE), 0
        self._gravity = np.array(setup.gravity)
        self._turn = np.array(rotations.matrix(rotations.from_rpy(*setup.spawn.rpy))) @ links[0].pose[:3, :3]
        self._efforts = np.zeros(len(self._names))
        self._vector = gazebo().math.Vector3d

    def attach(self, ecm: Any, model: Any, joints: list[Any]) -> None:
        """`joints` are those of `start`."""
        self._joints, self._root = joints, gazebo().sim.Link(model.link_by_name(ecm, self._links[0].name))
        self._root.enable_velocity_checks(ecm, True)

    def state(self, ecm: Any) -> tuple[list[float], list[float]]:
        return [e.position(ecm)[0] for e in self._joints], [e.velocity(ecm)[0] for e in self._joints]

    def _check_mimics(self, position: Any) -> None:
        errors = self._transmission.errors(position)
        shares = abs(errors) / self._tolerance
        self._astray = self._astray + 1 if 1 < shares.max() < 1e6 else 0
        if self._astray * self._setup.step > _PATIENCE:
            name, error = self._names[self._transmission.followers[shares.argmax()]], errors[shares.argmax()]
            problem = (
                f"Gazebo cannot hold the mimic joint `{name}` under this load: it is off by {abs(error):.3g}"
            )
            raise InputError(f"{self._path}: {problem}. Shorten `simulation.step`, or use `--plant mujoco`.")

    def apply(self, ecm: Any, position: list[float], speed: list[float], efforts: list[float]) -> None:
        transmission, root, turn = self._transmission, self._root, self._turn
        self._efforts[: self._driven], place, speeds = efforts, np.array(position), np.array(speed)
        if transmission.free:
            q = root.world_pose(ecm).rot()
            turn = np.array(rotations.matrix((q.x(), q.y(), q.z(), q.w())))
            motion = [
                (e.x(), e.y(), e.z())
                for e in (root.world_linear_velocity(ecm), root.world_angular_velocity(ecm))
            ]
            speeds = np.concatenate([speeds, (motion @ turn).ravel()])
        if transmission.followers:
            self._check_mimics(place)
        forces = transmission.forces(place, speeds, self._efforts, self._gravity @ turn)
        for joint, force in zip(self._joints, forces.tolist(), strict=False):
            joint.set_force(ecm, [force])
        if transmission.free:
            force, torque = (forces[-6:].reshape(2, 3) @ turn.T).tolist()
            root.add_world_wrench(ecm, self._vector(*force), self._vector(*torque))
