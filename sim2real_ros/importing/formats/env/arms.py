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
_ORDER = "wxyz up to Isaac Lab 2, and xyzw from 3."


def _tool(task: Task, spec: Config, found: Draft) -> None:
    """An action's tool, which may be off its link, comes before a command's."""
    link, offset, order = spec.text("body_name"), spec.section("body_offset"), task.quaternion_order()
    known = link in task.body.links
    tool: Tree = {"link": link if known else question(f"which link of {task.body.path.name} is `{link}`?")}
    if offset.has("pos") and any(xyz := offset.numbers("pos", 3)):
        tool["xyz"] = xyz
    if offset.has("rot") and order and any(rpy := quat2euler(offset.numbers("rot", 4))):
        tool["rpy"] = [round(each, 7) for each in rpy]
    found.arm.setdefault("tool", tool)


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


def gripper_action(task: Task, spec: Config, joints: list[str], found: Draft, gains: Tree) -> Tree:
    ends = (task.joints.values(spec, f"{end}_command_expr", joints, 0.0) for end in ("open", "close"))
    opened, closed = (by_joint(joints, [end[name] for name in joints]) for end in ends)
    found.arm["gripper"] = {"joints": joints, "open": opened, "closed": closed}
    return action_group("gripper", joints, joints, threshold=0.0) | gains


def object_term(task: Task, spec: Config, found: Draft) -> Tree:
    name = str(spec.section("params").section("object_cfg").tree.get("name") or "object")
    start = task.scene.section(name).section("init_state").numbers("pos", 3, default=0)
    base = task.robot.section("init_state").numbers("pos", 3, default=0)
    found.objects[name] = [round(ours - its, 6) for ours, its in zip(start, base, strict=True)]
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
        cubes = {name: {"box": [_CUBE] * 3, "position": place} for name, place in found.objects.items()}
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
