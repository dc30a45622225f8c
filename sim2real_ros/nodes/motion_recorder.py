"""What a real robot did, from its own sensors. It also ends a stage that has a duration."""

import time
from dataclasses import replace

from rclpy.node import Node

from sim2real_ros.files.parameters import Parameter
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.motion import MOTION_SENSORS, Motion
from sim2real_ros.metrics.records.nodes import MotionRecorderRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied, parse_velocity, slowed
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.parameters import FIXED_COMMAND, CommonParameters
from sim2real_ros.ros.sim_clock import SimClockWatch
from sim2real_ros.ros.stage_node import OK, Diagnosis, StageNode

# A fall this soon after a policy drove is that policy's, although the supervisor has stopped by then.
_AFTERMATH = SECOND // 2


class MotionRecorder(StageNode):
    NAME = "motion_recorder"

    class Parameters(CommonParameters):
        command = FIXED_COMMAND
        duration = Parameter(0.0, "Seconds after which this node exits. 0: never.")
        supervised = Parameter(True, "Count only the time in which our supervisor lets a policy drive.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot = settings.load_robot()
        fixed = parse_velocity(settings.command, "command")
        self._hub = SensorHub(robot, {robot.pace, *MOTION_SENSORS}, (), fixed, self.ros_time)
        self._ticker = Ticker(self._hub, robot.pace, self.period)
        self._motion = Motion(robot.settings.fall, robot.settling)
        self._driven_until, self._clock = 0, SimClockWatch(self)
        self._driving, self._speed = not settings.supervised, 1.0
        self._ends_at = time.monotonic_ns() + nanoseconds(settings.duration)
        self._inputs = Inputs(self, robot, self._hub)
        self._inputs.sensors(self._hub.sensors, self._on_sample, wakes=False)
        if settings.supervised:
            self._inputs.applied(self._on_applied, wakes=False)

    def _on_applied(self, applied: Applied, arrival: int) -> None:
        self._driving = applied.source in (INCUMBENT, CANDIDATE)
        self._speed = applied.speed_after(self._speed)
        if self._driving:
            self._driven_until = arrival + _AFTERMATH

    def _on_sample(self, sensor: str, sample: Sample, arrival: int) -> None:
        self._ticker.add(sensor, sample, arrival)
        if (stamp := self._ticker.due(arrival + self.period)) is not None:
            self._clock.see(stamp, arrival)
            state = self._hub.current(arrival)
            state = replace(state, operator=slowed(state.operator, self._speed))
            self._motion.add(stamp, state, self._driving, answerable=arrival < self._driven_until)

    def housekeep(self, now: int) -> None:
        if self.settings.duration and now >= self._ends_at:
            self.done = True

    def diagnose(self, now: int) -> Diagnosis:
        return Diagnosis(OK, "recording", {"falls": len(self._motion.falls)})

    def record(self) -> MotionRecorderRecord:
        return MotionRecorderRecord(self._motion.record(), self._clock.simulated)


main = MotionRecorder.main
if __name__ == "__main__":
    raise SystemExit(main())
