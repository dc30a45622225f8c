"""The table of observation terms."""

from collections.abc import Callable

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.policy import body_terms, world_terms
from sim2real_ros.policy.arm import terms as arm_terms
from sim2real_ros.policy.term_types import TermContext, TermReader
from sim2real_ros.policy.tracking import terms as clip_terms
from sim2real_ros.policy.vision import camera
from sim2real_ros.robot.cameras import camera_sensor
from sim2real_ros.robot.cell.parts import TASK_GOAL, WRENCH, sensor_of

ENTRY_POINTS = "sim2real_ros.terms"
SENSORS = ("joint_states", "imu", "odom", "scan", "camera", "height_map", "pose", "goal", "path", "operator")

# Each term's builder, and the options that it takes besides the common ones.
BUILT_IN: dict[str, tuple[Callable[[TermContext], TermReader], tuple[str, ...]]] = {
    "command": (body_terms.command, ("axes",)),
    "gravity": (body_terms.gravity, ()),
    "orientation": (body_terms.orientation, ("order",)),
    "angular_velocity": (body_terms.angular_velocity, ("frame",)),
    "linear_velocity": (body_terms.linear_velocity, ("frame", "at")),
    "linear_acceleration": (body_terms.linear_acceleration, ()),
    "joint_position": (body_terms.joint_position, ("joints", "zeroed", "relative")),
    "joint_velocity": (body_terms.joint_velocity, ("joints", "zeroed")),
    "joint_effort": (body_terms.joint_effort, ("joints", "zeroed")),
    "last_action": (body_terms.last_action, ()),
    "phase": (
        body_terms.phase,
        ("period", "start", "standing_below", "standing_at", "shifts", "cosine_first"),
    ),
    "constant": (body_terms.constant, ("values",)),
    "encoder": (body_terms.encoder, ()),
    "estimates": (body_terms.estimates, ("names",)),
    "base_action": (body_terms.base_action, ()),
    "scan": (world_terms.scan, ("count", "angles", "max_range")),
    "camera": (camera.camera, camera.OPTIONS),
    "height_scan": (world_terms.height_scan, ("grid", "at", "frame", "max_range")),
    "goal": (world_terms.goal, ("form",)),
    "path": (world_terms.path, ("count", "spacing")),
    "tool_pose": (arm_terms.tool_pose, arm_terms.POSE_OPTIONS),
    "goal_pose": (arm_terms.goal_pose, arm_terms.POSE_OPTIONS),
    "object_pose": (arm_terms.object_pose, ("object", *arm_terms.POSE_OPTIONS)),
    "wrench": (arm_terms.wrench, ()),
    "gripper": (arm_terms.gripper, ()),
    "joint_error": (arm_terms.joint_error, ("joints",)),
    "motion_command": (clip_terms.motion_command, ("joints",)),
    "motion_joint_position": (clip_terms.motion_joint_position, ("joints",)),
    "motion_joint_velocity": (clip_terms.motion_joint_velocity, ("joints",)),
    "motion_anchor_orientation": (clip_terms.motion_anchor_orientation, ()),
    "motion_anchor_position": (clip_terms.motion_anchor_position, ()),
    "motion_frame": (clip_terms.motion_frame, ()),
}
_COMMON_OPTIONS = ("term", "clip", "offset", "scale", "history", "input")


def has_no_memory(term: str) -> bool:
    """Reading it once more changes nothing, and costs little. An installed term may keep a filter's state."""
    return term in BUILT_IN and BUILT_IN[term][0].__module__ == body_terms.__name__


def build_term(context: TermContext) -> TermReader:
    spec = context.spec
    if spec.term not in BUILT_IN:
        return _build_installed_term(context)
    build, options = BUILT_IN[spec.term]
    for option in spec.__struct_fields__:
        if option not in _COMMON_OPTIONS + options and getattr(spec, option) is not None:
            raise InputError(f"{context.where}: the term `{spec.term}` takes no `{option}`. Remove it.")
    return build(context)


def _build_installed_term(context: TermContext) -> TermReader:
    # Imported here, as it costs each runner memory, and few need it.
    from importlib.metadata import entry_points

    name, where = context.spec.term, context.where
    installed = {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        raise InputError(f"{where}: `{name}` is not a known term. {suggest(name, [*BUILT_IN, *installed])}")
    try:
        reader = TermReader(*installed[name].load()(context))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{where}: the term `{name}` failed to start: {error!r}. Fix its code.") from error
    robot = context.robot
    known = (*SENSORS, TASK_GOAL, *filter(robot.topic, [WRENCH]), *map(sensor_of, robot.settings.objects))
    known += tuple(map(camera_sensor, robot.settings.cameras))
    for sensor in reader.sensors:
        if sensor not in known:
            raise InputError(f"{where}: `{name}` reads the sensor `{sensor}`. {suggest(sensor, known)}")
    return reader
