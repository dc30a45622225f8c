"""Recognizes Nav2 and ros2_control on a live graph, and says what to write into which file."""

from collections.abc import Iterator
from typing import Any, cast

from rclpy.node import Node

from sim2real_ros.robot import controllers
from sim2real_ros.robot.controllers import USUAL_TIMEOUT, Controller, Value
from sim2real_ros.robot.settings import CommandType
from sim2real_ros.ros import graph
from sim2real_ros.ros.remote_parameters import RemoteParameters
from sim2real_ros.ros.wiring.command_route import has_parameters
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES
from sim2real_ros.wire.sensors import TRANSFORMS

_FORMS = {name: cast(CommandType, form) for form, name in COMMAND_TYPE_NAMES.items()}
_TWIST_FORMS = {name: form for name, form in _FORMS.items() if form.startswith("twist")}
_SUPERVISED, _TELEOPERATION = "cmd_vel_supervised", "cmd_vel_teleop"
_MOST_ASKED = 40


def _parameter_lines(name: str, *settings: str) -> list[str]:
    return [f"  {name}:", "    ros__parameters:", *(f"      {each}" for each in settings)]


class Stacks:
    """Those in the node's namespace."""

    def __init__(self, node: Node) -> None:
        self._node, self._home = node, node.get_namespace().rstrip("/") + "/"
        self._parameters = RemoteParameters(node, (*controllers.PARAMETERS, "robot_base_frame"))
        self._readers: list[tuple[str, Any]] = []

    def _relative(self, name: str) -> str:
        return name.removeprefix(self._home)

    def _has(self, name: str) -> bool:
        return (name, self._node.get_namespace()) in self._node.get_node_names_and_namespaces()

    def refresh(self) -> bool:
        """Whether everyone who was asked has answered."""
        node = self._node
        topics = [
            topic
            for topic, types in node.get_topic_names_and_types()
            if topic.startswith(self._home) and not _FORMS.keys().isdisjoint(types)
        ]
        readers = ((topic, each) for topic in sorted(topics) for each in graph.subscribers(node, topic))
        self._readers = [
            (topic, each)
            for topic, each in readers
            if each.topic_type in _FORMS and has_parameters(node, each)
        ][:_MOST_ASKED]
        names = [graph.owner(reader) for _, reader in self._readers]
        names += [f"{self._home}bt_navigator"] * self._has("bt_navigator")
        self._parameters.pursue()
        return None not in [self._parameters.of(name) for name in names]

    def advice(self) -> list[list[str]]:
        """A block of lines for each thing that was recognized."""
        blocks = [self._of_nav2(), *self._of_controllers()]
        return [lines for lines in blocks if lines]

    def _published(self, name: str) -> list[tuple[str, list[str]]]:
        try:
            return list(self._node.get_publisher_names_and_types_by_node(name, self._node.get_namespace()))
        except RuntimeError:
            return []

    def _velocity_output(self, name: str) -> tuple[str, CommandType] | None:
        twists = (
            (e, _TWIST_FORMS[types[0]]) for e, types in self._published(name) if types[0] in _TWIST_FORMS
        )
        return next(((self._relative(topic), form) for topic, form in twists), None)

    def _of_nav2(self) -> list[str]:
        last = "velocity_smoother" if self._has("velocity_smoother") else "controller_server"
        if not self._has("controller_server") or not (output := self._velocity_output(last)):
            return []
        (incumbent, form), monitored = output, self._velocity_output("collision_monitor")
        told: dict[str, Value] = self._parameters.of(f"{self._home}bt_navigator") or {}
        own_tf = (f"{self._home}tf", [TRANSFORMS]) in self._node.get_topic_names_and_types()
        tf = "tf" if own_tf and self._home != "/" else "/tf"
        if monitored:
            command, stack = (
                _SUPERVISED,
                _parameter_lines("collision_monitor", f"cmd_vel_in_topic: {_SUPERVISED}"),
            )
        else:
            command, incumbent = ("cmd_vel", "cmd_vel_smoothed" if incumbent == "cmd_vel" else incumbent)
            stack = [
                f"  # No collision monitor runs. Remap the output of {last} to {incumbent}.",
                "  # Until you have, leave `incumbent` out of the robot file. Shadow then reads cmd_vel.",
            ]
        return [
            f"Nav2 runs here, and {last} gives its commands. In the robot file:",
            f"  topics: {{command: {command}, incumbent: {incumbent}, operator: {_TELEOPERATION}}}",
            f"  command: {{type: {form}}}   # add `timeout`: the seconds until the base's driver stops",
            f"  tf: {{topic: {tf}, base_frame: {told.get('robot_base_frame', 'base_link')}}}",
            "  navigation: {}",
            "For a canary, but not for shadow, in Nav2's parameters:",
            *stack,
            "See docs/nav2.md.",
        ]

    def _of_controllers(self) -> Iterator[list[str]]:
        for topic, reader in self._readers:
            name = graph.owner(reader)
            controller = Controller(name, _FORMS[reader.topic_type], self._parameters.of(name) or {})
            if controller.is_recognized and controller.form != "joint_state":
                lines = self._of_controller(controller, self._relative(topic))
                yield [f"ros2_control: {name} reads {topic}.", *lines, "See docs/ros2_control.md."]

    def _of_controller(self, controller: Controller, topic: str) -> Iterator[str]:
        name, joints = self._relative(controller.name), controller.joints
        by_velocity = controller.names("command_interfaces") == ["velocity"]
        interface = controller.interface or ("velocity" if by_velocity else "position")
        if controller.form == "float_array" and interface != "position":
            yield f"It keeps the last {interface} for good if its commands stop, so arming is refused."
            return
        needs_timeout = controller.form in _TWIST_FORMS.values() or interface == "velocity"
        timeout = controller.timeout or USUAL_TIMEOUT
        keys = [f"type: {controller.form}", *[f"interface: {interface}"] * bool(joints)]
        yield "To command it, in the robot file:"
        yield f"  topics: {{command: {topic}}}"
        yield f"  command: {{{', '.join(keys + [f'timeout: {timeout:g}'] * needs_timeout)}}}"
        if joints:
            listed = ", ".join(f"{joint}: {{}}" for joint in joints)
            yield f"  joints: {{{listed}}}   # in this order; add their limits"
        off = controllers.switched_off_for_velocities(controller) if by_velocity else []
        settings = [f"{key}: true" for key in off]
        gain, lacking = controllers.without_gains(controller, interface)
        if lacking:
            value = 1.0 if by_velocity else "TUNE_ME"
            settings += [f"gains: {{{', '.join(f'{joint}: {{{gain}: {value}}}' for joint in lacking)}}}"]
        if controller.parameters.get("interpolation_method") == "none":
            settings += ["interpolation_method: splines"]
        if needs_timeout and controller.timeout is None:
            settings += [f"{controller.timeout_key}: {timeout}"]
            settings += ["constraints: {goal_time: 0.0}"] * (
                controller.number("constraints.goal_time") >= timeout
            )
        if settings:
            yield "In the controller's parameters:"
            yield from _parameter_lines(name, *settings)
