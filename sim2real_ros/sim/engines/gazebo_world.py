"""The SDF that Gazebo loads for a run: the scene, with the robot in it."""

from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child, parse_xml, remove_all, to_text
from sim2real_ros.model.derived_files import repair_meshes
from sim2real_ros.model.frames import by_name, put, written
from sim2real_ros.model.joint_settings import armatures_in
from sim2real_ros.model.mimic import mimics_in, write_mimic
from sim2real_ros.model.model_file import body_of, simulated_model
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.model.loads import load_model
from sim2real_ros.sim.world.scene import Scene, Spawn

MODEL_NAME = "sim2real_robot"


@lru_cache(maxsize=4)
def _converted(urdf: str, path: Path) -> str:
    root = gazebo().sdformat.Root()
    try:
        root.load_sdf_string(urdf)
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{path}: Gazebo cannot read it ({cause}). Try `check_urdf` on it.") from error
    return root.to_string()


def _as_sdf(urdf: Element, path: Path) -> Element:
    """Gazebo's converter drops armature, and some of its versions drop mimic joints."""
    armatures, mimics = armatures_in(urdf), mimics_in(urdf, path)
    remove_all(urdf, "mimic")
    for dynamics in urdf.findall("joint/dynamics[@armature]"):
        dynamics.attrib.setdefault("damping", "0")
    model = body_of(parse_xml(_converted(to_text(urdf), path), path))
    repair_meshes(model)
    joints = by_name(model, "joint")
    for name in [*armatures, *mimics, *(mimic.leader for mimic in mimics.values())]:
        if name not in joints:
            raise InputError(f"Gazebo dropped the joint `{name}`. Give its link mass and inertia.")
    for name, armature in armatures.items():
        put(joints[name], "axis/dynamics", "armature", armature, in_urdf=False)
    for name, mimic in mimics.items():
        write_mimic(joints[name], mimic)
    return model


def add_robot(scene: Scene, spawn: Spawn) -> Element:
    source, path = simulated_model(scene.robot), scene.robot.model_path()
    model = body_of(source) if source.tag == "sdf" else _as_sdf(source, path)
    model.set("name", MODEL_NAME)
    pose = child(model, "pose")
    pose.attrib.clear()
    pose.text = written((*spawn.position, *spawn.rpy))
    load_model(model, scene.robot, scene.scenario.perturbations)
    scene.world.append(model)
    return model


def add_system(world: Element, name: str) -> Element:
    for plugin in world.findall("plugin"):
        if plugin.get("name", "").endswith(f"::{name}"):
            return plugin
    filename = f"gz-sim-{name.lower()}-system"
    return SubElement(world, "plugin", filename=filename, name=f"gz::sim::systems::{name}")


def set_physics(world: Element, step_seconds: float) -> None:
    physics = child(world, "physics")
    physics.attrib = {"name": "physics", "type": "ignored"} | physics.attrib
    child(physics, "max_step_size").text = repr(step_seconds)
    # We set the pace, in lockstep or by the wall clock.
    child(physics, "real_time_factor").text = "0"
    add_system(world, "Physics")


def leave_out_viewer(world: Element) -> None:
    """Since Ionic, Gazebo adds the systems that serve its GUI. They wake a thread in every step."""
    SubElement(SubElement(world, "gz:policies"), "include_server_config_plugins").text = "false"
