"""What an importer found out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.importing.yaml_text import Commented, Tree, Value, by_joint, compact, question


@dataclass
class Draft:
    origin: str
    # The contract's keys from `rate` to `actions`, with their comments.
    contract: Tree
    # By joint, as far as the format says.
    pose: dict[str, float] = field(default_factory=dict)
    kp: dict[str, float] = field(default_factory=dict)
    kd: dict[str, float] = field(default_factory=dict)
    start_kp: dict[str, float] = field(default_factory=dict)
    start_kd: dict[str, float] = field(default_factory=dict)
    # Those that take velocities or efforts, and so have no start position.
    wheels: list[str] = field(default_factory=list)
    # How many values the model should take, if the format says.
    width: int | None = None
    # By joint, as in training: the rotor's inertia, and the largest torque.
    armature: dict[str, float] = field(default_factory=dict)
    effort: dict[str, float] = field(default_factory=dict)
    # By joint: what replaces the model's own damping, such as 0 where `kd` includes it.
    passive_damping: dict[str, float] = field(default_factory=dict)
    # The joints that no action drove and nothing held in training.
    slack: list[str] = field(default_factory=list)
    # Further files that the contract names, such as a motion clip.
    files: dict[str, bytes] = field(default_factory=dict)
    # Changes to the robot file, in turn. A plain mapping is merged, and None removes a key.
    robot: list[Tree] = field(default_factory=list)
    # The lowest and highest velocity command of the training, by axis.
    commands: dict[str, tuple[float, float]] = field(default_factory=dict)
    # How far from the base the grid of a height scan ends, m.
    height_scan_reach: float = 0.0
    # The keys of `arm` in the robot file, where each object starts, and the config of a goal pose.
    arm: Tree = field(default_factory=dict)
    objects: dict[str, Tree] = field(default_factory=dict)
    goal_command: Any = None
    # What the user should hear of at once, and not only from a comment.
    warnings: list[str] = field(default_factory=list)


def overridden(tree: Tree, changes: Tree) -> Tree:
    merged = dict(tree)
    for key, value in changes.items():
        old = merged.get(key)
        merged[key] = overridden(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return {key: value for key, value in merged.items() if value is not None}


def named(joints: Sequence[str], values: Sequence[float]) -> dict[str, float]:
    return dict(zip(joints, values, strict=True))


def _given(**options: Value) -> Tree:
    return {key: value for key, value in options.items() if value is not None}


def term(name: Value, scale: Sequence[float] = (1.0,), clip: Sequence[float] = (), **options: Value) -> Tree:
    """An observation term, without the options that are at their defaults."""
    limits = bounded(clip) if any(map(math.isfinite, clip)) else None
    return _given(term=name, **options, clip=limits, scale=compact(scale) if set(scale) != {1.0} else None)


def bounded(values: Sequence[float]) -> list[float]:
    """Our files hold no infinity."""
    return [min(max(value, -1e9), 1e9) for value in values]


def which_term(name: str) -> Commented:
    return question(f"which term is `{name}`? See docs/reference.md, or add one of your own.")


def which_action(name: str) -> Commented:
    return question(f"is `{name}` a position, velocity or effort target?")


def action_group(
    kind: str | Commented, joints: Sequence[str], all_joints: Sequence[str], **values: Any
) -> Tree:
    """`values` are questions, text, or mappings by joint that cover at least `joints`."""
    group = _given(type=kind, joints=None if list(joints) == list(all_joints) else list(joints))
    for key, value in values.items():
        if isinstance(value, dict):
            group[key] = by_joint(joints, bounded([value[joint] for joint in joints]))
        elif value is not None:
            group[key] = value
    return group


def other_gains(kind: str, joints: Sequence[str], found: Draft) -> Tree:
    """In training, a drive's gains act whatever kind of target the action sets."""
    if stiff := [name for name in joints if found.kp.get(name)]:
        spring = f"In training, a stiffness of {found.kp[stiff[0]]:g} also pulled {stiff[0]} towards 0"
        found.warnings.append(f"{spring}. A contract's {kind} action has none, so the joint will differ.")
    damping = {name: found.kd.get(name, 0.0) for name in joints}
    return {"kd": damping} if kind == "effort" and any(damping.values()) else {}


def rate_of(period: float) -> float:
    return round(1 / period, 3)
