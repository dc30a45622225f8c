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

_MEASURE_AGAIN, _FIT_LASTS = 3 * SECOND, 60 * SECOND
# A rehearsal that takes longer than this is worth a word to the user.
_OVERDUE = 30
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
        self.meter = DelayMeter(robot, period) if reads_delay and self._site.delay_from_efforts else None
        why_not = briefing.not_rehearsed
        self.rehearsal = RehearsalRecord(NOT_REHEARSED, why_not) if why_not else None
        self._fitted: dict[str, Measurement] = {}
        self._fitted_at = -_FIT_LASTS
        # The lowest and the highest stamp of a request to the twin, and since when it has owed a rehearsal.
        self._asked = (math.inf, -math.inf)
        self._waits_since: int | None = None
        # Nothing is asked during the warm-up. Once the candidate has driven, it is too late to refuse it.
        self.is_due = self.has_driven = False

    def is_answer(self, finding: Finding, now: int) -> bool:
        """Not so one of another run, as from a bag, or a rehearsal that is no longer needed."""
        is_ours = (
            finding.subject == self._briefing.subject and self._asked[0] <= finding.asked <= self._asked[1]
        )
        return is_ours and not (finding.rehearsal and self.of_rehearsal(now) is None)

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

    def _outgrown(self, rehearsal: RehearsalRecord, now: int) -> str | None:
        """The quantity that is clearly over what was rehearsed."""
        for name in (DELAY, PAYLOAD):
            rehearsed = rehearsal.measured.get(name)
            found = rehearsed and self._measurement(name, now)
            if rehearsed and found and found.source != "site" and found.lower > rehearsed.upper + _ROUNDING:
                return name
        return None

    def of_rehearsal(self, now: int) -> Event | None:
        if (rehearsal := self.rehearsal) is None:
            return self._rehearsing("", now)
        if rehearsal.outcome == REFUSED:
            return Event("failed_rehearsal", rehearsal.text)
        if name := self._outgrown(rehearsal, now):
            return self._rehearsing(f"the {name} has risen since the last rehearsal", now)
        if self._site.rehearsal == "required" and rehearsal.outcome != PASSED:
            return Event("not_rehearsed", rehearsal.text)
        return None

    def _rehearsing(self, why: str, now: int) -> Event:
        if self._waits_since is not None and now - self._waits_since > _OVERDUE * SECOND:
            why = f"no answer for over {_OVERDUE} s: see that the node `rehearsal` runs, and has a free core"
        return Event("rehearsing", why)

    def _needs_a_fit(self) -> bool:
        minds_delay = DELAY in self.limits or bool(self.rehearsal and self.rehearsal.measured)
        is_unread = self.meter is None or math.isnan(self.meter.delay)
        return PAYLOAD in self.limits or FLOOR_FRICTION in self.limits or (minds_delay and is_unread)

    def ask(self, pause: Event | None, stamp: int, now: int) -> tuple[bool, bool]:
        """Whether this tick asks the twin for a rehearsal, and for a measurement.

        A rehearsal waits until nothing else holds the candidate back, to show the robot as it will then be.
        """
        if not (self._briefing.has_twin and self.is_due):
            return False, False
        rehearse = bool(pause and pause.trigger in ("rehearsing", "not_rehearsed"))
        self._waits_since = (now if self._waits_since is None else self._waits_since) if rehearse else None
        # The first rehearsal brings the first measurement.
        is_time = not rehearse and self.rehearsal is not None and now - self._fitted_at >= _MEASURE_AGAIN
        measure = is_time and self._needs_a_fit()
        if rehearse or measure:
            self._asked = min(self._asked[0], stamp), max(self._asked[1], stamp)
        return rehearse, measure
