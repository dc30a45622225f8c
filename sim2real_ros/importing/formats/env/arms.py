"""What a task says of an arm: its tool and gripper, its objects, and the goals that it was trained on."""

from transforms3d.euler import quat2euler

from sim2real_ros.importing import yaml_text
from sim2real_ros.importing.draft import Draft, action_group, term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env.task import Task, python_name
from sim2real_ros.importing.formats.manager_terms import common_options
from sim2real_ros.importing.yaml_text import Commented, Tree, Value, assumed, by_joint, compact, question

BY_TOOL, BY_GRIPPER = "DifferentialInverseKinematicsAction", "BinaryJointPositionAction"
TASK_FILE = "task.yaml"
_NEAR, _ALIGNED, _CUBE, _TOOL_SPEED = 0.05, 0.35, 0.04, 1.0
_UNTURNED = (1.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)
_ORDER = "wxyz up to Isaac Lab 2, and xyzw from 3."


def _tool(task: Task, spec: Config, found: Draft) -> None:
    """An action's tool, which may be off its link, comes before a command's."""
    link, offset, order = spec.text("body_name"), spec.section("body_offset"), task.quaternion_order()
    known = link in task.body.links
    tool: Tree = {"link": link if known else question(f"which link of {task.body.path.name} is `{link}`?")}
    if offset.has("pos") and any(xyz := offset.numbers("pos", 3)):
        tool["xyz"] = xyz
    if offset.has("rot") and (turn := tuple(offset.numbers("rot", 4))) != _unturned(task):
        rpy = [round(each, 7) for each in quat2euler(turn)]
        tool["rpy"] = (
            rpy if order else question(f"the roll, pitch and yaw of {list(turn)}, which is {_ORDER}")
        )
    found.arm.setdefault("tool", tool)


def _base_rotation(task: Task) -> tuple[float, ...]:
    start = task.robot.section("init_state")
    return tuple(start.numbers("rot", 4)) if start.has("rot") else _UNTURNED[0]


def _unturned(task: Task) -> tuple[float, ...]:
    return _base_rotation(task) if _base_rotation(task) in _UNTURNED else _UNTURNED[0]


def _aim(command: Config, found: Draft) -> None:
    """A command's goal is for its body, whatever the action's tool is."""
    tool, body = found.arm["tool"], command.text("body_name")
    assert isinstance(tool, dict)
    if isinstance(tool["link"], str) and tool["link"] != body:
        tool["goal_xyz"] = question(f"the goals are for `{body}`. Where is it in the frame of `link`?")
    elif "xyz" in tool:
        tool["goal_xyz"] = [0, 0, 0]
    if "rpy" in tool:
        found.warnings.append(
            f"The goals are for the axes of `{body}`, not the tool's. Remove `angle` from {TASK_FILE}."
        )


def tool_action(task: Task, spec: Config, found: Draft, gains: Tree) -> Tree:
    controller, order = spec.section("controller"), task.quaternion_order()
    is_a_step, turns = controller.flag("use_relative_mode"), controller.text("command_type") == "pose"
    axes: Value = ["x", "y", "z", *(["rx", "ry", "rz"] if is_a_step else ["qw", "qx", "qy", "qz"]) * turns]
    if turns and not is_a_step and order is None:
        axes = question(f"x, y, z, and then qw, qx, qy, qz in the training's order: {_ORDER}")
    _tool(task, spec, found)
    keys: Tree = {"type": "tool", "axes": axes, "relative_to": "current_pose" if is_a_step else "zero"}
    keys |= {"scale": compact(spec.numbers("scale", default=1))} | (
        {} if turns else {"orientation_weight": 0}
    )
    if spec.has("clip"):
        keys["action_min"] = keys["action_max"] = question(
            "the training clips the scaled action. Give its range."
        )
    return keys | gains


def gripper_action(
    task: Task,
    spec: Config,
    joints: list[str],
    found: Draft,
    gains: Tree,
    clip: tuple[dict[str, float], dict[str, float]] | None,
) -> Tree:
    ends = [task.joints.values(spec, f"{end}_command_expr", joints, 0.0) for end in ("open", "close")]
    if clip:
        ends = [{name: min(max(end[name], clip[0][name]), clip[1][name]) for name in joints} for end in ends]
    opened, closed = (by_joint(joints, [end[name] for name in joints]) for end in ends)
    found.arm["gripper"] = {"joints": joints, "open": opened, "closed": closed}
    return action_group("gripper", joints, joints, threshold=0.0) | gains


def _reset_ranges(task: Task, name: str) -> Config:
    for event in task.config.section("events").sections().values():
        params = event.section("params")
        is_reset = python_name(event, "func")[1] == "reset_root_state_uniform"
        if is_reset and params.section("asset_cfg").tree.get("name") == name:
            return params.section("pose_range")
    return Config({}, name)


def object_term(task: Task, spec: Config, found: Draft) -> Tree:
    name = str(spec.section("params").section("object_cfg").tree.get("name") or "object")
    start = task.scene.section(name).section("init_state").numbers("pos", 3, default=0)
    base = task.robot.section("init_state").numbers("pos", 3, default=0)
    spreads = _reset_ranges(task, name)

    def drawn(axis: str, middle: float) -> Value:
        return compact([round(middle + each, 6) for each in spreads.numbers(axis, 2, default=0)])

    found.objects[name] = {
        "position": [drawn(axis, ours - its) for axis, ours, its in zip("xyz", start, base, strict=True)],
        "rpy": [drawn(axis, 0.0) for axis in ("roll", "pitch", "yaw")],
    }
    if _base_rotation(task) not in _UNTURNED:
        found.warnings.append(
            f"The robot's base is turned, and {TASK_FILE} has `{name}` in the world's axes. Correct it."
        )
    return term("object_pose", *common_options(spec)[:2], object=name, rotation="none")


def goal_term(task: Task, command: Config, spec: Config, found: Draft) -> Tree:
    found.goal_command = command
    order = task.quaternion_order() or question(_ORDER)
    return term(
        "goal_pose", *common_options(spec)[:2], order=order, unique=command.flag("make_quat_unique") or None
    )


def _scenario(command: Config, found: Draft, seconds: float) -> Tree:
    ranges = command.section("ranges")
    position, rpy = (
        [compact([round(each, 7) for each in ranges.numbers(key, 2)]) for key in keys]
        for keys in (("pos_x", "pos_y", "pos_z"), ("roll", "pitch", "yaw"))
    )
    wanted: Tree = {"condition": "tool_at", "tolerance": _NEAR, "angle": _ALIGNED}
    why, scenario = "the tool must end so near to the goal, in m and rad.", Tree(format=1, name="task")
    if found.objects:
        wanted = {"condition": "object_in", "object": next(iter(found.objects)), "tolerance": _NEAR}
        cubes = {name: {"box": [_CUBE] * 3} | place for name, place in found.objects.items()}
        scenario["objects"] = assumed(
            cubes, "small cubes stand for the training's assets, which were not read."
        )
        why = "the object must end so near to the goal, in m."
    goal = Commented({"position": position, "rpy": rpy}, "The ranges of the training.")
    keys: Tree = {"goal": goal, "success": assumed([wanted], why), "within": seconds, "at_end": True}
    return scenario | {"duration": 5 * (seconds + 1), "task": keys | {"repeat": True}}


def finish(task: Task, found: Draft) -> None:
    """Adds the arm to the robot file, with a scenario of the training's goals."""
    robot, command = Tree(), found.goal_command
    if command and python_name(command, "class_type")[1] == "UniformPoseCommand":
        _tool(task, command, found)
        if not found.objects:
            _aim(command, found)
        seconds = max(command.numbers("resampling_time_range", 2, default=4))
        heading = ["What the policy was trained to do. `check`, `run` and `init` use it."]
        found.files[TASK_FILE] = yaml_text.render(heading, _scenario(command, found, seconds)).encode()
        between = "start_pose" if found.objects else "incumbent"
        why = "each goal is one episode. A canary gives each episode to one policy."
        robot["episodes"] = assumed({"timeout": seconds + 1, "between": between}, why)
        robot["simulation"] = {"scenario": TASK_FILE}
    if found.arm:
        weightless = task.robot.section("spawn").section("rigid_props").flag("disable_gravity")
        why = f"as in training, the driver {'bears' if weightless else 'does not bear'} the arm's weight."
        hazards = "Add the cell's `table`, `workspace` and `keep_out`: see docs/arms.md."
        speed = assumed(_TOOL_SPEED, "m/s. The training had no limit, so the policy asks for jumps.")
        found.arm.setdefault("tool", {"link": question("the link that carries the tool.")})
        robot["arm"] = Commented(
            found.arm | {"compensates_gravity": assumed(weightless, why), "tool_speed": speed}, hazards
        )
    if found.objects:
        robot["objects"] = Commented({name: {} for name in found.objects}, "Each is read from objects/NAME.")
    found.robot += [robot] * bool(robot)
