"""sim2real doctor"""

import argparse
from contextlib import closing

from sim2real_ros.cli import options
from sim2real_ros.loop.sensors import sensor_timeout
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.supervisor import Supervisor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--robot", required=True, metavar="R", help="a robot file, or a shipped name")
    parser.add_argument(
        "--policy", metavar="P", help="also check the sensors and the rate that this policy needs"
    )
    parser.add_argument(
        "--stage",
        choices=("shadow", "canary"),
        default="canary",
        help="in shadow, someone else may publish commands",
    )
    options.add_positive(parser, "--duration", "SECONDS", 2.0, "how long to listen (default: 2)")
    options.add_namespace(parser)
    options.add_sim_time(parser)


def _needed_rates(robot: Robot, policy: Policy | None) -> dict[str, float]:
    sensors = Supervisor(robot, SECOND, has_candidate=True).sensors | (policy.sensors if policy else set())
    # Two messages to a time-out, so that one may be lost.
    rates = {sensor: 2 * SECOND / sensor_timeout(robot, sensor) for sensor in sorted(sensors - {"operator"})}
    loop_rate = policy.contract.rate if policy else robot.kind.usual_rate
    return rates | {robot.pace: max(rates[robot.pace], loop_rate)}


def run(arguments: argparse.Namespace) -> int:
    from sim2real_ros.ros.doctor import Doctor
    from sim2real_ros.ros.probe import Probe

    robot = load_robot(arguments.robot)
    policy = load_policy(arguments.policy, robot) if arguments.policy else None
    with closing(Probe(arguments.namespace, arguments.use_sim_time)) as probe:
        print(f"Listening for {arguments.duration:g} s {probe.where}.", flush=True)
        doctor = Doctor(probe, robot, _needed_rates(robot, policy), commands=arguments.stage == "canary")
        doctor.watch(arguments.duration)
        findings = doctor.findings()
    for topic, rate in doctor.rates().items():
        print(f"  {topic}: {'nothing' if rate is None else f'{rate:.1f} Hz'}")
    for finding in findings:
        print(f"\n{finding.kind}: {finding.problem}\n  {finding.remedy}")
    print(f"\n{len(findings)} to mend." if findings else "\nNothing to mend.")
    return 1 if findings else 0
