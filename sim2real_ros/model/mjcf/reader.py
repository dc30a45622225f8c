"""An MJCF file's robot as SDF, and what else the file says about how it is controlled."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.xml_tree import to_text
from sim2real_ros.model.mjcf.compiler import compile_mjcf
from sim2real_ros.model.mjcf.mechanisms import Actuator, actuators_of, check_mechanisms, mimics_of
from sim2real_ros.model.mjcf.to_sdf import Converter, pose_from
from sim2real_ros.model.mjcf.tree import Tree
from sim2real_ros.model.notices import warn_once
from sim2real_ros.robot.joints import Array

_SWITCHES = ("constraint", "equality", "frictionloss", "limit", "passive", "spring", "damper")


class Site(NamedTuple):
    link: str
    # In that link's frame.
    pose: Array


class Sensor(NamedTuple):
    # Its tag, such as `gyro`.
    kind: str
    site: Site


class Keyframe(NamedTuple):
    # By joint.
    pose: dict[str, float]
    # Of a free base.
    height: float | None


class Mjcf(NamedTuple):
    sdf: str
    # By joint, in the order of the controls.
    actuators: dict[str, Actuator]
    keyframes: dict[str, Keyframe]
    sites: dict[str, Site]
    # Those that sit at a site of the robot.
    sensors: dict[str, Sensor]
    # The robot's links, by the names and in the order of its bodies.
    bodies: dict[str, str]
    timestep: float
    # The height of the scene's floor.
    floor: float | None


def _keyframes(tree: Tree) -> dict[str, Keyframe]:
    model, keyframes = tree.model, {}
    for index, values in enumerate(model.key_qpos.tolist()):
        pose = {tree.joint_name(joint): values[model.jnt_qposadr[joint]] for joint in tree.joints}
        height = values[model.jnt_qposadr[model.body_jntadr[tree.roots[0]]] + 2] if tree.free else None
        keyframes[model.key(index).name or str(index)] = Keyframe(pose, height)
    return keyframes


def _say_what_is_left_out(tree: Tree) -> None:
    model, options = tree.model, tree.model.opt
    others = (body for body in range(1, model.nbody) if model.body_rootid[body] == body not in tree.roots)
    problem = "only the robot is simulated, in `simulation.world`, and these bodies of its scene are left out"
    warn_once(
        tree.path, problem, tuple(tree.name(e) for e in others if e not in model.geom_bodyid[tree.floors])
    )
    no_gravity = options.disableflags & int(tree.mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    unusual = {
        "gravity": no_gravity or not np.allclose(options.gravity, (0, 0, -9.81), atol=0.05),
        "density": options.density > 2,
        "viscosity": options.viscosity > 1e-4,
    }
    problem = "the robot is simulated in air, with the world's gravity, and these options are ignored"
    warn_once(tree.path, problem, tuple(name for name, given in unusual.items() if given))
    flags = {key: getattr(tree.mujoco.mjtDisableBit, f"mjDSBL_{key.upper()}", 0) for key in _SWITCHES}
    disabled = tuple(key for key, flag in flags.items() if options.disableflags & int(flag))
    warn_once(tree.path, "these are simulated, though a <flag> disables them", disabled)


def _convert(path: Path, name: str) -> tuple[Mjcf, list[Path]]:
    tree, absent, files, elements = compile_mjcf(path)
    mimics, model, converter = mimics_of(tree), tree.model, Converter(tree, absent)
    check_mechanisms(tree)
    actuators, links = actuators_of(tree, mimics), converter.link_names
    sdf = converter.sdf(name, actuators, mimics)
    _say_what_is_left_out(tree)
    sites = {
        site.name: Site(links[body], pose_from(site.pos, site.quat))
        for site in map(model.site, range(model.nsite))
        if site.name and (body := int(site.bodyid[0])) in links
    }
    places = {e: e.get("site") or (e.get("objtype") == "site" and e.get("objname")) or "" for e in elements}
    sensors = {e.get("name", ""): Sensor(e.tag, sites[site]) for e, site in places.items() if site in sites}
    bodies = {tree.name(body): link for body, link in links.items()}
    floor = max((converter.height_of(geom) for geom in tree.floors), default=None)
    read = Mjcf(
        to_text(sdf), actuators, _keyframes(tree), sites, sensors, bodies, float(model.opt.timestep), floor
    )
    return read, [*files, *(Path(uri.text or "") for uri in sdf.iter("uri"))]


def _versions(files: Iterable[Path]) -> dict[Path, tuple[int, int] | None]:
    found = {file: file.stat() if os.path.isfile(file) else None for file in files}
    return {file: each and (each.st_mtime_ns, each.st_size) for file, each in found.items()}


_READ: dict[Path, tuple[Mjcf, dict[Path, tuple[int, int] | None]]] = {}


def read_mjcf(path: Path, name: str) -> Mjcf:
    """It is compiled again only if one of its files has changed."""
    known = _READ.get(key := path.absolute())
    if known is None or _versions(known[1]) != known[1]:
        read, files = _convert(path, name)
        known = _READ[key] = read, _versions([key, *files])
    return known[0]
