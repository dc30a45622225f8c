"""What the site says on topics of its own: emergency stop, permit, interventions, temperature and battery."""

import math

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import ALL_WELL_WHEN_TRUE, BATTERY, EPISODE, GAUGES, IN_CONTROL, TEMPERATURE
from sim2real_ros.robot.time import nanoseconds
from sim2real_ros.supervision.signals import Gauge, Origin, Switch

# A driver that gives per cent, or a broken probe's -127 °C, would never cross a limit.
_PLAUSIBLE = {TEMPERATURE: (-100.0, 1000.0), BATTERY: (0.0, 1.05)}
_WORSE = {TEMPERATURE: 1.0, BATTERY: -1.0}


class Site:
    """`now` is steady time. Stamps play no part, so no clock can keep a signal alive."""

    def __init__(self, robot: Robot) -> None:
        site, self.topics = robot.settings.site, robot.signal_topics
        # The bridge shares a process with the sensors, so it is given as long as they are.
        patience = {IN_CONTROL: max(site.heartbeat_timeout, robot.settings.timing.slow_sensor_timeout)}
        self.switches = {
            name: Switch(nanoseconds(patience.get(name, site.heartbeat_timeout)))
            for name in self.topics
            if name not in (*GAUGES, EPISODE)
        }
        self._gauges = {name: Gauge(nanoseconds(site.reading_timeout)) for name in GAUGES}

    def hear(self, name: str, value: float, now: int, origin: Origin) -> None:
        if name in GAUGES:
            lowest, highest = _PLAUSIBLE[name]
            badness = _WORSE[name] * value if lowest <= value <= highest else math.nan
            self._gauges[name].hear(badness, now, origin)
        else:
            self.switches[name].hear(bool(value) != (name in ALL_WELL_WHEN_TRUE), now, origin)

    def raised(self, name: str, now: int) -> bool:
        return name in self.switches and self.switches[name].raised(now)

    def heartbeat_lost(self, name: str, now: int, sources: int = 1) -> bool:
        switch = self.switches.get(name)
        return switch is not None and (switch.live(now) < sources or switch.lost(now))

    def unknown(self, name: str, now: int) -> str | None:
        """Why a signal that may be sent on change alone cannot be read."""
        if (switch := self.switches.get(name)) is None:
            return None
        if not switch.published:
            return f"nobody publishes {self.topics[name]}"
        if not switch.heard():
            return f"nothing was heard on {self.topics[name]}; repeat it, or publish it transient local"
        if switch.mixed:
            return f"this RMW cannot tell the publishers of {self.topics[name]} apart; merge them into one"
        return f"a source that repeated {self.topics[name]} has gone silent" if switch.lost(now) else None

    def beyond(self, name: str, limit: float | None, now: int) -> tuple[str, float, float] | None:
        """The label, value and limit of the worst reading, if any is not known to be within the limit."""
        if not limit:
            return None
        sign, readings = _WORSE[name], self._gauges[name].readings(now)
        if over := [(value, label) for label, value in readings.items() if value > sign * limit]:
            value, label = max(over)
            return f"{label} {'°C' * (name == TEMPERATURE)}".strip(), sign * value, limit
        for label, value in readings.items():
            if math.isnan(value):
                return f"no reading{f' of {label}' * bool(label)}", value, limit
        return None
