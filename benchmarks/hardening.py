"""Training, randomization, a correction for the Go2, the search for failures, and the estimator.

    ./run exec python benchmarks/hardening.py [release randomization correction search estimator] [--small]

Finished steps are kept in --work, and an interrupted training goes on from its checkpoint.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from rounds import kept, parser_for
from scipy import stats

from sim2real_ros.files.storage import write_json
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import drawn, read_scenario_file

GO2 = Path(__file__).resolve().parents[1] / "examples" / "go2"
ON_GO2 = ("--robot", GO2 / "robot.yaml")
METHODS = ("none", "uniform", "progressive", "adaptive", "learned")
ERRAND = [{"time": 0, "velocity": [0.4, 0, 0]}, {"time": 2.5, "velocity": [0.2, 0, 0.6]}]
# Training has none of these, or only smaller values: see config/training/balancer.yaml.
HELD_OUT = {
    "slower link": {"actuator_delay": [0.1, 0.12]},
    "lossy link": {"actuator_delay": [0.03, 0.09], "actuator_jitter": 0.004, "packet_loss": [0.02, 0.1]},
    "heavy and weak": {"actuator_delay": [0.02, 0.08], "payload": [1.5, 3], "motor_strength": [0.7, 0.85]},
}
# A failure's cell is its quarter of each range.
SEARCHED = {
    "actuator_delay": [0.0, 0.118],
    "payload": [0.0, 2.0],
    "motor_strength": [0.75, 1.25],
    "floor_friction": [0.3, 1.0],
    "packet_loss": [0.0, 0.1],
}
CELLS = 4
HIDDEN_DELAY = 0.04


def sim2real(out: Path, *words: object) -> dict[str, Any]:
    """Its result, with the seconds that it took."""

    def run() -> dict[str, Any]:
        began = time.monotonic()
        command = [sys.executable, "-P", "-m", "sim2real_ros.cli.main", *map(str, words), "--out", str(out)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1, 3) or not (out / "result.json").exists():
            sys.exit(f"{' '.join(command)}\n{done.stderr}")
        return json.loads((out / "result.json").read_bytes()) | {"seconds": time.monotonic() - began}

    return kept(out.with_name(f"{out.name}.json"), run)


def suite_of(folder: Path, episodes: int, scenarios: dict[str, dict[str, Any]], **keys: Any) -> Path:
    for name, spreads in scenarios.items():
        write_json(folder / f"{name}.yaml", {"format": 1, "name": name, "perturbations": spreads} | keys)
    entries = [{"scenario": f"{name}.yaml", "class": "shift"} for name in scenarios]
    # No threshold is missed, so that no episode is spent on explaining why.
    suite = {"format": 1, "name": folder.name, "episodes": episodes, "thresholds": {"success_rate": 1e-6}}
    write_json(folder / "suite.yaml", suite | {"scenarios": entries})
    return folder / "suite.yaml"


def release(work: Path, small: bool) -> None:
    for seed in range(1 if small else 3):
        words = ("--robot", "balancer", "--seed", seed, *("--steps", 1000) * small)
        trained = sim2real(work / f"trained-{seed}", "train", *words)
        policy = ("--robot", "balancer", "--policy", work / f"trained-{seed}" / "policy.yaml")
        gate = sim2real(
            work / f"gate-{seed}", "eval", *policy, "--suite", "balancer/release", *("--episodes", 1) * small
        )
        success = gate["metrics"]["success_rate"]
        print(
            f"seed {seed}: trained in {trained['seconds']:.0f} s; {gate['verdict']}, {success:.1%}",
            flush=True,
        )


def _interval(values: list[float]) -> str:
    mean, half = statistics.mean(values), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{mean:.0%} ({max(mean - half, 0):.0%} to {min(mean + half, 1):.0%})"


def randomization(work: Path, small: bool) -> None:
    suite, spent = suite_of(work / "held_out", 1 if small else 10, HELD_OUT, duration=4, commands=ERRAND), 0.0
    print("| Randomization | Success | " + " | ".join(HELD_OUT) + " | Each seed |")
    for method in METHODS[: 1 if small else None]:
        gates = []
        for seed in range(2 if small else 5):
            out, steps = work / f"{method}-{seed}", 500 if small else 80_000
            words = ("--robot", "balancer", "--seed", seed, "--steps", steps, "--randomization", method)
            spent += sim2real(out, "train", *words)["seconds"]
            policy = ("--robot", "balancer", "--policy", out / "policy.yaml")
            gates.append(sim2real(work / f"{out.name}-judged", "eval", *policy, "--suite", suite))
            spent += gates[-1]["seconds"]
        rates = [each["metrics"]["success_rate"] for each in gates]
        parts = np.mean(
            [[each["candidate"]["success_rate"] for each in gate["scenarios"]] for gate in gates], axis=0
        )
        cells = [
            method,
            _interval(rates),
            *(f"{each:.0%}" for each in parts),
            ", ".join(f"{e:.0%}" for e in rates),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"made in {spent / 60:.1f} minutes")


def correction(work: Path, small: bool) -> None:
    base, hidden = GO2 / "robot_lab.yaml", ("--set", f"actuator_delay={HIDDEN_DELAY}")
    bags = []
    for seed in range(2 if small else 4):
        words = ("--policy", base, *hidden, "--transport", "direct", "--record", "--seed", 1000 + seed)
        bags += sim2real(work / f"floor-{seed}", "run", "sim", *ON_GO2, *words)["incidents"]
    twin = sim2real(work / "twin", "identify", *ON_GO2, "--logs", *bags, *("--fit", "actuator_delay") * small)
    print(f"fitted delay: {twin['parameters']['actuator_delay']['value']:.4f} s", flush=True)
    fitted = ("--overlay", work / "twin/overlay.yaml", "--perturbations", work / "twin/randomization.yaml")
    words = ("--base", base, "--config", GO2 / "correction.yaml", *fitted, *("--steps", 1) * small)
    print(f"trained in {sim2real(work / 'corrected', 'train', *ON_GO2, *words)['seconds']:.0f} s", flush=True)
    for name, policy in (("robot_lab", base), ("corrected", work / "corrected/policy.yaml")):
        for delay, episodes in ((HIDDEN_DELAY, 20), (0.0, 4)):
            suite = suite_of(
                work / f"plant-{delay}",
                1 if small else episodes,
                {"walk": {"actuator_delay": delay}},
                **({"duration": 2} if small else {}),
            )
            found = sim2real(work / f"{name}-{delay}", "eval", *ON_GO2, "--policy", policy, "--suite", suite)
            runs = [each for each in found["episodes"] if each["purpose"] == "counted"]
            up = sum(not each["metrics"].get("falls") and not each["metrics"].get("stops") for each in runs)
            speed = found["metrics"]["mean_speed"] or 0.0
            print(f"{name}, {delay * 1e3:g} ms: up in {up} of {len(runs)}, at {speed:.3f} m/s", flush=True)


def search(work: Path, small: bool) -> None:
    count = 32 if small else 560
    suite = suite_of(work / "searched", count, {"errand": SEARCHED}, duration=4, commands=ERRAND)
    low, high = np.transpose(list(SEARCHED.values()))
    for seed in range(1 if small else 3):
        words = (
            "--policy",
            "balancer/v3",
            "--suite",
            suite,
            "--engine",
            "mujoco",
            "--search",
            count,
            "--seed",
            seed,
        )
        episodes, cells = (
            sim2real(work / f"search-{seed}", "eval", "--robot", "balancer", *words)["episodes"],
            [],
        )
        for purpose in ("counted", "search"):
            failed = [
                e["perturbations"] for e in episodes if e["purpose"] == purpose and e["status"] == "failure"
            ]
            shares = ((np.array([each[name] for name in SEARCHED]) - low) / (high - low) for each in failed)
            cells.append(len({tuple(np.minimum(each * CELLS, CELLS - 1).astype(int)) for each in shares}))
            print(f"seed {seed}, {purpose}: {len(failed) / count:.1%} of {count} fail, in {cells[-1]} cells")
        print(f"  {cells[1] / max(cells[0], 1):.1f} times as many distinct failures", flush=True)


def _payload_step(policy_file: Path, scenario_file: Path, seed: int) -> list[float]:
    robot = load_robot(GO2 / "robot.yaml")
    policy, estimates = load_policy(policy_file, robot), list[float]()
    nodes, column = DirectNodes(robot, {INCUMBENT: policy}, policy.period), policy.estimated.index("payload")
    nodes.watch = lambda *_: estimates.append(float(policy.memory.estimates[column]))
    play(robot, drawn(read_scenario_file(scenario_file), 0), seed, nodes)
    # The first tick shows the frozen robot.
    return estimates[1:]


def estimator(work: Path, small: bool) -> None:
    words = ("--base", GO2 / "himloco.yaml", "--learn", "estimator", "--config", GO2 / "estimator.yaml")
    trained = sim2real(work / "estimator", "train", *ON_GO2, *words, *("--steps", 1) * small)
    print(f"trained in {trained['seconds']:.0f} s", *trained["reasons"], sep="\n")
    for mass in (3.0,) if small else (2.0, 3.0, 5.0):
        keys = {"duration": 7, "commands": [{"time": 0, "velocity": [0.5, 0, 0]}]}
        suite_of(work / "step", 1, {"step": {"payload": mass, "payload_time": 3.0}}, **keys)
        for seed in range(1 if small else 3):
            files = work / "estimator/policy.yaml", work / "step/step.yaml"
            curve = np.array(
                kept(work / f"step-{mass}-{seed}.json", lambda f=files, s=seed: _payload_step(*f, s))
            )
            outside = np.flatnonzero(np.abs(curve[150:] - mass) > 0.25 * mass)
            print(
                f"{mass:g} kg, seed {seed}: {curve[149]:.2f} before, {curve[250]:.2f} after 2 s; "
                f"within 25% from {(outside[-1] + 1 if len(outside) else 0) / 50:.2f} s on",
                flush=True,
            )


def main() -> None:
    parts = {each.__name__: each for each in (release, randomization, correction, search, estimator)}
    parser = parser_for(__doc__, "hardening")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--small", action="store_true", help="only try that it runs")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.work.resolve() / ("small" if arguments.small else "") / name, arguments.small)


if __name__ == "__main__":
    main()
