"""sim2real demo"""

import argparse
from contextlib import closing
from functools import partial

from sim2real_ros.cli import options
from sim2real_ros.cli.project import console
from sim2real_ros.console.access import Access
from sim2real_ros.metrics.verdict import EXIT_STATUS
from sim2real_ros.sim import engines
from sim2real_ros.workflows import demo
from sim2real_ros.workflows.project import playground


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=options.path, default="out/demo", metavar="DIR", help="default: out/demo")
    add("--engine", choices=engines.names(), help="default: Gazebo if it is installed, else MuJoCo")
    add("--console", action="store_true", help="keep a simulated robot and fleet running, with the console")
    console.add_port(parser)


def _play(arguments: argparse.Namespace, engine: str) -> None:
    # Imported here, so that --help works without ROS.
    from sim2real_ros.console.server import listening_on

    sockets = listening_on("127.0.0.1", arguments.port)
    with closing(playground.Playground(arguments.out, engine, partial(print, flush=True))) as running:
        files = running.trust, [arguments.out], playground.ROBOT
        console.show(sockets, Access(None), [playground.NAMESPACE], files, running.tend)


def run(arguments: argparse.Namespace) -> int:
    engine = arguments.engine or engines.best_installed()
    if arguments.console:
        _play(arguments, engine)
    verdict, summary = demo.run_demo(arguments.out, engine)
    print("", *summary, "", f"The whole story: {arguments.out / 'report.html'}", sep="\n")
    return EXIT_STATUS[verdict]
