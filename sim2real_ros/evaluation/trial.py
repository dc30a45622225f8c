"""A short simulation of one policy, by direct calls."""

import math
from typing import NamedTuple

import msgspec

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.verdict import PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.engines import best_installed
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import Scenario, perturbed, scenario_for

SECONDS = 4.0
# A wrong frame or quaternion can hide while the robot faces along the world's x axis.
HEADINGS = (0.0, math.pi)


class Trial(NamedTuple):
    verdict: str
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return self.verdict == PASS


def judged_run(
    robot: Robot, policy: Policy, scenario: Scenario, seed: int, plant_robot: Robot | None = None
) -> Trial:
    """`plant_robot` is how the sensors really are, if not as `robot` says."""
    policy.reset()
    nodes = DirectNodes(robot, {INCUMBENT: policy}, policy.period)
    records = play(plant_robot or robot, scenario, seed, nodes, best_installed())
    evidence = Evidence("sim", robot, policy.period, True, True, records)
    return Trial(*verdict_of(checks_of(evidence)))


def try_out(robot: Robot, policy: Policy, plant_robot: Robot | None = None) -> Trial:
    """The first heading that does not pass, or else the last."""
    # So short a run reaches no goal, and with `repeat_goals` it need not.
    duration = max(SECONDS, robot.settings.gate.min_seconds)
    scenario = msgspec.structs.replace(scenario_for(robot), duration=duration, repeat_goals=True)
    for heading in HEADINGS:
        trial = judged_run(robot, policy, perturbed(scenario, {"start_yaw": heading}), 0, plant_robot)
        if not trial.passed:
            return Trial(trial.verdict, [f"Facing backwards: {e}" if heading else e for e in trial.reasons])
    return trial
