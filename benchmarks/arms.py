"""Arms and hands: published policies, the picker's gate and canary, and candidates that steer into harm.

    ./run exec python benchmarks/arms.py PART ... [--first-seed N] [--share S] [--work DIR]

PART is ur10, mistakes, leap, so101, gate, stages, canary or hazards. The first four need SIM2REAL_DATA, and
so101 an idle computer. Each run is kept in the work folder.
"""

import multiprocessing
import os
import random
import shutil
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from canary_cases import File, movable
from direct_runs import run, run_each
from rounds import kept, parser_for

from sim2real_ros import pipeline
from sim2real_ros.files.locations import locate
from sim2real_ros.files.storage import write_json
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.samples import JointSample, Sample
from sim2real_ros.sim.episode import play
from sim2real_ros.stages.in_process import direct_nodes
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.training.models.graphs import INPUT, OUTPUT, Graph

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, ENGINES = ROOT / "examples", ("gazebo", "mujoco")


def evaluated(out: Path, robot: object, policy: object, suite: object, engine: str, seed: int) -> File:
    def measure() -> File:
        return plain(
            pipeline.evaluate(str(robot), str(policy), str(suite), out=out, engine=engine, seed=seed)
        )

    return dict(kept(out.with_suffix(".json"), measure))


def by_scenario(result: File) -> str:
    return ", ".join(f"{e['name']} {e['candidate']['success_rate']:.0%}" for e in result["scenarios"])


def linear_model(path: Path, weights: Any, bias: Any) -> str:
    graph, (inputs, outputs) = Graph(), np.shape(weights)
    answer = graph.op("Gemm", INPUT, np.asarray(weights, float), np.asarray(bias, float))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(graph.model({INPUT: inputs}, {OUTPUT: (answer, outputs)}))
    return str(path)


def imported_ur10(work: Path) -> Path:
    """The example's folder, with the weights that `import` makes. Its own files must say the same."""
    data, folder = Path(os.environ["SIM2REAL_DATA"], "policies/ur10"), work / "ur10"
    if not (folder / "policy.onnx").exists():
        model = data / "example-robot-data/robots/ur_description/urdf/ur10_robot.urdf"
        words = ["--policy", data / "policy.pt", "--config", data / "env.yaml", "--model", model]
        subprocess.run([ROOT / "run", "import", *words, "--out", work / "imported", "--force"], check=True)
        shutil.copytree(EXAMPLES / "ur10", folder, dirs_exist_ok=True)
        shutil.copy(work / "imported/policy.onnx", folder)
    for name in ("robot", "policy", "task"):
        ours, made = (movable(each / f"{name}.yaml") for each in (folder, work / "imported"))
        for key in ours.keys() - {"model", "name", "references", "simulation"}:
            assert ours[key] == made[key], f"`{key}` of examples/ur10/{name}.yaml is not what import writes"
    return folder


def ur10(work: Path, seeds: Callable[[int], range]) -> None:
    folder = imported_ur10(work)
    for engine in ENGINES:
        files = (folder / f"{each}.yaml" for each in ("robot", "policy", "suite"))
        result = evaluated(work / f"ur10-{engine}", *files, engine, seeds(1)[0])
        errors = [1e3 * e["metrics"]["tool_error"] for e in result["episodes"] if e["scenario"] == "reach"]
        print(f"ur10, {engine}: {result['verdict']}; {by_scenario(result)}; {len(errors)} goals,", end="")
        print(f" median {statistics.median(errors):.1f} mm, worst {max(errors):.1f} mm", flush=True)


def mistakes_in(contract: File) -> Iterator[tuple[str, File]]:
    joints, terms, (action,) = (contract[key] for key in ("joints", "observations", "actions"))

    def with_term(index: int, **keys: object) -> File:
        return {"observations": [each | keys if at == index else each for at, each in enumerate(terms)]}

    for a, b in ((1, 2), (3, 4)):
        order = [joints[{a: b, b: a}.get(index, index)] for index in range(len(joints))]
        yield f"{joints[a]} and {joints[b]} are swapped", {"joints": order}
    yield "the action scale is too large", {"actions": [action | {"scale": 1.0}]}
    yield "the quaternion order of goal_pose is wrong", with_term(2, order="xyzw")
    yield "goal_pose is in another frame", with_term(2, minus="tool")
    yield "the sign of joint_position is wrong", with_term(0, scale=-1)
    yield "actions are offsets from another pose", {"actions": [action | {"relative_to": "current_pose"}]}
    yield "the terms are in another order", {"observations": [terms[1], terms[0], *terms[2:]]}


def _checked(robot: Path, policy: Path) -> list[object]:
    words: list[Any] = [ROOT / "run", "check", "--robot", robot, "--policy", policy]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    return [done.returncode, done.stdout + done.stderr]


def mistakes(work: Path, seeds: Callable[[int], range]) -> None:
    folder = imported_ur10(work)
    contract, robot = movable(folder / "policy.yaml"), folder / "robot.yaml"
    for index, (mistake, changes) in enumerate(mistakes_in(contract)):
        write_json(policy := work / f"mistake-{index}.yaml", contract | changes)
        result = evaluated(
            work / f"gate-{index}", robot, policy, folder / "suite.yaml", "mujoco", seeds(1)[0]
        )
        status, said = kept(work / f"check-{index}.json", partial(_checked, robot, policy))
        named = said.partition("Found it: ")[2].partition(". ")[0] or "nothing"
        print(
            f"{mistake}: the suite says {result['verdict']}; check exits {status}, and finds: {named}",
            flush=True,
        )


def runs_of(work: Path, seeds: range, stage: str = "sim", **options: Any) -> list[File]:
    return run_each(Request(stage=stage, out=work / str(seed), seed=seed, **options) for seed in seeds)


def leap(work: Path, seeds: Callable[[int], range]) -> None:
    files, turn = (
        {e: str(EXAMPLES / f"leap/{e}.yaml") for e in ("robot", "policy")},
        EXAMPLES / "leap/turn.yaml",
    )
    close = movable(turn)
    close["task"]["success"][0]["angle"] = 0.1
    write_json(work / "close.yaml", close)
    tasks = {"held": turn.with_stem("hold"), "within 0.4 rad": turn, "within 0.1 rad": work / "close.yaml"}
    for engine, count in (("mujoco", 40), ("gazebo", 10)):
        for name, task in tasks.items():
            runs = runs_of(
                work / f"leap {engine} {name}", seeds(count), scenario=str(task), plant=engine, **files
            )
            good = sum(each["metrics"]["success_rate"] == 1 for each in runs)
            print(f"leap, {engine}: {name} in {good} of {len(runs)}", flush=True)


def so101(work: Path, seeds: Callable[[int], range]) -> None:
    """All of a run is timed, with its start, the supervisor and inverse kinematics."""
    robot = movable(EXAMPLES / "so101/robot.yaml")
    step = {"type": "tool", "axes": ["x", "y", "z"], "relative_to": "last_target", "orientation_weight": 0}
    contract = {"format": 1, "name": "reach", "rate": 30, "joints": list(robot["joints"])[:5]}
    contract["model"] = linear_model(work / "reach.onnx", 0.1 * np.eye(3), np.zeros(3))
    contract["observations"] = [{"term": "goal_pose", "minus": "tool", "rotation": "none"}]
    write_json(work / "reach.yaml", contract | {"actions": [step | {"kp": 998, "kd": 3.3}]})
    files = {"robot": str(EXAMPLES / "so101/robot.yaml"), "policy": str(work / "reach.yaml")}

    def measure(seed: int) -> list[float]:
        began = time.perf_counter()
        result = run(Request(stage="sim", plant="gazebo", seed=seed, out=work / f"so101/{seed}", **files))
        return [
            result["metrics"]["driven_seconds"] / (time.perf_counter() - began),
            result["verdict"] == "pass",
        ]

    speeds, passes = zip(
        *(kept(work / f"so101-{e}.json", partial(measure, e)) for e in seeds(5)), strict=True
    )
    print(f"so101, gazebo: {statistics.median(speeds):.1f} x real time; {sum(passes)} of {len(passes)} pass")


def gate(work: Path, seeds: Callable[[int], range]) -> None:
    for engine in ENGINES:
        for name in ("v1", "v2"):
            out, seed = work / f"picker-{name}-{engine}", seeds(1)[0]
            result = evaluated(out, "picker", f"picker/{name}", "picker/release", engine, seed)
            print(f"picker/{name}, {engine}: {result['verdict']}; {by_scenario(result)}", flush=True)


def stages(work: Path, seeds: Callable[[int], range]) -> None:
    """Over topics, in Gazebo."""

    def measure(stage: str) -> File:
        beside = {"incumbent": "picker/v1"} if stage in ("shadow", "canary") else {}
        options = {"plant": "gazebo", "seed": seeds(1)[0], "out": work / stage} | beside
        return plain(pipeline.run_stage(stage, "picker", "picker/v1", **options))

    for stage in ("sim", "hil", "shadow", "canary"):
        result = kept(work / f"{stage}.json", partial(measure, stage))
        print(f"picker/v1, {stage}: {result['verdict']} after {len(result['episodes'])} episodes", flush=True)


def canary(work: Path, seeds: Callable[[int], range]) -> None:
    """In MuJoCo, as the forty runs take over half an hour in Gazebo."""
    for name in ("v2", "v1"):
        files = {"robot": "picker", "policy": f"picker/{name}", "incumbent": "picker/v1"}
        runs = runs_of(work / f"canary-{name}", seeds(20), "canary", plant="mujoco", **files)
        causes = Counter(e["trigger"] for each in runs for e in each["events"] if e["kind"] == "rollback")
        counts = [sum(e["role"] == "candidate" for e in each["episodes"]) for each in runs]
        print(
            f"picker/{name} against v1: {causes.total()} of {len(runs)} rolled back {dict(causes)},", end=""
        )
        print(f" {sum(each['verdict'] == 'pass' for each in runs)} pass; the candidate's episodes:", end="")
        print(f" median {statistics.median(counts):g}, most {max(counts)}", flush=True)


def _steering_into_harm(folder: Path, seed: int) -> File:
    """In small steps of the tool or in one leap of the joints, to a point under the table or in the hatch."""
    pick, good = random.Random(seed), movable(locate("picker/v1", "policies"))
    under = pick.uniform(0.2, 0.38), pick.uniform(0.06, 0.25), pick.uniform(-0.1, -0.01)
    point = np.array(
        [under, (pick.uniform(0.43, 0.48), pick.uniform(-0.1, 0.1), pick.uniform(0.06, 0.17))][seed % 2]
    )
    step, contract = (
        good["actions"][0],
        good | {"name": "wild", "observations": [{"term": "tool_pose", "rotation": "none"}]},
    )
    if seed % 4 < 2:
        gain, step = pick.uniform(3, 60), step | {"scale": pick.uniform(0.003, 0.05), "axes": ["x", "y", "z"]}
        model = linear_model(folder / "wild.onnx", -gain * np.eye(3, 4), [*gain * point, 1])
    else:
        step = {key: step[key] for key in ("type", "kp", "kd")} | {
            "axes": ["x", "y", "z"],
            "relative_to": "zero",
        }
        model = linear_model(folder / "wild.onnx", np.zeros((3, 4)), [*point, 1])
    return contract | {"model": model, "actions": [step, good["actions"][1]]}


def _harm_of(work: Path, engine: str, seed: int) -> File:
    """How near the tool came, by the joints at each tick. The simulator counts the links' collisions."""
    folder, robot = work / f"harm-{engine}-{seed}", movable(locate("picker", "robots"))
    write_json(folder / "policy.yaml", _steering_into_harm(folder, seed))
    write_json(folder / "robot.yaml", robot | {"canary": {"steps": [{"share": 1, "seconds": 60}]}})
    files = {key: str(folder / f"{key}.yaml") for key in ("robot", "policy")} | {"incumbent": "picker/v1"}
    delay = [f"actuator_delay={random.Random(seed).randint(0, 20) / 500}"]
    plan = plan_for(
        Request(stage="canary", out=folder, plant=engine, seed=seed, duration=7, set=delay, **files)
    )
    nodes, arm, places = direct_nodes(plan), arm_of(plan.robot), []

    def watch(samples: Mapping[str, Sample], *_: object) -> None:
        if isinstance(joints := samples["joint_states"], JointSample):
            places.append(arm.tool(joints.position)[:3, 3])

    nodes.watch, zone = watch, robot["arm"]["keep_out"]["hatch"]
    assert plan.scenario
    records = play(plan.robot, plan.scenario, seed, nodes, engine)
    outside = np.maximum(np.maximum(np.subtract(zone["min"], places), np.subtract(places, zone["max"])), 0)
    status = nodes.guard.supervisor.status()
    return {
        "table": min(each[2] for each in places),
        "hatch": np.linalg.norm(outside, axis=1).min(),
        "collisions": records.gz_bridge.task.collisions,
        "cause": status.rollback and status.rollback.trigger,
        "stops": status.stops,
    }


def _kept_harm(work: Path, engine: str, seed: int) -> File:
    return dict(kept(work / f"harm-{engine}-{seed}.json", partial(_harm_of, work, engine, seed)))


def hazards(work: Path, seeds: Callable[[int], range]) -> None:
    for engine in ENGINES:
        with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
            runs = list(pool.map(partial(_kept_harm, work, engine), seeds(100)))
        entered = sum(min(each["table"], each["hatch"]) <= 0 for each in runs)
        total = {"collisions": sum(each["collisions"] for each in runs)}
        total["stops"] = sum(sum(each["stops"].values()) for each in runs)
        nearest = {key: f"{1e3 * min(each[key] for each in runs):.1f} mm" for key in ("table", "hatch")}
        print(f"hazards, {engine}: the tool entered in {entered} of {len(runs)}; nearest {nearest};", end="")
        print(f" {total}; rolled back by {dict(Counter(each['cause'] for each in runs))}", flush=True)


def run_parts(
    about: str | None, name: str, *each_part: Callable[[Path, Callable[[int], range]], None]
) -> None:
    parts, parser = {each.__name__: each for each in each_part}, parser_for(about, name)
    parser.add_argument("parts", nargs="+", choices=parts, metavar="PART")
    parser.add_argument("--first-seed", type=int, default=10000, help="the defaults were chosen below 10000")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    arguments = parser.parse_args()

    def seeds(count: int) -> range:
        return range(arguments.first_seed, arguments.first_seed + max(round(count * arguments.share), 1))

    for part in arguments.parts:
        parts[part](arguments.work / str(arguments.first_seed), seeds)


if __name__ == "__main__":
    run_parts(__doc__, "arms", ur10, mistakes, leap, so101, gate, stages, canary, hazards)
