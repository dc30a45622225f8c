"""Checks a user's ROS parameter file, which rcl would answer with a traceback in every node."""

from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text

_LARGEST = 1 << 20


def _holds_parameters(tree: Any, depth: int = 0) -> bool:
    if not isinstance(tree, dict) or not tree or depth > 8:
        return False
    if "ros__parameters" in tree:
        return depth > 0 and isinstance(tree["ros__parameters"], dict)
    return all(_holds_parameters(branch, depth + 1) for branch in tree.values())


def check_user_parameters(path: Path) -> None:
    try:
        tree = yaml.safe_load(read_text(path, _LARGEST))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not _holds_parameters(tree):
        raise InputError(
            f"{path} is no ROS parameter file. Put the values under `/**/NODE:` and `ros__parameters:`."
        )
