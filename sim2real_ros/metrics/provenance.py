"""How a result names the robot, the policies and the options that it is about."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.portable import as_json
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.identity import identity_of


def computer_name() -> str:
    return f"{platform.node()} ({platform.machine()})"


def boot_id() -> str:
    """The same in every container of one computer, and different on two that have the same name."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()


def began(provenance: Mapping[str, Any]) -> str:
    """When the oldest of its figures were taken, which is before it started if it was resumed."""
    started: str = provenance["started"]
    return min(started, (provenance.get("resumed") or {}).get("since") or started)


def _named(value: Any) -> Any:
    if isinstance(value, Path):
        return {"file": str(value), "sha256": sha256_of(value)}
    return list(value) if isinstance(value, tuple) else value


def options_named(request: object, names: Iterable[str]) -> dict[str, Any]:
    """Those that were given. A file has its hash."""
    return {name: _named(value) for name in names if (value := getattr(request, name))}


def robot_named(robot: Robot) -> dict[str, Any]:
    named: dict[str, Any] = {"name": robot.name, "file": str(robot.path), "sha256": sha256_of(robot.path)}
    return named | {
        "settings_sha256": hashlib.sha256(as_json(identity_of(robot))).hexdigest(),
        "link_delay": robot.settings.simulation.link.delay,
    }


def policy_named(policy: Policy, robot: Robot) -> dict[str, Any]:
    (contract, *models), bundle = policy.hashes(), policy.bundle
    return {
        "name": policy.name,
        "file": str(policy.path),
        "contract_sha256": contract,
        "model_sha256": models,
        "bundle": bundle.sha256 if bundle else None,
        "robot_differs_in": next(iter(bundle.differences(robot)), None) if bundle else None,
    }
