"""The observation and action terms that Isaac Lab, unitree_rl_lab and mjlab share."""

from collections.abc import Sequence
from typing import Any

from sim2real_ros.importing.draft import named, term, which_term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.yaml_text import Tree, Value, assumed, value_of

CLIP_TERMS = {
    "motion_command": "motion_command",
    "motion_joint_pos": "motion_joint_position",
    "motion_joint_vel": "motion_joint_velocity",
    "motion_anchor_ori_b": "motion_anchor_orientation",
    "motion_anchor_pos_b": "motion_anchor_position",
}
_TERMS = CLIP_TERMS | {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "generated_commands": "command",
    "locomotion_command": "command",
    "command": "command",
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "joint_effort": "joint_effort",
    "last_action": "last_action",
    "actions": "last_action",
}
# The command under which projects built on mjlab stop the gait's clock.
STANDING_BELOW = 0.1
_AXES = {"lin_vel_x": "vx", "lin_vel_y": "vy", "ang_vel_z": "wz"}


def command_ranges(command: Config) -> dict[str, tuple[float, float]]:
    """A curriculum starts at `ranges` and ends at `limit_ranges`."""
    ranges = command.section("limit_ranges" if command.has("limit_ranges") else "ranges")
    spans = {axis: ranges.numbers(key, 2) for key, axis in _AXES.items() if ranges.has(key)}
    return {axis: (span[0], span[1]) for axis, span in spans.items()}


def is_stock(name: str) -> bool:
    return name in _TERMS


def common_options(spec: Config) -> tuple[list[float], list[float], int | None]:
    """A term's scale, its clip, and its number of frames if that is more than one."""
    if (frames := min(spec.numbers("history_length", default=1)[0], 1001)) < 0:
        raise spec.refuse("history_length", f"is {frames:g}. Write a number above 0.")
    clip = spec.numbers("clip", 2) if spec.has("clip") else []
    return spec.numbers("scale", default=1), clip, int(frames) if frames >= 2 else None


def manager_term(name: str, spec: Config, **joint_options: Value) -> Tree:
    scale, clip, history = common_options(spec)
    options = joint_options if _TERMS.get(name, "").startswith("joint_") else {}
    return term(_TERMS.get(name) or which_term(name), scale, clip, history=history, **options)


def target_limits(spec: Config, joints: Sequence[str]) -> Tree:
    if not spec.has("clip"):
        return {}
    bounds = spec.numbers("clip", 2 * len(joints))
    return {"target_min": named(joints, bounds[::2]), "target_max": named(joints, bounds[1::2])}


def history_of(terms: Sequence[Any], by_frame: bool = False) -> Tree:
    """The contract's keys. If all terms have the same length, that moves from them to the contract."""
    entries = list(map(value_of, terms))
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
