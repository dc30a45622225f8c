"""What the site's conditions lead to, and against whom they count."""

from collections.abc import Mapping

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.supervision.authority import DRIVING, Authority
from sim2real_ros.supervision.canary import Canary
from sim2real_ros.supervision.events import RESPONSES, Event, Response

_COUNTED = ("intervention", "protective_stop", "emergency_stop")


class Oversight:
    def __init__(self, robot: Robot, authority: Authority, canary: Canary | None) -> None:
        self._allowed = robot.settings.canary.allowed_interventions
        self._authority, self._canary = authority, canary
        self.conditions: Mapping[str, Event] = {}
        self.interventions = {INCUMBENT: 0, CANDIDATE: 0}

    @property
    def emergency(self) -> bool:
        return "emergency_stop" in self.conditions

    def bar_to_arming(self) -> Event | None:
        return next(
            (each for name, each in self.conditions.items() if RESPONSES.get(name) is Response.STOP), None
        )

    def heed(self, conditions: Mapping[str, Event], stamp: int) -> None:
        new = [event for name, event in conditions.items() if name not in self.conditions]
        self.conditions = conditions
        for event in new:
            if self._authority.phase == DRIVING:
                self._blame(event, stamp)
            if RESPONSES.get(event.trigger) is Response.STOP:
                self._authority.apply(event, stamp)

    def _blame(self, event: Event, stamp: int) -> None:
        driver = CANDIDATE if self._canary and self._canary.answerable else INCUMBENT
        if event.trigger in _COUNTED:
            self.interventions[driver] += 1
            self._authority.note("intervention", event._replace(detail=f"while the {driver} drove"), stamp)
            if self._canary:
                self._canary.judge.penalize(driver)
        if driver != CANDIDATE or event.trigger not in RESPONSES:
            return
        if event.trigger == "intervention":
            if self.interventions[driver] > self._allowed:
                self._authority.apply(
                    event._replace(value=self.interventions[driver], limit=self._allowed), stamp
                )
        elif RESPONSES[event.trigger] is Response.STOP:
            self._authority.apply(Event("stopped_under_candidate", event.trigger), stamp)
        else:
            self._authority.apply(event, stamp)
