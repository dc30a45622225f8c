"""The pytest fixture that gates a policy. In conftest.py: `pytest_plugins = ["sim2real_ros.testing"]`."""

import itertools
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

__all__ = ["sim2real_gate"]


@pytest.fixture
def sim2real_gate(tmp_path: Path) -> Callable[..., dict[str, Any]]:
    """Call it with the options of `sim2real eval` as keywords. It returns the result.json of a pass, parsed.

    Anything else fails the test, an inconclusive verdict and a missing simulator too. An evaluation opens
    no ROS domain and has Gazebo partitions of its own, so parallel jobs do not hear each other.
    """
    runs = itertools.count(1)

    def gate(robot: str | Path, policy: str | Path, suite: str | Path, **options: Any) -> dict[str, Any]:
        __tracebackhide__ = True
        out = Path(options.pop("out", tmp_path / f"evaluation_{next(runs)}"))
        words = [sys.executable, "-P", "-m", "sim2real_ros.cli.main", "eval"]
        for name, given in ({"robot": robot, "policy": policy, "suite": suite, "out": out} | options).items():
            for value in given if isinstance(given, list | tuple) else [given]:
                if value is not None and value is not False:
                    words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode != 0:
            pytest.fail(f"sim2real eval exited with status {done.returncode}:\n{done.stdout or done.stderr}")
        return json.loads((out / "result.json").read_bytes())

    return gate
