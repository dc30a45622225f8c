"""Applies the event table: whether the robot may move, and whether the candidate may drive it."""

import math
from collections.abc import Callable, Iterable

import msgspec

from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.events import (
    AT_ONCE,
    BAR,
    COUNT,
    ELSE_STOP,
    PAUSE,
    ROLL_BACK,
    STOP,
    WHO_DROVE,
    Effect,
    Event,
)

STOPPED, STARTING, DRIVING, STOPPING = "stopped", "starting", "driving", "stopping"
# What happens this soon after the candidate's turn was brought about by the candidate.
BLAME_WINDOW = SECOND // 2


class StateMachine:
    """`note` is told of each arming, intervention, rollback and stop."""

    def __init__(self, note: Callable[[EventRecord], None], allowed_interventions: int) -> None:
        self._note, self._allowed_interventions = note, allowed_interventions
        self.phase = STOPPED
        self.ever_armed = self.at_once = False
        # The first cause of each. A rollback is for good, and a stop holds until the next arming.
        self.rollback: EventRecord | None = None
        self.stop: EventRecord | None = None
        self.interventions = {INCUMBENT: 0, CANDIDATE: 0}
        self.active: dict[str, Event] = {}
        # When the candidate's turn did: None while it lasts.
        self._turn_ended: float | None = -math.inf

    @property
    def moving(self) -> bool:
        return self.phase in (STARTING, DRIVING)

    def first(self, effect: Effect) -> Event | None:
        return next((event for event in self.active.values() if effect in event.row.effects), None)

    @property
    def candidate_may_drive(self) -> bool:
        return self.phase == DRIVING and not self.rollback and not self.first(PAUSE)

    def arm(self) -> Event | None:
        """What bars it, if anything does."""
        if self.moving:
            return None
        if bar := self.bar():
            return bar
        self.phase, self.ever_armed, self.at_once, self.stop = STARTING, True, False, None
        self._turn_ended = -math.inf
        self._note(EventRecord("arm", kind="arm"))
        return None

    def bar(self) -> Event | None:
        return self.first(BAR) or (Event("still_stopping") if self.phase == STOPPING else None)

    def finish(self) -> None:
        """The start ramp or the stop sequence is over."""
        self.phase = {STARTING: DRIVING, STOPPING: STOPPED}.get(self.phase, self.phase)

    def go_back(self) -> None:
        """From driving to the start pose, still armed."""
        self.phase = STARTING

    def drove(self, source: str, now: int) -> None:
        if source == CANDIDATE:
            self._turn_ended = None
        elif self._turn_ended is None:
            self._turn_ended = now

    def update(self, conditions: Iterable[Event], now: int) -> None:
        """Take all that holds now. A condition acts when it begins, and pauses or bars while it lasts."""
        before, self.active = self.active, {}
        for event in conditions:
            self.active.setdefault(event.trigger, event)
        self.apply([event for name, event in self.active.items() if name not in before], now)

    def apply(self, events: Iterable[Event], now: int, of_a_proposal: bool = False) -> None:
        """Events of one moment, or `of_a_proposal` of the candidate. Blame is settled before any acts."""
        in_turn = of_a_proposal or self._turn_ended is None or now - self._turn_ended < BLAME_WINDOW
        was_driving, answerable = self.phase == DRIVING, in_turn and not self.rollback
        for event in events:
            effects, blame, _ = event.row
            if blame == WHO_DROVE:
                # Once stopped, it answers for a fall that was under way, and not for how the stop goes.
                harm = STOP in effects and COUNT not in effects
                blame = CANDIDATE if answerable and (was_driving or harm) else INCUMBENT
            if COUNT in effects and was_driving:
                self.interventions[blame] += 1
                self._enter("intervention", event._replace(detail=f"while the {blame} drove"), blame)
            if (STOP in effects or (ELSE_STOP in effects and blame != CANDIDATE)) and self.moving:
                self.phase, self.stop = STOPPING, self._enter("stop", event, blame)
            self.at_once |= AT_ONCE in effects
            if ROLL_BACK in effects and blame != INCUMBENT and not self.rollback:
                self._roll_back(event, blame)

    def _roll_back(self, event: Event, blame: str) -> None:
        if STOP in event.row.effects:
            event = Event("stopped_under_candidate", event.trigger)
        elif event.trigger == "intervention":
            if self.interventions[CANDIDATE] <= self._allowed_interventions:
                return
            event = event._replace(value=self.interventions[CANDIDATE], limit=self._allowed_interventions)
        self.rollback = self._enter("rollback", event, blame)

    def _enter(self, kind: str, event: Event, blame: str) -> EventRecord:
        self._note(entry := msgspec.structs.replace(event.record(), kind=kind, blame=blame))
        return entry
