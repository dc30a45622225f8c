"""The 40 bytes of a state that come from the remote control: its sticks, and the stop button."""

import math
import struct
from collections.abc import Iterable

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.time import SECOND

# From the lowest bit.
BUTTONS = (
    *("R1", "L1", "start", "select", "R2", "L2", "F1", "F2"),
    *("A", "B", "X", "Y", "up", "right", "down", "left"),
)
# The buttons, left x, right x, right y and left y.
FIELDS = struct.Struct("<2xH3f4xf16x")
# The maker's SDK calls a remote inactive after so long with nothing but zeros.
_ABSENT_AFTER = 3 * SECOND
# A short press lasts so long, so that every node hears of it.
_PRESS = SECOND // 2
_DEAD_ZONE = 0.1
_STAND = (0.0, 0.0, 0.0)


def mask_of(buttons: Iterable[str]) -> int:
    return sum({1 << BUTTONS.index(name) for name in buttons})


def _deflection(stick: float) -> float:
    return math.copysign(min(abs(stick) - _DEAD_ZONE, 1 - _DEAD_ZONE) / (1 - _DEAD_ZONE), stick)


class Remote:
    def __init__(self, stop_mask: int, speeds: Vector, stick_timeout: int, required: bool) -> None:
        self._stop_mask, self._speeds = stop_mask, speeds
        self._stick_timeout, self._required = stick_timeout, required
        self._data = bytes(FIELDS.size)
        self._changed_at = self._heard_at = self._pressed_at = -math.inf

    def hear(self, data: bytes, now: int) -> None:
        if data != self._data:
            self._data, self._changed_at = data, now
        if any(data):
            self._heard_at = now
        if self._stop_mask and FIELDS.unpack(data)[0] & self._stop_mask == self._stop_mask:
            self._pressed_at = now

    def _is_present(self, now: int) -> bool:
        return now - self._heard_at <= _ABSENT_AFTER

    def stop(self, now: int) -> str:
        """Why the remote stops the robot, if it does."""
        if now - self._pressed_at <= _PRESS:
            return "the remote's stop button was pressed"
        if self._required and not self._is_present(now):
            return "the remote is off or out of range, and `require_remote` is set"
        return ""

    def velocity(self, now: int) -> Vector | None:
        """None without a remote. The state has no sign of a lost one whose last bytes are repeated."""
        if not (self._is_present(now) and any(self._speeds)):
            return None
        _, left_x, right_x, _, left_y = FIELDS.unpack(self._data)
        sticks = left_y, -left_x, -right_x
        if now - self._changed_at > self._stick_timeout or not all(abs(each) < 1.5 for each in sticks):
            return _STAND
        vx, vy, wz = (
            speed * _deflection(stick) if abs(stick) > _DEAD_ZONE else 0.0
            for stick, speed in zip(sticks, self._speeds, strict=True)
        )
        return vx, vy, wz
