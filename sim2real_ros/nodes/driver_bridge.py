"""A driver adapter as ordinary sensor and command topics."""

import time
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Bool

from sim2real_ros.drivers.loading import open_adapter
from sim2real_ros.drivers.session import Driver
from sim2real_ros.drivers.signals import Signal
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.metrics.records.nodes import DriverRecord
from sim2real_ros.robot.commands import START, Applied, Command
from sim2real_ros.robot.joints import MAX_JOINTS
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import GAUGES, IN_CONTROL_TOPIC
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.messages import SENSOR_TYPES, CommandCodec
from sim2real_ros.ros.parameters import DEVICE
from sim2real_ros.ros.process.control_node import ControlNode, ControlParameters
from sim2real_ros.ros.site_signals import signal_message, signal_type
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import writers_for

_POLL = SECOND // 1000
# An adapter has nothing to wait on. After a second with no reading and no command, it is asked less often.
_IDLE_AFTER, _IDLE_POLL = SECOND, SECOND // 20
# Every motor's temperature is sent at once.
_SIGNALS = QoSProfile(depth=MAX_JOINTS)


class DriverBridge(ControlNode):
    NAME = "driver_bridge"

    class Parameters(ControlParameters):
        device = DEVICE
        listens_only = Parameter(False, "Never ask for control: the stage has no supervisor.")

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot = settings.load_robot(settings.device)
        if robot.settings.driver is None:
            raise robot.error("driver", "is missing. Name an adapter.")
        self._robot = robot
        self._driver = Driver(robot, open_adapter(robot, node, self.period, settings.listens_only))
        self._writers = writers_for(robot.joints)
        self._publishers: dict[str, Any] = {}
        self._in_control = node.create_publisher(Bool, IN_CONTROL_TOPIC, qos.RELIABLE)
        self._readings_told, self._busy_at = 0, time.monotonic_ns()
        self._warned, self._began = "", time.monotonic()
        codec = self._codec = CommandCodec(robot, self.period)
        self._listens_only = settings.listens_only
        self._may_steer, self._has_sticks = not settings.listens_only, False

        def on_command(data: bytes, arrival: int) -> None:
            self._busy_at = arrival
            self._driver.command(codec.read(data)[1], arrival)

        self.loop.listen(codec.kind, robot.settings.topics.command, on_command, qos.RELIABLE)
        if not settings.listens_only:
            Inputs(self, robot).applied(self._on_applied, wakes=False)

    def _on_applied(self, applied: Applied, arrival: int) -> None:
        if applied.source == START:
            self._driver.want_control(arrival)
            if applied.command is None:
                self._driver.let_lapse()

    def step(self, now: int) -> int | None:
        driver, had_control, stamp = self._driver, self._driver.in_control, self.ros_time()
        for sensor, sample in driver.poll(now, stamp):
            self._busy_at = now
            self._has_sticks |= sensor == "operator"
            if sensor != "operator" or self._may_steer:
                self._publish(sensor, sample)
        for signal in driver.signals:
            self._publish_signal(signal)
        if self._listens_only and not driver.in_control and driver.observed_command is not None:
            self._publish_observed(driver.observed_command, stamp)
        if driver.in_control != had_control:
            self.housekeep(now)
        is_idle = not driver.in_control and now - self._busy_at > _IDLE_AFTER
        return now + (_IDLE_POLL if is_idle else _POLL)

    def _publish(self, sensor: str, sample: Sample) -> None:
        # Only what the adapter gives is advertised: another node may publish the rest.
        if sensor not in self._publishers:
            if (topic := self._robot.topic(sensor)) is None:
                return
            kind = self._twist_type(topic) if sensor == "operator" else SENSOR_TYPES[sensor]
            self._publishers[sensor] = self.node.create_publisher(kind, topic, qos.RELIABLE)
        self._publishers[sensor].publish(self._writers[sensor](sample))

    def _twist_type(self, topic: str) -> Any:
        """That of whoever else steers, as a node can hear only one type on a topic."""
        if any(
            each.topic_type == graph.type_name(TwistStamped) for each in graph.publishers(self.node, topic)
        ):
            return TwistStamped
        self._writers["operator"] = cdr.write_twist
        return Twist

    def _publish_signal(self, signal: Signal) -> None:
        if (topic := self._robot.topic(signal.name)) is None:
            return
        if signal.name not in self._publishers:
            self._publishers[signal.name] = self.node.create_publisher(
                signal_type(signal.name), topic, _SIGNALS
            )
        message = signal_message(signal.name, signal.value)
        if signal.name in GAUGES:
            message.header.stamp, message.header.frame_id = self.node.get_clock().now().to_msg(), signal.label
        self._publishers[signal.name].publish(message)

    def _publish_observed(self, command: Command, stamp: int) -> None:
        """Shadow reads an outside incumbent on the command topic. Beside a supervisor it is an echo."""
        topic = self._robot.settings.topics.command
        ours = "command" in self._publishers
        if self.node.count_publishers(self.node.resolve_topic_name(topic)) > ours:
            if ours:
                self.node.destroy_publisher(self._publishers.pop("command"))
            return
        if not ours and time.monotonic() - self._began > graph.DISCOVERY_SECONDS:
            self._publishers["command"] = self.node.create_publisher(self._codec.kind, topic, qos.RELIABLE)
        if ours:
            self._publishers["command"].publish(self._codec.write(stamp, command))

    def _whom_the_sticks_would_steer(self) -> str:
        """Shadow must not move the robot, also not through a program of the user's that takes velocities."""
        if not (topic := self._robot.topic("operator")) or not self._has_sticks:
            return ""
        others = graph.other_programs(graph.subscribers(self.node, topic))
        self._may_steer = not others and time.monotonic() - self._began > graph.DISCOVERY_SECONDS
        fix = "Give `topics.operator` a name of its own"
        return f"{others[0]} reads {topic}, so the sticks are not published there. {fix}" if others else ""

    def housekeep(self, now: int) -> None:
        driver = self._driver
        self._in_control.publish(Bool(data=bool(driver.in_control)))
        steered = self._whom_the_sticks_would_steer() if self._listens_only else ""
        if (warning := driver.error or driver.warning or steered) != self._warned and warning:
            self.journal.log(f"[WARN] [{self.node.get_name()}]: {warning}")
        self._warned = warning

    def diagnose(self, now: int) -> Diagnosis:
        driver, told = self._driver, self._readings_told
        self._readings_told = driver.readings
        counts = {"readings": driver.readings, "corrupt": driver.corrupt, "timeouts": driver.timeouts}
        if driver.error:
            return Diagnosis(ERROR, driver.error, counts)
        if driver.readings == told:
            return Diagnosis(WARN, "nothing comes from the robot", counts)
        if driver.warning:
            return Diagnosis(WARN, driver.warning, counts)
        return Diagnosis(OK, "in control" if driver.in_control else "listening", counts)

    def record(self) -> DriverRecord:
        return self._driver.record()

    def close(self) -> None:
        # Ctrl-C reaches us with the supervisor, whose stop sequence must still get through.
        until = time.monotonic() + (self._robot.longest_stop + 0.1) * self._driver.in_control
        while time.monotonic() < until:
            self.step(time.monotonic_ns())
            self.loop.turn(_POLL)
        self._driver.close()


main = DriverBridge.main
if __name__ == "__main__":
    raise SystemExit(main())
