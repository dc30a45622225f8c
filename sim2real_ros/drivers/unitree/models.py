"""Which motor is in which slot, by the joint names of the maker's URDFs."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from sim2real_ros.drivers.unitree.messages import FamilyName

ModelName = Literal["go2", "g1"]


class Model(NamedTuple):
    family: FamilyName
    motors: tuple[str, ...]
    # The motors that each variant lacks. The others keep their slots.
    variants: tuple[frozenset[str], ...] = (frozenset(),)
    # Folded when the robot lies on the floor. A robot without them must hang.
    knees: tuple[str, ...] = ()


def _both_sides(*joints: str) -> tuple[str, ...]:
    return tuple(f"{side}_{joint}_joint" for side in ("left", "right") for joint in joints)


_GO2 = tuple(f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf"))
_WAIST = ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint")
_G1 = (
    *_both_sides("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll"),
    *_WAIST,
    *_both_sides(
        "shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw"
    ),
)
_LOCKED_WAIST = frozenset(_WAIST[1:])
_SHORT_ARMS = frozenset(_both_sides("wrist_pitch", "wrist_yaw"))
MODELS: dict[ModelName, Model] = {
    "go2": Model("unitree_go", _GO2, knees=_GO2[2::3]),
    "g1": Model("unitree_hg", _G1, (frozenset(), _LOCKED_WAIST, _LOCKED_WAIST | _SHORT_ARMS)),
}
# What a G1 lacks, by the `mode_machine` that it reports. Other values say nothing, and 0 is a simulator.
_G1_LACKS = {1: _LOCKED_WAIST | _SHORT_ARMS, 2: frozenset[str](), 3: _LOCKED_WAIST}
_G1_LACKS |= {machine + 3: lacking for machine, lacking in _G1_LACKS.items()}


def other_variants(model: Model, joints: Collection[str], whole: bool) -> list[int]:
    """The values of `mode_machine` that do not fit. `whole`: the file claims to list every joint."""
    present = {machine: set(_G1) - lacking for machine, lacking in _G1_LACKS.items() if model == MODELS["g1"]}
    return [machine for machine, has in present.items() if set(joints) - has or (whole and has - set(joints))]


def model_with(joints: Collection[str]) -> Model | None:
    """Only a whole robot is recognized: an H1-2's legs have a G1's names, in other slots."""
    for model in MODELS.values():
        if any(set(joints) == set(model.motors) - lacking for lacking in model.variants):
            return model
    return None
