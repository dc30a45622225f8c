"""An SDF world as it comes, with its includes written out and its solids listed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.storage import read_text
from sim2real_ros.files.xml_tree import MAX_BYTES, Element, child, read_xml, remove_all, to_text
from sim2real_ros.model.derived_files import derived_file, repair_meshes
from sim2real_ros.model.frames import frame_of, placement, poses_in
from sim2real_ros.model.fuel import FuelResource, cached, fuel_resource, not_cached
from sim2real_ros.model.links import friction_of
from sim2real_ros.model.notices import warn_once
from sim2real_ros.model.resources import find_resource, require_resource
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.scenario_file import Scenario

MAX_INCLUDE_DEPTH = 8
MAX_INCLUDES = 5000
_MAY_USE_FUEL = re.compile(r"<include|>\s*https?://", re.IGNORECASE)
_OVERRIDES = ("uri", "name", "pose", "static", "plugin")


class Solid(NamedTuple):
    geometry: Element
    pose: Array
    friction: float
    static: bool


def world_path(scenario: Scenario) -> Path:
    return Path(scenario.world) if scenario.world else share_directory() / "worlds" / "flat.sdf"


def _file_in(folder: Path) -> Path:
    config = folder / "model.config"
    listed = read_xml(config).findall("sdf") if config.is_file() else []
    # Gazebo takes the file of the latest version.
    listed.sort(
        key=lambda each: [-int(part) for part in re.findall(r"\d{1,9}", each.get("version", ""))] or [0]
    )
    return folder / ((listed[0].text or "").strip() if listed else "model.sdf")


class _Reader:
    def __init__(self, visuals: bool) -> None:
        self._visuals = visuals
        self._includes = self._from_fuel = 0
        self.missing: list[FuelResource] = []

    def _look_up_fuel(self, root: Element) -> None:
        """Gazebo would download any of these, be it a model, a mesh or a texture."""
        for element in root.iter():
            if resource := fuel_resource(element.text or ""):
                if path := cached(resource):
                    element.text = str(path)
                else:
                    # The rest is still read, to name all that is missing at once.
                    self.missing.append(resource)

    def read(self, path: Path, depth: int = 0) -> Element:
        root = read_xml(path)
        # What is left out here counts too: Gazebo must not get the file as it is.
        self._from_fuel += any(fuel_resource(each.text or "") for each in root.iter())
        remove_all(root, "gui", *(() if self._visuals else ("visual",)))
        for visual in root.iter("visual"):
            remove_all(visual, "script")
        self._look_up_fuel(root)
        for link in root.iter("link"):
            for visual in link.findall("visual"):
                uris = (uri.text or "" for uri in visual.iter("uri"))
                if lost := tuple(uri for uri in uris if find_resource(uri, path) is None):
                    link.remove(visual)
                    if not self.missing:
                        warn_once(
                            path, "these were not found, so cameras and rendered lidars miss them", lost
                        )
        for uri in root.iter("uri"):
            if not fuel_resource(uri.text or ""):
                uri.text = str(require_resource(uri.text or "", path))
        if not self.missing:
            repair_meshes(root)
        for parent in list(root.iter()):
            parent[:] = [self._included(e, path, depth) if e.tag == "include" else e for e in parent]
        return root

    def _included(self, include: Element, owner: Path, depth: int) -> Element:
        """What is more than a placed copy is left for Gazebo to include."""
        self._includes += 1
        if depth >= MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            problem = f"includes nest over {MAX_INCLUDE_DEPTH} deep, or number over {MAX_INCLUDES}"
            raise InputError(f"{owner}: {problem}. Does a model include itself?")
        if fuel_resource(include.findtext("uri") or ""):
            return include
        path = Path(include.findtext("uri") or "")
        path = _file_in(path) if path.is_dir() else path
        is_copy = not include.attrib and all(each.tag in _OVERRIDES for each in include)
        if path.suffix != ".sdf" or not (is_copy or _MAY_USE_FUEL.search(read_text(path, MAX_BYTES))):
            return include
        from_fuel, root = self._from_fuel, self.read(path, depth + 1)
        content = list(root)
        # An actor's files are found relative to the file that names them.
        if not is_copy or len(content) != 1 or content[0].find(".//filename") is not None:
            if self._from_fuel > from_fuel and not self.missing:
                for file in root.iter("filename"):
                    file.text = str(find_resource(file.text or "", path) or file.text)
                child(include, "uri").text = str(derived_file(path.name, to_text(root).encode()))
            return include
        content[0].set("name", (include.findtext("name") or content[0].get("name", "")).strip())
        for override in include:
            if override.tag in ("pose", "static"):
                content[0][:] = [each for each in content[0] if each.tag != override.tag]
            if override.tag not in ("uri", "name"):
                content[0].append(override)
        return content[0]


def read_world(path: Path, visuals: bool = False) -> Element:
    """The `sdf` element. Every path in it is absolute."""
    reader = _Reader(visuals)
    root = reader.read(path)
    if reader.missing:
        raise not_cached(path, reader.missing)
    unread = [Path(each.findtext("uri") or "").name for each in root.iter("include")]
    unread += [each.get("name", "") for each in root.iter("population")]
    warn_once(
        path,
        "only Gazebo places these, so the ray-cast lidar and the collision count miss them",
        tuple(unread),
    )
    if root.tag != "sdf" or root.find("world") is None:
        raise InputError(f"{path} holds no <world>. Give an SDF world.")
    return root


def _solids(parent: Element, pose: Array, static: bool, path: Path) -> Iterator[Solid]:
    pose_of = poses_in(parent, path)
    for link in parent.findall("link"):
        for collision in link.findall("collision"):
            if frame_of(collision):
                place = pose @ pose_of(collision)
            else:
                place = pose @ pose_of(link) @ placement(collision)
            for geometry in collision.findall("geometry/*"):
                yield Solid(geometry, place, friction_of(collision), static)
    for model in parent.findall("model"):
        fixed = (model.findtext("static") or "").strip().lower() in ("true", "1")
        yield from _solids(model, pose @ pose_of(model), static or fixed, path)


def solids_of(world: Element, path: Path) -> list[Solid]:
    try:
        return list(_solids(world, np.eye(4), False, path))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} has a bad number in a pose or a friction ({error}). Correct it.") from error
