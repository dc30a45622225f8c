"""What the site says on topics of its own: emergency stop, permit, interventions, temperature and battery."""

import math

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.events import Event

SIGNALS = ("emergency_stop", "permit", "intervention", "protective_stop", "temperature", "battery")


class Site:
    """`now` is steady time. Stamps play no part, so no clock can keep a signal alive."""

    def __init__(self, robot: Robot) -> None:
        self._limits = robot.settings.site
        self.topics = {name: topic for name in SIGNALS if (topic := robot.topic(name))}
        # By signal and source: each motor has a temperature of its own.
        self._heard: dict[str, dict[str, tuple[float, int]]] = {name: {} for name in SIGNALS}

    def hear(self, name: str, value: float, now: int, source: str = "") -> None:
        if len(self._heard[name]) < 1000:
            self._heard[name][source] = (value, now)

    def _highest(self, name: str, now: int, timeout: float = math.inf) -> float:
        """NaN if nothing was heard, or if any source has gone silent."""
        limit = math.inf if math.isinf(timeout) else nanoseconds(timeout)
        values = [value if now - heard <= limit else math.nan for value, heard in self._heard[name].values()]
        return max(values) if values and not math.isnan(sum(values)) else math.nan

    def conditions(self, now: int) -> dict[str, Event]:
        """Each keeps the candidate from driving. Some do more: see the table of events."""
        limits, found = self._limits, []
        if "emergency_stop" in self.topics and (
            pressed := self._highest("emergency_stop", now, limits.heartbeat_timeout)
        ):
            found.append(
                Event("emergency_stop", "its heartbeat is lost" if math.isnan(pressed) else "pressed")
            )
        if "permit" in self.topics and self._highest("permit", now, limits.heartbeat_timeout) != 1:
            found.append(Event("no_permit"))
        found += [
            Event(name) for name in ("intervention", "protective_stop") if self._highest(name, now) == 1
        ]
        heat, charge = (
            self._highest(name, now, limits.reading_timeout) for name in ("temperature", "battery")
        )
        if limits.temperature and not heat <= limits.temperature:
            found.append(
                Event("motor_hot", "no reading" if math.isnan(heat) else "°C", heat, limits.temperature)
            )
        if limits.stop_temperature and heat > limits.stop_temperature:
            found.append(Event("motor_overheated", "°C", heat, limits.stop_temperature))
        if limits.battery and not charge >= limits.battery:
            found.append(
                Event("battery_low", "no reading" if math.isnan(charge) else "", charge, limits.battery)
            )
        if limits.stop_battery and charge < limits.stop_battery:
            found.append(Event("battery_empty", "", charge, limits.stop_battery))
        return {event.trigger: event for event in found}
