"""Imports the two published motion trackers, and plays their clips with and without a standing policy.

    ./run exec python benchmarks/motion_tracking.py [--engine E] [--seeds N] [--model URDF] [--cuts]

It needs SIM2REAL_DATA. With --cuts it ends the dance in mid-motion, and counts how often the robot stands.
Every seed starts elsewhere, and every other one faces backwards. A finished run is kept in --work.
"""

import contextlib
import math
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from rounds import kept, parser_for

from sim2real_ros.cli.main import main as sim2real
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.verdict import PASS, verdict_of
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import perturbed, scenario_for

# Each policy and its configs.
STANDING = ("g1_mjlab/policy.onnx", "g1_mjlab/deploy.yaml")
TRACKERS = {
    "spinkick": ("g1_tracking/spinkick/policy.onnx",),
    "dance_102": tuple(
        f"g1_tracking/{e}" for e in ("dance_102/policy.pt", "base.yaml", "dance_102/config.yaml")
    ),
}
FIGURES = ("motion_error", "motion_share", "anchor_error")
FIRST_SEED = 100
CUTS = range(5, 24)


def imported(out: Path, files: tuple[str, ...], model: str, *flags: str) -> Path:
    data = Path(os.environ["SIM2REAL_DATA"], "policies")
    words = [f"--policy={data / files[0]}", *(f"--config={data / each}" for each in files[1:]), *flags]
    with contextlib.redirect_stdout(sys.stderr):
        if sim2real(["import", "--force", f"--out={out}", f"--model={data / 'g1_29dof' / model}", *words]):
            sys.exit(f"FAILED to import {files[0]}")
    return out


def played(folder: Path, engine: str, seed: int, **changes: Any) -> dict[str, Any]:
    robot = load_robot(folder / "robot.yaml")
    contract = load_policy(folder / "policy.yaml", robot).contract
    contract = msgspec.structs.replace(contract, motion=msgspec.structs.replace(contract.motion, **changes))
    policy = Policy(contract, folder / "policy.yaml", robot)
    assert policy.tracker
    scenario = msgspec.structs.replace(scenario_for(robot), duration=policy.tracker.seconds)
    start = {"start_yaw": math.pi * (seed % 2), "start_x": seed % 7, "start_y": -(seed % 5)}
    nodes = DirectNodes(robot, {INCUMBENT: policy}, policy.period)
    records = play(robot, perturbed(scenario, start), seed, nodes, engine)
    evidence = Evidence("sim", robot, policy.period, True, True, records)
    checks = checks_of(evidence)
    stands = any(check[:2] == ("standing", PASS) for check in checks)
    return Figures(evidence).values | {"passed": verdict_of(checks)[0] == PASS, "stands": stands}


def whole_clips(folder: Path, engine: str, seeds: int) -> bool:
    numbers = range(FIRST_SEED, FIRST_SEED + seeds)
    runs = [kept(folder / f"{engine}-{seed}.json", partial(played, folder, engine, seed)) for seed in numbers]
    figures = {key: [run[key] or 0.0 for run in runs] for key in FIGURES}
    spans = ", ".join(f"{key} {min(each):.3f} to {max(each):.3f}" for key, each in figures.items())
    passes = sum(run["passed"] for run in runs)
    print(f"{folder.name} in {engine}: {passes} of {seeds} pass; {spans}", flush=True)
    return passes == seeds


def cut_clips(folder: Path, engine: str) -> None:
    for rest in ("last_frame", "default_pose"):
        stands = 0
        for end in map(float, CUTS):
            run = partial(played, folder, engine, FIRST_SEED, start=end - 2, end=end, rest=rest)
            stands += kept(folder / f"{engine}-{rest}-{end:g}.json", run)["stands"]
        print(f"{folder.name}, rest: {rest}: stands after {stands} of {len(CUTS)} cuts", flush=True)


def main() -> int:
    parser = parser_for(__doc__, "motion-tracking")
    parser.add_argument("--engine", default="gazebo")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--model", default="primitive.urdf")
    parser.add_argument("--cuts", action="store_true")
    given = parser.parse_args()
    work, passed = given.work / given.model, True
    standing = imported(work / "standing", STANDING, given.model, "--joint-order=model")
    for name in ["dance_102"] if given.cuts else TRACKERS:
        for how, flags in (("alone", ()), ("with_standing", (f"--standing={standing}",))):
            folder = imported(work / f"{name}_{how}", TRACKERS[name], given.model, *flags)
            if given.cuts:
                cut_clips(folder, given.engine)
            else:
                passed &= whole_clips(folder, given.engine, given.seeds)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
