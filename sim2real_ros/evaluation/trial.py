"""A short simulation of one policy, by direct calls."""

import math
from typing import NamedTuple

import msgspec

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.stage_checks import checks_of
from sim2real_ros.metrics.verdict import PASS, verdict_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario import scenario_for

SECONDS = 4.0
# A wrong frame or quaternion can hide while the robot faces along the world's x axis.
HEADINGS = (0.0, math.pi)


class Trial(NamedTuple):
    verdict: str
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return self.verdict == PASS


def try_out(robot: Robot, policy: Policy, plant_robot: Robot | None = None) -> Trial:
    """The first heading that does not pass, or else the last. `plant_robot` is how the sensors really are."""
    scenario = scenario_for(robot)
    for heading in HEADINGS:
        facing = msgspec.structs.replace(scenario.perturbations, start_yaw=heading)
        run = msgspec.structs.replace(
            scenario, duration=max(SECONDS, robot.settings.gate.min_seconds), perturbations=facing
        )
        policy.reset()
        nodes = DirectNodes(robot, {INCUMBENT: policy}, policy.period)
        evidence = Evidence(
            "sim", robot, policy.period, True, True, play(plant_robot or robot, run, 0, nodes)
        )
        verdict, reasons = verdict_of(checks_of(evidence))
        if verdict != PASS:
            reasons = [f"Facing backwards: {reason}" if heading else reason for reason in reasons]
            break
    return Trial(verdict, reasons)
