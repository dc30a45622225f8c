"""The robots, policies and wiring mistakes of no_falls.py."""

import copy
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from direct_runs import run_each

from sim2real_ros.cli.main import main as sim2real
from sim2real_ros.files.storage import write_json
from sim2real_ros.robot.commands import AXES
from sim2real_ros.stages.request import Request

ROOT = Path(__file__).resolve().parents[1]
GO2, BALANCER = ROOT / "examples" / "go2", ROOT / "config" / "policies" / "balancer"
PATROL = str(GO2 / "patrol.yaml")
CALIBRATION_SEEDS = range(1000, 1006)
File = dict[str, Any]
_WALKING = ("0.5,0,0", "0.8,0,0.5", "0.3,0.3,0", "-0.4,0,0", "0.6,0,-0.6", "0.5,0,0")
_ROLLING = ("0.5,0,0", "0.3,0,0.6", "-0.3,0,0", "0.2,0,-0.4")


class Case(NamedTuple):
    robot: File
    incumbent: File
    good: File
    # The first is good with little delay, but falls within `delays`. Its incumbent, the second, does not.
    brittle: tuple[File, File]
    delays: tuple[float, float]
    # Up to which the good one is good.
    harmless_delay: float
    payload: float
    scenario: str | None
    commands: tuple[str, ...] = _WALKING


def movable(path: Path) -> File:
    """A robot file or a contract, with paths that work from any folder."""
    file = yaml.safe_load(path.read_text(encoding="utf-8"))
    for section, key in (("", "model"), ("simulation", "scenario"), ("envelope", "calibration")):
        holder = file.get(section, {}) if section else file
        if key in holder and not holder[key].startswith("$"):
            holder[key] = str(path.parent / holder[key])
    return file


def _g1(work: Path) -> Case:
    policies = Path(os.environ["SIM2REAL_DATA"], "policies")
    for name in ("g1_mjlab", "g1_29dof"):
        if not (work / name / "policy.yaml").exists():
            files = policies / name / "policy.onnx", policies / "g1_29dof" / "primitive.urdf"
            sim2real(["import", f"--policy={files[0]}", f"--model={files[1]}", f"--out={work / name}"])
    robot = movable(work / "g1_mjlab" / "robot.yaml")
    robot["limits"] |= {"kp": 1000, "kd": 100}
    incumbent, good = (movable(work / name / "policy.yaml") for name in ("g1_mjlab", "g1_29dof"))
    incumbent["name"], good["name"] = "g1_mjlab", "g1_29dof"
    # With its own damping, this policy's arms chatter at the physics step of the other's robot file.
    arms = {
        k: e
        for k, e in incumbent["actions"][0]["kd"].items()
        if any(map(k.count, ("shoulder", "elbow", "wrist")))
    }
    good["actions"][0]["kd"] |= arms
    return Case(robot, incumbent, good, (incumbent, good), (0.038, 0.042), 0.01, 12.0, PATROL)


def case_of(name: str, work: Path) -> Case:
    if name == "g1":
        return _g1(work)
    if name == "balancer":
        v1, v2, v3 = (movable(BALANCER / f"v{number}.yaml") for number in (1, 2, 3))
        robot = calibrated(movable(ROOT / "config/robots/balancer.yaml"), v1, None, "gazebo", work / name)
        return Case(robot, v1, v3, (v2, v1), (0.03, 0.06), 0.06, 4.0, None, _ROLLING)
    robot, himloco, robot_lab = (movable(GO2 / f"{each}.yaml") for each in ("robot", "himloco", "robot_lab"))
    robot_lab.pop("operating_limits", None)
    if name != "go2_example":
        robot = calibrated(robot, himloco, PATROL, "gazebo", work / name)
    return Case(robot, himloco, robot_lab, (robot_lab, himloco), (0.03, 0.04), 0.01, 8.0, PATROL)


def calibrated(robot: File, incumbent: File, scenario: str | None, plant: str, work: Path) -> File:
    """With the envelope that `sim2real calibrate` gives by default, and the robot file's fixed limits."""
    work = work / f"calibration-{plant}"
    write_json(work / "robot.yaml", robot | {"envelope": {}})
    write_json(work / "policy.yaml", incumbent)
    files = {"robot": str(work / "robot.yaml"), "policy": str(work / "policy.yaml")}
    requests = [
        Request(stage="sim", **files, plant=plant, scenario=scenario, duration=20, seed=e, out=work / str(e))
        for e in CALIBRATION_SEEDS
    ]
    if not (out := work / "envelope.yaml").exists():
        run_each(requests)
        sim2real(["calibrate", *(str(each.out) for each in requests), f"--out={out}"])
    return robot | {"envelope": robot["envelope"] | {"calibration": str(out)}}


def _times(value: Any, factor: float) -> Any:
    if isinstance(value, dict):
        return {key: each * factor for key, each in value.items()}
    return [each * factor for each in value] if isinstance(value, list) else value * factor


def _scaled(key: str, factor: float, term: str = "") -> Callable[[File], bool]:
    def change(contract: File) -> bool:
        holders = [e for e in contract["observations"] if e["term"] == term] if term else contract["actions"]
        holders = [each for each in holders if key == "scale" or key in each]
        for each in holders:
            each[key] = _times(each.get(key, 1.0), factor)
        return bool(holders)

    return change


def _terms_swapped(contract: File) -> bool:
    terms = contract["observations"]
    first, second = ([e["term"] for e in terms].index(name) for name in ("gravity", "angular_velocity"))
    terms[first], terms[second] = terms[second], terms[first]
    return True


def _sideways_too_fast(contract: File) -> bool:
    """It shows only when a sidestep or a turn is asked for."""
    for each in (terms := [each for each in contract["observations"] if each["term"] == "command"]):
        factors = [1 if axis == "vx" else 10 for axis in each.get("axes", AXES)]
        each["scale"] = (np.array(each.get("scale", 1.0)) * factors).tolist()
    return bool(terms)


def _joints_shifted(contract: File) -> bool:
    contract["joints"] = contract["joints"][1:] + contract["joints"][:1]
    return True


def _half_rate(contract: File) -> bool:
    contract["rate"] /= 2
    return True


MISTAKES = {
    "action_negated": _scaled("scale", -1),
    "action_halved": _scaled("scale", 0.4),
    "position_negated": _scaled("scale", -1, "joint_position"),
    "velocity_negated": _scaled("scale", -1, "joint_velocity"),
    "gyro_in_degrees": _scaled("scale", 57.3, "angular_velocity"),
    "gravity_in_m_s2": _scaled("scale", 9.81, "gravity"),
    "no_last_action": _scaled("scale", 0, "last_action"),
    "half_stiffness": _scaled("kp", 0.5),
    "no_damping": _scaled("kd", 0),
    "terms_swapped": _terms_swapped,
    "joints_shifted": _joints_shifted,
    "half_rate": _half_rate,
    "sideways_too_fast": _sideways_too_fast,
}


def mistakes_in(contract: File) -> list[File]:
    """A copy for each mistake that this contract can have."""
    copies = {name: copy.deepcopy(contract) | {"name": name} for name in MISTAKES}
    return [each for name, each in copies.items() if MISTAKES[name](each)]
