"""A driver adapter as ordinary sensor and command topics."""

import time
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Bool

from sim2real_ros.drivers.adapter import open_adapter
from sim2real_ros.drivers.session import Driver
from sim2real_ros.metrics.records.nodes import DriverRecord
from sim2real_ros.robot.commands import START, Applied
from sim2real_ros.robot.signals import IN_CONTROL_TOPIC
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.messages import SENSOR_TYPES, CommandCodec
from sim2real_ros.ros.parameters import DEVICE, CommonParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.wire.sensors import writers_for

_POLL = SECOND // 1000


class DriverBridge(StageNode):
    NAME = "driver_bridge"

    class Parameters(CommonParameters):
        device = DEVICE

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot = settings.load_robot(settings.device)
        if robot.settings.driver is None:
            raise robot.error("driver", "is missing. Name an adapter.")
        self._robot = robot
        self._driver = Driver(robot, open_adapter(robot, node))
        self._writers = writers_for(robot.joints)
        self._publishers: dict[str, Any] = {}
        self._in_control = node.create_publisher(Bool, IN_CONTROL_TOPIC, qos.RELIABLE)
        self._readings_told = 0
        codec = CommandCodec(robot, self.period)

        def on_command(data: bytes, arrival: int) -> None:
            self._driver.command(codec.read(data)[1], arrival)

        self.loop.listen(codec.kind, robot.settings.topics.command, on_command, qos.RELIABLE)
        Inputs(self, robot).applied(self._on_applied, wakes=False)

    def _on_applied(self, applied: Applied, arrival: int) -> None:
        if applied.source == START:
            self._driver.want_control(arrival)
            if applied.command is None:
                self._driver.let_lapse()

    def step(self, now: int) -> int | None:
        had_control = self._driver.in_control
        for sensor, sample in self._driver.poll(now, self.ros_time()):
            # Only what the adapter gives is advertised: another node may publish the rest.
            if sensor not in self._publishers:
                kind, topic = SENSOR_TYPES[sensor], self._robot.topic(sensor)
                self._publishers[sensor] = self.node.create_publisher(kind, topic, qos.RELIABLE)
            self._publishers[sensor].publish(self._writers[sensor](sample))
        if self._driver.in_control != had_control:
            self.housekeep(now)
        return now + _POLL

    def housekeep(self, now: int) -> None:
        self._in_control.publish(Bool(data=bool(self._driver.in_control)))

    def diagnose(self, now: int) -> Diagnosis:
        driver, told = self._driver, self._readings_told
        self._readings_told = driver.readings
        counts = {"readings": driver.readings, "corrupt": driver.corrupt, "timeouts": driver.timeouts}
        if driver.error:
            return Diagnosis(ERROR, driver.error, counts)
        if driver.readings == told:
            return Diagnosis(WARN, "nothing comes from the robot", counts)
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
