"""The nodes' logic joined by direct calls, doing what they do over topics in lockstep."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from sim2real_ros.loop.clip_player import plays_on
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.monitor import Monitor
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.trace import Trace
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.records.rehearsal import Finding, RehearserRecord
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.state import RobotState
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.supervisor import Supervisor


class Rehearses(Protocol):
    def answer(self, stamp: int, samples: Mapping[str, Sample], applied: Applied) -> Finding | None: ...

    def record(self) -> RehearserRecord: ...


class DirectNodes:
    def __init__(
        self,
        robot: Robot,
        policies: Mapping[str, Policy],
        period: int,
        shadow: bool = False,
        monitored: tuple[str, ...] | None = None,
        seed: int = 0,
        briefing: Briefing | None = None,
        traced: bool = False,
    ) -> None:
        """`policies` is keyed by role. With `monitored` sensors there is a monitor too.

        If `traced`, the records hold the frames of a replay.
        """
        self.period = period
        # Told of every tick: its samples, its proposals and what was applied.
        self.watch: Callable[[Mapping[str, Sample], Mapping[str, Proposal], Applied], None] | None = None
        self._runners = {
            role: Runner(robot, policy, period, role=role, plays_on=plays_on(role, policies, shadow))
            for role, policy in policies.items()
        }
        candidate = None if shadow else policies.get(CANDIDATE)
        reads = candidate.sensors if candidate else ()
        supervisor = Supervisor(robot, period, candidate is not None, False, seed, reads, briefing)
        self.rehearser: Rehearses | None = None
        self._finding: Finding | None = None
        self._sent: list[Applied] = []
        self.guard = Guard(robot, period, supervisor, self._sent.append)
        self.guard.trace = Trace(robot) if traced else None
        self._comparator = Comparator(robot, period) if shadow else None
        self._monitor = Monitor(robot, period, monitored, policies, outside=False) if monitored else None
        self._hubs = [part.hub for part in (*self._runners.values(), self.guard, self._comparator) if part]

    def set_up(self, prompt: str | None, inference_time: float, jitter: float, seed: int) -> None:
        """As a scenario says."""
        for runner in self._runners.values():
            runner.policy.prompt = prompt
            if runner.chunks:
                runner.chunks.slow_down(inference_time, jitter, seed)

    def go_on_from(self, ticks: Sequence[tuple[RobotState, Applied]], earlier: int) -> None:
        """The robot is already being driven: for `earlier` ticks, and then for these."""
        for runner in self._runners.values():
            runner.go_on_from(ticks, earlier)
        # With no start ramp, which would bring the joints to another pose.
        self.guard.supervisor.machine.arm()
        self.guard.supervisor.machine.finish()

    def tick(self, stamp: int, samples: Mapping[str, Sample], signals: Mapping[str, float | None]) -> Applied:
        for hub in self._hubs:
            for sensor in hub.sensors:
                hub.add(sensor, samples[sensor], stamp)
        proposals = {role: runner.tick(stamp, stamp) for role, runner in self._runners.items()}
        self.guard.lockstep_tick(stamp, proposals, signals, self._finding)
        applied = self._sent.pop()
        for runner in self._runners.values():
            runner.hear(applied)
        if self._comparator:
            self._comparator.on_incumbents(proposals.get(INCUMBENT))
            self._comparator.lockstep_tick(stamp, proposals[CANDIDATE], applied)
        if self._monitor:
            self._monitor.lockstep_tick(stamp, proposals, applied)
        if self.rehearser:
            self._finding = self.rehearser.answer(stamp, samples, applied)
        if self.watch:
            self.watch(samples, proposals, applied)
        return applied

    def records(self) -> Records:
        """What the nodes would have written."""
        parts: dict[str, Any] = {f"{role}_runner": runner for role, runner in self._runners.items()}
        parts |= {
            "latency_monitor": self._monitor,
            "rehearsal": self.rehearser,
        }
        return Records(
            self.guard.record(),
            self._comparator.final_record() if self._comparator else None,
            **{name: e.record() for name, e in parts.items() if e},
        )
