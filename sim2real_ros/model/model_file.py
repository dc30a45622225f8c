"""A robot model as it comes (URDF, xacro, SDF or MJCF), reduced to what physics needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.xml_tree import Element, parse_xml, remove_all
from sim2real_ros.model.derived_files import repair_meshes
from sim2real_ros.model.frames import joint_end
from sim2real_ros.model.hulls import lighten_meshes
from sim2real_ros.model.joint_limits import settle_limits
from sim2real_ros.model.joint_settings import apply_joint_settings
from sim2real_ros.model.mimic import adopt_mimics_of_control
from sim2real_ros.model.mjcf.reader import Mjcf, read_mjcf
from sim2real_ros.model.mjcf.source import read_model_xml
from sim2real_ros.model.mounting import is_bolted, mount, stated_base
from sim2real_ros.model.notices import warn_once
from sim2real_ros.model.resources import find_resource, require_resource
from sim2real_ros.model.sdf_repairs import repair_sdf
from sim2real_ros.model.urdf_repairs import drop_gravity_switches, repair_urdf, weigh_massless_links
from sim2real_ros.model.xacro_files import expand_xacro, is_xacro
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.simulation_settings import Base

# Other simulators' plugins would fail to load or fight us for the joints; sensors come from the physics.
_NOT_PHYSICS = ("visual", "plugin", "sensor", "transmission", "ros2_control", "mujoco", "light")


class ModelFile(NamedTuple):
    # The `robot` element of a URDF, or the `sdf` element of an SDF with one model. MJCF becomes SDF.
    root: Element
    # What the file itself says.
    stated_base: Base | None
    mjcf: Mjcf | None
    missing_meshes: tuple[str, ...]


def _resolve_meshes(root: Element, path: Path) -> tuple[str, ...]:
    """Returns those that are missing."""
    missing = []
    for link in root.iter("link"):
        for collision in link.findall("collision"):
            mesh = collision.find("geometry/mesh")
            if mesh is None:
                continue
            uri = mesh.get("filename") or mesh.findtext("uri") or ""
            found = find_resource(uri, path)
            if found is None or not found.is_file():
                missing.append(uri)
                link.remove(collision)
            elif (element := mesh.find("uri")) is not None:
                element.text = str(found)
            else:
                mesh.set("filename", str(found))
    warn_once(path, "these collision meshes were not found, and are dropped", tuple(missing))
    return tuple(missing)


def _expanded(path: Path, xacro_args: Mapping[str, str]) -> Element:
    root = read_model_xml(path)
    if root.tag != "mujoco" and is_xacro(root):
        return expand_xacro(path, root, xacro_args)
    for name in xacro_args:
        raise InputError(f"{path} uses no xacro, so it has no argument `{name}`. Leave the argument out.")
    return root


def read_model_file(
    path: Path, base: Base | None = None, xacro_args: Mapping[str, str] | None = None
) -> ModelFile:
    root, mjcf = _expanded(path, xacro_args or {}), None
    if root.tag == "mujoco":
        mjcf = read_mjcf(path, root.get("model") or path.stem)
        root = parse_xml(mjcf.sdf, path)
    if root.tag not in ("robot", "sdf") or (root.tag == "sdf" and len(root.findall("model")) != 1):
        fix = "Give a URDF, xacro, SDF or MJCF."
        raise InputError(f"{path} starts with <{root.tag}> and is not one robot. {fix}")
    adopt_mimics_of_control(root)
    remove_all(root, *_NOT_PHYSICS)
    model = body_of(root)
    if model.find(".//link") is None and model.find("include") is None:
        raise InputError(
            f"{path} has no link. If it only defines xacro macros, give the file that uses them."
        )
    stated = "free" if mjcf and not is_bolted(model) else stated_base(model)
    if root.tag == "robot":
        problem = "these links have an impossible inertia, and get the nearest possible one"
        warn_once(path, problem, tuple(repair_urdf(root)))
        problem = "these links have their gravity, though a <gazebo> tag switches it off"
        warn_once(path, problem, tuple(drop_gravity_switches(root)))
    else:
        problem = "these links state no mass or no inertia, which in SDF means 1 kg or 1 kg m²"
        warn_once(path, problem, tuple(repair_sdf(root, path)))
    mount(model, base, path)
    missing = _resolve_meshes(root, path)
    for uri in root.findall(".//include/uri"):
        uri.text = str(require_resource(uri.text or "", path))
    return ModelFile(root, stated, mjcf, missing)


def _check_tree(model: Element, path: Path) -> None:
    """Gazebo would weld such a joint, or leave it out, and go on."""
    moved = set()
    for joint in [*model.findall("joint"), *model.findall("gazebo/joint")]:
        name, kind, link = joint.get("name"), joint.get("type"), joint_end(joint, "child")
        if kind in ("gearbox", "revolute2", "planar"):
            fix = "Replace it by revolute or prismatic joints, which may mimic each other."
            raise InputError(f"{path} has the {kind} joint `{name}`, which cannot be simulated here. {fix}")
        if kind == "floating":
            fix = "Remove it, or the <inertial> of its parent if that stands for the world."
            raise InputError(f"{path} has the floating joint `{name}` below a link with mass. {fix}")
        if link in moved:
            problem = f"{path} has a closed loop at the joint `{name}`, which cannot be simulated here"
            raise InputError(f"{problem}. Give a model whose links form a tree.")
        moved.add(link)


def simulated_model(robot: Robot) -> Element:
    """As the engines get it, before a scenario's perturbations."""
    root, path = model_of(robot), robot.model_path()
    check_fit(robot, root)
    _check_tree(body_of(root), path)
    settings = robot.settings
    moves_about = robot.kind.takes_twist or settings.fall.tilt or settings.fall.height
    if not (moves_about or settings.simulation.base or is_bolted(body_of(root))):
        problem = "its base is not bolted down, and `fall` has no limit. Say which is meant in the robot file"
        warn_once(path, problem, ("`simulation.base: fixed` or `free`",))
    if root.tag == "robot":
        weigh_massless_links(root)
    settle_limits(body_of(root), path)
    apply_joint_settings(body_of(root), robot)
    lighten_meshes(root, path)
    if root.tag == "sdf":
        repair_meshes(root)
    return root


def model_of(robot: Robot) -> Element:
    """As the robot file has it expanded and mounted."""
    settings = robot.settings.simulation
    base = settings.base or ("fixed" if robot.settings.arm else None)
    file, arm = read_model_file(robot.model_path(), base, settings.xacro_arguments), robot.settings.arm
    if file.missing_meshes and arm and (arm.self_collision or arm.keep_out or arm.table is not None):
        problem = f"names the collision mesh {file.missing_meshes[0]}, which was not found"
        fix = "Install it, or give `arm` no `table`, no `keep_out`, and `self_collision: false`."
        raise robot.error("model", f"{problem}, so the supervisor could not keep that link clear. {fix}")
    return file.root


def body_of(model: Element) -> Element:
    """The element whose children are the links and joints."""
    return model if model.tag == "robot" else model.findall("model")[0]


def check_fit(robot: Robot, model: Element) -> None:
    body, name = body_of(model), robot.model_path().name
    movable = [joint.get("name", "") for joint in body.findall("joint") if joint.get("type") != "fixed"]
    for joint in robot.joints:
        if joint not in movable:
            raise robot.error(f"joints.{joint}", f"is no movable joint of {name}. {suggest(joint, movable)}")
    links = [link.get("name", "") for link in body.findall("link")]
    base = robot.settings.base_link
    if base and base not in links:
        where = robot.where("base_link")
        raise InputError(f"{where} is `{base}`, which {name} lacks. {suggest(base, links)}")
    # Raises if the robot file does not say how commands reach the joints.
    robot.kind.on_joints(robot.kind.holding(robot.start_pose))
