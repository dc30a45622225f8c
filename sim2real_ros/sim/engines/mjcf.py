"""A scene and a URDF or SDF model as MJCF, made to behave as they do in Gazebo."""

from collections import defaultdict
from xml.etree.ElementTree import SubElement

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, to_text
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model import frames
from sim2real_ros.sim.model.frames import joint_end, number, numbers, placement, written
from sim2real_ros.sim.model.loads import load_model
from sim2real_ros.sim.model.meshes import mesh_path, read_mesh
from sim2real_ros.sim.model.model_file import body_of
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.sim.world.terrain import GRAVITY
from sim2real_ros.sim.world.world_file import friction_of, solids_of

BASE_SITE = "base"
_JOINTS = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide"}
_ENDLESS = 1e6


def _placed(pose: Array) -> dict[str, str]:
    return {"pos": written(pose[:3, 3]), "xyaxes": written(pose[:3, :2].T.ravel())}


class _Builder:
    def __init__(self, scene: Scene, step: float) -> None:
        self._scene, self._path = scene, scene.robot.model_path()
        self._model = body_of(scene.model())
        load_model(self._model, scene.robot, scene.scenario.perturbations)
        self._in_urdf = self._model.tag == "robot"
        self._pose_of = frames.poses_in(self._model, self._path)
        self._links = {link.get("name"): link for link in self._model.findall("link")}
        self._below: dict[str, list[Element]] = defaultdict(list)
        for joint in self._model.findall("joint"):
            self._below[joint_end(joint, "parent")].append(joint)
        self._base = scene.robot.settings.base_link or frames.root_link(self._model).get("name")
        self._added: set[str] = set()
        self.root = Element("mujoco")
        limits = {"boundmass": "1e-6", "boundinertia": "1e-9", "balanceinertia": "true"}
        SubElement(self.root, "compiler", limits, angle="radian", fusestatic="true", inertiafromgeom="false")
        gravity = written(numbers(scene.world, "gravity", GRAVITY))
        option = SubElement(self.root, "option", timestep=repr(step), gravity=gravity)
        given = scene.scenario.perturbations
        if given.floor_friction is not None or given.patch_friction is not None:
            # Slower, but the default pyramid lifts what slides, and grips too little.
            option.attrib |= {"cone": "elliptic", "impratio": "10"}
        # A state that diverges must show as such, and not start over.
        SubElement(option, "flag", autoreset="disable")
        # Gazebo's contacts and limits are rigid, so these are as stiff as the step allows.
        stiff, default = f"{2.5 * step!r} 1", SubElement(self.root, "default")
        SubElement(default, "geom", solref=stiff)
        SubElement(
            default, "joint", solreflimit=stiff, solreffriction=stiff, solimpfriction="0.999 0.9999 0.001"
        )
        self._assets = SubElement(self.root, "asset")
        self.world = SubElement(self.root, "worldbody")

    def _refuse(self, what: str) -> InputError:
        return InputError(f"{self._path} has {what}, which the MuJoCo tier lacks. Use Gazebo for this robot.")

    def _shape(self, geometry: Element) -> dict[str, str]:
        radius, half = number(geometry, "radius"), number(geometry, "length") / 2
        if geometry.tag == "plane":
            return {"type": "plane", "size": "0 0 1"}
        if geometry.tag == "box":
            return {"type": "box", "size": written(numbers(geometry, "size", "1 1 1") / 2)}
        if geometry.tag in ("sphere", "cylinder", "capsule"):
            return {"type": geometry.tag, "size": written((radius, half) if half else (radius,))}
        if (mesh := read_mesh(mesh_path(geometry))) is None:
            raise self._refuse(f"the collision shape {mesh_path(geometry).name}")
        points, name = np.unique(mesh.points, axis=0) * numbers(geometry, "scale", "1 1 1"), len(self._assets)
        SubElement(self._assets, "mesh", name=str(name), vertex=written(points.ravel()))
        return {"type": "mesh", "mesh": str(name)}

    def add_geom(self, body: Element, geometry: Element, pose: Array, friction: float) -> None:
        of_robot = body is not self.world
        contact = {
            # Gazebo takes the lower friction of two surfaces, and lets no robot collide with itself.
            "friction": repr(friction),
            "priority": str(-round(1000 * min(friction, 1e5))),
            "condim": "3" if friction > 1e-3 else "1",
            "contype": str(int(of_robot)),
            "conaffinity": str(int(not of_robot)),
        }
        SubElement(body, "geom", self._shape(geometry) | _placed(pose) | contact)

    def _friction(self, name: str, collision: Element) -> float:
        extensions = (each for each in self._model.findall("gazebo") if each.get("reference") == name)
        stated = [number(each, "mu1") for each in extensions if each.find("mu1") is not None]
        return stated[0] if stated else friction_of(collision)

    def _add_joint(self, body: Element, joint: Element, link_pose: Array) -> None:
        kind, pose = joint.get("type", ""), self._pose_of(joint)
        if kind not in _JOINTS or joint.find(".//mimic") is not None:
            raise self._refuse(f"the {kind} or mimic joint `{joint.get('name')}`")
        within = "" if self._in_urdf else "axis/"
        limit, dynamics = joint.find(f"{within}limit"), joint.find(f"{within}dynamics")
        values = {
            "pos": written((np.linalg.inv(link_pose) @ pose)[:3, 3]),
            "axis": written(link_pose[:3, :3].T @ frames.axis_of(joint, pose, self._in_urdf)),
            "damping": repr(number(dynamics, "damping")),
            "frictionloss": repr(number(dynamics, "friction")),
            "stiffness": repr(number(dynamics, "spring_stiffness")),
            "springref": repr(number(dynamics, "spring_reference")),
        }
        lower, upper = number(limit, "lower", -np.inf), number(limit, "upper", np.inf)
        if kind != "continuous" and 0 < upper - lower < _ENDLESS:
            values["range"] = written((lower, upper))
        SubElement(body, "joint", values, name=joint.get("name", ""), type=_JOINTS[kind])

    def _add_link(self, parent: Element, link: Element, outer: Array, joint: Element | None) -> Element:
        """`outer` takes the model's frame into the parent's."""
        name, pose = link.get("name", ""), self._pose_of(link)
        if name in self._added:
            raise self._refuse(f"a closed chain at `{name}`")
        self._added.add(name)
        body = SubElement(parent, "body", _placed(outer @ pose))
        if joint is not None and joint.get("type") != "fixed":
            self._add_joint(body, joint, pose)
        mass, centre, inertia = frames.inertial_of(link, np.eye(4))
        if mass > 0:
            moments = written((inertia + 1e-12 * np.eye(3))[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])
            SubElement(body, "inertial", pos=written(centre), mass=repr(mass), fullinertia=moments)
        if name == self._base:
            SubElement(body, "site", name=BASE_SITE)
        for collision in link.findall("collision"):
            for geometry in collision.findall("geometry/*"):
                self.add_geom(body, geometry, placement(collision), self._friction(name, collision))
        for below in self._below[name]:
            self._add_link(
                body, self._links[joint_end(below, "child")], np.asarray(np.linalg.inv(pose), float), below
            )
        return body

    def add_robot(self, spawn: Spawn) -> None:
        if self._model.find("model") is not None or self._model.find("include") is not None:
            raise self._refuse("a nested model")
        start = Element("start")
        SubElement(start, "pose").text = written((*spawn.position, *spawn.rpy))
        bolt = next(iter(self._below["world"]), None)
        body = self._add_link(self.world, frames.root_link(self._model), placement(start), bolt)
        if bolt is None:
            body.insert(0, Element("freejoint"))
        actuators = SubElement(self.root, "actuator")
        for name in self._scene.robot.joints:
            SubElement(actuators, "general", joint=name, biastype="affine", forcerange="-1 1")


def mjcf_of(scene: Scene, spawn: Spawn, step: float) -> str:
    builder = _Builder(scene, step)
    try:
        for solid in solids_of(scene.world, scene.path):
            builder.add_geom(builder.world, solid.geometry, solid.pose, solid.friction)
        builder.add_robot(spawn)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{scene.robot.model_path()} or {scene.path} has a bad number or name ({error}). Correct it."
        ) from error
    return to_text(builder.root)
