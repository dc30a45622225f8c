"""Families of networks, each as a function from a point of the search to an ONNX model."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.observations import Slot
from sim2real_ros.robot.commands import AXES
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.models import tied_weights
from sim2real_ros.training.models.graphs import Layer, Normalizer, dense_model
from sim2real_ros.training.models.steering import FIRST_GUESS, steering_model
from sim2real_ros.training.recipe import Recipe

MAX_WEIGHTS = 200_000
_MAX_TIED = 3000
# A value that hardly moved would otherwise have its noise blown up.
_LEAST_SHARE = 0.2


class Family(NamedTuple):
    start: Array
    model_at: Callable[[Array], bytes]


def normalizer_of(seen: Array, slots: Sequence[Slot], centred: bool) -> Normalizer:
    mean = seen.mean(axis=0) if centred else np.zeros(seen.shape[1])
    scale = np.sqrt(((seen - mean) ** 2).mean(axis=0))
    for slot in slots:
        span = scale[slot.start : slot.start + slot.width]
        span[:] = np.maximum(span, _LEAST_SHARE * span.max()) if span.max() > 1e-4 else 1.0
    return Normalizer(mean, scale)


def _layered(normalizer: Normalizer, widths: Sequence[int], seed: int, where: str) -> Family:
    shapes, random = list(pairwise(widths)), np.random.default_rng([seed, 2])
    if (count := sum((rows + 1) * columns for rows, columns in shapes)) > MAX_WEIGHTS:
        raise InputError(f"{where}` has {count} weights, and the limit is {MAX_WEIGHTS}. Make it smaller.")
    start = [random.standard_normal((rows + 1, columns)) for rows, columns in shapes]
    for matrix in start:
        matrix[-1] = 0.0
    # So that a correction starts as none.
    start[-1][:] = 0.0

    def model_at(point: Array) -> bytes:
        layers: list[Layer] = []
        pieces = np.split(point, np.cumsum([each.size for each in start])[:-1])
        for piece, (rows, columns) in zip(pieces, shapes, strict=True):
            matrix = piece.reshape(rows + 1, columns) / np.sqrt(rows)
            layers.append((matrix[:-1], matrix[-1]))
        return dense_model(normalizer, layers, "Tanh")

    return Family(np.concatenate(start, axis=None), model_at)


def _tied(normalizer: Normalizer, basis: Array) -> Family:
    """The last row of each matrix is the bias."""

    def model_at(point: Array) -> bytes:
        matrix = np.tensordot(point, basis, 1)
        return dense_model(normalizer, [(matrix[:-1], matrix[-1])], "Tanh")

    return Family(np.zeros(len(basis)), model_at)


def _steering(recipe: Recipe, where: str) -> Family:
    terms, slots = recipe.observed.observations, recipe.slots
    fits = [e.term for e in slots] == ["scan", "goal"] and not terms[0].angles and terms[1].form == "polar"
    if not fits or recipe.policy.actuator.names != ("vx", "wz") or recipe.subject != "policy":
        raise InputError(
            f"{where}.kind` is `steering`, which takes a `scan` of the whole circle and a polar `goal`, "
            "and gives vx and wz. Observe those, or choose another kind."
        )
    return Family(np.zeros(len(FIRST_GUESS)), lambda point: steering_model(point, slots[0].width))


def family_of(recipe: Recipe, seen: Array, seed: int) -> Family:
    """`seen` are observations, from which the normalizer is taken."""
    shape, slots, names = recipe.shape, recipe.slots, recipe.policy.actuator.names
    where = f"{recipe.path}: `{recipe.subject}.network"
    if shape.kind == "steering":
        return _steering(recipe, where)
    width, used = seen.shape[1], np.append(seen.any(axis=0), shape.bias).astype(float)
    if shape.kind == "mlp" or (shape.kind == "linear" and shape.bias and not shape.mirror):
        hidden = shape.hidden if shape.kind == "mlp" else []
        return _layered(normalizer_of(seen, slots, True), [width, *hidden, len(names)], seed, where)
    if width * len(names) > _MAX_TIED:
        raise InputError(f"{where}` maps {width} values to {len(names)}, over {_MAX_TIED} pairs. Use `mlp`.")
    if shape.kind == "per_joint":
        basis = tied_weights.per_joint_basis(slots, names, shape.groups, used, f"{where}.groups")
        return _tied(normalizer_of(seen, slots, False), basis)
    observations, actions = np.eye(width + 1), np.eye(len(names))
    if shape.mirror:
        axes = next((each.axes for each in recipe.observed.observations if each.term == "command"), None)
        mirrors = tied_weights.mirror_matrices(slots, names, axes or AXES, shape.mirror, f"{where}.mirror")
        observations[:-1, :-1], actions = mirrors
    normalizer = normalizer_of(np.concatenate([seen, seen @ observations[:-1, :-1]]), slots, shape.bias)
    return _tied(normalizer, tied_weights.mirrored_basis(observations, actions, used))
