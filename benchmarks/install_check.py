"""Runs `sim2real demo` from the built wheel, from a git install and with pip alone, away from the checkout.

    ./run exec python benchmarks/install_check.py [--work DIR]

Checks the commit at HEAD. Finished steps are kept in DIR, so a second call picks up where the first stopped.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from environment import children

ROOT = Path(__file__).resolve().parents[1]
_OF_THE_CHECKOUT = ("PYTHONPATH", "SIM2REAL_DATA")
_OF_OUR_ROS = ("LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")


def call(*command: object, cwd: Path, venv: Path | None = None, alone: bool = False) -> None:
    # Nothing of the checkout may be in reach, or it would stand in for what the install lacks.
    hidden = (*_OF_THE_CHECKOUT, *(_OF_OUR_ROS if alone else ()))
    variables = {key: value for key, value in os.environ.items() if key not in hidden}
    path = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(ROOT)]
    variables["PATH"] = os.pathsep.join([str(venv / "bin"), *path] if venv else path)
    if status := children.run(command, cwd=cwd, env=variables):
        sys.exit(f"FAILED with status {status}: {' '.join(map(str, command))}")


def build_wheel(folder: Path) -> Path:
    """Build by way of the sdist, which checks that too."""
    call("git", "clone", "--quiet", ROOT, "source", cwd=folder)
    call(sys.executable, "-m", "build", "--outdir", "dist", "source", cwd=folder)
    shutil.rmtree(folder / "source")
    return next((folder / "dist").glob("*.whl"))


def check(route: str, folder: Path, commit: str) -> str:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    requirement = build_wheel(folder) if route != "git" else f"git+{ROOT.as_uri()}@{commit}"
    venv = folder / "venv"
    # With pip alone, neither this environment's Gazebo nor its ROS is in reach.
    alone = route == "pip"
    shared = [] if alone else ["--system-site-packages", "--without-pip"]
    requirement = f"{requirement}[mujoco,ros-wheels]" if alone else str(requirement)
    call(sys.executable, "-m", "venv", *shared, venv, cwd=folder)
    call(venv / "bin" / "python", "-m", "pip", "install", "--quiet", requirement, cwd=folder, alone=alone)
    start = time.monotonic()
    call(venv / "bin" / "sim2real", "demo", "--out", folder / "demo", cwd=folder, venv=venv, alone=alone)
    engine = json.loads((folder / "demo" / "result.json").read_bytes())["engine"]
    return f"demo passed on {engine} in {time.monotonic() - start:.0f} s: {folder / 'demo'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-install-check"))
    work = parser.parse_args().work.resolve()
    if work.is_relative_to(ROOT):
        parser.error("--work must be outside the checkout")
    children.exit_on_signals()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    print(f"Checking commit {commit[:12]}; uncommitted changes are left out.", flush=True)
    for route in ("wheel", "git", "pip"):
        folder = work / commit[:12] / route
        outcome = folder / "outcome.txt"
        if not outcome.exists():
            outcome.write_text(check(route, folder, commit))
        print(f"{route}: {outcome.read_text()}", flush=True)


if __name__ == "__main__":
    main()
