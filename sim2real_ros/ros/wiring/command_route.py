"""What the live graph says of where our commands go: to which controller, and whether they come back."""

import time
from collections import deque
from typing import Any, NamedTuple

from rclpy.node import Node

from sim2real_ros.robot import controllers
from sim2real_ros.robot.controllers import Controller, Problem
from sim2real_ros.robot.description import Robot
from sim2real_ros.ros import graph
from sim2real_ros.ros.remote_parameters import RemoteParameters
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES

# Nodes whose job is to pass commands on. Any other that reads one topic and publishes another is a suspect.
_RELAYS = ("collision_monitor", "velocity_smoother", "twist_mux", "twist_stamper", "relay")
_TWISTS = {COMMAND_TYPE_NAMES["twist"], COMMAND_TYPE_NAMES["twist_stamped"]}
# Seconds in which a controller's services are discovered, once its subscription has been.
_DISCOVERED = 2.0


class Loop(NamedTuple):
    nodes: str
    is_certain: bool


def _published_by(node: Node, endpoint: Any, types: set[str]) -> list[str]:
    try:
        topics = node.get_publisher_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace)
    except RuntimeError:
        # It has just gone, or it is no ROS node.
        return []
    return [topic for topic, its_types in topics if not types.isdisjoint(its_types)]


def way_back(node: Node, robot: Robot, key: str) -> Loop | None:
    """The nodes that lead from the command topic to the topic of that key."""
    sent = COMMAND_TYPE_NAMES[robot.settings.command.type]
    types, end = _TWISTS if sent in _TWISTS else {sent}, node.resolve_topic_name(str(robot.topic(key)))
    for only_relays in (True, False):
        start = node.resolve_topic_name(robot.settings.topics.command)
        ways, seen = deque([(start, list[str]())]), {start}
        while ways:
            topic, through = ways.popleft()
            for reader in graph.subscribers(node, topic):
                if only_relays and not any(relay in reader.node_name for relay in _RELAYS):
                    continue
                for onward in set(_published_by(node, reader, types)) - seen:
                    if onward == end:
                        return Loop(" and ".join([*through, graph.owner(reader)]), only_relays)
                    seen.add(onward)
                    ways.append((onward, [*through, graph.owner(reader)]))
    return None


def bypass(node: Node, robot: Robot) -> str | None:
    """Beside someone else's controller the robot moves all the same, so nothing else would show this."""
    topics = robot.settings.topics
    if robot.navigation:
        for reader in graph.subscribers(node, topics.incumbent):
            if "collision_monitor" in reader.node_name:
                passing = f"{graph.owner(reader)} reads {topics.incumbent}, so Nav2 passes by the supervisor"
                return f"{passing}. Set its `cmd_vel_in_topic` to {topics.command}"
    for topic, *_ in robot.outlets:
        if not graph.other_programs(graph.subscribers(node, topic)):
            return f"nobody reads {topic}. Start the driver, and have it read that topic"
    return None


def has_parameters(node: Node, endpoint: Any) -> bool:
    try:
        services = node.get_service_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace)
    except RuntimeError:
        return False
    return f"{graph.owner(endpoint)}/list_parameters" in dict(services)


class ControllerCheck:
    """Asks the readers of the command topic whether they are ros2_control's, and how they are set."""

    def __init__(self, node: Node, robot: Robot) -> None:
        self._node, self._robot = node, robot
        self._topic = node.resolve_topic_name(robot.settings.topics.command)
        self._parameters = RemoteParameters(node, controllers.PARAMETERS)
        self._first_seen: dict[tuple[str, bytes], float] = {}
        self._controllers: list[Controller] = []
        # A reader that may be a controller, and has not said yet.
        self.awaited: str | None = None

    def refresh(self) -> None:
        sent, now = COMMAND_TYPE_NAMES[self._robot.settings.command.type], time.monotonic()
        found = [each for each in graph.subscribers(self._node, self._topic) if each.topic_type == sent]
        readers = {(graph.owner(each), bytes(each.endpoint_gid)): each for each in found}
        self._first_seen = {key: self._first_seen.get(key, now) for key in readers}
        self._parameters.keep_only(readers)
        self._parameters.pursue()
        self._controllers, self.awaited = [], None
        for (name, life), reader in readers.items():
            answers = has_parameters(self._node, reader)
            values = self._parameters.of(name, life) if answers else None
            suspected = self._topic.startswith(f"{name}/") or name.endswith("controller")
            if values is None and suspected and (answers or now - self._first_seen[name, life] < _DISCOVERED):
                self.awaited = name
            controller = Controller(name, self._robot.settings.command.type, values or {})
            # Only a forward controller reads an array on ~/commands, whatever it says of itself.
            forwards = controller.form == "float_array" and self._topic == f"{name}/commands"
            if controller.is_recognized or forwards:
                self._controllers.append(controller)

    def problems(self) -> list[Problem]:
        found = [
            each for controller in self._controllers for each in controllers.problems(controller, self._robot)
        ]
        return [*filter(None, [controllers.limp_stop(self._robot)]), *found]

    @property
    def knows_the_stop(self) -> bool:
        """With no problem, its parameters then say what `command.timeout` would."""
        return any(each.is_recognized for each in self._controllers)
