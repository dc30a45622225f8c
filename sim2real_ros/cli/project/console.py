"""sim2real console"""

import argparse
import os
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.console.access import Access, is_loopback
from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.names import checked_namespace
from sim2real_ros.workflows.project import layout

TOKEN, PORT = "SIM2REAL_CONSOLE_TOKEN", 8470


def add_port(parser: argparse.ArgumentParser) -> None:
    options.add_whole(
        parser, "--port", 0, 65535, PORT, f"of the console (default: {PORT}; 0: any that is free)"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    meaning = "a robot to show; may be repeated (default: every one in the ROS domain)"
    add("--namespace", action="append", default=[], type=checked_namespace, metavar="NS", help=meaning)
    add("--trust", type=options.path, metavar="YAML", help="shows its releases (default: the folder's)")
    meaning = "a folder with runs and incidents; may be repeated (default: out and releases)"
    add("--results", action="append", default=[], type=options.path, metavar="DIR", help=meaning)
    add("--robot", metavar="R", help="the robot file, for an incident's replay (default: the folder's)")
    add_port(parser)
    add("--address", default="127.0.0.1", help=f"to listen on. Beyond loopback it needs a token: see {TOKEN}")
    add(
        "--host-name",
        action="append",
        default=[],
        metavar="NAME",
        help="one that leads to it; needs the token",
    )


def _access(address: str, host_names: Sequence[str]) -> Access:
    token = os.environ.get(TOKEN) or None
    if token and not re.fullmatch("[A-Za-z0-9_-]{16,200}", token):
        raise InputError(
            f"{TOKEN} is too short or has other characters. Use 16 to 200 letters, digits, - and _."
        )
    if host_names or not is_loopback(address):
        token = token or secrets.token_urlsafe(24)
    return Access(token, {each.lower() for each in (*host_names, address)})


def show(
    sockets: list[socket.socket],
    access: Access,
    namespaces: Sequence[str],
    files: tuple[Path | None, Sequence[Path], str | None],
    tend: Callable[[], None] = lambda: None,
) -> None:
    """`files` are the trust file, the folders of results and the robot file."""
    # Imported here, so that --help works without ROS.
    from sim2real_ros.console.server import Console, serve
    from sim2real_ros.console.stored import Stored
    from sim2real_ros.console.watch import Watch

    host, port = sockets[0].getsockname()[:2]
    host = "THIS_COMPUTERS_ADDRESS" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    with closing(Watch(namespaces)) as watch:
        print(f"Open http://{host}:{port}/{f'?token={access.token}' if access.token else ''}")
        print("It is no emergency stop. Ctrl-C ends the console.", flush=True)
        serve(Console(watch, Stored(*files), access), sockets, tend)


def run(arguments: argparse.Namespace) -> int:
    from sim2real_ros.console.server import listening_on
    from sim2real_ros.release.trust import Trust
    from sim2real_ros.robot.description import load_robot

    here = {name: Path(name).absolute() for name in (layout.TRUST, layout.ROBOT) if Path(name).is_file()}
    if trust := arguments.trust or here.get(layout.TRUST):
        Trust(trust)
    named = arguments.robot or here.get(layout.ROBOT)
    robot = str(load_robot(named).path) if named else None
    for folder in (each for each in arguments.results if each.is_file()):
        raise InputError(f"--results {folder} is a file. Name a folder.")
    folders = arguments.results or [
        Path("out").absolute(),
        (trust or Path().absolute() / "_").parent / layout.RELEASES,
    ]
    access = _access(arguments.address, arguments.host_name)
    show(
        listening_on(arguments.address or "0.0.0.0", arguments.port),
        access,
        arguments.namespace,
        (trust, folders, robot),
    )
    return 0
