"""`ros2 sim2real VERB`, for ros2cli."""

import argparse
from typing import Any

from ros2cli.command import CommandExtension

from sim2real_ros.cli.main import main


class Sim2RealCommand(CommandExtension):
    """Take a learned policy through sim, HIL, shadow and canary."""

    def add_arguments(self, parser: argparse.ArgumentParser, cli_name: str, **_: Any) -> None:
        # With no prefix that anyone types, --help and the other flags reach our own parser.
        parser.prefix_chars = "\0"
        parser.add_argument("words", nargs=argparse.REMAINDER, metavar="VERB ...")

    def main(self, *, parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
        return main(args.words, program="ros2 sim2real")
