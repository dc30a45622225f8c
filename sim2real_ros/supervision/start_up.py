"""From arming to the first policy command: the driver's handover, its test on a bench, and the ramp."""

from collections.abc import Callable

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.driver_probe import DriverProbe
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.start_ramp import StartRamp

HANDOVER_TIMEOUT = 10 * SECOND


class StartUp:
    def __init__(self, robot: Robot, tests_driver: bool, way: Callable[[], StartRamp] | None = None) -> None:
        """`way` finds one to the start pose, for a robot that cannot just go straight."""
        self._robot, self._tests_driver, self._way = robot, tests_driver, way
        self._awaited = 0
        self._ramp: StartRamp | None = None
        self.probe: DriverProbe | None = None
        self.had_control = self.finished = self.has_arrived = False
        self.fault: Event | None = None

    def again(self) -> None:
        self._ramp, self.finished = None, False

    def step(self, state: RobotState, in_control: bool, elapsed: int) -> Command | None:
        """What to send, unless `fault` is set afterwards. Once `finished`, it holds the start pose."""
        position = state.joint_position
        if not in_control:
            # The ramp must begin where the robot is once the driver obeys, so until then it is held there.
            self._awaited += elapsed
            if self._awaited > HANDOVER_TIMEOUT:
                waited, limit = self._awaited / SECOND, HANDOVER_TIMEOUT / SECOND
                self.fault = Event("handover_failed", "seconds", waited, limit)
            return StartRamp(self._robot, position).advance(0)
        self.had_control = True
        if self._tests_driver:
            self.probe = self.probe or DriverProbe(self._robot, position)
            if not self.probe.finished:
                command = self.probe.step(state, elapsed)
                self.fault = self.probe.fault
                return command
        self._ramp = self._ramp or (self._way() if self._way else StartRamp(self._robot, position))
        if self._ramp.finished():
            self.finished = self.has_arrived = True
            self.fault = self._ramp.shortfall(position)
        return self._ramp.advance(elapsed)
