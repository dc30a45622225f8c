"""The observation terms that Isaac Lab, unitree_rl_lab and mjlab share."""

from collections.abc import Sequence
from typing import Any

from sim2real_ros.importing.draft import term, which_term
from sim2real_ros.importing.yaml_text import assumed

_TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "generated_commands": "command",
    "command": "command",
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "joint_effort": "joint_effort",
    "last_action": "last_action",
    "actions": "last_action",
}


def is_stock(name: str) -> bool:
    return name in _TERMS


def manager_term(
    name: str, scale: Sequence[float], clip: Sequence[float], frames: int, **options: Any
) -> dict[str, Any]:
    history = frames if frames > 1 else None
    if name not in _TERMS:
        return term(which_term(name), scale, clip, history=history)
    joint_options = options if _TERMS[name].startswith("joint_") else {}
    return term(_TERMS[name], scale, clip, history=history, **joint_options)


def history_of(terms: Sequence[Any], by_frame: bool = False) -> dict[str, Any]:
    """The contract's keys. If all terms have the same length, that moves from them to the contract."""
    entries = [each if isinstance(each, dict) else each.value for each in terms]
    lengths = {entry.get("history", 1) for entry in entries}
    if lengths <= {1}:
        return {}
    common = {}
    if len(lengths) == 1:
        common = {"history": lengths.pop()}
        for entry in entries:
            del entry["history"]
    grouping = "whole frames follow each other" if by_frame else "each term keeps its own history"
    return common | {
        "history_order": assumed("oldest_first", f"{grouping}, oldest first, filled with the first value."),
        "history_layout": "frame" if by_frame else "term",
        "history_fill": "first",
    }
