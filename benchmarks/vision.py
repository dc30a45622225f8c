"""`picker/vision`: its success, its stages in process and served, slow inference, and its warnings.

    ./run exec python benchmarks/vision.py PART ... [--first-seed N] [--share S] [--work DIR]

PART is success, stages, miswired, latency, real_time or warnings. stages and real_time need an idle computer.
"""

import statistics
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from arms import ROOT, by_scenario, evaluated, run_parts, runs_of
from canary_cases import File, movable
from direct_runs import run_each
from no_falls import share
from rounds import kept

from sim2real_ros import pipeline
from sim2real_ros.files.locations import locate
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.stages.request import Request

Seeds = Callable[[int], range]
VISION, LATE = "picker/vision", {"inference_time": 0.15, "inference_jitter": 0.05}
FIVE_MINUTES = 300


def changed(work: Path, name: str, change: Callable[[File], object]) -> str:
    contract = movable(source := locate(VISION, "policies"))
    contract["watch"]["calibration"] = str(source.parent / contract["watch"]["calibration"])
    change(contract)
    write_json(work / f"{name}.yaml", contract)
    return str(work / f"{name}.yaml")


def success(work: Path, seeds: Seeds) -> None:
    for scenario, engine, count in (
        ("nominal", "mujoco", 100),
        ("nominal", "gazebo", 40),
        ("seen", "mujoco", 100),
    ):
        options = {"robot": "picker", "policy": VISION, "scenario": f"picker/{scenario}", "plant": engine}
        runs = runs_of(work / f"{scenario}-{engine}", seeds(count), **options)
        print(
            f"{scenario}, {engine}: {share(sum(e['verdict'] == 'pass' for e in runs), len(runs))}", flush=True
        )


@contextmanager
def served(work: Path) -> Iterator[str]:
    work.mkdir(parents=True, exist_ok=True)
    (contract := work / "served.yaml").unlink(missing_ok=True)
    words = [
        ROOT / "run",
        "serve",
        "--robot",
        "picker",
        "--policy",
        VISION,
        "--port",
        "0",
        "--contract",
        contract,
    ]
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            server.stdout.readline()
            yield str(contract)
        finally:
            server.terminate()


def stages(work: Path, seeds: Seeds) -> None:
    """Over topics, beside `picker/v1`."""

    def measure(stage: str, policy: str, out: Path) -> File:
        beside = {"incumbent": "picker/v1"} if stage in ("shadow", "canary") else {}
        return plain(
            pipeline.run_stage(stage, "picker", policy, plant="mujoco", seed=seeds(1)[0], out=out, **beside)
        )

    with served(work) as contract:
        for how, policy in (("in process", VISION), ("served", contract)):
            for stage in ("sim", "hil", "shadow", "canary"):
                result = kept(
                    work / f"{how} {stage}.json", partial(measure, stage, policy, work / how / stage)
                )
                print(
                    f"{how}, {stage}: {result['verdict']} after {len(result['episodes'])} episodes",
                    flush=True,
                )


def _swap(contract: File) -> None:
    first, second, *_ = contract["observations"]
    first["camera"], second["camera"] = second["camera"], first["camera"]


def miswired(work: Path, seeds: Seeds) -> None:
    changes: dict[str, Callable[[File], object]] = {
        "as shipped": lambda _: None,
        "swapped": _swap,
        "red for blue": lambda it: [each.update(channel_order="bgr") for each in it["observations"][:2]],
    }
    for name, change in changes.items():
        policy = changed(work, name, change)
        result = evaluated(work / f"gate {name}", "picker", policy, "picker/release", "mujoco", seeds(1)[0])
        cause = Counter(each["reason"].partition(": ")[2] for each in result["episodes"] if each["reason"])
        print(f"{name}: {result['verdict']}; {by_scenario(result)}; {cause.most_common(1)}", flush=True)


def _say_latency(name: str, result: File) -> None:
    outcomes, metrics = [each["outcome"] == "success" for each in result["episodes"]], result["metrics"]
    figures = {
        key: metrics[key] for key in ("dry_ticks", "held_ticks", "cycle_time", "stops", "inference_time_p99")
    }
    print(f"{name}: {share(sum(outcomes), len(outcomes))} succeed; {figures}", flush=True)


def _shift(work: Path) -> str:
    """One nominal block after another. After a stop, someone arms the robot again."""
    scenario = movable(locate("picker/nominal", "scenarios"))
    scenario["task"]["repeat"], scenario["duration"] = True, FIVE_MINUTES
    scenario["site"] = [{"time": each, "arm": True} for each in range(5, FIVE_MINUTES, 5)]
    write_json(work / "shift.yaml", scenario)
    return str(work / "shift.yaml")


def latency(work: Path, seeds: Seeds) -> None:
    late, options = (
        [f"{key}={each}" for key, each in LATE.items()],
        {"scenario": _shift(work), "seed": seeds(1)[0]},
    )
    cases = {"at once": (VISION, []), "150 ms": (VISION, late)}
    for steps in (5, 12, 24):
        keys = {"chunk": {"length": 24, "execute": steps, "wait": True}, "watch": None}
        cases[f"150 ms, waiting after {steps} steps"] = (
            changed(work, f"wait {steps}", lambda it, e=keys: it.update(e)),
            late,
        )  # type: ignore[misc]
    requests = (
        Request(
            stage="sim", robot="picker", policy=policy, set=words, plant="mujoco", out=work / name, **options
        )  # type: ignore[arg-type]
        for name, (policy, words) in cases.items()
    )
    for name, result in zip(cases, run_each(requests), strict=True):
        _say_latency(name, result)


def real_time(work: Path, seeds: Seeds) -> None:
    def measure() -> File:
        with served(work) as contract:
            options = {
                "scenario": _shift(work),
                "plant": "mujoco",
                "seed": seeds(1)[0],
                "out": work / "real time",
            }
            return plain(pipeline.run_stage("hil", "picker", contract, perturbations=LATE, **options))

    _say_latency("150 ms, served, in HIL", kept(work / "real time.json", measure))


def _troubles(usual: File) -> Iterator[tuple[str, File, int]]:
    def perturbed(**more: object) -> File:
        return usual | {"perturbations": usual["perturbations"] | more}

    block = usual["objects"]["block"]
    beside = block | {"position": [[0.22, 0.32], [-0.01, 0.02], 0.015], "colour": [0.9, 0.2, 0.3]}
    yield "as calibrated", usual, 200
    yield "a moved camera", perturbed(camera_shift=[0.005, 0.03], camera_turn=[0.03, 0.25]), 60
    yield "a second object", usual | {"objects": {"block": block, "other": beside}}, 60
    yield "a green block", usual | {"objects": {"block": block | {"colour": [0.2, 0.7, 0.3]}}}, 60
    yield "a covered lens", perturbed(occlusion=[0.1, 1]), 60


def warnings(work: Path, seeds: Seeds) -> None:
    """No warning acts here, so each episode goes on to its own end."""
    policy = changed(work, "only warns", lambda it: it["watch"].update(act_above=1e9))
    for name, scenario, count in _troubles(movable(locate("picker/seen", "scenarios"))):
        write_json(path := work / f"{name}.yaml", scenario)
        runs = runs_of(
            work / name, seeds(count), robot="picker", policy=policy, scenario=str(path), plant="mujoco"
        )
        first = [next((e for e in each["events"] if e["kind"] == "warning"), None) for each in runs]
        good = [bool(event) for each, event in zip(runs, first, strict=True) if each["verdict"] == "pass"]
        failed = [(each, event) for each, event in zip(runs, first, strict=True) if each["verdict"] != "pass"]
        ends = [(each["authority"][-1]["to"], event) for each, event in failed if event]
        leads = [end - event["time"] for end, event in ends if event["time"] < end] or [0.0]
        print(f"{name}: flagged {sum(good)} of {len(good)} successes, and {sum(map(bool, leads))} of", end="")
        print(f" {len(failed)} failures, a median of {statistics.median(leads):.1f} s before the end", end="")
        print(f" (least {min(leads):.1f} s); by {dict(Counter(e['trigger'] for _, e in ends))}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, "vision", success, stages, miswired, latency, real_time, warnings)
