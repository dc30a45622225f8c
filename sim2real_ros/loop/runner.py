"""Sensors in, proposals out."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.chunk_player import ChunkPlayer
from sim2real_ros.loop.clip_player import ClipPlayer
from sim2real_ros.loop.sensors import SENT_ONCE, SensorHub
from sim2real_ros.metrics.records.nodes import RunnerRecord
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.policy.chunks.action_queue import RanDry
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.term_types import Holding, Undecided, Unobservable
from sim2real_ros.robot.commands import (
    CANDIDATE,
    HOLDING,
    INCUMBENT,
    NO_INPUT,
    ON_TRIAL,
    ROLLED_BACK,
    START,
    STOP,
    Applied,
    Command,
    Proposal,
    slowed,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import per_joint
from sim2real_ros.robot.samples import PosesSample
from sim2real_ros.robot.state import ARRIVING, RobotState
from sim2real_ros.robot.time import SECOND


class Runner:
    def __init__(
        self,
        robot: Robot,
        policy: Policy,
        period: int,
        fixed_operator: Vector | None = None,
        clock: Callable[[], int] = lambda: 1,
        role: str = INCUMBENT,
        plays_on: bool = False,
        in_wall_time: bool = False,
    ) -> None:
        """`period` is the stage's; a slower policy repeats its proposal on the ticks between its own."""
        self.policy = policy
        self.hub = SensorHub(robot, policy.sensors | {robot.pace}, policy.joints_read, fixed_operator, clock)
        # Whenever a runner starts, its policy then sees a wrapping joint in the same turn.
        self._home = np.full(len(robot.joints), np.nan)
        joints, pose = policy.contract.joints, policy.contract.default_pose
        self._home[list(map(robot.joints.index, joints))] = per_joint(pose, joints, "`default_pose`")
        self.hub.return_home(self._home)
        self._stride = max(1, round(policy.period / period))
        self._kind, self._navigates = robot.kind, not policy.sensors.isdisjoint(SENT_ONCE)
        self._player = ClipPlayer(policy, role, plays_on) if policy.tracker else None
        self.chunks = ChunkPlayer(robot, policy, policy.queue, role, in_wall_time) if policy.queue else None
        self._ticks = 0
        self._other = CANDIDATE if role == INCUMBENT else INCUMBENT
        self._recovery = round(robot.settings.handover.recovery * SECOND / period)
        self._recovering, self._speed = 0, 1.0
        self._trial = ""
        self._standby = robot.settings.handover.standby
        self._command: Command | None = None
        # The other policy's last command, while this one stands by.
        self._given: Command | None = None
        self._waiting_to_start = self.stands_by = self._stood_by = self._holds = False
        self.proposals = self.abstentions = 0
        self.last_note = ""
        self._confidence, self._confident_ticks = 0.0, 0
        # From the last tick on which the robot was driven: a stop resets the estimator.
        self._last_estimates = self.estimates()
        self.compute_time = Histogram()

    def go_on_from(self, ticks: Iterable[tuple[RobotState, Applied]], earlier: int) -> None:
        """Brings the policy to where another runner's is, which drove or stood by in these ticks."""
        self.policy.reset()
        self.policy.skip(math.ceil(earlier / self._stride))
        self._ticks = earlier
        for state, applied in ticks:
            with contextlib.suppress(Unobservable):
                if self._ticks % self._stride == 0:
                    self._command = self._act(state, applied.stamp)
            self.hear(Applied(0, applied.command, applied.source), state)
            self._ticks += 1

    def hear(self, applied: Applied, state: RobotState | None = None) -> None:
        self._waiting_to_start = applied.source in (START, STOP)
        if self._player:
            self._player.hear(applied)
        if self.chunks:
            near = None if applied.command is None else self.hub.turns.near(applied.command)
            self.chunks.hear(applied._replace(command=near))
        # After a refusal there is nothing to recover from.
        if applied.canary == ROLLED_BACK and self._trial == ON_TRIAL and self._stood_by:
            self._recovering = 2 * self._recovery
        self._stood_by |= applied.source == self._other == CANDIDATE
        self._speed = applied.speed_after(self._speed)
        self._trial, self.stands_by = applied.canary, applied.source == self._other
        if not self.stands_by or self._standby == "own":
            self._given = None
            return
        memory = self.policy.memory
        if self._standby == "reset":
            self._reset()
        elif self._standby == "zero":
            memory.last_action, memory.last_command = np.zeros_like(memory.last_action), None
        elif applied.command is not None:
            given = self.hub.turns.near(applied.command)
            memory.last_action = self.policy.actuator.action_for(given, state or self.hub.state, self._given)
            memory.last_command = self._given = given

    def _reset(self) -> None:
        self.policy.forget()
        self.hub.return_home(self._home)
        self._ticks = 0

    def _state(self, now: int) -> RobotState:
        """A robot that the candidate has unsettled is easier to catch standing than at speed."""
        state = self.hub.current(now)
        if not self._recovering and self._speed == 1:
            return state
        share = max(0.0, 1 - self._recovering / self._recovery) if self._recovering else self._speed
        return replace(state, operator=slowed(state.operator, share))

    def _act(self, state: RobotState, stamp: int) -> Command:
        """Between a navigator's goals a candidate abstains. The incumbent has nobody to hand over to."""
        if self._other == CANDIDATE and state.navigation not in ("", ARRIVING) and self._navigates:
            if (standstill := self._kind.manual_command((0.0, 0.0, 0.0))) is not None:
                self.policy.reset()
                return standstill
            # Only the policy can keep a legged robot standing.
            here = PosesSample(0, state.pose_frame, np.array([state.pose]))
            state = replace(state, goal=here, path=here)
        if self.chunks:
            self.chunks.queue.stamp, self._holds = stamp, False
        try:
            return self._player.act(state, stamp, self.stands_by) if self._player else self.policy.act(state)
        except Holding:
            assert self.chunks
            self._holds = True
            return self.chunks.hold(state)

    def warm_cache(self) -> None:
        if self._ticks % self._stride == 0 and not self.last_note:
            self.policy.warm_cache(self.hub.state)

    def tick(self, stamp: int, now: int) -> Proposal:
        began = time.perf_counter_ns()
        # Until a policy drives, every tick may be its first, so it starts as it did in training.
        if self._waiting_to_start:
            self._reset()
            self.policy.reset()
        note, cause = self.hub.stale(now), NO_INPUT
        if note:
            self._reset()
        elif self._ticks % self._stride == 0:
            try:
                self._command = self._act(self._state(now), stamp)
            except Unobservable as error:
                note, cause = str(error), "" if isinstance(error, Undecided) else NO_INPUT
                if self.chunks and isinstance(error, RanDry):
                    self.chunks.note_dry()
                elif self.chunks and cause:
                    # Its steps would run out while it cannot ask for more, which is no fault of its.
                    self.chunks.queue.reset()
        if math.isfinite(self.policy.confidence):
            self._confidence += self.policy.confidence
            self._confident_ticks += 1
        self.last_note = note or ""
        self._recovering = max(0, self._recovering - 1)
        if note:
            self.abstentions += 1
            return Proposal(stamp, None, cause + note)
        if self.policy.estimator and not self._waiting_to_start:
            self._last_estimates = self.estimates()
        self._ticks += 1
        self.proposals += 1
        self.compute_time.add(time.perf_counter_ns() - began)
        command = None if self._command is None else self.hub.turns.for_driver(self._command)
        return Proposal(
            stamp, command, HOLDING if self._holds else self.chunks.warning() if self.chunks else ""
        )

    def estimates(self) -> dict[str, float | None]:
        values = (each if math.isfinite(each) else None for each in self.policy.memory.estimates.tolist())
        return dict(zip(self.policy.estimated, values, strict=True))

    def record(self) -> RunnerRecord:
        confidence = self._confidence / self._confident_ticks if self._confident_ticks else None
        counts, time = (self.proposals, self.abstentions), self.compute_time.summary()
        clip = self._player.score.record() if self._player else None
        chunks = self.chunks.record() if self.chunks else None
        return RunnerRecord(*counts, confidence, self._last_estimates, self.last_note, time, clip, chunks)
