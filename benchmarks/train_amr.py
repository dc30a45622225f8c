"""Train the shipped AMR policies with CMA-ES on the MuJoCo plant, from a seed.

    ./run exec python benchmarks/train_amr.py [--out DIR] [--seed N] [v1 v2]

Each policy scores every direction by its free distance and its angle to the goal, steers for the best, and
sets its speed by what is ahead. A policy that is already in DIR is kept.
"""

import argparse
import math
import tempfile
from pathlib import Path
from typing import NamedTuple

import cma
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.files.storage import write_atomically
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario import scenario_for

Array = NDArray[np.float64]


class Recipe(NamedTuple):
    role: str
    scenarios: tuple[str, ...]
    # In seconds of travel time.
    intervention_cost: float
    generations: int


RECIPES = {
    "v1": Recipe("Trained among people.", ("shift_change",) * 3 + ("restocked",), 30.0, 14),
    "v2": Recipe("Faster, but trained in an aisle with nobody in it.", ("worn", "restocked"), 0.0, 14),
}
SECTORS, POPULATION, FAILURE_COST, FARTHEST = 48, 10, 100.0, 4.0
# The search is over factors on these.
FIRST_GUESS = {
    "half_width": 0.5,
    "horizon": 2.0,
    "freedom": 1.2,
    "straightness": 0.1,
    "steering": 1.8,
    "top_speed": 1.0,
    "stop_at": 0.55,
    "braking": 0.9,
    "wary_from": 0.45,
    "wariness": 1.0,
    "creep": 0.1,
}
# Episodes for training start far above the seeds that anyone types.
FIRST_SEED = 10**9
CONTRACT = """\
# {role}
# Written by benchmarks/train_amr.py with seed {seed}.
format: 1
name: amr/{name}
model: {name}.onnx
rate: 10

observations:
  - {{term: scan, input: scan, count: {sectors}, max_range: {farthest}}}
  - {{term: goal, input: goal, form: polar}}

actions:
  - {{type: base_velocity, axes: [vx, wz], target_min: [0, -1.8], target_max: [1.5, 1.8]}}
"""


def network(values: dict[str, float]) -> bytes:
    nodes, constants = [], []

    def op(kind: str, *inputs: object, **attributes: object) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                array = np.asarray(each, dtype=np.int64 if isinstance(each, list) else np.float32)
                constants.append(numpy_helper.from_array(array, f"c{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def least(rows: str) -> str:
        return op("ReduceMin", rows, axes=[1], keepdims=0)

    bearings = np.linspace(-math.pi, math.pi, SECTORS, endpoint=False)
    apart = bearings[None, :] - bearings[:, None]
    distance, bearing = op("Gather", "goal", [0], axis=1), op("Gather", "goal", [1], axis=1)
    # A return bars a direction if it lies in the corridor that the base would sweep.
    beside = op("Relu", op("Sub", op("Mul", "scan", np.abs(np.sin(apart))), values["half_width"]))
    along = op("Add", op("Mul", "scan", np.cos(apart)), 100.0 * (np.cos(apart) < 0.2))
    free = least(op("Add", along, op("Mul", beside, 20.0)))
    useful = op("Min", free, distance, values["horizon"])
    score = op("Add", op("Cos", op("Sub", bearing, bearings)), op("Mul", useful, values["freedom"]))
    score = op("Sub", score, values["straightness"] * np.abs(bearings))
    heading = op("MatMul", op("Softmax", op("Mul", score, 60.0), axis=1), bearings[:, None])
    room = op("Mul", op("Sub", op("Gather", free, [SECTORS // 2]), values["stop_at"]), values["braking"])
    nearest = least(op("Add", "scan", 100.0 * (np.abs(bearings) > 1.6)))
    care = op("Max", op("Div", op("Sub", nearest, values["wary_from"]), values["wariness"]), values["creep"])
    speed = op("Min", room, care, op("Add", distance, 0.2), values["top_speed"])
    speed = op("Mul", speed, op("Relu", op("Cos", heading)))
    action = op("Concat", speed, op("Mul", heading, values["steering"]), axis=1)
    nodes.append(helper.make_node("Identity", [action], ["action"]))
    ends = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])
        for name, width in (("scan", SECTORS), ("goal", 2), ("action", 2))
    ]
    graph = helper.make_graph(nodes, "amr", ends[:2], ends[2:], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return model.SerializeToString()


def export(name: str, point: Array, seed: int, folder: Path) -> Path:
    values = {
        key: guess * math.exp(step) for (key, guess), step in zip(FIRST_GUESS.items(), point, strict=True)
    }
    write_atomically(folder / f"{name}.onnx", network(values))
    text = CONTRACT.format(name=name, seed=seed, role=RECIPES[name].role, sectors=SECTORS, farthest=FARTHEST)
    write_atomically(folder / f"{name}.yaml", text)
    return folder / f"{name}.yaml"


def cost(contract: Path, recipe: Recipe, first_seed: int) -> float:
    robot, total = load_robot("amr"), 0.0
    policy = load_policy(contract, robot)
    for seed, name in enumerate(recipe.scenarios * 2, first_seed):
        nodes = DirectNodes(robot, {"incumbent": policy}, policy.period)
        task = play(robot, scenario_for(robot, f"amr/{name}", seed), seed, nodes, "mujoco")["gz_bridge"][
            "task"
        ]
        total += (task["completion_time"] or FAILURE_COST) + recipe.intervention_cost * task["interventions"]
    return total / (2 * len(recipe.scenarios))


def train(name: str, seed: int, generations: int, scratch: Path) -> Array:
    options = {"popsize": POPULATION, "seed": seed + 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(len(FIRST_GUESS)), 0.15, options)
    for generation in range(generations):
        population, first_seed = search.ask(), FIRST_SEED + 10_000 * seed + 100 * generation
        costs = [cost(export(name, each, seed, scratch), RECIPES[name], first_seed) for each in population]
        search.tell(population, costs)
        print(f"  generation {generation}: median cost {np.median(costs):.1f} s", flush=True)
    return search.result.xfavorite if generations else search.mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RECIPES))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "config/policies/amr")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generations", type=int, help="fewer, for a quick trial")
    arguments = parser.parse_args()
    for name in arguments.names:
        if (arguments.out / f"{name}.yaml").exists():
            print(f"{name}: kept")
            continue
        print(f"{name}: {RECIPES[name].role}")
        generations = RECIPES[name].generations if arguments.generations is None else arguments.generations
        with tempfile.TemporaryDirectory() as scratch:
            export(
                name, train(name, arguments.seed, generations, Path(scratch)), arguments.seed, arguments.out
            )


if __name__ == "__main__":
    main()
