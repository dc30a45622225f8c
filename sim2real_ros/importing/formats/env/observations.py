"""The observation terms of a task."""

import math
from typing import Any

import numpy as np

from sim2real_ros.importing.draft import Draft, named, term, which_term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env import arms
from sim2real_ros.importing.formats.env.task import Task, is_of_a_framework, python_name
from sim2real_ros.importing.formats.imu import imu_term, is_level, pose_on_base
from sim2real_ros.importing.formats.manager_terms import (
    CLIP_TERMS,
    STANDING_BELOW,
    command_ranges,
    common_options,
)
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, question

_OF_THE_BASE: dict[str, tuple[str, Tree]] = {
    "base_lin_vel": ("linear_velocity", {}),
    "base_ang_vel": ("angular_velocity", {}),
    "projected_gravity": ("gravity", {}),
    "root_lin_vel_w": ("linear_velocity", {"frame": "world"}),
    "root_ang_vel_w": ("angular_velocity", {"frame": "world"}),
}
_OF_AN_IMU = {
    "imu_ang_vel": "angular_velocity",
    "imu_projected_gravity": "gravity",
    "imu_lin_acc": "linear_acceleration",
    "imu_lin_vel": "linear_velocity",
}
_OF_JOINTS = {
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_pos_rel_without_wheel": "joint_position",
    "joint_pos_limit_normalized": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "joint_effort": "joint_effort",
}
Entry = Tree | Commented


def _centre_of_mass(task: Task) -> list[float] | None:
    """Of the base. Isaac Lab measures its velocity there, and mjlab at the origin."""
    base = [link for name, link in task.body.links.items() if not task.body.joints_above(name)]
    if task.mjlab or not sum(link.mass for link in base):
        return None
    centre = np.average([link.centre for link in base], 0, [link.mass for link in base]).round(4) + 0.0
    return list(centre.tolist()) if centre.any() else None


def _selected(task: Task, selector: Config) -> list[str]:
    every = task.joints.order
    if selector.has("joint_names"):
        return task.joints.matching(selector, "joint_names")
    # All joints are written as a Python slice, which reads as nothing here.
    if not isinstance(selector.tree.get("joint_ids"), list | int | float):
        return every
    return [every[index] for index in selector.indices("joint_ids", len(every))] or every


def _of_joints(task: Task, name: str, spec: Config, driven: list[str], found: Draft) -> Entry:
    params, (scale, clip, _) = spec.section("params"), common_options(spec)
    seen = _selected(task, params.section("asset_cfg"))
    options: Tree = {"joints": None if seen == driven else seen}
    if name in ("joint_pos", "joint_pos_limit_normalized"):
        options["relative"] = False
    # A joint that nothing holds has no start pose, which a contract would measure it from.
    origins = [found.pose[joint] * (joint in found.slack) + 0.0 for joint in seen]
    if name.startswith("joint_pos_rel") and any(origins):
        if clip and min(map(abs, clip)) < math.tau:
            return term(which_term(f"{name}, clipped, of joints that have no motor"))
        options["offset"] = origins
    if name == "joint_pos_rel_without_wheel":
        # The wheels' numbers in the simulator are used as places in this term.
        places = [task.joints.order.index(e) for e in _selected(task, params.section("wheel_asset_cfg"))]
        options["zeroed"] = [seen[place] for place in places if place < len(seen)]
    if name == "joint_pos_limit_normalized":
        if clip or len(scale) > 1:
            return term(which_term(f"{name}, clipped or scaled joint by joint"))
        middles, halves = zip(*map(task.soft_limits, seen), strict=True)
        scales = named(seen, [round(scale[0] / half, 7) for half in halves])
        return term("joint_position", (1.0,), (), offset=list(middles), **options) | {"scale": scales}
    return term(_OF_JOINTS[name], scale, clip, **options)


def _command(task: Task, spec: Config, driven: list[str], found: Draft) -> Entry:
    name = spec.section("params").text("command_name")
    command = task.config.section("commands").section(name)
    kind, ranges = python_name(command, "class_type")[1], command.section("ranges").tree.keys()
    if kind == "UniformPoseCommand":
        return arms.goal_term(task, command, spec, found)
    if kind == "MotionCommand" and command.has("anchor_body_name"):
        every = task.joints.order
        return term("motion_command", *common_options(spec)[:2], joints=None if every == driven else every)
    axes = {"lin_vel_x", "lin_vel_y", "ang_vel_z"}
    if kind != "NormalVelocityCommand" and not axes <= ranges <= axes | {"heading"}:
        return term(which_term(f"the command {name}"))
    found.commands = command_ranges(command)
    return term("command", *common_options(spec)[:2])


def _phase(task: Task, name: str, spec: Config) -> Entry:
    params = spec.section("params")
    # Projects built on mjlab stop the clock when the robot is told to stand.
    standing = STANDING_BELOW if params.has("command_name") else None
    entry = term(
        "phase", *common_options(spec)[:2], period=params.positive("period"), standing_below=standing
    )
    zero = f", and 0 under a command of {standing:g}" if standing else ""
    return assumed(entry, f"`{name}` is the sine and cosine of the episode's clock{zero}.")


def _isaac_imu(task: Task, name: str, spec: Config) -> Entry:
    sensor = task.scene.section(str(spec.section("params").section("asset_cfg").tree.get("name", "imu")))
    link, offset = sensor.text("prim_path").rpartition("/")[2], sensor.section("offset")
    # Isaac Lab 3 writes xyzw. What is no rotation in one order is half a turn in the other.
    start = task.robot.section("init_state").tree.get("rot")
    unturned = [0, 0, 0, 1] if start == [0, 0, 0, 1] else [1, 0, 0, 0]
    turned = offset.has("rot") and offset.numbers("rot", 4) != unturned
    on_base = link in task.body.links and not task.body.joints_above(link)
    if turned or not (on_base and is_level(pose_on_base(task.body, link))):
        return term(which_term(f"{name}, from an IMU on {link} that may be turned against the base"))
    if name == "imu_lin_acc" and sensor.has("gravity_bias") and not any(sensor.numbers("gravity_bias")):
        return term(which_term(f"{name}, without gravity"))
    return term(_OF_AN_IMU[name], *common_options(spec)[:2])


def _height_scan(task: Task, spec: Config, found: Draft) -> Entry:
    params, (scale, clip, _) = spec.section("params"), common_options(spec)
    if task.mjlab:
        name = params.text("sensor_name")
        sensors = [each for each in task.scene.items("sensors") if each.tree.get("name") == name]
        sensor = sensors[0] if sensors else task.scene.section(name)
        pattern, link = sensor.section("pattern"), sensor.tree.get("frame")
        link = link.get("name") if isinstance(link, dict) else None
    else:
        sensor = task.scene.section(params.section("sensor_cfg").text("name"))
        pattern, link = sensor.section("pattern_cfg"), sensor.text("prim_path").rpartition("/")[2]
    alignment = "yaw" if sensor.flag("attach_yaw_only") else sensor.tree.get("ray_alignment")
    if alignment not in ("yaw", "world") or not (pattern.has("size") and pattern.has("resolution")):
        return term(which_term("height_scan, whose rays are no level grid"))
    options: Tree = {"frame": "world"} if alignment == "world" else {}
    if link in task.body.links and (above := task.body.joints_above(link)):
        options["at"] = task.body.all_joints[above[-1]].origin.round(4).tolist()
        found.warnings.append(f"The height scan was trained from {link}. Here it moves with the base.")
    grid: Tree = {"size": pattern.numbers("size", 2), "resolution": pattern.positive("resolution")}
    grid["ordering"] = str(pattern.tree.get("ordering") or "xy")
    if any(centre := sensor.section("offset").numbers("pos", 3, default=0)[:2]):
        grid["centre"] = centre
    sides = zip(pattern.numbers("size", 2), centre, strict=True)
    found.height_scan_reach = math.hypot(*(side / 2 + abs(shift) for side, shift in sides))
    offset = params.numbers("offset", default=0.0 if task.mjlab else 0.5)[0]
    # The training subtracts its offset before it clips, and a contract afterwards.
    limits = [round(each + offset, 7) if math.isfinite(each) else each for each in clip]
    return term("height_scan", scale, limits, grid=grid, offset=offset or None, **options)


def _entry(task: Task, name: str, spec: Config, driven: list[str], found: Draft) -> Entry | None:
    params, (scale, clip, _) = spec.section("params"), common_options(spec)
    if name in ("imu_ang_vel", "imu_projected_gravity", "imu_lin_acc"):
        return _isaac_imu(task, name, spec)
    if name == "object_position_in_robot_root_frame":
        return arms.object_term(task, spec, found)
    if not task.is_robot(params.section("asset_cfg"), "name"):
        return None
    if name in _OF_THE_BASE:
        ours, options = _OF_THE_BASE[name]
        return term(ours, scale, clip, **options, at=_centre_of_mass(task) if "lin_" in name else None)
    if name in ("motion_anchor_ori_b", "motion_anchor_pos_b"):
        return term(CLIP_TERMS[name], scale, clip)
    if name in _OF_JOINTS:
        return _of_joints(task, name, spec, driven, found)
    if name == "builtin_sensor" and (sensor := params.text("sensor_name").rpartition("/")[2]) in _OF_AN_IMU:
        return imu_term(_OF_AN_IMU[sensor], task.body, [sensor], scale, clip)
    if name == "root_quat_w" and not params.flag("make_quat_unique"):
        order = task.quaternion_order() or question("wxyz up to Isaac Lab 2, and xyzw from 3.")
        return term("orientation", scale, clip, order=order)
    if name == "last_action" and not (params.has("action_name") and len(_action_terms(task)) > 1):
        return term("last_action", scale, clip)
    if name == "generated_commands":
        return _command(task, spec, driven, found)
    if name in ("gait_phase", "phase") and params.has("period"):
        return _phase(task, name, spec)
    return _height_scan(task, spec, found) if name == "height_scan" else None


def _action_terms(task: Task) -> dict[str, Config]:
    return task.config.section("actions").sections()


def _with(entry: Entry, **keys: Any) -> Entry:
    return entry._replace(value=entry.value | keys) if isinstance(entry, Commented) else entry | keys


def _specs(group: Config) -> dict[str, Config]:
    return (group.section("terms") if group.has("terms") else group).sections()


def is_by_frame(group: Config) -> bool:
    """Terms that keep their history unflattened are joined frame by frame, unless along that history."""
    holders = [group] if group.has("history_length") else _specs(group).values()
    stacked = [common_options(each)[2] and not each.flag("flatten_history_dim", True) for each in holders]
    return any(stacked) and group.numbers("concatenate_dim", default=-1) not in ([0], [-2])


def terms_of(task: Task, group: Config, driven: list[str], found: Draft) -> list[Entry]:
    terms = []
    for label, spec in _specs(group).items():
        module, name = python_name(spec, "func")
        entry = None if spec.has("modifiers") else _entry(task, name, spec, driven, found)
        if entry is None:
            modified = ", with its modifiers" if spec.has("modifiers") else ""
            entry = term(which_term(f"{label} ({module}.{name}){modified}"))
        elif isinstance(entry, dict) and not is_of_a_framework(module):
            entry = assumed(entry, f"{module}.{name} does what other functions of that name do.")
        if (lag := spec.numbers("delay_min_lag", default=0)[0]) > 0:
            late = f"In training, `{label}` came at least {lag:g} ticks late"
            found.warnings.append(f"{late}. The contract adds no delay to the sensor's own.")
        # A group's length replaces those of its terms.
        frames = common_options(spec if group.tree.get("history_length") is None else group)[2]
        terms.append(_with(entry, history=frames) if frames else entry)
    return terms
