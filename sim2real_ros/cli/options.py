"""Options that several verbs share."""

import argparse

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import checked_namespace


def add_namespace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--namespace", type=checked_namespace, default="", metavar="NS", help="the robot's ROS namespace"
    )


def add_sim_time(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--use-sim-time", action="store_true", help="take the time from /clock")


def add_positive(
    parser: argparse.ArgumentParser, flag: str, unit: str, default: float | None, meaning: str
) -> None:
    def number(text: str) -> float:
        if not 0 < (value := float(text)) < 1e8:
            raise InputError(f"{flag} is {text}. Give a number above 0.")
        return value

    parser.add_argument(flag, type=number, default=default, metavar=unit, help=meaning)
