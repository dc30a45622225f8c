"""Values given per joint: one for all, a list in the joints' order, or a mapping by name or pattern."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError, suggest

Array = NDArray[np.float64]
PerJoint = float | list[float] | dict[str, float]
MAX_JOINTS = 256


def per_joint(value: PerJoint, joints: Sequence[str], where: str, default: float | None = None) -> Array:
    """One value for each of `joints`. An exact name beats a pattern; `where` starts any error."""
    if isinstance(value, list):
        if len(value) != len(joints):
            raise InputError(f"{where} has {len(value)} values for {len(joints)} joints. Give one for each.")
        return np.array(value, dtype=float)
    if not isinstance(value, dict):
        return np.full(len(joints), float(value))
    for pattern in value:
        if not any(joint == pattern or fnmatchcase(joint, pattern) for joint in joints):
            raise InputError(f"{where} names `{pattern}`, which matches no joint. {suggest(pattern, joints)}")
    values = []
    for joint in joints:
        matches = {value[joint]} if joint in value else {v for p, v in value.items() if fnmatchcase(joint, p)}
        if len(matches) > 1:
            raise InputError(f"{where} has patterns that disagree about `{joint}`. Name that joint exactly.")
        if not matches and default is None:
            raise InputError(f"{where} has no value for `{joint}`. Add one.")
        values.append(matches.pop() if matches else default)
    return np.array(values, dtype=float)


def indices_of(names: Sequence[str], joints: Sequence[str], where: str, owner: str) -> NDArray[np.intp]:
    """Where each of `names` is in `joints`, which belong to `owner`."""
    position = {joint: index for index, joint in enumerate(joints)}
    seen = set()
    for name in names:
        if name not in position:
            raise InputError(f"{where} names `{name}`, which {owner} does not list. {suggest(name, joints)}")
        if name in seen:
            raise InputError(f"{where} names `{name}` twice. Keep one.")
        seen.add(name)
    return np.array([position[name] for name in names], dtype=np.intp)
