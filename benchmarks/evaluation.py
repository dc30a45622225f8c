"""The speed and memory of `sim2real eval` on the Go2, as ratios. Needs SIM2REAL_DATA and an idle machine.

    ./run exec python benchmarks/evaluation.py [rates] [batching] [verdicts] [growth] [--rounds N]

rates     physics steps per second, once the workers are up; each episode's loading is included
batching  MuJoCo episodes side by side against one at a time, and what one call for all physics would save
verdicts  whole commands: the Gazebo suite, the same from the cache, and tiered, on a policy that fails
growth    whole commands in MuJoCo, with ten times the episodes
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import msgspec
import mujoco
import numpy as np
import onnx
import psutil
import yaml
from onnx import numpy_helper
from rounds import interleaved, median_of, parser_for

from sim2real_ros.evaluation.batching import BATCH_SIZE, PolicyCopies, side_by_side
from sim2real_ros.evaluation.campaign import Campaign
from sim2real_ros.evaluation.workers.cores import on_a_free_core
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.files.xml_tree import to_text
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.engines.gazebo_world import MODEL_NAME, add_robot, set_physics
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.workflows.evaluate import Evaluation, evaluate

GO2 = Path(__file__).resolve().parents[1] / "examples" / "go2"
ROBOT, GOOD, BAD = (str(GO2 / f"{name}.yaml") for name in ("robot", "himloco", "robot_lab"))


def bare_gazebo(steps: int) -> float:
    """One unbroken run, in which a plain loop holds the start pose. Loading is not timed."""
    robot, sim = load_robot(ROBOT), gazebo().sim
    scene, motors = Scene(robot, scenario_for(robot), 0, "physics", 0.02), []
    set_physics(scene.world, robot.settings.simulation.step)
    add_robot(scene, Spawn((0.0, 0.0, robot.settings.simulation.spawn_height), (0.0, 0.0, 0.0)))

    def hold(_info: object, ecm: object) -> None:
        for joint, target in motors:
            joint.set_force(ecm, [60.0 * (target - joint.position(ecm)[0]) - joint.velocity(ecm)[0]])
        if not motors:
            model = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, MODEL_NAME))
            for name, target in zip(robot.joints, robot.start_pose.tolist(), strict=True):
                joint = sim.Joint(model.joint_by_name(ecm, name))
                joint.enable_position_check(ecm, True)
                joint.enable_velocity_check(ecm, True)
                joint.reset_position(ecm, [target])
                motors.append((joint, target))

    with tempfile.NamedTemporaryFile("w", suffix=".sdf") as file:
        file.write(to_text(scene.root))
        file.flush()
        fixture = sim.TestFixture(file.name)
        fixture.on_pre_update(hold)
        fixture.finalize()
        fixture.server().run(True, 500, False)
    began = time.perf_counter()
    fixture.server().run(True, steps, False)
    return steps / (time.perf_counter() - began)


def bare_mujoco(steps: int, calls: int = 1) -> float:
    """So many calls of `mj_step`, in which the engine's own actuators hold the start pose."""
    robot = load_robot(ROBOT)
    plant = Plant(robot, scenario_for(robot), 0, SECOND // 50, engine="mujoco")
    plant.release()
    plant.advance()
    model, data = plant._simulation._model, plant._simulation._data
    began = time.perf_counter()
    for _ in range(calls):
        mujoco.mj_step(model, data, steps // calls)
    return steps / (time.perf_counter() - began)


def walking_suite(work: Path) -> str:
    entry = {"scenario": str(GO2 / "patrol.yaml"), "class": "golden"}
    write_json(work / "walking.yaml", {"format": 1, "name": "walking", "scenarios": [entry]})
    return str(work / "walking.yaml")


def step_rate(work: Path, engine: str, workers: int, episodes: int) -> float:
    ends: list[tuple[float, int]] = []

    def watch(campaign: Campaign) -> None:
        campaign.on_episode = lambda _, episode: ends.append((time.perf_counter(), episode.outcome.steps))

    options = {"engine": engine, "workers": workers, "episodes": workers * (episodes + 1), "no_cache": True}
    evaluate(
        Evaluation(robot=ROBOT, policy=GOOD, suite=walking_suite(work), out=work / "out", **options), watch
    )
    return sum(steps for _, steps in ends[workers:]) / (ends[-1][0] - ends[workers - 1][0])


def command(work: Path, statuses: tuple[int, ...], *words: object) -> dict[str, float]:
    """Its wall time, and the peak of the memory of all its processes together."""
    began, peak = time.perf_counter(), 0
    arguments = ["eval", "--robot", ROBOT, "--out", work / "out", *words]
    process = psutil.Popen(
        [sys.executable, "-m", "sim2real_ros.cli.main", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while True:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            status = process.wait(0.5)
            break
        except psutil.Error:
            continue
    if status not in statuses:
        sys.exit(f"Status {status} from: sim2real {' '.join(map(str, arguments))}")
    return {"seconds": time.perf_counter() - began, "memory": peak / 2**20}


def rates(work: Path, count: int, episodes: int) -> None:
    measures = {
        "pinned": lambda: on_a_free_core()(bare_gazebo)(7000 * episodes),
        "one": lambda: step_rate(work, "gazebo", 1, episodes),
        "two": lambda: step_rate(work, "gazebo", 2, episodes),
        "mujoco": lambda: step_rate(work, "mujoco", 1, 3 * episodes),
        "mj_step": lambda: bare_mujoco(30_000 * episodes),
    }
    rounds = interleaved(work, count, measures)
    print(
        {name: round(median_of(rounds, lambda each, name=name: each[name])) for name in measures}, "steps/s"
    )
    print(f"one worker / pinned bare Gazebo: {median_of(rounds, lambda e: e['one'] / e['pinned']):.2f}")
    print(f"MuJoCo evaluation / bare mj_step: {median_of(rounds, lambda e: e['mujoco'] / e['mj_step']):.2f}")
    print(f"two workers / one: {median_of(rounds, lambda each: each['two'] / each['one']):.2f}")
    print(f"MuJoCo / Gazebo: {median_of(rounds, lambda each: each['mujoco'] / each['one']):.1f}")


def widened(work: Path, times: int) -> str:
    """robot_lab with hidden layers so many times as wide. The new weights are zeros, so it walks alike."""
    contract = yaml.safe_load(Path(BAD).read_text(encoding="utf-8"))
    model = onnx.load(os.path.expandvars(contract["model"]))
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        padding = [(0, size * (times - 1) if size >= 128 else 0) for size in values.shape]
        tensor.CopyFrom(numpy_helper.from_array(np.pad(values, padding), tensor.name))
    model.graph.ClearField("value_info")
    write_atomically(work / f"wide-{times}.onnx", model.SerializeToString())
    write_json(work / f"wide-{times}.yaml", contract | {"model": f"wide-{times}.onnx"})
    return str(work / f"wide-{times}.yaml")


def batch_against_single(work: Path, count: int, times: int) -> None:
    robot, path = load_robot(ROBOT), widened(work, times)
    single, copies = load_policy(path, robot), PolicyCopies(lambda: load_policy(path, robot))
    scenario = msgspec.structs.replace(scenario_for(robot, str(GO2 / "patrol.yaml")), duration=5.0)

    def episode(seed: int, lane: int | None = None) -> None:
        (policy := single if lane is None else copies.of_lane(lane)).reset()
        play(robot, scenario, seed, DirectNodes(robot, {INCUMBENT: policy}, policy.period), "mujoco")

    runs = {
        f"alone-{times}": lambda: [episode(seed) for seed in range(BATCH_SIZE)],
        f"together-{times}": lambda: side_by_side([partial(episode, seed) for seed in range(BATCH_SIZE)]),
    }
    runs[f"together-{times}"]()
    rounds = interleaved(work, count, {name: partial(timeit, run, number=1) for name, run in runs.items()})
    ratios = sorted(each[f"alone-{times}"] / each[f"together-{times}"] for each in rounds)
    size, spread = (
        Path(path).with_suffix(".onnx").stat().st_size / 1e6,
        f"{ratios[0]:.2f} to {ratios[-1]:.2f}",
    )
    print(f"a model of {size:.1f} MB, side by side / one at a time: {median(ratios):.2f} x ({spread})")


def batching(work: Path, count: int, _episodes: int) -> None:
    for times in (1, 2, 3, 4, 8):
        batch_against_single(work, count, times)
    measures = {"one_call": lambda: bare_mujoco(30_000), "call_per_tick": lambda: bare_mujoco(30_000, 3000)}
    rounds = interleaved(work, count, measures)
    print(f"physics in one call: {median_of(rounds, lambda e: e['one_call'] / e['call_per_tick']):.2f} x")


def verdicts(work: Path, count: int, _episodes: int) -> None:
    words = ("--policy", BAD, "--suite", GO2 / "suite.yaml", "--cache", work / "cache")

    def afresh() -> dict[str, float]:
        shutil.rmtree(work / "cache", ignore_errors=True)
        return command(work, (1,), *words)

    measures = {
        "full": afresh,
        "cached": lambda: command(work, (1,), *words),
        "tiered": lambda: command(work, (1,), *words, "--no-cache", "--engine", "tiered"),
    }
    rounds = interleaved(work, count, measures)
    print(f"full suite: {median_of(rounds, lambda each: each['full']['seconds']):.0f} s")
    for name in ("cached", "tiered"):
        ratio = median_of(rounds, lambda each, name=name: each["full"]["seconds"] / each[name]["seconds"])
        print(f"{name}: {ratio:.1f} times sooner")


def growth(work: Path, count: int, episodes: int) -> None:
    few = 11 * episodes - 10
    words = (
        "--policy",
        GOOD,
        "--suite",
        walking_suite(work),
        "--engine",
        "mujoco",
        "--no-cache",
        "--episodes",
    )
    measures = {
        "few": lambda: command(work, (3,), *words, few),
        "many": lambda: command(work, (3,), *words, 10 * few),
    }
    rounds = interleaved(work, count, measures)
    for name in ("seconds", "memory"):
        ratio = median_of(rounds, lambda each, name=name: each["many"][name] / each["few"][name])
        print(f"ten times the episodes, {name}: {ratio:.2f} times {rounds[0]['few'][name]:.0f}")


def main() -> None:
    parts = {each.__name__: each for each in (rates, batching, verdicts, growth)}
    parser = parser_for(__doc__, "evaluation")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.work, arguments.rounds, arguments.episodes)


if __name__ == "__main__":
    main()
