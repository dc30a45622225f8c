"""Runs a driver adapter: its readings as samples, the handover of control, and the command time-out."""

import math
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from sim2real_ros.drivers.adapter import CorruptFrameError, DriverAdapter, DriverState
from sim2real_ros.drivers.signals import Signal, Signals
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.nodes import DriverRecord
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import ImuSample, JointSample, OdomSample, Sample, TwistSample
from sim2real_ros.robot.state import UNKNOWN
from sim2real_ros.robot.time import SECOND

_ASK_AGAIN = SECOND // 10
_MOST_AT_ONCE = 64


def _odometry(state: DriverState, stamp: int) -> OdomSample:
    """What the adapter does not give is NaN. Zeros would say that the robot stands at the origin."""
    position, facing = UNKNOWN, state.orientation or (0.0, 0.0, 0.0, 1.0)
    if state.pose is not None:
        x, y, yaw = state.pose
        # The IMU's own yaw starts anywhere, so only its tilt is kept.
        tilted = rotations.normalized(facing)
        tilted = (0.0, 0.0, 0.0, 1.0) if math.isnan(tilted[3]) else tilted
        turn = rotations.from_rpy(0.0, 0.0, yaw - rotations.yaw(tilted))
        position, facing = (x, y, 0.0), rotations.multiply(turn, tilted)
    velocity = UNKNOWN if state.linear_velocity is None else state.linear_velocity
    return OdomSample(stamp, position, facing, velocity, state.angular_velocity)


class Driver:
    """Control is asked for only while the supervisor is `starting`, so never before someone arms it."""

    def __init__(self, robot: Robot, adapter: DriverAdapter) -> None:
        self._robot, self._adapter = robot, adapter
        self._position = np.full(len(robot.joints), np.nan)
        self._asked_at: int | None = None
        self._expires: int | None = None
        self.in_control = self._commanded = False
        self.readings = self.corrupt = self.timeouts = 0
        self.error = self.warning = ""
        # An adapter with `let_lapse` has a time-out of its own, which ours must not put off.
        self._let_lapse: Callable[[], None] | None = getattr(adapter, "let_lapse", None)
        self._signals = Signals()
        # As of the last `poll`.
        self.signals: list[Signal] = []
        self.observed_command: Command | None = None

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except OSError as error:
            self.error = str(error)

    def want_control(self, now: int) -> None:
        if not self.in_control and (self._asked_at is None or now - self._asked_at >= _ASK_AGAIN):
            self._asked_at = now
            self._attempt(self._adapter.take_control)

    def let_lapse(self) -> None:
        """The supervisor is testing the robot's own time-out, which ours would hide."""
        self._expires = None
        if self._let_lapse:
            self._attempt(self._let_lapse)

    def record(self) -> DriverRecord:
        telemetry = getattr(self._adapter, "telemetry", lambda: None)()
        try:
            device = msgspec.convert(plain(telemetry), DeviceRecord) if telemetry else None
        except (msgspec.ValidationError, AttributeError) as error:
            device = DeviceRecord("the adapter", error=f"its telemetry cannot be read ({error})")
        return DriverRecord(self.readings, self.corrupt, self.timeouts, device)

    def command(self, command: Command, now: int) -> None:
        if self.in_control and np.isfinite(driven := self._robot.kind.as_driven(command)).all():
            self._commanded = True
            self._expires = now + self._robot.command_timeout
            self._attempt(lambda: self._adapter.write(driven))

    def _write_safe_command(self) -> None:
        self._expires = None
        if self.in_control:
            self._attempt(lambda: self._adapter.write(self._robot.kind.safe_command(self._position)))

    def _newest(self) -> DriverState | None:
        newest = None
        for _ in range(_MOST_AT_ONCE):
            try:
                if (state := self._adapter.read()) is None:
                    break
                # A press is not undone by the reading that came with it.
                pressed = newest is not None and newest.emergency_stop
                newest, self.error = state._replace(emergency_stop=True) if pressed else state, ""
                self.readings += 1
            except CorruptFrameError:
                self.corrupt += 1
            except OSError as error:
                self.error = str(error)
                break
        return newest

    def poll(self, now: int, stamp: int) -> Iterator[tuple[str, Sample]]:
        if self._expires is not None and now >= self._expires:
            self.timeouts, self._expires = self.timeouts + 1, None
            if self._let_lapse is None:
                self._write_safe_command()
        self.signals, self.observed_command = [], None
        if (state := self._newest()) is None:
            return
        self.in_control, self.warning, spin = state.in_control, state.warning, state.angular_velocity
        self.signals = self._signals.due(state, now)
        if state.observed_command is not None:
            observed = np.array(state.observed_command, float)
            self.observed_command = observed if observed.shape == self._robot.highest.shape else None
        if (wish := self._signals.operator(state, now)) is not None:
            yield "operator", TwistSample(stamp, wish)
        if state.orientation is not None:
            yield "imu", ImuSample(stamp, state.orientation, spin, state.linear_acceleration)
        if state.linear_velocity is not None or state.pose is not None:
            yield "odom", _odometry(state, stamp)
        position, velocity, effort = (
            np.array(e, float) for e in (state.position, state.velocity, state.effort)
        )
        if self._robot.joints and len(position) == len(self._position):
            self._position = position
            yield "joint_states", JointSample(stamp, self._robot.joints, position, velocity, effort)

    def close(self) -> None:
        if self._asked_at is not None or self._commanded:
            self._write_safe_command()
            self._attempt(self._adapter.release_control)
        self._attempt(self._adapter.close)
