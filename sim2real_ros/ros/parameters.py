"""Described, read-only parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from sim2real_ros.files.errors import InputError


class Parameter(NamedTuple):
    default: Any
    description: str


COMMON = {
    "robot": Parameter("", "The robot file, or a shipped name."),
    "rate": Parameter(50.0, "Ticks per second, the same for every node of a stage."),
    "lockstep": Parameter(False, "Wait for every input of a tick, however long it takes."),
    "hang_timeout": Parameter(10.0, "In lockstep, seconds after which a silent runner is dropped."),
    "simulated": Parameter(False, "The plant is a simulation, whose end ends this node."),
    "niceness": Parameter(0, "How much lower than others this node is scheduled, from 0 to 19."),
    "record_file": Parameter("", "Where to write what this node measured, as JSON, when it exits."),
}
INCUMBENT_SOURCE = {
    "outside_incumbent": Parameter(False, "The incumbent is someone else's node, not a policy_runner."),
}
DEVICE = {"device": Parameter("", "The link to a device that speaks our frame, such as udp://HOST:PORT.")}
TRUST = {"trust": Parameter("", "The site's trust file, against which bundles are verified.")}
FIXED_COMMAND = {"command": Parameter("", "VX,VY,WZ in place of the operator's topic.")}
_KINDS = {bool: "true or false", float: "a number", int: "a whole number", str: "text", list: "a list"}


def declare(node: Node, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    values = {}
    for name, (default, description) in parameters.items():
        # Checked here and not by rclpy, which takes `rate: 50` for a mistake and ends in a traceback.
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        value = node.declare_parameter(name, default, descriptor).value
        if type(value) is int and isinstance(default, float):
            value = float(value)
        if type(value) is not type(default):
            raise InputError(f"The parameter `{name}` is {value!r}. Give {_KINDS[type(default)]}.")
        values[name] = value
    return values


def required_path(settings: Mapping[str, Any], name: str) -> Path:
    if not settings[name]:
        raise InputError(f"The parameter `{name}` is empty. Give its path.")
    return Path(settings[name]).expanduser().absolute()
