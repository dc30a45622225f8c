"""Linear maps with few free numbers: mirror-symmetric ones, and those that treat all joints alike.

Each function gives a basis, with one matrix of inputs x outputs for each free number.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import chain, product

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.observations import Slot
from sim2real_ros.robot.commands import AXES
from sim2real_ros.robot.joints import Array, indices_of
from sim2real_ros.training.settings import Mirror

PER_ACTION = ("last_action", "base_action")
PER_JOINT = ("joint_position", "joint_velocity", "joint_effort")
_VECTORS = ("gravity", "linear_velocity", "linear_acceleration")
_SIGNS = dict.fromkeys(_VECTORS, (1, -1, 1)) | {"angular_velocity": (-1, 1, -1)}
_AXIS_SIGNS = dict(zip(AXES, (1, -1, -1), strict=True))


def _mirror_of(names: Sequence[str], mirror: Mirror, where: str) -> Array:
    order = np.arange(len(names))
    for pair in mirror.swapped:
        left, right = indices_of(pair, names, f"{where}.swapped`", "the policy's `joints`")
        order[[left, right]] = right, left
    negated = [any(fnmatchcase(name, each) for each in mirror.negated) for name in names]
    signs = [-1 if flips else _AXIS_SIGNS.get(name, 1) for name, flips in zip(names, negated, strict=True)]
    matrix = np.eye(len(names))[order] * signs
    if not np.array_equal(matrix, matrix.T):
        raise InputError(f"{where}` names a joint twice, or negates only one of a pair. Correct it.")
    return matrix


def mirror_matrices(
    slots: Sequence[Slot], names: Sequence[str], axes: Sequence[str], mirror: Mirror, where: str
) -> tuple[Array, Array]:
    """What mirroring does to the observation, and to the action. `axes` are those of the term `command`."""
    actions, width = _mirror_of(names, mirror, where), slots[-1].start + slots[-1].width
    observations = np.zeros((width, width))
    for slot in slots:
        if slot.term in PER_ACTION + PER_JOINT and slot.width == len(names):
            block = actions
        elif slot.term in ("constant", "estimates"):
            block = np.eye(slot.width)
        elif slot.term == "command" and slot.width == len(axes):
            block = np.diag([_AXIS_SIGNS[axis] for axis in axes])
        elif slot.term in _SIGNS:
            block = np.diag(_SIGNS[slot.term])
        else:
            raise InputError(f"{where}` does not know the mirror image of `{slot.term}`. Remove one of them.")
        observations[slot.start : slot.start + slot.width, slot.start : slot.start + slot.width] = block
    return observations, actions


def _alike(mirror: Array, sign: int, used: Array) -> list[Array]:
    """Unit vectors that the mirror multiplies by `sign`."""
    rows = (np.eye(len(mirror)) + sign * mirror) * used
    return [row / np.linalg.norm(row) for i, row in enumerate(rows) if row[i] and not row[:i].any()]


def mirrored_basis(observations: Array, actions: Array, used: Array) -> Array:
    """Sums drive sums, and differences drive differences."""
    every = np.ones(len(actions))
    pairs = (product(_alike(observations, sign, used), _alike(actions, sign, every)) for sign in (1, -1))
    return np.array([np.outer(seen, done) for seen, done in chain(*pairs)])


def per_joint_basis(
    slots: Sequence[Slot], names: Sequence[str], groups: Sequence[str], used: Array, where: str
) -> Array:
    """A joint sees its own values, through its group's weights, and the base's through its own."""
    members = np.array([[fnmatchcase(name, group) for name in names] for group in groups])
    if not groups or not members.any(axis=1).all():
        raise InputError(f"{where}` has a pattern that fits no joint. The joints are {', '.join(names)}.")
    basis = []
    for slot in slots:
        if slot.term in PER_ACTION + PER_JOINT and slot.width == len(names):
            blocks = [np.diag(each) for each in members]
        else:
            blocks = list(np.eye(slot.width * len(names)).reshape(-1, slot.width, len(names)))
        for block in blocks:
            matrix = np.zeros((len(used), len(names)))
            matrix[slot.start : slot.start + slot.width] = block
            basis += [matrix] * bool(matrix[used > 0].any())
    return np.array(basis)
