"""Options that several verbs share."""

import argparse
import os
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.names import checked_namespace


def add_namespace(parser: argparse.ArgumentParser) -> None:
    meaning = "the robot's ROS namespace"
    parser.add_argument("--namespace", type=checked_namespace, default="", metavar="NS", help=meaning)


def add_sim_time(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--use-sim-time", action="store_true", help="take the time from /clock")


def add_positive(
    parser: argparse.ArgumentParser, flag: str, unit: str, default: float | None, meaning: str
) -> None:
    def number(text: str) -> float:
        if not 1e-9 <= (value := float(text)) < 1e8:
            raise InputError(f"{flag} is {text}. Give a number above 0, from 1e-9 to under 1e8.")
        return value

    parser.add_argument(flag, type=number, default=default, metavar=unit, help=meaning)


def add_whole(
    parser: argparse.ArgumentParser, flag: str, lowest: int, highest: int, default: int | None, meaning: str
) -> None:
    def whole(text: str) -> int:
        if not (text.isascii() and text.isdigit() and len(text) < 20 and lowest <= int(text) <= highest):
            raise InputError(f"{flag} is `{text}`. Give a whole number from {lowest} to {highest}.")
        return int(text)

    parser.add_argument(flag, type=whole, default=default, metavar="N", help=meaning)


def add_workers(parser: argparse.ArgumentParser) -> None:
    add_whole(parser, "--workers", 1, 1024, None, "processes on this computer (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, to use in their place")


def path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def add_robot(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--robot", required=required, metavar="R", help="a robot file, or a shipped name")


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust", required=True, type=path, metavar="YAML", help="the site's trust file")
