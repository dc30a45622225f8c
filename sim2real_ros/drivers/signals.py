"""When an adapter's remote control, temperatures and battery are published. Only fresh readings are."""

import math
from typing import NamedTuple

from sim2real_ros.drivers.adapter import DriverState
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.signals import BATTERY, EMERGENCY_STOP, TEMPERATURE
from sim2real_ros.robot.time import SECOND

_HEARTBEAT, _GAUGES = SECOND // 20, SECOND
_STICKS, _CENTRED_FOR = SECOND // 50, SECOND // 2
_STAND = (0.0, 0.0, 0.0)


class Signal(NamedTuple):
    name: str
    value: float
    # The motor of a temperature.
    label: str = ""


class Signals:
    def __init__(self) -> None:
        self._pressed: bool | None = None
        self._wish: Vector | None = None
        self._heartbeat_at = self._battery_at = self._motors_at = -math.inf
        self._wish_at = self._moved_at = -math.inf

    def due(self, state: DriverState, now: int) -> list[Signal]:
        signals, pressed = [], state.emergency_stop
        if pressed is not None and (pressed != self._pressed or now - self._heartbeat_at >= _HEARTBEAT):
            self._pressed, self._heartbeat_at = pressed, now
            signals.append(Signal(EMERGENCY_STOP, pressed))
        if state.battery is not None and now - self._battery_at >= _GAUGES:
            self._battery_at = now
            signals.append(Signal(BATTERY, state.battery))
        if state.temperatures and now - self._motors_at >= _GAUGES:
            self._motors_at = now
            signals += (Signal(TEMPERATURE, value, motor) for motor, value in state.temperatures.items())
        return signals

    def operator(self, state: DriverState, now: int) -> Vector | None:
        """Sticks at rest say zero for a moment, and then leave the topic to other publishers."""
        if state.operator is None and self._wish is None:
            return None
        wish = _STAND if state.operator is None else state.operator
        if any(wish) or self._wish is None:
            self._moved_at = now
        released = self._wish is not None and any(self._wish) and not any(wish)
        if not released and (now - self._moved_at > _CENTRED_FOR or now - self._wish_at < _STICKS):
            return None
        self._wish, self._wish_at = wish, now
        return wish
