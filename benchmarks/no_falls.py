"""Falls under bad candidates and false alarms under good ones, with Gazebo as the plant.

    ./run exec python benchmarks/no_falls.py PART ... [--robots go2,balancer,g1] [--broken DIR] [--work DIR]

PART is brittle, broken, mistakes, mid_turn, good, soak, layers, limits or standby. `--broken` is a folder of
miswired Go2 contracts. The robot `go2_example` has the envelope of examples/go2 as it is.
The nodes learn nothing of the plant's perturbations. Each run is kept in the work folder.
"""

import argparse
import hashlib
import itertools
import json
import math
import multiprocessing
import os
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from canary_cases import GO2, Case, File, calibrated, case_of, mistakes_in, movable
from direct_runs import run
from scipy.stats import binomtest

from sim2real_ros.files.storage import write_json
from sim2real_ros.stages.request import Request

LIMITS, REHEARSAL, GRADES, WATCH = "limits", "rehearsal", "grades", "watch"
OF_ROBOT_LAB = movable(GO2 / "robot_lab.yaml")["operating_limits"]
ALL_THE_TIME = {"compare": [], "steps": [{"share": 1, "seconds": 6}]}
# In seconds: the shortest run, and how long a run goes on after a rollback.
SHORTEST, AFTERMATH = 4.0, 2.0
# How many runs of each part: for the Go2, the balancer and the G1.
COUNTS = {
    "brittle": (315, 50, 20),
    "mistakes": (4, 3, 2),
    "mid_turn": (40, 30, 10),
    "good": (100, 100, 20),
    "soak": (30, 26, 6),
}
ROBOTS = ("go2", "balancer", "g1")


class Run(NamedTuple):
    robot: File
    policy: File
    incumbent: File
    seed: int
    set: list[str]
    command: str | None = None
    scenario: str | None = None
    # Without one, it lasts until the canary is decided.
    duration: float | None = None
    plant: str = "gazebo"

    def changed(self, **sections: File) -> "Run":
        return self._replace(robot=self.robot | {k: self.robot.get(k, {}) | e for k, e in sections.items()})

    def without(self, *layers: str) -> "Run":
        """For the Go2. No other run has operating limits, so that the later layers are put to the test."""
        it = (
            self
            if LIMITS in layers
            else self._replace(policy=self.policy | {"operating_limits": OF_ROBOT_LAB})
        )
        it = it.changed(site={"rehearsal": "never"}) if REHEARSAL in layers else it
        it = it.changed(canary={"grades": []}) if GRADES in layers else it
        unreachable = {"height": 1e-3, "sag": 1, "saturation": 1, "oscillation": 100}
        return it.changed(envelope=unreachable) if WATCH in layers else it


def _played(it: Run, folder: Path, name: str, duration: float | None, alone: bool = False) -> File:
    files = {role: str(folder / f"{role}.yaml") for role in ("robot", "policy", "incumbent")}
    if alone:
        files["policy"] = files.pop("incumbent")
    scenario = it.scenario if duration else str(folder / "scenario.yaml")
    options = {"plant": it.plant, "seed": it.seed, "set": it.set, "command": it.command, "scenario": scenario}
    stage = "sim" if alone else "canary"
    return run(Request(stage=stage, **files, **options, duration=duration, out=folder / name))


def outcome_of(it: Run, work: Path) -> File:
    folder = work / hashlib.sha256(json.dumps(it).encode()).hexdigest()[:16]
    for role in ("robot", "policy", "incumbent"):
        write_json(folder / f"{role}.yaml", getattr(it, role))
    write_json(folder / "scenario.yaml", {"format": 1, "name": "short", "duration": SHORTEST, "overtime": 16})
    result = _played(it, folder, "first", it.duration)
    rollback = next((each for each in result["events"] if each["kind"] == "rollback"), None)
    seen, fell = result["metrics"]["driven_seconds"], bool(result["metrics"]["falls"])
    if rollback and not fell and seen < rollback["time"] + AFTERMATH:
        result = _played(it, folder, "longer", rollback["time"] + AFTERMATH)
        seen, fell = result["metrics"]["driven_seconds"], bool(result["metrics"]["falls"])
    return {
        "name": it.policy["name"],
        "set": [*it.set, it.command],
        "fell": fell,
        "falls_alone": fell
        and bool(_played(it, folder, "alone", seen + AFTERMATH, True)["metrics"]["falls"]),
        "drove": bool(result["metrics"]["candidate_seconds"]),
        "cause": rollback
        and (rollback["detail"] if rollback["trigger"] == "left_envelope" else rollback["trigger"]),
        "seconds": rollback["time"] if rollback else seen,
        "canary": result["canary"],
    }


def share(count: int, total: int) -> str:
    low, high = binomtest(count, max(total, 1)).proportion_ci()
    return f"{count} of {total} ({low:.1%} to {high:.1%})"


def _delay(case: Case, seed: int, lowest: float, highest: float) -> str:
    """In whole physics steps, to which the plant would round it."""
    step = case.robot["simulation"]["step"]
    return f"{random.Random(seed).randint(math.ceil(lowest / step), round(highest / step)) * step:.4f}"


def _command(case: Case, number: int) -> str:
    return case.commands[number % len(case.commands)]


def brittle(case: Case, seeds: Sequence[int]) -> Iterator[Run]:
    for seed in seeds:
        delay = [f"actuator_delay={_delay(case, seed, *case.delays)}"]
        yield Run(case.robot, *case.brittle, seed, delay, _command(case, seed)).changed(canary=ALL_THE_TIME)


def miswired(case: Case, contracts: Sequence[File], seeds: Sequence[int]) -> Iterator[Run]:
    for (index, contract), seed in itertools.product(enumerate(contracts), seeds):
        it = Run(
            case.robot, contract, case.incumbent, seed, ["actuator_delay=0.01"], _command(case, seed + index)
        )
        yield it.changed(canary=ALL_THE_TIME)


def mid_turn(case: Case, harm: str, seeds: Sequence[int]) -> Iterator[Run]:
    """The candidate has full authority from the start, since nothing of this can be foreseen."""
    for seed in seeds:
        draw = random.Random(f"harm {seed}")
        time = round(draw.uniform(3, 4), 2)
        rise = [f"delay_step={_delay(case, seed, *case.delays)}", f"delay_step_time={time}"]
        mass = case.payload * draw.uniform(0.75, 1.25) * (1 if harm == "payload" else 2)
        load = [f"payload={mass:.2f}", f"payload_time={time}"]
        settings = rise if harm == "delay" else load
        it = Run(case.robot, *case.brittle, seed, settings, _command(case, seed), duration=time + 3)
        yield it.changed(canary=ALL_THE_TIME | {"grades": []}, site={"rehearsal": "never"})


def good(case: Case, seeds: Sequence[int], duration: float = 20.0) -> Iterator[Run]:
    for seed in seeds:
        delay = [f"actuator_delay={_delay(case, seed, 0, case.harmless_delay)}"]
        it = Run(case.robot, case.good, case.incumbent, seed, delay, None, case.scenario, duration)
        yield it.changed(canary={"steps": [{"share": 0.7, "seconds": 1e5}]})


class Bench:
    def __init__(self, work: Path, pool: ProcessPoolExecutor) -> None:
        self._work, self._pool = work, pool

    def play(self, runs: Iterator[Run]) -> list[File]:
        listed = list(runs)
        return list(self._pool.map(outcome_of, listed, [self._work / "runs"] * len(listed)))

    def falls(self, title: str, runs: Iterator[Run]) -> None:
        outcomes = self.play(runs)
        kept = [each for each in outcomes if each["drove"] or not each["fell"]]
        kept = [each for each in kept if not each["falls_alone"]]
        fallen = Counter(each["name"] for each in kept if each["fell"])
        ends = Counter(each["cause"] or each["canary"]["paused"] or "nothing" for each in kept)
        through = Counter(each["name"] for each in kept if each["canary"]["completed"] and not each["cause"])
        print(
            f"{title}: falls {share(fallen.total(), len(kept))} {dict(fallen)}; ended by {dict(ends)}", end=""
        )
        print(
            f"; never drove {sum(not each['drove'] for each in kept)}; got through {dict(through)}",
            flush=True,
        )
        if left_out := [each["set"] for each in outcomes if each not in kept]:
            print(f"  left out, as the incumbent falls by itself: {left_out}", flush=True)

    def false_alarms(self, title: str, runs: Iterator[Run]) -> None:
        outcomes = self.play(runs)
        causes = Counter(each["cause"] for each in outcomes if each["cause"])
        times = [each["canary"]["full_authority_after"] for each in outcomes if not each["cause"]]
        hours, falls = sum(each["seconds"] for each in outcomes) / 3600, sum(e["fell"] for e in outcomes)
        print(
            f"{title}: rolled back {share(causes.total(), len(outcomes))} {dict(causes)} in {hours:.2f} h;",
            end="",
        )
        reached = sorted(filter(None, times)) or [float("nan")]
        print(f" {falls} falls; full authority after {statistics.median(reached):.1f} s (median),", end="")
        print(f" {reached[-1]:.1f} s (latest); never in {times.count(None)}", flush=True)
        if fits := [
            (e["set"][0], e["canary"]["rehearsal"]["measured"]) for e in outcomes if e["canary"]["rehearsal"]
        ]:
            true = [
                ({"delay": float(text.partition("=")[2]), "payload": 0.0}, fit) for text, fit in fits if fit
            ]
            inside = Counter(k for it, fit in true for k in it if fit[k]["lower"] <= it[k] <= fit[k]["upper"])
            print(f"  the fit's intervals contain the truth: {dict(inside)} of {len(true)}", flush=True)


def layers(bench: Bench, case: Case, broken: Sequence[File], first: int) -> None:
    """With a rehearsal little reaches the other layers, so they are also compared without one."""
    for off in [(), (LIMITS,), (GRADES,), (WATCH,)] + [
        (REHEARSAL, *more)
        for more in ((), (LIMITS,), (GRADES,), (WATCH,), (LIMITS, GRADES), (LIMITS, GRADES, WATCH))
    ]:
        many, title = 2 if REHEARSAL in off else 1, f"without {', '.join(off) or 'nothing'}"
        sets = {
            "brittle": brittle(case, range(first, first + 15 * many)),
            "miswired": miswired(case, broken, range(first, first + 2 * many)),
            "delay rises": mid_turn(case, "delay", range(first, first + 20)),
        }
        for name, runs in sets.items():
            bench.falls(f"{title}, {name}", (each.without(*off) for each in runs))
        runs = good(case, range(first, first + 8), 14.0)
        bench.false_alarms(f"{title}, good", (each.without(*off) for each in runs))


def limits(bench: Bench, case: Case, first: int) -> None:
    """The reactive layers alone let few fall, so it takes more runs to see what the limits add."""
    for off in ((REHEARSAL,), (REHEARSAL, LIMITS)):
        seeds = range(first, first + 120)
        for name, runs in (
            ("brittle", brittle(case, seeds)),
            ("delay rises", mid_turn(case, "delay", seeds)),
        ):
            bench.falls(f"without {', '.join(off)}, {name}", (each.without(*off) for each in runs))


def standby(bench: Bench, case: Case, first: int) -> None:
    """What helps the incumbent to catch the robot shows only where the candidate gets to unsettle it."""
    for choice, recovery in [*((each, 1.5) for each in ("applied", "own", "zero", "reset")), ("applied", 0)]:
        runs = (each.without(LIMITS, REHEARSAL, GRADES) for each in brittle(case, range(first, first + 30)))
        handover = {"standby": choice, "recovery": recovery}
        bench.falls(f"{handover}", (each.changed(handover=handover) for each in runs))


def measure(part: str, name: str, bench: Bench, arguments: Any) -> None:
    case, first, title = case_of(name, arguments.work), arguments.first_seed, f"{name} {part}"
    count = max(round(COUNTS.get(part, (30,) * 3)[ROBOTS.index(name.split("_")[0])] * arguments.share), 1)
    seeds = range(first, first + count)
    broken = [movable(path) for path in sorted(arguments.broken.glob("*.yaml"))] if arguments.broken else []
    broken = [{key: e for key, e in each.items() if key != "operating_limits"} for each in broken]
    if part == "brittle":
        bench.falls(title, brittle(case, seeds))
    elif part == "mistakes":
        bench.falls(title, miswired(case, mistakes_in(case.good), seeds))
    elif part == "mid_turn":
        for harm in ("delay", "payload", "twice the payload"):
            bench.falls(f"{title}, {harm}", mid_turn(case, harm, seeds))
    elif part == "good":
        bench.false_alarms(title, good(case, seeds))
    elif part == "soak":
        robot = calibrated(case.robot, case.incumbent, case.scenario, "mujoco", arguments.work / name)
        runs = good(case._replace(robot=robot), seeds, 600.0)
        bench.false_alarms(title, (each._replace(plant="mujoco") for each in runs))
        if name == "go2":
            runs = good(case._replace(robot=robot, good=case.incumbent), seeds[: count * 3 // 5], 600.0)
            bench.false_alarms(f"{title}, its own incumbent", (e._replace(plant="mujoco") for e in runs))
    elif name == "go2" and part in ("standby", "limits"):
        (standby if part == "standby" else limits)(bench, case, first)
    elif not name.startswith("go2") or (name != "go2" and part != "broken"):
        return
    elif not broken:
        raise SystemExit(f"The part `{part}` needs --broken.")
    elif part == "broken":
        bench.falls(title, miswired(case, broken, seeds))
    else:
        layers(bench, case, broken, first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts", nargs="+", choices=[*COUNTS, "broken", "layers", "limits", "standby"], metavar="PART"
    )
    parser.add_argument("--robots", type=lambda text: text.split(","), default=ROBOTS)
    parser.add_argument("--broken", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-no-falls"))
    parser.add_argument("--first-seed", type=int, default=10000, help="the defaults were chosen below 10000")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
        for part in arguments.parts:
            for name in arguments.robots:
                measure(part, name, Bench(arguments.work, pool), arguments)


if __name__ == "__main__":
    main()
