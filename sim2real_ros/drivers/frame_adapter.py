"""The built-in driver adapter `frames`: our commands into an actuator or robot that speaks the frame."""

import math
import time
from collections import deque

from sim2real_ros.drivers.adapter import DriverContext, DriverState
from sim2real_ros.files.errors import InputError
from sim2real_ros.hil import frames
from sim2real_ros.hil.channel import Channel
from sim2real_ros.hil.frames import IN_CONTROL, Frame
from sim2real_ros.hil.links import Link
from sim2real_ros.hil.payloads import BASE_VALUES
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

_GREETING = SECOND // 5


def driver_state(frame: Frame, joints: int) -> DriverState | None:
    """None if the frame is for another number of joints. What a device does not measure, it sends as NaN."""
    if len(frame.values) != BASE_VALUES + 3 * joints:
        return None
    base = frame.values[:BASE_VALUES].tolist()
    position, velocity, effort = frame.values[BASE_VALUES:].reshape(3, joints).tolist()
    imu = None if math.isnan(base[3]) else tuple(base[:4]), tuple(base[4:7]), tuple(base[7:10])
    linear_velocity = None if math.isnan(base[10]) else tuple(base[10:13])
    return DriverState(position, velocity, bool(frame.flags & IN_CONTROL), effort, *imu, linear_velocity)


class FrameAdapter:
    def __init__(self, context: DriverContext) -> None:
        if set(context.params) != {"link"}:
            raise InputError("The adapter `frames` takes one parameter. Write `params: {link: URL}`.")
        self._joints = len(context.joints)
        self._channel = Channel(Link(str(context.params["link"])))
        self._waiting: deque[frames.Frame] = deque()
        self._greet_at = 0

    def read(self) -> DriverState | None:
        now = time.monotonic_ns()
        if now >= self._greet_at:
            # It tells a device on UDP where we are, and keeps the round trip measured. It is no command.
            self._greet_at = now + _GREETING
            self._channel.send(frames.STATUS, (), now)
        if not self._waiting:
            self._waiting.extend(frame for frame in self._channel.receive(now) if frame.kind == frames.STATE)
        if not self._waiting:
            if self._channel.link.error:
                raise OSError(self._channel.link.error)
            return None
        if (state := driver_state(self._waiting.popleft(), self._joints)) is None:
            raise OSError(f"the device's state is not that of {self._joints} joints")
        return state

    def take_control(self) -> None:
        self._channel.send(frames.MODE, (), time.monotonic_ns(), frames.IN_CONTROL)

    def write(self, command: Array) -> None:
        self._channel.send(frames.COMMAND, command.ravel(), time.monotonic_ns())

    def release_control(self) -> None:
        self._channel.send(frames.MODE, (), time.monotonic_ns())

    def telemetry(self) -> DeviceRecord:
        return self._channel.record()

    def close(self) -> None:
        self._channel.link.close()
