"""How a result names the robot and the policies that it is about."""

from typing import Any

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot


def robot_named(robot: Robot) -> dict[str, Any]:
    return {"name": robot.name, "file": str(robot.path), "sha256": sha256_of(robot.path)}


def policy_named(policy: Policy) -> dict[str, Any]:
    return {
        "name": policy.name,
        "file": str(policy.path),
        "contract_sha256": sha256_of(policy.path),
        "model_sha256": [sha256_of(network.model_path) for network in policy.networks],
    }
