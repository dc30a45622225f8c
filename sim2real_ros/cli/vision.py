"""sim2real serve, dataset and warnings"""

import argparse
import contextlib
import ipaddress
import os
import socket
import threading
from pathlib import Path

import yaml

from sim2real_ros.cli import options
from sim2real_ros.evaluation.checking.contest import installed_engines
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.incidents.datasets.export import export
from sim2real_ros.incidents.datasets.reading import Dataset
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.serving.lerobot_checkpoint import LerobotCheckpoint, checkpoint_in
from sim2real_ros.serving.own_policy import OwnPolicy
from sim2real_ros.serving.server import listen
from sim2real_ros.sim import engines
from sim2real_ros.workflows import warnings


def add_serve(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", required=True, metavar="P", help="a contract, a bundle, or a LeRobot checkpoint's folder")
    options.add_robot(parser, required=False)
    options.add_whole(parser, "--port", 0, 65535, 8000, "default: 8000; 0 takes a free one")
    add("--address", default="127.0.0.1", help="to listen on (default: 127.0.0.1)")
    add(
        "--api-key-variable",
        metavar="NAME",
        help="the environment variable with the key that clients must give",
    )
    add(
        "--contract",
        type=options.path,
        metavar="YAML",
        help="a new file, which gets the contract for a runner",
    )
    add("--python", metavar="PATH", help="for a checkpoint: the Python of an environment with lerobot")


def _served(arguments: argparse.Namespace) -> OwnPolicy | LerobotCheckpoint:
    if arguments.contract and arguments.contract.exists():
        raise InputError(f"--contract {arguments.contract} exists. Name a new file, or leave the option out.")
    if folder := checkpoint_in(options.path(arguments.policy)):
        if arguments.contract or not arguments.python:
            raise InputError(
                f"{folder} is a LeRobot checkpoint. Give --python, and write its contract by hand."
            )
        return LerobotCheckpoint(folder, arguments.python)
    if arguments.python or not arguments.robot:
        raise InputError(f"{arguments.policy} is no LeRobot checkpoint. Give --robot, and no --python.")
    return OwnPolicy(load_policy(arguments.policy, load_robot(arguments.robot)))


def run_serve(arguments: argparse.Namespace) -> int:
    name = arguments.api_key_variable
    if name and not os.environ.get(name):
        raise InputError(f"--api-key-variable names {name}, which is not set. Export it.")
    with contextlib.ExitStack() as stack:
        if isinstance(served := _served(arguments), LerobotCheckpoint):
            stack.callback(served.close)
        server = listen(served, arguments.address, arguments.port, os.environ.get(name or ""))
        host, port = stack.enter_context(server.socket).getsockname()[:2]
        host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
        address = f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"
        if arguments.contract and isinstance(served, OwnPolicy):
            contract = without_defaults(served.contract_for(address, name))
            write_atomically(
                arguments.contract, yaml.safe_dump(contract, sort_keys=False, default_flow_style=None)
            )
        print(f"Serving {served.metadata['policy']} on {address}. Ctrl-C ends it.", flush=True)
        if not (name or ipaddress.ip_address(host).is_loopback):
            print("Anyone on the network can use it, and nothing is encrypted.", flush=True)
        # Its threads are then daemons too, so a client that stays connected does not keep the process.
        (thread := threading.Thread(target=server.serve_forever, daemon=True)).start()
        with contextlib.suppress(KeyboardInterrupt):
            thread.join()
    return 0


def add_dataset(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bags", nargs="+", type=options.path, metavar="BAG", help="bags or incidents, or a folder of them")
    options.add_robot(parser)
    add("--policy", required=True, metavar="P", help="the contract whose terms and actions the dataset gets")
    add("--out", required=True, type=options.path, metavar="DIR", help="a new folder")
    options.add_namespace(parser)


def _bags_in(place: Path) -> list[Path]:
    return sorted(
        {each.parent for each in place.glob("*/*.mcap")} | {e.parent for e in place.glob("*/*.db3")}
    ) or [place]


def run_dataset(arguments: argparse.Namespace) -> int:
    robot, bags = load_robot(arguments.robot), [each for place in arguments.bags for each in _bags_in(place)]
    done = export(bags, robot, load_policy(arguments.policy, robot), arguments.out, arguments.namespace)
    print(f"Wrote {done.episodes} episodes of {done.frames} frames to {arguments.out}.")
    print(f"{done.successes} episodes are marked as successes, {done.interventions} frames as interventions.")
    return 0


def add_warnings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_robot(parser)
    add("--policy", required=True, metavar="P", help="a contract")
    add(
        "--out",
        required=True,
        type=options.path,
        metavar="JSON",
        help="for the contract's `watch.calibration`",
    )
    options.add_positive(parser, "--false-alarms", "SHARE", 0.05, "of successful episodes (default: 0.05)")
    add("--dataset", type=options.path, metavar="DIR", help="a LeRobot dataset, in place of simulation")
    add("--scenario", metavar="S", help="default: the robot file's")
    add("--engine", choices=engines.names(), help="default: mujoco, if it is installed")
    options.add_whole(parser, "--episodes", 4, 100_000, 200, "to simulate (default: 200)")
    options.add_whole(parser, "--seed", 0, 2**30, 0, "of the first (default: 0)")


def run_warnings(arguments: argparse.Namespace) -> int:
    if arguments.false_alarms > 0.5 or (arguments.dataset and (arguments.scenario or arguments.engine)):
        raise InputError(
            "Give --false-alarms as a share up to 0.5, and --dataset without --scenario or --engine."
        )
    references, seeds = (
        (arguments.robot, arguments.policy),
        range(arguments.seed, arguments.seed + arguments.episodes),
    )
    if arguments.dataset:
        episodes = warnings.recorded(references, Dataset(arguments.dataset))
    else:
        engine = arguments.engine or installed_engines()[0]
        episodes = warnings.simulated(references, arguments.scenario, engine, seeds)
    calibration = warnings.calibration_of(
        episodes, warnings.watched(*references)[1].period, arguments.false_alarms
    )
    write_json(arguments.out, calibration)
    print(f"{calibration.episodes} of {len(episodes)} episodes succeeded, and set the limits.")
    for sentence in warnings.blind_spots(calibration):
        print(sentence)
    print(f"Add this to the contract: watch: {{calibration: {arguments.out}}}")
    return 0
