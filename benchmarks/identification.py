"""The twin on real data, and on a plant with hidden settings. All but `hidden` need SIM2REAL_DATA.

./run exec python benchmarks/identification.py [servo] [neato] [hidden] [walker] [--generations N]
    [--seeds FIRST LAST] [--work DIR]
"""

import argparse
import json
import os
import statistics
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from rounds import kept, parser_for

from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.drift import dynamics_drift
from sim2real_ros.twin.fitting import estimates
from sim2real_ros.twin.identification import GENERATIONS, Fit, chosen, fit, intervals, model_for
from sim2real_ros.twin.site.site_world import build_world
from sim2real_ros.workflows.identify import identify

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "test"))
from support.recordings import recorded, shipped_robot  # noqa: E402

HIDDEN = {
    "viscous": ("balancer/v3", {"actuator_delay": 0.04, "mass_scale": 1.2, "joint_drag": 0.03}),
    "Coulomb": ("balancer/v3", {"actuator_delay": 0.06, "mass_scale": 0.85, "joint_friction": 0.1}),
    "floor": ("balancer/v2", {"actuator_delay": 0.024, "mass_scale": 1.1, "floor_friction": 0.22}),
    "ice": ("balancer/v2", {"actuator_delay": 0.03, "mass_scale": 0.9, "floor_friction": 0.12}),
    "dust": ("balancer/v2", {"actuator_delay": 0.04, "mass_scale": 1.2, "floor_friction": 0.3}),
    # The fit was not developed on these.
    "wet": ("balancer/v2", {"actuator_delay": 0.035, "mass_scale": 1.05, "floor_friction": 0.17}),
    "oil": ("balancer/v2", {"actuator_delay": 0.02, "mass_scale": 1.25, "floor_friction": 0.09}),
    "tiles": ("balancer/v2", {"actuator_delay": 0.05, "mass_scale": 0.85, "floor_friction": 0.35}),
}
GO2 = ROOT / "examples/go2"
# Each seed draws its hidden values from these.
WALKER = {
    "actuator_delay": (0.0, 0.02),
    "mass_scale": (0.85, 1.25),
    "joint_drag": (0.0, 0.15),
    "joint_friction": (0.0, 0.6),
    "joint_damping": (0.8, 1.3),
}
# The baseline: Coulomb and viscous friction alone.
SIMPLE = ("actuator_delay", "joint_stiffness", "armature", "back_emf", "joint_drag", "joint_friction")


def servo(work: Path, arguments: argparse.Namespace) -> None:
    generations = arguments.generations
    robot, errors = load_robot(ROOT / "examples/xl330/robot.yaml"), dict[str, list[float]]()
    gains = {
        path: json.loads(path.read_bytes())["kp"]
        for path in sorted(Path(os.environ["SIM2REAL_DATA"], "servo_logs/xl330").glob("2*.json"))
    }
    for gain in sorted(set(gains.values())):
        held_out = [path for path in gains if gains[path] == gain]
        for model, names in (("full", ()), ("Coulomb and viscous", SIMPLE)):
            out = work / f"{model}-{gain}"
            metrics = kept(
                out / "metrics.json",
                lambda o=out, h=held_out, n=names: identify(robot, list(gains), h, o, n, generations).metrics,
            )
            errors.setdefault(model, []).append(metrics["validation_mae"])
            print(
                f"gain {gain} left out, {model}: {metrics['validation_mae']:.4f}; fit {metrics['mae']:.4f}",
                flush=True,
            )
    full, simple = map(statistics.mean, errors.values())
    print(f"mean validation_mae {full:.4f} rad, {full / simple:.2f} of {simple:.4f}")


def neato(work: Path, _arguments: argparse.Namespace) -> None:
    robot = load_robot(ROOT / "examples/neato/robot.yaml")
    bags = sorted(Path(os.environ["SIM2REAL_DATA"], "bags").glob("neato_*"))
    for fitted, other in (bags, bags[::-1]):
        metrics = identify(robot, [fitted], [other], work / fitted.name).metrics
        print(
            f"{fitted.name}: {metrics['validation_mae']:.4f} m; ideal {metrics['validation_mae_before']:.4f}"
        )
        print(f"  its world: {build_world(fitted, work / fitted.name / 'site.sdf', robot, 0.04)}", flush=True)


def hidden(work: Path, _arguments: argparse.Namespace) -> None:
    def recover(name: str, policy: str, values: dict[str, float]) -> dict[str, Any]:
        robot, settings = shipped_robot(work, "balancer"), [f"{key}={value}" for key, value in values.items()]
        bags = [
            recorded(work / f"{name}{n}", robot, policy, set=settings, seed=n, plant="gazebo")
            for n in range(3)
        ]
        return plain(identify(load_robot("balancer"), bags[:2], bags[2:], work / name).parameters)

    for name, (policy, values) in HIDDEN.items():
        found = kept(work / f"{name}.json", lambda n=name, p=policy, v=values: recover(n, p, v))
        print(
            name,
            *(f"{key} {value:g}: {found[key]['value'] / value - 1:+.1%}" for key, value in values.items()),
            sep="; ",
            flush=True,
        )


def _walker_fit(work: Path, seed: int) -> dict[str, Any]:
    random, policy = np.random.default_rng(seed), GO2 / ("himloco.yaml", "robot_lab.yaml")[seed % 4 == 3]
    true = {name: round(random.uniform(*ends), 4) for name, ends in WALKER.items()}
    options = {"set": [f"{name}={value}" for name, value in true.items()], "seed": seed, "duration": 6}
    options |= {"scenario": str(GO2 / "patrol.yaml")} if seed % 2 else {}
    bag = recorded(work / f"walker{seed}", GO2 / "robot.yaml", str(policy), plant="gazebo", **options)
    robot = load_robot(GO2 / "robot.yaml")
    found = fit(robot, model_for(robot, [bag])[0])
    return {"true": true, "bag": str(bag), "before": found.before, "after": found.after}


def walker(work: Path, arguments: argparse.Namespace) -> None:
    """The fits are kept and their intervals are not, so that a change to the intervals is quick to try."""
    robot, rows = load_robot(GO2 / "robot.yaml"), {name: [] for name in WALKER}
    drifts = Counter[str]()
    for seed in range(arguments.seeds[0], arguments.seeds[1] + 1):
        run = kept(work / f"walker{seed}.json", lambda s=seed: _walker_fit(work, s))
        true, before, after = run["true"], run["before"], run["after"]
        model = model_for(robot, [Path(run["bag"])])[0]
        parameters = chosen(model, ())
        found = intervals(robot, model, parameters, before, after)
        narrow = estimates(model, [each for each in parameters if each.name in true], after)
        for name, value in true.items():
            covers = (each[name].lower <= value <= each[name].upper for each in (found, narrow))
            half = max(found[name].upper - after[name], after[name] - found[name].lower)
            rows[name].append((*covers, found[name].determined, abs(after[name] - value), half))
        for twin, values in (("the true values", before | true), ("the unchanged twin", before)):
            drifts[twin] += bool(dynamics_drift(model, Fit(values, after, found)))
    for name, row in rows.items():
        covered, without, determined, errors, halves = zip(*row, strict=True)
        print(
            f"{name}: {sum(covered)} of {len(row)} covered, {sum(without)} without the model's error; "
            f"{sum(determined)} determined; largest error {max(errors):.3g}; "
            f"median half-width {statistics.median(halves):.3g}"
        )
    print(*(f"drift from {twin}: {count} runs" for twin, count in drifts.items()), sep="\n")


def main() -> None:
    parts = {each.__name__: each for each in (servo, neato, hidden, walker)}
    parser = parser_for(__doc__, "identification")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--generations", type=int, default=GENERATIONS)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 107), help="for `walker`")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.work, arguments)


if __name__ == "__main__":
    main()
