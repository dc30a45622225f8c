"""Runs an incident's policy and a good one in a scenario, each driving alone."""

import re
from collections import Counter

import msgspec
import numpy as np

from sim2real_ros.incidents.archive import Trigger
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.exercise import FOLLOWING
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.verdict import PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.scenario.task import Success
from sim2real_ros.twin.replay.incident_scenario import rule_for

SEEDS = range(3)
_TRACKING_ROOM = 1.25


def without_role(trigger: str) -> str:
    return re.sub(f"^({CANDIDATE}|{INCUMBENT})_", "", trigger)


def _broken_rule(run: Evidence, scenario: Scenario) -> str | None:
    return next((e.name for e in scenario.success.never if f"`{e.name}`" in (run.task.failure or "")), None)


def _failure(run: Evidence, scenario: Scenario) -> str | None:
    if run.motion.falls:
        return "falls"
    if stops := run.faults():
        return f"is stopped by `{without_role(stops[0].trigger)}`"
    return (rule := _broken_rule(run, scenario)) and f"breaks `{rule}`"


class Trials:
    def __init__(self, robot: Robot, event: Trigger, policy: Policy, coping: Policy) -> None:
        self._robot, self._event, self.policy, self.coping = robot, event, policy, coping
        # With its server down, a policy would meet no trigger, and seem to cope.
        for each in (each for each in (policy, coping) if each.served):
            each.try_models()
        self.episodes = 0

    def runs(self, policy: Policy, scenario: Scenario, engine: str) -> list[Evidence]:
        runs = []
        for seed in SEEDS:
            policy.reset()
            self.episodes += 1
            nodes = DirectNodes(self._robot, {INCUMBENT: policy}, policy.period)
            records = play(self._robot, scenario, seed, nodes, engine)
            runs.append(Evidence("sim", self._robot, policy.period, True, True, records))
        return runs

    def _trigger_time(self, evidence: Evidence) -> float:
        if rule_for(self._event):
            broken = self._event.trigger in (evidence.task.failure or "")
            return evidence.task.failed_at or 0.0 if broken else np.inf
        same = (
            e.time or 0.0
            for e in evidence.faults()
            if without_role(e.trigger) == without_role(self._event.trigger)
        )
        return float(next(same, np.inf))

    def lateness(self, scenario: Scenario, due: float, engine: str) -> float:
        """In the median of three seeds."""
        runs = self.runs(self.policy, scenario, engine)
        return float(np.median([self._trigger_time(each) for each in runs])) - due

    def failures(self, scenario: Scenario, engine: str) -> Counter[str]:
        """What the incident's policy does wrong, and on how many seeds."""
        runs = self.runs(self.policy, scenario, engine)
        return Counter(failure for run in runs if (failure := _failure(run, scenario)))

    def coping_with(self, scenario: Scenario, engine: str) -> tuple[Success | None, set[str]]:
        """Rules that the good policy passes, even if a load slows it down. Or None, and those it broke."""
        runs = self.runs(self.coping, scenario, engine)
        checks = [e for run in runs for e in checks_of(run) if e.name not in ("tracking", FOLLOWING)]
        if verdict_of(checks)[0] != PASS:
            return None, {rule for run in runs if (rule := _broken_rule(run, scenario))}
        needed = _TRACKING_ROOM * max(each.motion.tracking_error or 0.0 for each in runs)
        if needed > (self._robot.settings.gate.tracking_error or np.inf):
            return msgspec.structs.replace(scenario.success, tracking_error=round(needed, 3)), set()
        # An incident is too short and too rough to judge command following. The other scenarios do that.
        return msgspec.structs.replace(scenario.success, min_speed_ratio=0.0), set()
