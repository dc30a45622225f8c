"""sim2real demo"""

import argparse

from sim2real_ros.cli import options
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.sim import engines
from sim2real_ros.workflows import demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=options.path, default="out/demo", metavar="DIR", help="default: out/demo")
    add("--engine", choices=engines.names(), help="default: Gazebo if it is installed, else MuJoCo")


def run(arguments: argparse.Namespace) -> int:
    verdict, summary = demo.run_demo(arguments.out, arguments.engine or engines.best_installed())
    print("", *summary, "", f"The whole story: {arguments.out / 'report.html'}", sep="\n")
    return EXIT_STATUS[verdict]
