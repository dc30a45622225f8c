"""The SDF world of a run: the user's or a flat floor, with the robot in it."""

from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import Element, child, parse_xml, read_xml, remove_all, to_text
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.gazebo_modules import gazebo
from sim2real_ros.sim.model_file import body_of, check_fit, read_model
from sim2real_ros.sim.resources import require_resource
from sim2real_ros.sim.scenario import Scenario

MODEL_NAME = "sim2real_robot"


class Spawn(NamedTuple):
    position: Vector
    rpy: Vector


def world_path(scenario: Scenario) -> Path:
    return Path(scenario.world) if scenario.world else share_directory() / "worlds" / "flat.sdf"


def read_world(path: Path) -> Element:
    root = read_xml(path)
    if root.tag != "sdf" or root.find("world") is None:
        raise InputError(f"{path} holds no <world>. Give an SDF world.")
    remove_all(root, "visual", "gui")
    for uri in root.iter("uri"):
        uri.text = str(require_resource(uri.text or "", path))
    return root


def _as_sdf(model: Element, path: Path) -> Element:
    if model.tag == "sdf":
        return body_of(model)
    root = gazebo().sdformat.Root()
    try:
        root.load_sdf_string(to_text(model))
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(
            f"{path}: Gazebo cannot read this model ({cause}). Try `check_urdf` on it."
        ) from error
    return parse_xml(root.to_string(), path).findall("model")[0]


def _robot_model(robot: Robot, spawn: Spawn) -> Element:
    source = read_model(robot.model_path())
    check_fit(robot, source)
    model = _as_sdf(source, robot.model_path())
    model.set("name", MODEL_NAME)
    pose = child(model, "pose")
    pose.attrib.clear()
    pose.text = " ".join(repr(float(value)) for value in (*spawn.position, *spawn.rpy))
    implicit = robot.per_joint(robot.settings.simulation.joint_damping, "simulation.joint_damping", 0.0)
    extra = dict(zip(robot.joints, implicit.tolist(), strict=True))
    for joint in model.findall("joint"):
        if added := extra.get(joint.get("name", "")):
            damping = child(joint, "axis/dynamics/damping")
            damping.text = repr(float(damping.text or 0) + added)
    return model


def build_world(robot: Robot, scenario: Scenario, spawn: Spawn, step_seconds: float) -> str:
    root = read_world(world_path(scenario))
    world = root.findall("world")[0]
    physics = child(world, "physics")
    physics.attrib = {"name": "physics", "type": "ignored"} | physics.attrib
    child(physics, "max_step_size").text = repr(step_seconds)
    # We set the pace, in lockstep or by the wall clock.
    child(physics, "real_time_factor").text = "0"
    if not any(plugin.get("name", "").endswith("::Physics") for plugin in world.findall("plugin")):
        world.append(Element("plugin", filename="gz-sim-physics-system", name="gz::sim::systems::Physics"))
    if (friction := scenario.perturbations.floor_friction) is not None:
        for collision in world.iter("collision"):
            for direction in ("mu", "mu2"):
                child(collision, f"surface/friction/ode/{direction}").text = repr(friction)
    world.append(_robot_model(robot, spawn))
    return to_text(root)
