"""The SDF that Gazebo loads for a run: the scene, with the robot in it."""

from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child, parse_xml, to_text
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.model.frames import written
from sim2real_ros.sim.model.loads import load_model
from sim2real_ros.sim.model.model_file import body_of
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


def add_robot(scene: Scene, spawn: Spawn) -> Element:
    source, path = scene.model(), scene.robot.model_path()
    model = body_of(source if source.tag == "sdf" else parse_xml(_converted(to_text(source), path), path))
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
