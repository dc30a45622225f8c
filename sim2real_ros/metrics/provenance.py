"""How a result names the robot and the policies that it is about."""

from typing import Any

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot


def robot_named(robot: Robot) -> dict[str, Any]:
    return {"name": robot.name, "file": str(robot.path), "sha256": sha256_of(robot.path)}


def policy_named(policy: Policy, robot: Robot) -> dict[str, Any]:
    (contract, *models), bundle = policy.hashes(), policy.bundle
    return {
        "name": policy.name,
        "file": str(policy.path),
        "contract_sha256": contract,
        "model_sha256": models,
        "bundle": bundle.sha256 if bundle else None,
        "robot_differs_in": bundle.differs_from(robot) if bundle else None,
    }
