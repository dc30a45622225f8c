"""Writes a project: a robot file, a contract, a starter suite, a trust file and a key that signs results."""

import json
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from sim2real_ros.evaluation.suite import load_suite
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside, locate, share_directory
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.yaml_edit import with_changes
from sim2real_ros.files.yaml_tree import read_yaml_text
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.release import trust_changes
from sim2real_ros.release.trust import TESTER, Trust
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.settings import RobotFile
from sim2real_ros.sim.scenario.scenario_file import FAST, PHYSICS, scenario_file_for
from sim2real_ros.supervision.canary.comparison import compared_on
from sim2real_ros.workflows.keys import make_key
from sim2real_ros.workflows.project.layout import POLICY, ROBOT, SUITE, TESTER_KEY, TRUST
from sim2real_ros.workflows.project.starter_suite import starters
from sim2real_ros.workflows.required_suites import require

log = logging.getLogger(__name__)
_GOOD_POLICY = {"balancer": "balancer/v3", "amr": "amr/v1", "picker": "picker/v1"}
_SUITE_HEADER = """\
# A starter suite. Its ranges are guesses: replace them with what your robot meets, and raise the thresholds.
# After each change, run `sim2real require`.
"""
_PRACTICE = (
    "# Simulated HIL, shadow and canary runs count here. Set both to false before a real robot uses it.\n"
)


def _yaml(tree: Any) -> str:
    plain = json.loads(json.dumps(tree))
    return yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)


def _sources(folder: Path, robot: str | None, policy: str | None) -> tuple[Robot, Policy]:
    """What is not named comes from the folder, from beside the other, or from what is shipped."""
    policy = policy or (str(folder / POLICY) if (folder / POLICY).is_file() else None)
    if robot is None and (folder / ROBOT).is_file():
        robot = str(folder / ROBOT)
    elif robot is None and policy:
        path = locate(policy, "policies")
        is_shipped = path.is_relative_to(share_directory() / "config")
        robot = path.parent.name if is_shipped else str(path.with_name(ROBOT))
        if not (is_shipped or path.with_name(ROBOT).is_file()):
            raise InputError(f"There is no {ROBOT} beside {policy}. Name its robot with --robot.")
    loaded = load_robot(robot or "balancer")
    if policy is None and loaded.path.with_name(POLICY).is_file():
        policy = str(loaded.path.with_name(POLICY))
    if (policy := policy or _GOOD_POLICY.get(robot or "balancer")) is None:
        raise InputError(f"There is no {POLICY} beside {robot}. Name a policy with --policy.")
    return loaded, load_policy(policy, loaded)


def _robot_files(robot: Robot) -> dict[str, bytes]:
    """With its comments. A model or a world has files of its own, so those stay where they are."""
    old, files = schema.load(robot.path, RobotFile), dict[str, bytes]()

    def found(key: str, reference: str | None) -> str | None:
        is_anchored = not reference or reference.startswith(("$", "~", "/"))
        return reference if is_anchored else os.path.abspath(beside(robot.path, key, str(reference)))

    def copied(key: str, reference: str | None, name: str) -> str | None:
        if reference:
            files[name] = read_bytes(beside(robot.path, key, reference), 2**20)
        return reference and name

    simulation = replace(
        old.simulation,
        world=found("simulation.world", old.simulation.world),
        scenario=found("simulation.scenario", old.simulation.scenario),
        overlay=copied("simulation.overlay", old.simulation.overlay, "overlay.yaml"),
    )
    calibration = copied("envelope.calibration", old.envelope.calibration, "envelope.yaml")
    envelope = replace(old.envelope, calibration=calibration)
    new = replace(old, model=found("model", old.model), simulation=simulation, envelope=envelope)
    text = with_changes(read_yaml_text(robot.path), msgspec.to_builtins(old), msgspec.to_builtins(new))
    return files | {ROBOT: text.encode()}


def _policy_files(policy: Policy) -> dict[str, bytes]:
    files = policy.files()
    return files | {POLICY: _yaml(json.loads(files.pop(CONTRACT))).encode()}


def _suite_files(robot: Robot, policy: Policy, simulated: bool) -> dict[str, bytes]:
    files, entries = {}, []
    for name, kind, purpose, scenario in starters(robot, policy):
        files[path := f"scenarios/{name}.yaml"] = f"# {purpose}\n{_yaml(scenario)}".encode()
        entries.append({"scenario": path, "class": kind})
    suite = {"format": 1, "name": f"{robot.name}/starter", "episodes": 15}
    suite |= {"fidelity": FAST if simulated else PHYSICS, "thresholds": {"success_rate": 0.7}}
    return files | {SUITE: (_SUITE_HEADER + _yaml(suite | {"scenarios": entries})).encode()}


def _check_together(folder: Path, files: dict[str, bytes], robot: Robot) -> None:
    """Before anything is written, so that a refusal leaves no half of a project."""
    for name, data in files.items():
        if os.path.lexists(path := folder / name) and not (path.is_file() and path.read_bytes() == data):
            raise InputError(f"{path} exists and differs. Name another folder, or move that file away.")
    if SUITE not in files:
        load_suite(folder / SUITE, robot)
        return
    with tempfile.TemporaryDirectory(prefix="sim2real_") as draft:
        for name in (each for each in files if each == SUITE or each.startswith("scenarios/")):
            write_atomically(Path(draft, name), files[name])
        load_suite(Path(draft, SUITE), robot)


def init(folder: Path, robot: str | None, policy: str | None, site: str | None, simulated: bool) -> list[str]:
    """Returns the files that it wrote. It changes none of the user's, and so can be run again."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    body, driver = _sources(folder, robot, policy)
    files = {} if body.path.resolve() == (folder / ROBOT).resolve() else _robot_files(body)
    files |= {} if driver.path.resolve() == (folder / POLICY).resolve() else _policy_files(driver)
    files |= {} if (folder / SUITE).exists() else _suite_files(body, driver, simulated)
    files |= {} if (folder / "keys/.gitignore").exists() else {"keys/.gitignore": b"*\n"}
    trust = folder / TRUST
    if trust.exists() and simulated and not Trust(trust).settings.accept_simulated_floor:
        raise InputError(f"{trust} exists, and does not accept simulated runs. Practise in another folder.")
    if trust.exists() and not simulated and Trust(trust).settings.accept_simulated_floor:
        log.warning("%s still accepts simulated runs. For a real robot, use another folder.", trust)
    if body.settings.canary.compare is None and not compared_on(body.settings):
        log.warning("No canary can pass until %s has `canary.compare`: a list of costs, or [].", ROBOT)
    if body.settings.arm and not scenario_file_for(body).task:
        log.warning("The suite asks for nothing until its scenarios have a `task`: see docs/arms.md.")
    _check_together(folder, files, body)
    written = [name for name in files if not (folder / name).exists()]
    for name in written:
        write_atomically(folder / name, files[name])
    if not trust.exists():
        accepted = {"accept_emulated_hil": simulated, "accept_simulated_floor": simulated}
        trust_changes.begin(trust, site or folder.name or "site", _PRACTICE * simulated, **accepted)
        written.append(TRUST)
    if not Trust(trust).suites:
        require(trust, folder / ROBOT, folder / SUITE)
    if not (folder / TESTER_KEY).exists() and all(e.role != TESTER for e in Trust(trust).settings.keys):
        make_key(folder / TESTER_KEY, "sim2real release", TESTER, None, trust, "", locked=False)
        written += [TESTER_KEY] if TRUST in written else [f"{TESTER_KEY} (which {TRUST} now lists)"]
    return written
