"""What an importer found out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sim2real_ros.importing.yaml_text import Noted, by_joint, compact, question


@dataclass
class Draft:
    origin: str
    # The contract's keys from `rate` to `actions`, with their comments.
    contract: dict[str, Any]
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


def named(joints: Sequence[str], values: Sequence[float]) -> dict[str, float]:
    return dict(zip(joints, values, strict=True))


def term(
    name: str, scale: Sequence[float] = (1.0,), clip: Sequence[float] = (), **options: Any
) -> dict[str, Any]:
    """An observation term, without the options that are at their defaults."""
    entry: dict[str, Any] = {"term": name} | {
        key: value for key, value in options.items() if value is not None
    }
    if any(map(math.isfinite, clip)):
        entry["clip"] = bounded(clip)
    if set(scale) != {1.0}:
        entry["scale"] = compact(scale)
    return entry


def bounded(values: Sequence[float]) -> list[float]:
    """Our files hold no infinity."""
    return [min(max(value, -1e9), 1e9) for value in values]


def unknown_term(name: str, **options: Any) -> dict[str, Any]:
    ask: Noted = question(f"which term is `{name}`? See docs/reference.md, or add one of your own.")
    return {"term": ask} | {key: value for key, value in options.items() if value is not None}


def action_group(kind: str, joints: Sequence[str], everyone: Sequence[str], **values: Any) -> dict[str, Any]:
    """`values` are questions, text, or mappings by joint that cover at least `joints`."""
    group: dict[str, Any] = {"type": kind} | (
        {} if list(joints) == list(everyone) else {"joints": list(joints)}
    )
    for key, value in values.items():
        if isinstance(value, dict):
            group[key] = by_joint(joints, bounded([value[joint] for joint in joints]))
        elif value is not None:
            group[key] = value
    return group


def rate_of(period: float) -> float:
    return round(1 / period, 3)
