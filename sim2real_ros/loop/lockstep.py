"""The nodes' logic joined by direct calls, doing what they do over topics in lockstep."""

from collections.abc import Callable, Mapping
from typing import Any

from sim2real_ros.loop.clip_player import plays_on
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.monitor import Monitor
from sim2real_ros.loop.runner import Runner
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, Applied, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.supervision.supervisor import Supervisor


class DirectNodes:
    def __init__(
        self,
        robot: Robot,
        policies: Mapping[str, Policy],
        period: int,
        shadow: bool = False,
        monitored: tuple[str, ...] | None = None,
        seed: int = 0,
    ) -> None:
        """`policies` is keyed by role. With `monitored` sensors there is a monitor too."""
        self.period = period
        # Told of every tick: its samples, its proposals and what was applied.
        self.watch: Callable[[Mapping[str, Sample], Mapping[str, Proposal], Applied], None] | None = None
        self._runners = {
            role: Runner(robot, policy, period, role=role, plays_on=plays_on(role, policies, shadow))
            for role, policy in policies.items()
        }
        candidate = None if shadow else policies.get(CANDIDATE)
        reads = candidate.sensors if candidate else ()
        supervisor = Supervisor(robot, period, candidate is not None, seed=seed, candidate_sensors=reads)
        self._sent: list[Applied] = []
        self.guard = Guard(robot, period, supervisor, self._sent.append)
        self._comparator = Comparator(robot, period) if shadow else None
        self._monitor = Monitor(robot, period, monitored, policies, outside=False) if monitored else None
        self._hubs = [part.hub for part in (*self._runners.values(), self.guard, self._comparator) if part]

    def tick(self, stamp: int, samples: Mapping[str, Sample], signals: Mapping[str, float | None]) -> Applied:
        for hub in self._hubs:
            for sensor in hub.sensors:
                hub.add(sensor, samples[sensor], stamp)
        proposals = {role: runner.tick(stamp, stamp) for role, runner in self._runners.items()}
        self.guard.lockstep_tick(stamp, proposals, signals)
        applied = self._sent.pop()
        for runner in self._runners.values():
            runner.hear(applied)
        if self._comparator:
            self._comparator.lockstep_tick(stamp, proposals[CANDIDATE], applied)
        if self._monitor:
            self._monitor.lockstep_tick(stamp, proposals, applied)
        if self.watch:
            self.watch(samples, proposals, applied)
        return applied

    def records(self) -> Records:
        """What the nodes would have written."""
        parts: dict[str, Any] = {f"{role}_runner": runner for role, runner in self._runners.items()}
        parts |= {"shadow_comparator": self._comparator, "latency_monitor": self._monitor}
        return Records(self.guard.supervisor.record(), **{name: e.record() for name, e in parts.items() if e})
