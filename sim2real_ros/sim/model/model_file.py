"""A robot model as it comes (URDF, xacro or SDF), reduced to what physics needs."""

import logging
from functools import cache
from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.extras import library
from sim2real_ros.files.xml_tree import Element, parse_xml, read_xml, remove_all, to_text
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.model.resources import find_package, find_resource, require_resource
from sim2real_ros.sim.model.urdf_repairs import repair_urdf

log = logging.getLogger(__name__)

# Other simulators' plugins would fail to load or fight us for the joints; sensors come from the physics.
_NOT_PHYSICS = ("visual", "plugin", "sensor", "transmission", "ros2_control", "mujoco", "light")


def _expand_xacro(path: Path, root: Element) -> Element:
    xacro, substitutions = library("xacro", "import"), library("xacro.substitution_args", "import")

    def find(package: str) -> str:
        folder = find_package(package, path)
        if folder is None:
            raise InputError(f"{path} needs the package `{package}`. Source the workspace that has it.")
        return str(folder)

    # xacro knows only installed packages, and people also work from a source folder.
    installed_only, substitutions._eval_find = substitutions._eval_find, find
    try:
        xacro.init_stacks(str(path))
        document = xacro.parse(to_text(root))
        xacro.process_doc(document)
    except Exception as error:
        raise InputError(f"{path}: xacro failed: {' '.join(str(error).split())}. Fix the file.") from error
    finally:
        substitutions._eval_find = installed_only
    return parse_xml(document.toxml(), path)


@cache
def _warn_once(path: Path, problem: str, names: tuple[str, ...]) -> None:
    log.warning("%s: %s: %s", path.name, problem, ", ".join(dict.fromkeys(names)))


def _resolve_meshes(root: Element, path: Path) -> None:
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
    if missing:
        _warn_once(path, "these collision meshes were not found, and are dropped", tuple(missing))


def read_model(path: Path) -> Element:
    """The `robot` element of a URDF, or the `sdf` element of an SDF with one model."""
    root = read_xml(path)
    if any(element.tag.startswith("xacro:") for element in root.iter()):
        root = _expand_xacro(path, root)
    if root.tag not in ("robot", "sdf") or (root.tag == "sdf" and len(root.findall("model")) != 1):
        raise InputError(f"{path} starts with <{root.tag}> and is not one robot. Give a URDF, xacro or SDF.")
    remove_all(root, *_NOT_PHYSICS)
    if root.tag == "robot" and (links := tuple(repair_urdf(root))):
        _warn_once(path, "these links have an impossible inertia, and get the nearest possible one", links)
    _resolve_meshes(root, path)
    for uri in root.findall(".//include/uri"):
        uri.text = str(require_resource(uri.text or "", path))
    return root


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
