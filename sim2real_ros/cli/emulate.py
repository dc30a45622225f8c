"""sim2real emulate controller|actuator|unitree"""

import argparse
import time
from collections.abc import Callable
from contextlib import closing, suppress

from sim2real_ros.cli import options
from sim2real_ros.drivers.unitree.emulator import UnitreeEmulator
from sim2real_ros.files.errors import InputError
from sim2real_ros.hil.channel import Channel
from sim2real_ros.hil.emulator import ActuatorEmulator, ControllerEmulator
from sim2real_ros.hil.frames import EMULATED
from sim2real_ros.hil.links import Link
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = ("controller", "actuator", "unitree")
    parser.add_argument("kind", choices=kinds, help="a board that runs the policy, motors, or a Go2 or G1")
    options.add_robot(parser)
    parser.add_argument("--policy", metavar="P", help="what a controller runs")
    parser.add_argument("--link", metavar="URL", help="such as udp-listen://127.0.0.1:7600")
    parser.add_argument("--holds-commands", action="store_true", help="be a bad actuator, with no time-out")


def _until_interrupted(poll: Callable[[int], None], where: str) -> None:
    print(f"Emulating on {where}, until Ctrl-C.", flush=True)
    with suppress(KeyboardInterrupt, SystemExit):
        while True:
            poll(time.monotonic_ns())
            time.sleep(0.0005)


def run(arguments: argparse.Namespace) -> int:
    robot = load_robot(arguments.robot)
    if arguments.kind == "unitree":
        if arguments.link or arguments.policy or arguments.holds_commands:
            raise InputError("`emulate unitree` takes only --robot. The robot file's `driver` says the rest.")
        _until_interrupted(UnitreeEmulator(robot).poll, "loopback")
        return 0
    if not arguments.link:
        raise InputError("--link is missing. Give one, such as udp-listen://127.0.0.1:7600.")
    if (arguments.kind == "controller") != bool(arguments.policy):
        raise InputError("A controller needs --policy, and an actuator takes none.")
    with closing(Link(arguments.link)) as link:
        channel = Channel(link, EMULATED)
        device = (
            ControllerEmulator(channel, robot, load_policy(arguments.policy, robot))
            if arguments.policy
            else ActuatorEmulator(channel, robot, arguments.holds_commands)
        )
        device.poll(time.monotonic_ns())
        if link.error:
            raise InputError(f"{link.error}. Check the link.")
        _until_interrupted(device.poll, link.url)
    return 0
