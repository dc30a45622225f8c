"""Trains an estimator: a network on the last few ticks, whose last layer is averaged over time."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import signal

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.policy.settings import Estimate, Recurrent
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.models.graphs import INPUT, OUTPUT, Graph
from sim2real_ros.training.models.networks import normalizer_of
from sim2real_ros.training.randomization.samplers import Uniform
from sim2real_ros.training.recipe import Recipe
from sim2real_ros.training.records import Round
from sim2real_ros.training.rollouts import Rollout, RolloutRequest, Rows
from sim2real_ros.training.worker_pool import WorkerPool

STATE = Recurrent(input="average", output="next_average")
_EPISODES_A_ROUND, _HELD_OUT_EVERY = 20, 5
_EPOCHS = 25
# In time constants. Until then the average still holds its start.
SETTLING = 3.0


class Trained(NamedTuple):
    model: bytes
    estimates: list[Estimate]
    # For comparison: the error of always guessing the mean.
    guessing: list[float]
    steps: int
    seen: Array


def _collect(recipe: Recipe, pool: WorkerPool, seed: int, on_round: Callable[[Round], None]) -> list[Rollout]:
    sampler, rollouts = Uniform(recipe.curriculum.space, seed), list[Rollout]()
    while (steps := sum(each.ticks for each in rollouts)) < recipe.settings.estimator.steps:
        numbers = range(len(rollouts), len(rollouts) + _EPISODES_A_ROUND)
        setups = recipe.curriculum.setups(seed, numbers, sampler)
        new = pool.run([RolloutRequest(e, None, keeps_steps=True) for e in setups], recipe.policy.estimated)
        rollouts += new
        success = float(np.mean([each.succeeded for each in new]))
        on_round(Round(steps=steps + sum(each.ticks for each in new), success_rate=success))
    return rollouts


def _stacked(rollouts: Sequence[Rollout], name: str, first: int = 0) -> Any:
    return np.concatenate([getattr(each.steps, name)[first:] for each in rollouts])


def _network(inputs: Array, targets: Array, hidden: Sequence[int], seed: int) -> Any:
    network = library("sklearn.neural_network").MLPRegressor(
        hidden_layer_sizes=hidden,
        alpha=0.02,
        batch_size=min(256, len(inputs)),
        max_iter=_EPOCHS,
        random_state=seed,
    )
    # The number of epochs is the budget, so reaching it needs no warning.
    with warnings.catch_warnings(action="ignore"), library("threadpoolctl").threadpool_limits(1):
        return network.fit(inputs.astype(np.float32), targets.astype(np.float32).squeeze())


def train(recipe: Recipe, pool: WorkerPool, seed: int, on_round: Callable[[Round], None]) -> Trained:
    settings, rollouts = recipe.settings.estimator, _collect(recipe, pool, seed, on_round)
    ticks = settings.smoothing * recipe.contract.rate
    rate, settled = min(1 / ticks, 1.0), int(SETTLING * ticks)
    held_out = rollouts[::_HELD_OUT_EVERY]
    training_set = [each for index, each in enumerate(rollouts) if index % _HELD_OUT_EVERY]
    wanted, truth = _stacked(training_set, "labels", settled), _stacked(held_out, "labels", settled)
    if not (settings.hidden and len(wanted) and len(truth)):
        raise InputError(
            f"{recipe.path}: `estimator.hidden` is empty, or the episodes end within {SETTLING:g} times "
            "`estimator.smoothing`. Does the policy succeed within `randomization.ranges`?"
        )
    seen, labels = _stacked(training_set, "observations"), _stacked(training_set, "labels").astype(float)
    normalizer, mean = normalizer_of(seen.astype(float), recipe.slots, True), labels.mean(axis=0)
    targets = (labels - mean) / (labels.std(axis=0) + 1e-12)
    network = _network(normalizer.apply(seen), targets, settings.hidden, seed)
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))[:-1]

    def features(observations: Array | Rows) -> Array:
        value = normalizer.apply(observations)
        for weights, biases in layers:
            value = np.maximum(value @ weights + biases, 0.0)
        return value

    centre = features(seen[::10]).mean(axis=0)

    def averaged(episodes: Sequence[Rollout]) -> Array:
        rows = (features(each.steps.observations) - centre for each in episodes)
        return np.concatenate([signal.lfilter([rate], [1, rate - 1], e, axis=0)[settled:] for e in rows])

    # Fitted again on the averages: a guess from one noisy tick leans to the mean, and so would their average.
    last = library("sklearn.linear_model").Ridge(10.0).fit(averaged(training_set), wanted)
    weights, biases = last.coef_.reshape(len(mean), -1).T, np.reshape(last.intercept_, -1)
    answers = averaged(held_out) @ weights + biases, mean
    errors, guessing = (np.quantile(np.abs(each - truth), 0.9, axis=0).tolist() for each in answers)
    graph = Graph()
    now = graph.op("Sub", graph.op("Relu", graph.layers(normalizer, layers, "Relu")), centre)
    average = graph.op("Add", STATE.input, graph.op("Mul", graph.op("Sub", now, STATE.input), rate))
    estimate = graph.op("Gemm", average, weights, biases)
    outputs = {OUTPUT: (estimate, len(mean)), STATE.output: (average, len(centre))}
    model = graph.model({INPUT: seen.shape[1], STATE.input: len(centre)}, outputs)
    named = zip(settings.estimates, errors, strict=True)
    estimates = [Estimate(name=name, error=float(f"{error:.3g}")) for name, error in named]
    return Trained(model, estimates, guessing, sum(each.ticks for each in rollouts), seen[:1000])
