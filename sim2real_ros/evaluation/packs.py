"""A robot, a policy or a world with every file that it needs, named by its content."""

import hashlib
import os
import secrets
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sim2real_ros.evaluation.identity import source_hashes
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import read_bytes, sha256_of, with_companions
from sim2real_ros.files.xml_tree import Element, to_text
from sim2real_ros.model.meshes import MAX_MESH_BYTES
from sim2real_ros.model.model_file import check_fit, model_of
from sim2real_ros.model.resources import search_path
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.portable import CONTRACT, as_json, policy_files
from sim2real_ros.policy.settings import OperatingLimits, parts_of
from sim2real_ros.policy.terms import BUILT_IN, ENTRY_POINTS
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.robot.settings import Envelope
from sim2real_ros.sim.scenario.perturbations import USUAL, on_twin
from sim2real_ros.sim.world.world_contract import contract_of, contract_path
from sim2real_ros.sim.world.world_file import read_world

ROBOT, WORLD = "robot.yaml", "world.sdf"
_OF_A_RUN = ("world", "scenario", "command", "duration", "link", "step")


class Pack:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(data).hexdigest() for name, data in sorted(self.files.items())}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(as_json(self.hashes)).hexdigest()

    def unpack(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def _take_assets(root: Element) -> dict[str, bytes]:
    """Reads the files that the tree names by absolute paths, and makes those relative."""
    files: dict[str, bytes] = {}
    names: dict[Path, str] = {}

    def taken(text: str) -> str:
        if (path := Path(text)) not in names:
            name = names[path] = f"assets/{len(names)}/{path.name}"
            if path.is_dir():
                inside = (each for each in sorted(path.rglob("*")) if each.is_file())
                files.update({f"{name}/{e.relative_to(path)}": read_bytes(e, MAX_MESH_BYTES) for e in inside})
            else:
                files[name] = read_bytes(path, MAX_MESH_BYTES)
                for other, data in with_companions(path, files[name], MAX_MESH_BYTES).items():
                    files[str(Path(name).with_name(other))] = data
        return names[path]

    for element in root.iter():
        if element.tag == "uri" and (element.text or "").startswith("/"):
            element.text = taken(element.text or "")
        elif element.tag == "mesh" and element.get("filename", "").startswith("/"):
            element.set("filename", taken(element.get("filename", "")))
    return files


def robot_pack(robot: Robot) -> Pack:
    robot, model = with_overlay(robot), model_of(robot)
    on_twin(USUAL, robot)
    check_fit(robot, model)
    simulation = replace(robot.settings.simulation, world=None, scenario=None, xacro_args={})
    envelope = msgspec.convert(robot.envelope, Envelope)
    settings = replace(robot.settings, model="model.xml", simulation=simulation, envelope=envelope)
    return Pack(_take_assets(model) | {ROBOT: as_json(settings), "model.xml": to_text(model).encode()})


def model_hashes(robot: Robot) -> dict[str, str]:
    return {name: each for name, each in robot_pack(robot).hashes.items() if name != ROBOT}


def twin_sha256(robot: Robot) -> str:
    """Of the simulated robot itself, and not of what a run does with it."""
    settings = without_defaults(with_overlay(robot).settings.simulation)
    own = {key: value for key, value in settings.items() if key not in _OF_A_RUN}
    return hashlib.sha256(as_json([model_hashes(robot), own])).hexdigest()


def _own_terms(policy: Policy) -> dict[str, str]:
    """Workers have the user's terms installed. Their source only goes into the name."""
    standing = policy.tracker and policy.tracker.standing
    contracts = [policy.contract, *([standing.contract] if standing else [])]
    networks = [network for each in contracts for network in (each, *parts_of(each).values())]
    names = {spec.term for network in networks for spec in network.observations} - set(BUILT_IN)
    entries = entry_points(group=ENTRY_POINTS) if names else ()
    return {entry.name: source_hashes(entry.module) for entry in entries if entry.name in names}


_THIS_RUN = secrets.token_hex(16).encode()


def policy_pack(policy: Policy) -> Pack:
    """Without the operating limits. They change no episode, so adding them keeps the cache."""
    terms, files = _own_terms(policy), policy.files()
    if policy.contract.operating_limits != OperatingLimits():
        bare = replace(policy.contract, operating_limits=OperatingLimits())
        files |= {CONTRACT: as_json(bare)} if policy.bundle else policy_files(bare, policy.path)
    if policy.served:
        # Nothing proves that a server is still what it was, so none of its episodes comes from the cache.
        files["run"] = _THIS_RUN
    return Pack(files | ({"terms.json": as_json(terms)} if terms else {}))


def _own_plugins(root: Element) -> dict[str, str]:
    """The same goes for a world's plugins."""
    folders, found = search_path("GZ_SIM_SYSTEM_PLUGIN_PATH"), {}
    for name in (plugin.get("filename", "") for plugin in root.iter("plugin")):
        files = [folder / file for folder in folders for file in (name, f"{name}.so", f"lib{name}.so")]
        if file := next(filter(os.path.isfile, [*files, Path("/", name)]), None):
            found[name] = sha256_of(file)
    return found


def world_pack(path: Path, visuals: bool) -> Pack:
    root = read_world(path, visuals)
    contract = contract_of(root.findall("world")[0], path)
    files = _take_assets(root) | {str(contract_path(Path(WORLD))): as_json(contract)}
    if plugins := _own_plugins(root):
        files["plugins.json"] = as_json(plugins)
    return Pack(files | {WORLD: to_text(root).encode()})
