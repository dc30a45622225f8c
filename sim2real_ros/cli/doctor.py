"""sim2real doctor"""

import argparse
from contextlib import closing

from sim2real_ros.cli import options
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("--policy", metavar="P", help="also check the sensors and the rate that this policy needs")
    add("--stage", choices=("shadow", "canary"), default="canary", help="in shadow, others may send commands")
    options.add_positive(parser, "--duration", "SECONDS", 2.0, "how long to listen (default: 2)")
    options.add_namespace(parser)
    options.add_sim_time(parser)


def run(arguments: argparse.Namespace) -> int:
    from sim2real_ros.ros.doctor import Doctor
    from sim2real_ros.ros.probe import Probe

    robot = load_robot(arguments.robot)
    policy = load_policy(arguments.policy, robot) if arguments.policy else None
    with closing(Probe(arguments.namespace, arguments.use_sim_time)) as probe:
        print(f"Listening for {arguments.duration:g} s {probe.where}.", flush=True)
        doctor = Doctor(probe, robot, policy, commands=arguments.stage == "canary")
        doctor.watch(arguments.duration)
        findings = doctor.findings()
    for topic, rate in doctor.rates().items():
        print(f"  {topic}: {'nothing' if rate is None else f'{rate:.1f} Hz'}")
    for finding in findings:
        print(f"\n{finding.kind}: {finding.problem}\n  {finding.fix}")
    print(f"\n{len(findings)} to fix." if findings else "\nNothing to fix.")
    return 1 if findings else 0
