"""One visit of the doctor."""

import time
from typing import NamedTuple

from sim2real_ros.drivers.unitree.recognition import recognize
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import graph
from sim2real_ros.ros.doctor.checks import Doctor
from sim2real_ros.ros.doctor.finding import Finding
from sim2real_ros.ros.doctor.stacks import Stacks
from sim2real_ros.ros.probe import Probe


class Examination(NamedTuple):
    # A block of lines for each stack that was recognized.
    stacks: list[list[str]]
    rates: dict[str, float | None]
    findings: list[Finding]


def examine(
    probe: Probe, robot: Robot | None, policy: Policy | None, commands: bool, seconds: float
) -> Examination:
    """With `commands` our supervisor will publish."""
    stacks, doctor = Stacks(probe.node), Doctor(probe, robot, policy, commands) if robot else None

    def listen(seconds: float) -> bool:
        """Whether all that is expected is there by then."""
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            probe.loop.turn(SECOND // 20)
        return all([stacks.refresh(), doctor.has_heard_all() if doctor else advice()])

    def advice() -> list[list[str]]:
        return [*stacks.advice(), *filter(None, [recognize(probe.node.get_topic_names_and_types())])]

    def await_discovery(seconds: float) -> None:
        limit = time.monotonic() + seconds
        while not listen(0.1) and time.monotonic() < limit:
            pass

    await_discovery(graph.DISCOVERY_SECONDS)
    if not listen(seconds):
        await_discovery(1.0)
    return Examination(advice(), *((doctor.rates(), doctor.findings()) if doctor else ({}, [])))
