"""How a result names the robot, the policies and the options that it is about."""

import hashlib
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.metrics.records.result import FileNamed, Options, PolicyNamed, RobotNamed
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.portable import as_json
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.identity import identity_of


def computer_name() -> str:
    return f"{platform.node()} ({platform.machine()})"


def boot_id() -> str:
    """The same in every container of one computer, and different on two that have the same name."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()


def _named(value: Any) -> Any:
    if isinstance(value, Path):
        return FileNamed(str(value), sha256_of(value))
    return list(value) if isinstance(value, tuple) else value


def options_named(request: object, names: Iterable[str]) -> Options:
    """Those that were given. A file has its hash."""
    return {name: _named(value) for name in names if (value := getattr(request, name))}


def robot_named(robot: Robot) -> RobotNamed:
    settings = hashlib.sha256(as_json(identity_of(robot))).hexdigest()
    delay = robot.settings.simulation.link.delay
    return RobotNamed(str(robot.path), sha256_of(robot.path), robot.name, settings, delay)


def policy_named(policy: Policy, robot: Robot) -> PolicyNamed:
    (contract, *models), bundle = policy.hashes(), policy.bundle
    named = PolicyNamed(policy.name, str(policy.path), contract, models)
    if bundle:
        named.bundle, named.robot_differs_in = bundle.sha256, next(iter(bundle.differences(robot)), None)
    return named
