"""Whether the candidate is fit for this robot as it is now: its operating limits, and its rehearsal."""

import math

from sim2real_ros.metrics.delay import DelayMeter
from sim2real_ros.metrics.records.rehearsal import (
    DELAY,
    FLOOR_FRICTION,
    NO_SLIP,
    NOT_REHEARSED,
    PASSED,
    PAYLOAD,
    REFUSED,
    Finding,
    Measurement,
    RehearsalRecord,
    in_units,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.events import Event

# The twin measures again every few seconds.
_FIT_LASTS = 60 * SECOND
_ROUNDING = 1e-9
_OUTSIDE = {
    DELAY: "this robot has {found} of delay; the candidate tolerates {limit}",
    PAYLOAD: "this robot carries {found}; the candidate tolerates {limit}",
    FLOOR_FRICTION: "this floor has a friction of {found}; the candidate needs {limit}",
}


class Foresight:
    def __init__(self, robot: Robot, period: int, briefing: Briefing) -> None:
        self._site, self._briefing = robot.settings.site, briefing
        stated = {name: getattr(briefing.limits, name) for name in _OUTSIDE}
        self.limits: dict[str, float] = {name: limit for name, limit in stated.items() if limit is not None}
        reads_delay = robot.kind.commanded_joints and (DELAY in self.limits or briefing.has_twin)
        self.meter = DelayMeter(robot, period) if reads_delay else None
        why_not = briefing.not_rehearsed
        self.rehearsal = RehearsalRecord(NOT_REHEARSED, why_not) if why_not else None
        self._fitted: dict[str, Measurement] = {}
        self._fitted_at = 0
        # Nothing is asked during the warm-up. Once the candidate has driven, it is too late to refuse it.
        self.is_due = self.has_driven = False

    def hear(self, finding: Finding, now: int) -> None:
        self._fitted, self._fitted_at = finding.measured, now
        self.rehearsal = finding.rehearsal or self.rehearsal

    def _measurement(self, name: str, now: int) -> Measurement | None:
        fitted = self._fitted.get(name) if now - self._fitted_at <= _FIT_LASTS else None
        if name == DELAY and self.meter and not math.isnan(least := self.meter.delay):
            # The efforts tell the whole ticks, and the twin what comes on top.
            most = least + self.meter.resolution
            agrees = fitted and least - _ROUNDING <= fitted.value <= most + _ROUNDING
            return fitted if agrees else Measurement(least, least, most, "efforts")
        if fitted and fitted.source == NO_SLIP and fitted.lower < self.limits.get(name, 0.0):
            # This gait asks too little of the floor to show that it has as much grip as the candidate needs.
            fitted = None
        stated = getattr(self._site, name)
        return fitted or (None if stated is None else Measurement(stated, stated, stated, "site"))

    def measured(self, now: int) -> dict[str, Measurement]:
        return {name: found for name in _OUTSIDE if (found := self._measurement(name, now))}

    def outside_limits(self, now: int) -> Event | None:
        """By the kinder end of each measurement. The rehearsal covers the other end."""
        for name, limit in self.limits.items():
            if (found := self._measurement(name, now)) is None:
                continue
            if (limit - found.upper if name == FLOOR_FRICTION else found.lower - limit) > _ROUNDING:
                text = _OUTSIDE[name].format(found=in_units(name, found.value), limit=in_units(name, limit))
                return Event("left_limits" if self.has_driven else "outside_limits", text)
        return None

    def unknown_limit(self, now: int) -> Event | None:
        for name in self.limits:
            if self._measurement(name, now) is None:
                return Event(
                    "limits_unknown", f"the robot's {name} is not measured; `site.{name}` can state it"
                )
        return None

    def _is_outdated(self, rehearsal: RehearsalRecord) -> bool:
        rehearsed = rehearsal.measured.get(DELAY)
        return bool(rehearsed and self.meter and self.meter.delay > rehearsed.upper + _ROUNDING)

    def of_rehearsal(self) -> Event | None:
        if (rehearsal := self.rehearsal) is None:
            return Event("rehearsing")
        if rehearsal.outcome == REFUSED:
            return Event("failed_rehearsal", rehearsal.text)
        if self._is_outdated(rehearsal):
            return Event("rehearsing", "the delay has risen since the last rehearsal")
        if self._site.rehearsal == "required" and rehearsal.outcome != PASSED:
            return Event("not_rehearsed", rehearsal.text)
        return None

    def wants_rehearsal(self, pause: Event | None) -> bool:
        """Only when nothing else holds the candidate back, so that it shows the robot as it will then be."""
        return bool(pause and pause.trigger in ("rehearsing", "not_rehearsed") and self._briefing.has_twin)
