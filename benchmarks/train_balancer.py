"""Train the shipped balancer policies with CMA-ES, from a seed.

    ./run exec python benchmarks/train_balancer.py [--out DIR] [--seed N] [v1 v2 v3]

A policy that is already in DIR is kept, so an interrupted run goes on with the next.
"""

import argparse
import dataclasses
from pathlib import Path

import cma
import numpy as np
from balancer_model import ACTION_HISTORY, MAX_TORQUE, OBSERVATIONS, Array, Recipe, episode_costs
from onnx import TensorProto, helper, numpy_helper

from sim2real_ros.files.storage import write_atomically

RECIPES = {
    "v1": Recipe(0.10, random_friction=False, push=0.8, effort_cost=0.3, tilt_cost=15.0, generations=120),
    "v2": Recipe(0.0, random_friction=False, push=0.3, effort_cost=0.002, tilt_cost=0.05, generations=120),
    "v3": Recipe(0.11, random_friction=True, push=0.3, effort_cost=0.01, tilt_cost=0.05, generations=300),
}
ROLES = {
    "v1": "The incumbent: cautious, and slow to follow the operator.",
    "v2": "Follows the operator best in clean simulation, but was trained with no delay.",
    "v3": "Trained with randomized delay and friction.",
}
POPULATION, EPISODES = 32, 24
PARAMETERS = 6 + 2 * ACTION_HISTORY
CONTRACT = """\
# {role}
# Written by benchmarks/train_balancer.py with seed {seed}.
format: 1
name: balancer/{name}
model: {name}.onnx
rate: 50
joints: [left_wheel, right_wheel]

observations:
  - {{term: gravity}}
  - {{term: angular_velocity}}
  - {{term: joint_velocity}}
  - {{term: command, axes: [vx, wz]}}
  - {{term: last_action, history: {history}}}
history_layout: term
history_order: newest_first

actions:
  - {{type: effort, scale: {torque}}}

references:
{references}"""


def weights_of(parameters: Array) -> Array:
    """Mirror-symmetric weights: one set for both wheels together, one for their difference."""
    pitch, pitch_rate, wheels, asked_speed, turn, asked_turn = parameters[:6]
    together, apart = np.zeros(OBSERVATIONS), np.zeros(OBSERVATIONS)
    together[[0, 1, 3, 4, 5]] = 4 * pitch, pitch_rate, 0.04 * wheels, 0.04 * wheels, -0.8 * asked_speed
    apart[[2, 6]] = -0.1 * turn, 0.1 * asked_turn
    together[7:] = 0.1 * np.repeat(parameters[6 : 6 + ACTION_HISTORY], 2)
    apart[7:] = 0.05 * np.outer(parameters[6 + ACTION_HISTORY :], [-1, 1]).ravel()
    return np.column_stack([together - apart, together + apart])


def train(recipe: Recipe, seed: int) -> Array:
    random = np.random.default_rng(seed)
    options = {"popsize": POPULATION, "seed": seed + 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(PARAMETERS), 0.4, options)
    for generation in range(recipe.generations):
        # Delay grows over the first third, as a policy must stand before it can learn to wait.
        delay = recipe.longest_delay * min(1.0, 3 * generation / recipe.generations)
        population = search.ask()
        weights = np.array([weights_of(member) for member in population])
        costs = episode_costs(weights, dataclasses.replace(recipe, longest_delay=delay), random, EPISODES)
        search.tell(population, costs.tolist())
        if generation % 20 == 0:
            print(f"  generation {generation}: median cost {np.median(costs):.4f}", flush=True)
    return weights_of(search.result.xfavorite)


def export(name: str, weights: Array, seed: int, folder: Path) -> None:
    # The contract's terms also hold values that the planar model has no use for.
    matrix = np.zeros((OBSERVATIONS + 3, 2), dtype=np.float32)
    matrix[[0, *range(4, len(matrix))]] = weights
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["observation", "weights"], ["sum"]),
            helper.make_node("Tanh", ["sum"], ["action"]),
        ],
        name,
        [helper.make_tensor_value_info("observation", TensorProto.FLOAT, [1, len(matrix)])],
        [helper.make_tensor_value_info("action", TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(matrix, "weights")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    write_atomically(folder / f"{name}.onnx", model.SerializeToString())
    inputs = np.random.default_rng(seed).uniform(-0.1, 0.1, (2, len(matrix))).round(2) + 0.0
    references = "".join(
        f"  - input: {row.tolist()}\n    output: {np.tanh(row @ matrix).round(6).tolist()}\n"
        for row in inputs
    )
    values = {"role": ROLES[name], "history": ACTION_HISTORY, "torque": MAX_TORQUE, "references": references}
    write_atomically(folder / f"{name}.yaml", CONTRACT.format(name=name, seed=seed, **values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RECIPES))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "config/policies/balancer")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generations", type=int, help="fewer, for a quick trial")
    arguments = parser.parse_args()
    for name in arguments.names:
        if (arguments.out / f"{name}.yaml").exists():
            print(f"{name}: kept")
            continue
        print(f"{name}: {ROLES[name]}")
        recipe = dataclasses.replace(
            RECIPES[name], generations=arguments.generations or RECIPES[name].generations
        )
        export(name, train(recipe, arguments.seed), arguments.seed, arguments.out)


if __name__ == "__main__":
    main()
