"""What the site's signals say in a scenario, and when someone arms the robot again."""

from typing import Annotated, Literal

from sim2real_ros.files.schema import Fraction, NonNegative, Section, doc
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import ALL_WELL_WHEN_TRUE, BATTERY, EPISODE, SITE_SIGNALS, TEMPERATURE
from sim2real_ros.robot.time import nanoseconds

SignalName = Literal["emergency_stop", "permit", "intervention", "protective_stop", "temperature", "battery"]
_ROOM_TEMPERATURE = 20.0


class SiteChange(Section, frozen=True, kw_only=True):
    time: Annotated[NonNegative, doc("Seconds from the start. Each value holds until it is changed.")]
    emergency_stop: Annotated[bool | None, doc("Pressed. At the start it is not.")] = None
    permit: Annotated[bool | None, doc("Given. At the start it is.")] = None
    intervention: Annotated[bool | None, doc("An operator has taken over.")] = None
    protective_stop: Annotated[bool | None, doc("The scanner's signal. It does not brake the robot.")] = None
    temperature: Annotated[float | None, doc("°C of a motor. At the start 20.")] = None
    battery: Annotated[Fraction | None, doc("Charge. At the start 1.")] = None
    silent: Annotated[list[SignalName], doc("Signals that are not sent until they are given a value.")] = []
    arm: Annotated[bool, doc("Someone calls `arm`, once.")] = False


def check_site(changes: list[SiteChange], robot: Robot, scenario: str) -> None:
    for index, change in enumerate(changes):
        for name in SITE_SIGNALS:
            if (getattr(change, name) is not None or name in change.silent) and not robot.topic(name):
                use = f"the scenario `{scenario}` changes `{name}` in `site[{index}]`"
                raise robot.error(f"topics.{name}", f"is missing, and {use}. Name the topic.")


class SiteScript:
    def __init__(self, changes: list[SiteChange], robot: Robot) -> None:
        self._changes = [(nanoseconds(change.time), change) for change in changes]
        limits = robot.settings.site
        cool = min(filter(None, (_ROOM_TEMPERATURE, limits.temperature, limits.stop_temperature)))
        well = {TEMPERATURE: cool, BATTERY: 1.0} | dict.fromkeys(ALL_WELL_WHEN_TRUE, 1.0)
        # None for one that is silent.
        self.signals: dict[str, float | None] = {name: well.get(name, 0.0) for name in robot.signal_topics}
        self.signals |= dict.fromkeys(self.signals.keys() & {EPISODE})
        self._arms = False

    def advance(self, now: int) -> None:
        while self._changes and self._changes[0][0] <= now:
            change = self._changes.pop(0)[1]
            values = {name: getattr(change, name) for name in SITE_SIGNALS}
            self.signals |= {name: float(value) for name, value in values.items() if value is not None}
            self.signals |= dict.fromkeys(change.silent)
            self._arms |= change.arm

    def wants_arming(self) -> bool:
        """True once for each call that the scenario makes."""
        arms, self._arms = self._arms, False
        return arms
