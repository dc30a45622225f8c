"""sim2real doctor"""

import argparse
from contextlib import closing

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.wiring import in_namespace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser, required=False)
    add = parser.add_argument
    add("--policy", metavar="P", help="also check the sensors and the rate that this policy needs")
    add("--stage", choices=("shadow", "canary"), default="canary", help="in shadow, others may send commands")
    options.add_positive(parser, "--duration", "SECONDS", 2.0, "how long to listen (default: 2)")
    options.add_namespace(parser)
    options.add_sim_time(parser)


def run(arguments: argparse.Namespace) -> int:
    from sim2real_ros.ros.doctor.examination import examine
    from sim2real_ros.ros.probe import Probe

    if arguments.policy and not arguments.robot:
        raise InputError("--policy is checked against a robot file. Add --robot.")
    wiring = in_namespace(arguments.namespace, on_site=True)
    robot = load_robot(arguments.robot).wired(wiring) if arguments.robot else None
    policy = load_policy(arguments.policy, robot) if arguments.policy and robot else None
    with closing(Probe(arguments.namespace, arguments.use_sim_time)) as probe:
        print(f"Listening for {arguments.duration:g} s {probe.where}.", flush=True)
        stacks, rates, findings = examine(
            probe, robot, policy, arguments.stage == "canary", arguments.duration
        )
    for topic, rate in rates.items():
        print(f"  {topic}: {'nothing' if rate is None else f'{rate:.1f} Hz'}")
    for lines in stacks:
        print("", *lines, sep="\n")
    if robot is None:
        unknown = "" if stacks else "Neither Nav2, ros2_control nor a Unitree robot was found. "
        print(f"\n{unknown}To check a robot file against the topics, add --robot.")
        return 0
    for finding in findings:
        print(f"\n{finding.kind}: {finding.problem}\n  {finding.fix}")
    print(f"\n{len(findings)} to fix." if findings else "\nNothing to fix.")
    return 1 if findings else 0
