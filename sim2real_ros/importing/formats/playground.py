"""MuJoCo Playground's joystick tasks. Its export says nothing, so the task's MJCF and config.json must."""

from typing import NamedTuple

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, action_group, rate_of, term
from sim2real_ros.importing.formats import bare
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.imu import imu_term
from sim2real_ros.importing.joint_orders import JointOrder, plausible_orders
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Commented, Tree, Value, assumed, by_joint, question

TITLE = "MuJoCo Playground"
_GYROS, _VELOCIMETERS = ("gyro", "gyro_pelvis"), ("local_linvel", "local_linvel_pelvis")
# The values of an observation besides three for each joint.
_WITHOUT_CLOCK, _WITH_CLOCK = 12, 16
_GIVE_JSON = "or give the task's config.json with --config"
_GIVE_SCENE = "or give the task's scene XML as --model or --config"


class _Task(NamedTuple):
    name: str
    action_scale: float
    # Whether its clock stops while the robot is told to stand.
    stands: bool = False


# By the numbers of observations and actions.
_TASKS = {
    (48, 12): _Task("Go1Joystick", 0.5),
    (52, 12): _Task("BerkeleyHumanoidJoystick", 0.5),
    (85, 23): _Task("T1Joystick", 1.0, stands=True),
    (103, 29): _Task("G1Joystick", 0.5),
    (112, 32): _Task("ApolloJoystick", 0.5, stands=True),
}


def recognises(config: Config) -> bool:
    return {"ctrl_dt", "sim_dt", "episode_length"} <= config.tree.keys()


def exported_it(sources: Sources) -> bool:
    """These are the names that its notebook for ONNX gives."""
    network = sources.network
    return bool(network and [*network.inputs, *network.outputs] == ["obs", "continuous_actions"])


def _trained(sources: Sources) -> Body:
    return sources.training_body or sources.body


def joint_orders(sources: Sources) -> list[JointOrder]:
    body = _trained(sources)
    if body.mjcf and body.mjcf.actuators:
        sources.body.require(list(body.mjcf.actuators), f"{body.path}: the actuators")
        return [JointOrder(list(body.mjcf.actuators), f"the order of the actuators in {body.path.name}")]
    return plausible_orders(body)


def _observations(sources: Sources, joints: list[str], task: _Task | None) -> Commented:
    body = _trained(sources)
    # Actions go by actuator, and positions by joint.
    seen = [name for name in body.depth_first() if name in joints] if body.mjcf else joints
    own = [
        term(name, joints=None if seen == joints else seen) for name in ("joint_position", "joint_velocity")
    ]
    base = [imu_term("linear_velocity", body, _VELOCIMETERS), imu_term("angular_velocity", body, _GYROS)]
    base.append(imu_term("gravity", body, _GYROS))
    rest = (sources.inputs or 0) - 3 * len(joints)
    if rest == _WITHOUT_CLOCK:
        return assumed([*base, *own, term("last_action"), term("command")], "as in the Go1's joystick task.")
    if rest != _WITH_CLOCK:
        return bare.observations(sources.inputs or 0, len(joints))
    clock = term("phase", period=round(1 / 1.5, 6), shifts=[0.0, 0.5], cosine_first=True)
    clock |= {"standing_below": 0.01, "standing_at": 0.5} if task and task.stands else {}
    why = "as in the humanoids' joystick tasks, with a gait of 1.5 Hz, which they all train for."
    return assumed([*base, term("command"), *own, term("last_action"), clock], why)


def _mechanics(sources: Sources, config: Config, joints: list[str]) -> Draft:
    found, body = Draft(TITLE, {}), _trained(sources)
    if body.mjcf:
        keyframes, actuators = body.mjcf.keyframes, body.mjcf.actuators
        # The tasks whose scene has both start from the first.
        if name := next((each for each in ("knees_bent", "home") if each in keyframes), None):
            found.pose = {joint: keyframes[name].pose[joint] for joint in joints}
        if all(joint in actuators and actuators[joint].kp for joint in joints):
            found.kp = {joint: actuators[joint].kp for joint in joints}
            # On a robot, the drive's kd does what the joint's own damping did in training.
            found.kd = {joint: actuators[joint].kd + body.joints[joint].damping for joint in joints}
        found.armature = {joint: body.joints[joint].armature for joint in joints}
    if config.has("Kp") and config.has("Kd"):
        found.kp, found.kd = (config.by_name(key, joints) for key in ("Kp", "Kd"))
    found.passive_damping = dict.fromkeys(found.kd, 0.0)
    for key, axis in (("lin_vel_x", "vx"), ("lin_vel_y", "vy"), ("ang_vel_yaw", "wz")):
        if config.has(key):
            lowest, highest = config.numbers(key, 2)
            found.commands[axis] = lowest, highest
    return found


def _control_ranges(body: Body, joints: list[str]) -> Tree:
    """MuJoCo clips each target to its actuator's range, and policies learn to rely on that."""
    actuators = body.mjcf.actuators if body.mjcf else {}
    ranges = {name: e.control_range for name, e in actuators.items() if name in joints and e.kp}
    if not any(ranges.values()):
        return {}
    ends = [{name: round((ranges.get(name) or (-1e9, 1e9))[end], 7) for name in joints} for end in (0, 1)]
    return {"target_min": ends[0], "target_max": ends[1]}


def _rate(config: Config, is_joystick: bool) -> Value:
    if config.tree:
        return rate_of(config.positive("ctrl_dt"))
    return (
        assumed(50.0, "as in its joystick tasks.")
        if is_joystick
        else question(f"1 / `ctrl_dt`, {_GIVE_JSON}.")
    )


def _scale(config: Config, task: _Task | None) -> Value:
    if config.has("action_scale"):
        return config.number("action_scale")
    if task:
        return assumed(task.action_scale, f"the default of {task.name}, whose sizes the model has.")
    return question(f"the task's `action_scale`, {_GIVE_JSON}.")


def draft(sources: Sources, order: list[str]) -> Draft:
    config = sources.configs[0] if sources.configs else Config({}, "")
    joints, task = order[: sources.outputs], _TASKS.get((sources.inputs or 0, sources.outputs or 0))
    found, observations = _mechanics(sources, config, joints), _observations(sources, joints, task)
    is_joystick = isinstance(observations.value, list)
    values: Tree = {"scale": _scale(config, task)}
    for key, gains in (("kp", found.kp), ("kd", found.kd)):
        values[key] = gains or question(f"{key} in training, {_GIVE_SCENE}.")
    if not is_joystick:
        values["relative_to"] = question("default_pose or current_pose, as the task's `step` has it.")
    values |= _control_ranges(_trained(sources), joints)
    pose = by_joint(joints, list(found.pose.values())) if found.pose else None
    found.contract = {
        "rate": _rate(config, is_joystick),
        "joints": joints,
        "default_pose": question(f"the task's keyframe, {_GIVE_SCENE}.") if pose is None else pose,
        "observations": observations,
        "actions": [action_group("position", joints, joints, **values)],
    }
    return found
