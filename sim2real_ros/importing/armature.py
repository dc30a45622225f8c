"""The rotors' inertia, where a config leaves it out but its gains were computed from it."""

import dataclasses
import math
from collections.abc import Mapping

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.yaml_text import assumed, by_joint

# BeyondMimic and mjlab make each rotor a spring of 10 Hz with a damping ratio of 2.
_FREQUENCY, _DAMPING_RATIO = math.tau * 10, 2.0
# Deploy configs round kd to two digits.
_ROUNDING = 0.05
_RULE = "kp = armature x (2 pi x 10 Hz)^2 with a damping ratio of 2, as in BeyondMimic and mjlab"


def armature_from_gains(kp: Mapping[str, float], kd: Mapping[str, float]) -> dict[str, float]:
    """Empty unless every joint's gains follow the rule. One pair of gains could do so by chance."""
    ratio = 2 * _DAMPING_RATIO / _FREQUENCY
    follows = all(math.isclose(kd.get(name, 0), ratio * e, rel_tol=_ROUNDING) for name, e in kp.items())
    if not follows or len(set(kp.values()) - {0}) < 2:
        return {}
    return {name: round(each / _FREQUENCY**2, 6) for name, each in kp.items()}


def with_armature(draft: Draft, body: Body) -> Draft:
    """What the config or the model states is kept."""
    derived = armature_from_gains(draft.kp, draft.kd)
    if not derived or any(draft.armature.values()) or any(each.armature for each in body.joints.values()):
        return draft
    values = by_joint(list(body.joints), [derived.get(name, 0.0) for name in body.joints])
    keys = {"armature": assumed(values, f"the gains follow {_RULE}.")}
    return dataclasses.replace(draft, armature=derived, robot=[*draft.robot, {"simulation": keys}])
