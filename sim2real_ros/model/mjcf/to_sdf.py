"""The robot of a compiled MJCF model as SDF, with every joint at 0."""

import math
from collections.abc import Collection, Mapping
from xml.etree.ElementTree import SubElement

import numpy as np
from transforms3d.quaternions import mat2quat

from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import (
    LEAST_INERTIA,
    LEAST_MASS,
    number,
    pose_matrix,
    set_pose,
    write_inertial,
    written,
)
from sim2real_ros.model.hulls import hull_file
from sim2real_ros.model.mimic import Mimic, write_mimic
from sim2real_ros.model.mjcf.mechanisms import Actuator, added_by_actuators
from sim2real_ros.model.mjcf.tree import FREE, SLIDE, Tree
from sim2real_ros.robot.joints import Array

_SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX, _MESH = range(2, 8)
MOUNT = "mount"


def pose_from(position: Array, wxyz: Array) -> Array:
    return pose_matrix(position, np.roll(wxyz, -1).tolist())


def _set(parent: Element, path: str, *values: float) -> None:
    child(parent, path).text = written(values)


def _ellipsoid(radii: Array, count: int = 600) -> Array:
    heights, angles = np.linspace(-1, 1, count), np.arange(count) * math.pi * (3 - math.sqrt(5))
    rings = np.sqrt(1 - heights**2)
    points: Array = np.column_stack([rings * np.cos(angles), rings * np.sin(angles), heights]) * radii
    return points


class Converter:
    def __init__(self, tree: Tree, absent: Collection[int]) -> None:
        self._tree, self._absent, model = tree, absent, tree.model
        data = self._data = tree.mujoco.MjData(model)
        data.qpos[model.jnt_qposadr[tree.joints]] = 0.0
        if tree.free:
            # Where a free robot starts, and which way it faces, is the scenario's to say.
            start = model.jnt_qposadr[model.body_jntadr[tree.roots[0]]]
            turn = pose_from(np.zeros(3), data.qpos[start + 3 : start + 7])
            level = pose_matrix((0, 0, 0), (0.0, 0.0, -math.atan2(turn[1, 0], turn[0, 0]))) @ turn
            data.qpos[start : start + 7] = 0, 0, 0, *mat2quat(level[:3, :3])
        tree.mujoco.mj_kinematics(model, data)
        # In SDF a link and a joint cannot share a name. Joints keep theirs, as users refer to them.
        self._taken = {"world", *map(tree.joint_name, tree.joints)}
        self.link_names = {body: self._unique(tree.name(body)) for body in tree.bodies}

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += "_body"
        self._taken.add(name)
        return name

    def pose_of(self, body: int) -> Array:
        return pose_from(self._data.xpos[body], self._data.xquat[body])

    def height_of(self, geom: int) -> float:
        return float(self._data.geom_xpos[geom, 2])

    def _add_link(self, robot: Element, name: str, pose: Array, body: int | None = None) -> Element:
        link, model = SubElement(robot, "link", name=name), self._tree.model
        set_pose(link, pose)
        mass, frame, moments = 0.0, np.eye(4), np.zeros(3)
        if body is not None:
            mass, moments = float(model.body_mass[body]), model.body_inertia[body]
            frame = pose_from(model.body_ipos[body], model.body_iquat[body])
        # Gazebo refuses the moments of a flat body if rounding has made one a little too large.
        moments = np.maximum(moments, LEAST_INERTIA) + 1e-9 * moments.max()
        inertia = frame[:3, :3] @ np.diag(moments) @ frame[:3, :3].T
        write_inertial(link, max(mass, LEAST_MASS), frame[:3, 3], inertia, in_urdf=False)
        return link

    def _add_collision(self, link: Element, geom: int) -> None:
        model = self._tree.model
        collision, kind = SubElement(link, "collision", name=f"geom_{geom}"), model.geom_type[geom]
        set_pose(collision, pose_from(model.geom_pos[geom], model.geom_quat[geom]))
        size, geometry = model.geom_size[geom], child(collision, "geometry")
        if kind == _BOX:
            _set(geometry, "box/size", *(2 * size))
        elif kind == _SPHERE:
            _set(geometry, "sphere/radius", size[0])
        elif kind in (_CAPSULE, _CYLINDER):
            tag = "capsule" if kind == _CAPSULE else "cylinder"
            _set(geometry, f"{tag}/radius", size[0])
            _set(geometry, f"{tag}/length", 2 * size[1])
        elif kind == _ELLIPSOID:
            child(geometry, "mesh/uri").text = str(hull_file(_ellipsoid(size)))
        elif kind == _MESH:
            first, count = (
                each[model.geom_dataid[geom]] for each in (model.mesh_vertadr, model.mesh_vertnum)
            )
            child(geometry, "mesh/uri").text = str(hull_file(model.mesh_vert[first : first + count]))
        else:
            what = f"a plane, height field or distance field on `{link.get('name')}`"
            raise self._tree.refusal(what, "Give it a mesh or a simple shape.")
        for key in ("mu", "mu2"):
            _set(collision, f"surface/friction/ode/{key}", self._tree.frictions[geom])

    def _join(self, robot: Element, name: str, kind: str, parent: str, link: str) -> Element:
        joint = SubElement(robot, "joint", name=name, type=kind)
        child(joint, "parent").text, child(joint, "child").text = parent, link
        return joint

    def _add_joint(self, robot: Element, index: int, parent: str, link: str, effort: float) -> Element:
        model, data = self._tree.model, self._data
        kind = "prismatic" if model.jnt_type[index] == SLIDE else "revolute"
        joint, dof = (
            self._join(robot, self._tree.joint_name(index), kind, parent, link),
            model.jnt_dofadr[index],
        )
        # With a `ref`, the joints of one body have turned each other's axes.
        inward = np.linalg.inv(self.pose_of(model.jnt_bodyid[index]))
        _set(joint, "pose", *(inward[:3, :3] @ data.xanchor[index] + inward[:3, 3]), 0, 0, 0)
        _set(joint, "axis/xyz", *(inward[:3, :3] @ data.xaxis[index]))
        values = {
            "dynamics/damping": model.dof_damping[dof],
            "dynamics/friction": model.dof_frictionloss[dof],
            "dynamics/armature": model.dof_armature[dof],
            "dynamics/spring_stiffness": model.jnt_stiffness[index],
            "dynamics/spring_reference": model.qpos_spring[model.jnt_qposadr[index]],
        }
        if model.jnt_limited[index]:
            values["limit/lower"], values["limit/upper"] = model.jnt_range[index]
        if model.jnt_actfrclimited[index]:
            effort = min(effort, abs(model.jnt_actfrcrange[index]).max())
        if effort < math.inf:
            values["limit/effort"] = effort
        for path, value in values.items():
            _set(joint, f"axis/{path}", value)
        return joint

    def _mount(self, robot: Element) -> str:
        """What the robot's first bodies hang from. One that is bolted down by itself needs no link more."""
        tree = self._tree
        if tree.free or (len(tree.roots) == 1 and not tree.joints_of(tree.roots[0])):
            return "world"
        self._add_link(robot, name := self._unique(MOUNT), np.eye(4))
        self._join(robot, self._unique(f"{name}_fixed"), "fixed", "world", name)
        return name

    def sdf(self, name: str, actuators: Mapping[str, Actuator], mimics: Mapping[str, Mimic]) -> Element:
        tree, model, root = self._tree, self._tree.model, Element("sdf", version="1.10")
        robot = SubElement(root, "model", name=name)
        names = self.link_names | {0: self._mount(robot)}
        for body in tree.bodies:
            parent, pose = names[model.body_parentid[body]], self.pose_of(body)
            link, joints = self._add_link(robot, names[body], pose, body), tree.joints_of(body)
            for geom in tree.geoms_of(body):
                if geom in tree.frictions and geom not in self._absent:
                    self._add_collision(link, geom)
            if model.body_gravcomp[body] not in (0, 1):
                raise tree.refusal(
                    f"a `gravcomp` on `{tree.name(body)}` that is neither 0 nor 1", "Use one of them."
                )
            if model.body_gravcomp[body]:
                child(link, "gravity").text = "false"
            if not joints:
                self._join(robot, self._unique(f"{names[body]}_fixed"), "fixed", parent, names[body])
            for index in (each for each in joints if model.jnt_type[each] != FREE):
                # SDF has one joint for each link, so a light link goes between two joints of one body.
                moved, joint_name = names[body], tree.joint_name(index)
                if index != joints[-1]:
                    self._add_link(robot, moved := self._unique(f"{joint_name}_link"), pose)
                effort = actuators[joint_name].effort if joint_name in actuators else math.inf
                joint, parent = self._add_joint(robot, index, parent, moved, effort), moved
                for key in ("armature", "damping"):
                    own = number(joint.find("axis/dynamics"), key)
                    _set(
                        joint, f"axis/dynamics/{key}", own + added_by_actuators(tree, mimics, joint_name, key)
                    )
                if joint_name in mimics:
                    write_mimic(joint, mimics[joint_name])
        return root
