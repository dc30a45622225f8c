"""What the link's process is told: the robot file's `driver.params`, checked and resolved."""

import re
from collections.abc import Sequence
from typing import Annotated

import msgspec

from sim2real_ros.drivers.unitree.messages import FAMILIES, FamilyName
from sim2real_ros.drivers.unitree.models import MODELS, Model, ModelName, model_with, other_variants
from sim2real_ros.drivers.unitree.remote import BUTTONS, mask_of
from sim2real_ros.files.errors import suggest
from sim2real_ros.files.schema import NonNegative, Positive, Section, Vector
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import PerJoint
from sim2real_ros.robot.names import ROS_NAME
from sim2real_ros.robot.time import SECOND, nanoseconds

LOOPBACK = "lo"
_LEAST_STATE_RATE, _MOST_STATE_RATE = 100.0, 500.0


class Params(Section, frozen=True, kw_only=True):
    """docs/unitree.md describes each."""

    interface: str
    domain: Annotated[int, msgspec.Meta(ge=0, le=232)] = 0
    model: ModelName | None = None
    family: FamilyName | None = None
    motors: list[str | None] | None = None
    motor_mode: PerJoint = 1.0
    motion_switcher: bool = True
    stop_button: tuple[str, ...] = ("L2", "B")
    require_remote: bool = False
    stick_speeds: tuple[NonNegative, NonNegative, NonNegative] = (0.8, 0.5, 1.0)
    stick_timeout: Positive = 3.0
    odometry: str | None = None
    state_rate: Annotated[float, msgspec.Meta(ge=1, le=_MOST_STATE_RATE)] | None = None


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """Times are in nanoseconds."""

    interface: str
    domain: int
    family: FamilyName
    joints: tuple[str, ...]
    # Of each joint.
    slots: list[int]
    # Indices of joints.
    knees: list[int]
    # For every slot.
    modes: list[int]
    damping: list[float]
    other_variants: list[int]
    motion_switcher: bool
    stop_mask: int
    require_remote: bool
    stick_speeds: Vector
    stick_timeout: int
    odometry: str | None
    state_period: int
    command_timeout: int
    state_timeout: int
    longest_stop: int
    listens_only: bool = False
    # It replaces a link that died while it was writing.
    damps_at_once: bool = False


def _params(robot: Robot) -> Params:
    assert robot.settings.driver
    given, known = robot.settings.driver.params, {e.name: e.type for e in msgspec.structs.fields(Params)}
    for key, value in given.items():
        if key not in known:
            raise robot.error(f"driver.params.{key}", f"is not a known key. {suggest(key, known)}")
        try:
            msgspec.convert(value, known[key])
        except msgspec.ValidationError as error:
            problem = f"is `{value}`. {error}. docs/unitree.md lists the values."
            raise robot.error(f"driver.params.{key}", problem) from error
    if "interface" not in given:
        raise robot.error("driver.params.interface", "is missing. Name the one that the robot is on: eth0.")
    params = msgspec.convert(given, Params)
    if not re.fullmatch(r"[\w.:-]{1,15}", params.interface, re.ASCII):
        raise robot.error("driver.params.interface", f"is `{params.interface}`. Give a name from `ip link`.")
    if params.odometry is not None and not ROS_NAME.fullmatch(f"/{params.odometry}"):
        fix = "Give a DDS topic, such as rt/sportmodestate."
        raise robot.error("driver.params.odometry", f"is `{params.odometry}`. {fix}")
    for button in params.stop_button:
        if button not in BUTTONS:
            raise robot.error("driver.params.stop_button", f"has `{button}`. {suggest(button, BUTTONS)}")
    return params


def _listed(robot: Robot, family: FamilyName, motors: Sequence[str | None]) -> Model:
    names, slots = tuple(name or "" for name in motors), FAMILIES[family].slots
    if len(names) > slots:
        raise robot.error("driver.params.motors", f"has {len(names)} slots. {family} has {slots}.")
    for name in filter(None, names):
        if names.count(name) > 1:
            raise robot.error("driver.params.motors", f"names `{name}` twice. Keep one.")
    # Such as a Go2-W, which lies down as a Go2 does.
    knees = MODELS["go2"].knees
    return Model(family, names, knees=knees if set(knees) <= set(names) else ())


def _model(robot: Robot, params: Params) -> Model:
    if params.motors is None and params.family is None:
        if model := MODELS[params.model] if params.model else model_with(robot.joints):
            return model
        raise robot.error(
            "joints",
            "are not all those of a Go2 or a G1. For some of theirs, add `model: go2` or `model: g1` to "
            "`driver.params`. For another robot, add `family` and `motors`.",
        )
    if params.model or params.motors is None or params.family is None:
        raise robot.error("driver.params", "takes either `model`, or both `family` and `motors`.")
    return _listed(robot, params.family, params.motors)


def _check_robot(robot: Robot, model: Model) -> None:
    imu, odom = robot.settings.imu, robot.settings.odom
    converted_twice = {
        "imu.quaternion_order": imu.quaternion_order == "wxyz",
        "imu.gyro_frame": imu.gyro_frame == "world",
        "odom.velocity_frame": odom.velocity_frame == "world",
    }
    if key := next(filter(converted_twice.get, converted_twice), None):
        raise robot.error(key, "is set, but the Unitree adapter already publishes as ROS does. Remove it.")
    for joint, kd in zip(robot.joints, robot.safe_kd, strict=True):
        if joint not in model.motors:
            hint = suggest(joint, filter(None, model.motors))
            raise robot.error(f"joints.{joint}", f"is in no motor slot of this robot. {hint}")
        if kd <= 0:
            raise robot.error("safe_command.kd", f"is 0 for `{joint}`, so nothing would damp it. Set it.")


def setup_of(robot: Robot, period: int = SECOND // 50, listens_only: bool = False) -> Setup:
    params = _params(robot)
    if not robot.takes_gains:
        raise robot.error(
            "command.type", "carries no gains, and Unitree's motors need them. Use joint_targets."
        )
    model = _model(robot, params)
    _check_robot(robot, model)
    slots, count = [model.motors.index(joint) for joint in robot.joints], FAMILIES[model.family].slots
    # A motor that the robot file leaves out is damped all the time.
    modes, damping = [1] * count, [float(robot.safe_kd.min())] * count
    given = robot.per_joint(params.motor_mode, "driver.params.motor_mode", 1).tolist()
    for slot, mode, kd in zip(slots, given, robot.safe_kd.tolist(), strict=True):
        if mode not in range(1, 256):
            raise robot.error("driver.params.motor_mode", f"has {mode:g}. Give whole numbers from 1 to 255.")
        modes[slot], damping[slot] = int(mode), kd
    rate = params.state_rate or min(max(2 * SECOND / period, _LEAST_STATE_RATE), _MOST_STATE_RATE)
    if nanoseconds(1 / rate) > period:
        raise robot.error(
            "driver.params.state_rate", f"is under the policy's {SECOND / period:g} Hz. Raise it."
        )
    has_knees = set(model.knees) <= set(robot.joints)
    return Setup(
        interface=params.interface,
        domain=params.domain,
        family=model.family,
        joints=robot.joints,
        slots=slots,
        knees=[robot.joints.index(knee) for knee in model.knees] if has_knees else [],
        modes=modes,
        damping=damping,
        other_variants=other_variants(model, robot.joints, whole=params.model is None),
        motion_switcher=params.motion_switcher,
        stop_mask=mask_of(params.stop_button),
        require_remote=params.require_remote,
        stick_speeds=params.stick_speeds,
        stick_timeout=nanoseconds(params.stick_timeout),
        odometry=params.odometry,
        state_period=nanoseconds(1 / rate),
        command_timeout=robot.command_timeout,
        state_timeout=nanoseconds(robot.settings.timing.sensor_timeout),
        longest_stop=nanoseconds(robot.longest_stop),
        listens_only=listens_only,
    )
