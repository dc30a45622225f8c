"""What in the live graph keeps a supervisor from being armed."""

from collections.abc import Callable, Sequence

from rclpy.node import Node

from sim2real_ros.robot.description import Robot
from sim2real_ros.ros import graph
from sim2real_ros.ros.loop_topics import HEARTBEAT_TOPIC
from sim2real_ros.ros.wiring.command_route import ControllerCheck, bypass, way_back
from sim2real_ros.supervision.echo import LoopWatch, loop_through
from sim2real_ros.wire.commands import COMMAND_TYPE_NAMES


class Obstacles:
    def __init__(
        self,
        node: Node,
        robot: Robot,
        loops: LoopWatch,
        outside_incumbent: bool,
        driver_timeout: float,
        mismatches: Sequence[Callable[[], str | None]],
    ) -> None:
        """Each of `mismatches` says why a topic that is published does not reach the supervisor."""
        self._node, self._robot, self._loops, self._mismatches = node, robot, loops, mismatches
        self._has_timeout = robot.settings.command.timeout or driver_timeout > 0
        # A controller that has not been discovered has not been checked.
        for_a_controller = robot.settings.command.type in ("float_array", "joint_trajectory")
        self._needs_a_reader = outside_incumbent or robot.navigation or for_a_controller or robot.outlets[1:]
        self._controllers = ControllerCheck(node, robot) if robot.wiring.on_site else None

    def await_controllers(self) -> None:
        if self._controllers and self._controllers.awaited:
            self._controllers.refresh()

    def rival(self) -> str | None:
        if len(graph.publishers(self._node, HEARTBEAT_TOPIC)) > 1:
            return "a second supervisor is running here, or DDS has not yet forgotten one that was killed"
        ours = self._node.get_fully_qualified_name()
        for topic in (outlet.topic for outlet in self._robot.outlets):
            if rivals := [e for e in map(graph.owner, graph.publishers(self._node, topic)) if e != ours]:
                return f"{rivals[0]} also publishes on {topic}"
        return None

    def miswiring(self) -> str | None:
        if problem := self._route_problem():
            return problem
        if not (self._has_timeout or (self._controllers and self._controllers.knows_the_stop)):
            return (
                f"{self._robot.path.name} declares no `command.timeout`. If this node dies, only the "
                "driver's own time-out stops the robot: make sure that it has one, and state it"
            )
        for (topic, form, *_), key in zip(self._robot.outlets, ("command", "arm.gripper"), strict=False):
            readers, sent = graph.subscribers(self._node, topic), COMMAND_TYPE_NAMES[form]
            if readers and all(each.topic_type != sent for each in readers):
                theirs = f"{graph.owner(readers[0])} reads {topic} as {readers[0].topic_type}"
                return f"{theirs}, but `{key}.type` in {self._robot.path.name} sends {sent}"
        return next(filter(None, (mismatch() for mismatch in self._mismatches)), None)

    def _route_problem(self) -> str | None:
        if self._controllers is None:
            return None
        for key in self._loops.inputs:
            if loop := way_back(self._node, self._robot, key):
                self._loops.suspects[key] = loop.nodes
                if loop.is_certain:
                    return loop_through(loop.nodes, self._robot, key)
        if self._needs_a_reader and (why := bypass(self._node, self._robot)):
            return why
        self._controllers.refresh()
        if self._controllers.awaited:
            return f"{self._controllers.awaited} reads the commands, and has not yet told its parameters"
        return next((f"{what}. {fix}" for what, fix in self._controllers.problems()), None)
