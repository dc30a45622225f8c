"""Follows the cell's words on its episodes, and gives each episode to one policy."""

import math
from collections import Counter, deque

from msgspec.structs import replace

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.metrics.episodes import EpisodeMeter
from sim2real_ros.metrics.records.episodes import EpisodesStatus, TaskEpisode
from sim2real_ros.robot.cell.parts import GOAL, TASK_GOAL, WRENCH
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR
from sim2real_ros.robot.signals import ABORT, BEGIN, FAILURE
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.by_episode import EpisodeCanary
from sim2real_ros.supervision.conditions import Situation
from sim2real_ros.supervision.event_log import MAX_ENTRIES
from sim2real_ros.supervision.events import PAUSE, SITE
from sim2real_ros.supervision.state_machine import DRIVING, StateMachine

# A word that comes again within this is the same word, repeated as a state is.
_REPEAT = SECOND * 3 // 2


class Episodes:
    def __init__(self, situation: Situation, machine: StateMachine, canary: EpisodeCanary | None) -> None:
        robot = situation.robot
        assert robot.settings.episodes
        self._it, self._machine, self._canary, self._keys = (
            situation,
            machine,
            canary,
            robot.settings.episodes,
        )
        self._arm = arm_of(robot) if robot.settings.arm else None
        # Read if they are there, for an episode's figures. With objects, the goal may be theirs.
        self.watched = {TASK_GOAL} if self._arm and not robot.settings.objects else set()
        self.watched |= set(filter(robot.topic, [WRENCH]))
        self._words: deque[str] = deque(maxlen=16)
        # The cell's last word and a person's, each with its time.
        self._said: dict[bool, tuple[str, float]] = dict.fromkeys((False, True), ("", -math.inf))
        self._taken = "", -math.inf
        self._meter: EpisodeMeter | None = None
        self._is_due = self._needed_help = False
        self._on_trial = True
        self.ended: deque[TaskEpisode] = deque(maxlen=MAX_ENTRIES)
        self._outcomes = {role: Counter[str]() for role in (INCUMBENT, CANDIDATE)}

    @property
    def role(self) -> str | None:
        """Who has the present episode."""
        return self._meter.role if self._meter else None

    @property
    def is_parked(self) -> bool:
        """No policy is to drive."""
        return self._meter is None and (self._keys.between == "start_pose" or self._it.is_alone)

    def hear(self, word: str, now: int, by_hand: bool) -> None:
        """What is said to a stopped robot is not kept, so that arming starts no episode."""
        (before, at), self._said[by_hand] = self._said[by_hand], (word, now)
        is_repeat = any(word == said and now - then <= _REPEAT for said, then in ((before, at), self._taken))
        if self._machine.moving and not is_repeat:
            self._words.append(word)
            self._taken = word, now

    def follow(self, elapsed: int, on_trial: bool) -> None:
        """At the start of a tick."""
        machine, self._on_trial = self._machine, on_trial
        if self._canary:
            self._canary.weigh(machine.first(PAUSE), elapsed)
        if self._meter:
            self._measure(self._meter, elapsed)
        self.end_if_taken_away()
        while self._words and machine.moving:
            word = self._words.popleft()
            # Not an abort, or a policy that hangs until the cell moves on would never be blamed.
            self._end(*((FAILURE, "the next one was started") if word == BEGIN else (word, "")))
            self._is_due = word == BEGIN
        if self._meter and self._meter.seconds > self._keys.timeout:
            self._end(FAILURE, "`episodes.timeout` was up")
        if machine.phase == DRIVING and not self.is_parked:
            self.begin()

    def _measure(self, meter: EpisodeMeter, elapsed: int) -> None:
        state = self._it.state
        tool = self._arm.aimed(state.joint_position)[:3, 3] if self._arm and not self._it.stale else None
        goal, force = state.poses.get(GOAL, ""), (state.largest_force(), 0.0, 0.0)
        meter.add(elapsed / SECOND, tool, None if isinstance(goal, str) else goal.translation, force)
        self._needed_help |= "intervention" in self._machine.active

    def end_if_taken_away(self) -> None:
        """By a stop, a rollback or a pause. It has failed, unless a person or the site is to blame."""
        machine, cause = self._machine, None
        if not machine.moving:
            self._is_due, cause = False, machine.stop
            self._words.clear()
        elif self.role == CANDIDATE:
            cause = machine.rollback or ((pause := machine.first(PAUSE)) and pause.record())
        if cause:
            # An object that is lost from view may have been pushed out of it.
            excused = cause.blame in (SITE, OPERATOR) and cause.trigger != "sensor_unknown"
            self._end(ABORT if excused else FAILURE, cause.describe())

    def _hold_up(self) -> str:
        incumbent = self._it.incumbent
        if not self._is_due:
            return "the word `start`"
        machine = self._machine
        if self._it.is_alone and (machine.rollback or machine.first(PAUSE) or self._it.candidate.misses):
            return "the candidate, as there is no incumbent"
        if (arm := self._it.robot.settings.arm) and arm.force and self._it.state.largest_force() > arm.force:
            return "the force at the tool to fall under `arm.force`"
        if self._it.is_held:
            return "the end of an intervention or a protective stop"
        return (
            f"the incumbent: {incumbent.note or 'it is silent'}" if incumbent.note or incumbent.misses else ""
        )

    def begin(self) -> None:
        """If one is due, and nothing holds it up."""
        if not self._hold_up():
            canary = None if self._machine.rollback else self._canary
            self._meter = EpisodeMeter(canary.deal(self._on_trial) if canary else INCUMBENT)
            self._is_due = self._needed_help = False

    def _end(self, outcome: str, why: str) -> None:
        if (meter := self._meter) is None:
            return
        if self._needed_help:
            outcome, why = FAILURE, "an operator stepped in"
        # The jerk of measured positions is mostly their noise.
        self._meter, episode = None, replace(meter.record(outcome, why), peak_jerk=None)
        self.ended.append(episode)
        self._outcomes[meter.role][outcome] += 1
        if self._canary and (event := self._canary.end(episode, self._on_trial)):
            self._machine.apply([event], self._it.now)

    def status(self) -> EpisodesStatus:
        waiting = "" if self._meter else self._hold_up() or "the start pose"
        outcomes = {role: dict(counts) for role, counts in self._outcomes.items() if counts}
        return EpisodesStatus(self.role or "", waiting, outcomes, self.ended[-1] if self.ended else None)
