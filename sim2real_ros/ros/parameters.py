"""The parameters that our nodes share, and how any are declared: described and read-only."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter, ParameterSet
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.wiring import Wiring

OUTSIDE_INCUMBENT = Parameter(False, "The incumbent is someone else's node, not a policy_runner.")
DEVICE = Parameter("", "The link to a device that speaks our frame, such as udp://HOST:PORT.")
TRUST = Parameter("", "The site's trust file, against which bundles are verified.")
FIXED_COMMAND = Parameter("", "VX,VY,WZ in place of the operator's topic.")
LOCAL_CHANNEL = Parameter(True, "Pass proposals over a socket, if runner and supervisor share a computer.")
BRIEFING = Parameter("", "JSON from the stage: operating limits, legs, and whether a rehearsal will come.")
_KINDS = {bool: "true or false", float: "a number", int: "a whole number", str: "text", list: "a list"}
Declared = TypeVar("Declared", bound=ParameterSet)


class CommonParameters(ParameterSet):
    # In a slot, as all else that an instance holds is a parameter.
    __slots__ = ("resolve",)
    resolve: Callable[[str], str]

    robot = Parameter("", "The robot file, or a shipped name.")
    rate = Parameter(50.0, "Ticks per second, the same for every node of a stage.")
    lockstep = Parameter(False, "Wait for every input of a tick, however long it takes.")
    hang_timeout = Parameter(10.0, "In lockstep, seconds after which a silent runner is dropped.")
    simulated = Parameter(False, "The plant is a simulation, whose end ends this node.")
    niceness = Parameter(0, "How much lower than others this node is scheduled, from 0 to 19.")
    cpus = Parameter("", 'The cores that this node may run on, such as "3", "2,3" or "0-3".')
    record_file = Parameter("", "Where to write what this node measured, as JSON, when it exits.")

    def load_robot(self, device: str = "") -> Robot:
        if not self.robot:
            raise InputError("The parameter `robot` is empty. Name a robot file.")
        robot = load_robot(self.robot).wired(
            Wiring(cache(self.resolve), not (self.simulated or self.lockstep))
        )
        return robot.on_device(device) if device else robot


def declare(node: Node, kind: type[Declared]) -> Declared:
    values = {}
    for name, each in kind.declared().items():
        # Checked here and not by rclpy, which takes `rate: 50` for a mistake and ends in a traceback.
        descriptor = ParameterDescriptor(description=each.description, read_only=True, dynamic_typing=True)
        value = node.declare_parameter(name, each.default, descriptor).value
        if type(value) is int and isinstance(each.default, float):
            value = float(value)
        if type(value) is int and name == "cpus":
            value = str(value)
        if type(value) is not type(each.default):
            raise InputError(f"The parameter `{name}` is {value!r}. Give {_KINDS[type(each.default)]}.")
        values[name] = value
    settings = kind(**values)
    if isinstance(settings, CommonParameters):
        settings.resolve = node.resolve_topic_name
    return settings
