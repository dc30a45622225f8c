"""Whether a ros2_control controller takes our commands, and stops when they do. Known from its parameters.

The rules follow ros2_controllers 4.42 (Jazzy).
"""

from collections.abc import Iterator
from typing import NamedTuple

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import CommandType

Value = bool | int | float | str | list[str]
# Every controller has these two, and hardly any other node.
_OF_ANY_CONTROLLER = ("update_rate", "is_async")
_TIMEOUTS = ("cmd_timeout", "cmd_vel_timeout", "reference_timeout")
_FOR_VELOCITIES = ("allow_integration_in_goal_trajectories", "allow_nonzero_velocity_at_trajectory_end")
PARAMETERS = (
    *_OF_ANY_CONTROLLER,
    *_TIMEOUTS,
    *_FOR_VELOCITIES,
    *("joints", "interface_name", "command_interfaces", "allow_partial_joints_goal", "constraints.goal_time"),
    *("joint", "interface_names", "interpolation_method", "open_loop_control"),
    *("gains.*.p", "gains.*.ff_velocity_scale"),
)
USUAL_TIMEOUT = 0.25


class Problem(NamedTuple):
    what: str
    fix: str


class Controller(NamedTuple):
    # The node's full name, and the form of its command topic.
    name: str
    form: CommandType
    parameters: dict[str, Value]

    def names(self, key: str) -> list[str]:
        value = self.parameters.get(key)
        return value if isinstance(value, list) else []

    def number(self, key: str) -> float:
        value = self.parameters.get(key)
        return float(value) if isinstance(value, int | float) else 0.0

    @property
    def joints(self) -> list[str]:
        return self.names("joints") or [str(each) for each in [self.parameters.get("joint")] if each]

    @property
    def interface(self) -> str:
        """Of a forward controller. Empty for any other."""
        return str(self.parameters.get("interface_name") or " and ".join(self.names("interface_names")))

    @property
    def is_recognized(self) -> bool:
        return bool(self.interface or self.timeout_key) and not self.parameters.keys().isdisjoint(
            (*_OF_ANY_CONTROLLER, "interface_name", "interface_names", "command_interfaces")
        )

    @property
    def timeout_key(self) -> str | None:
        return next((key for key in _TIMEOUTS if key in self.parameters), None)

    @property
    def timeout(self) -> float | None:
        """Seconds of silence until it stops. None: never."""
        if (key := self.timeout_key) is None:
            return None
        seconds = self.number(key)
        # The tricycle controller counts whole milliseconds.
        if key == "cmd_vel_timeout" and isinstance(self.parameters[key], int):
            return seconds / 1000
        if key == "cmd_timeout":
            # Otherwise the trajectory controller switches it off, with only a warning.
            return seconds if seconds > self.number("constraints.goal_time") else None
        # Here 0 uses each command once.
        return seconds if seconds > 0 or key == "reference_timeout" else None


def holds_a_position(controller: Controller, robot: Robot) -> bool:
    """Keeping the last target is then a stop, and no time-out is needed."""
    sent = robot.settings.command.interface or "position"
    return controller.form in ("float_array", "joint_trajectory") and sent == "position"


def switched_off_for_velocities(controller: Controller) -> list[str]:
    """The parameters without which a trajectory controller refuses a stream of velocities."""
    return [key for key in _FOR_VELOCITIES if not controller.parameters.get(key)]


def without_gains(controller: Controller, sent: str) -> tuple[str, list[str]]:
    """A gain, and the joints that would get no output for want of it. A trajectory controller's are 0."""
    output = controller.names("command_interfaces")
    if output != ["effort"] and (output != ["velocity"] or controller.parameters.get("open_loop_control")):
        return "p", []
    gain = "ff_velocity_scale" if output == [sent] else "p"
    return gain, [each for each in controller.joints if not controller.number(f"gains.{each}.{gain}") > 0]


def problems(controller: Controller, robot: Robot) -> Iterator[Problem]:
    if controller.form == "float_array":
        yield from _of_forwarding(controller, robot)
    elif controller.form == "joint_trajectory":
        yield from _of_trajectories(controller, robot)
    if not holds_a_position(controller, robot):
        yield from _of_timeout(controller, robot)


def _of_forwarding(controller: Controller, robot: Robot) -> Iterator[Problem]:
    name, sent, joints = controller.name, robot.settings.command.interface, controller.joints
    if controller.interface not in ("", sent):
        what = f"{name} takes {controller.interface}, and `command.interface` is {sent}"
        yield Problem(what, "Use the controller for the interface that the policy commands")
    if joints and joints != (ours := list(robot.outlets[0].joints)):
        what = f"{name} goes by the order {', '.join(joints)}, and {robot.path.name} by another"
        yield Problem(what, f"Give it `joints: [{', '.join(ours)}]`")


def _of_trajectories(controller: Controller, robot: Robot) -> Iterator[Problem]:
    name, sent, joints = controller.name, robot.settings.command.interface, controller.names("joints")
    ours = robot.outlets[0].joints
    if foreign := [joint for joint in ours if joints and joint not in joints]:
        yield Problem(
            f"{name} would refuse each trajectory for {foreign[0]}", "Add that joint to its `joints`"
        )
    elif len(joints) > len(ours) and not controller.parameters.get("allow_partial_joints_goal"):
        what = f"{name} has more joints than {robot.path.name}, and would refuse each trajectory"
        yield Problem(what, "Give it `allow_partial_joints_goal: true`")
    if controller.parameters.get("interpolation_method") == "none":
        what = f"with `interpolation_method: none`, {name} would not follow trajectories of one point"
        yield Problem(what, "Give it `interpolation_method: splines`")
    gain, lacking = without_gains(controller, sent or "position")
    if lacking:
        value = "1.0" if gain != "p" else "a value above 0"
        yield Problem(
            f"{name} would put out 0 for {lacking[0]}", f"Set its `gains.{lacking[0]}.{gain}` to {value}"
        )
    if sent == "effort":
        what = f"{name} refuses a trajectory of efforts with no positions"
        yield Problem(what, "Command efforts through a driver that has a time-out; see docs/ros2_control.md")
    if sent == "velocity" and (off := switched_off_for_velocities(controller)):
        fix = " and ".join(f"`{key}: true`" for key in off)
        yield Problem(f"{name} would refuse each trajectory of velocities", f"Give it {fix}")


def _of_timeout(controller: Controller, robot: Robot) -> Iterator[Problem]:
    name, key, stated = controller.name, controller.timeout_key, robot.settings.command.timeout
    wanted = stated or USUAL_TIMEOUT
    if key is None:
        sent = robot.settings.command.interface
        what = f"{name} has no time-out: if the supervisor died, it would keep the last {sent} for good"
        fix = "Add a time-out to the hardware's own driver, and command that; see docs/ros2_control.md"
        if sent == "velocity":
            fix = (
                "Use joint_trajectory_controller with `command_interfaces: [velocity]` and "
                f"`cmd_timeout: {wanted}`, and `command.type: joint_trajectory`; see docs/ros2_control.md"
            )
        yield Problem(what, fix)
    elif controller.timeout is None:
        also = ", and a `constraints.goal_time` below that" * (key == "cmd_timeout")
        what = f"the time-out of {name} is off: if the supervisor died, it would keep the last velocity"
        yield Problem(what, f"Give it `{key}: {wanted}`{also}")
    elif stated and controller.timeout > stated * 1.001:
        what = f"{name} stops after {controller.timeout:g} s, and `command.timeout` says {stated:g}"
        yield Problem(what, f"Lower its `{key}`, or correct {robot.path.name}")


def limp_stop(robot: Robot) -> Problem | None:
    """With efforts alone on the wire, a stop is only what the robot file's gains make of it."""
    if robot.settings.command.interface != "effort" or robot.takes_gains or not robot.kind.commanded_joints:
        return None
    limp = (robot.safe_kd == 0) & (robot.driver_kd == 0)
    if not limp.any():
        return None
    what = f"a stop would be zero torque on {robot.joints[limp.argmax()]}, as only efforts are sent"
    return Problem(what, f"Set `safe_command.kd` in {robot.path.name}, or `command.kd` if the driver damps")
