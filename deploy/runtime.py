#!/usr/bin/env python3
"""Puts sim2real_ros on a robot's computer, with no network and no simulator. See docs/install.md.

python3 deploy/runtime.py collect DIR      on a workstation, in a checkout
python3 DIR/runtime.py install PREFIX      on the robot, with ROS sourced
"""

import argparse
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
UNITS = ("sim2real.service", "sim2real.env")
_GLIBC_MINORS = range(39, 16, -1)


def refuse(problem: str) -> NoReturn:
    print(f"runtime.py: {problem}", file=sys.stderr)
    sys.exit(2)


def call(*command: object, failure: str) -> None:
    if subprocess.run(list(map(str, command)), check=False).returncode:
        refuse(failure)


def collect(folder: Path, python: str, machine: str, numpy: str, extras: list[str]) -> None:
    if not (HERE.parent / "setup.py").is_file():
        refuse("`collect` builds the package, so run it from a checkout: python3 deploy/runtime.py.")
    pip = (sys.executable, "-m", "pip", "--quiet")
    with tempfile.TemporaryDirectory() as scratch:
        source, wheels = Path(scratch, "source"), Path(scratch, "wheels")
        shutil.copytree(
            HERE.parent, source, ignore=shutil.ignore_patterns(".*", "build", "out", "*.egg-info")
        )
        call(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, source, failure="the package did not build.")
        platforms = [f"--platform=manylinux_2_{minor}_{machine}" for minor in _GLIBC_MINORS]
        call(
            *(*pip, "download", "--dest", wheels, "--only-binary=:all:", f"--python-version={python}"),
            *(*platforms, f"--platform=manylinux2014_{machine}", *wheels.glob("*.whl"), "pip", *extras),
            # Only so that the others are chosen to fit it. The robot keeps its own.
            f"numpy=={numpy}",
            failure=f"no wheels fit Python {python} on {machine} with numpy {numpy}.",
        )
        folder.mkdir(parents=True, exist_ok=True)
        for path in [*wheels.iterdir(), *(HERE / name for name in ("runtime.py", *UNITS))]:
            if not path.name.startswith("numpy-"):
                shutil.copy(path, folder)
    print(f"Copy {folder} to the robot, source ROS there, and run: python3 runtime.py install /opt/sim2real")


def install(prefix: Path) -> None:
    pips, ours = sorted(HERE.glob("pip-*.whl")), sorted(HERE.glob("sim2real_ros-*.whl"), key=os.path.getmtime)
    if not (pips and ours):
        refuse(f"{HERE} has no wheels. Run `collect` first, and then the runtime.py in its folder.")
    if importlib.util.find_spec("rclpy") is None or importlib.util.find_spec("numpy") is None:
        refuse("rclpy or numpy was not found. Source ROS first, and use the Python that it uses.")
    try:
        # Without pip, as Ubuntu's python3-venv may be missing: pip runs from its own wheel.
        venv.create(prefix, system_site_packages=True, symlinks=True)
    except OSError as error:
        refuse(f"{prefix} cannot be written: {error.strerror}. Choose another folder.")
    numpy = importlib.metadata.version("numpy")
    pip = (prefix / "bin" / "python", pips[-1] / "pip", "--isolated", "install", "--quiet", "--no-index")
    others = [path.name.split("-")[0] for path in HERE.glob("*.whl") if path not in (*pips, *ours)]
    failure = (
        f"the wheels do not fit this Python and its numpy {numpy}. Collect again with --python and --numpy."
    )
    call(*pip, "--find-links", HERE, ours[-1], *sorted(set(others)), f"numpy=={numpy}", failure=failure)
    call(*pip, "--force-reinstall", "--no-deps", ours[-1], failure=failure)
    print(f"Installed {prefix / 'bin' / 'sim2real'}, on the system's numpy {numpy}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    collecting = verbs.add_parser("collect")
    collecting.add_argument("folder", type=Path)
    collecting.add_argument("--python", default="3.12", help="the robot's version (default: Ubuntu 24.04's)")
    collecting.add_argument("--numpy", default="1.26.4", help="the robot's version (default: Ubuntu 24.04's)")
    collecting.add_argument("--machine", default="x86_64", choices=("x86_64", "aarch64"))
    collecting.add_argument(
        "--also", action="append", default=[], help="another requirement, or a wheel of your own"
    )
    verbs.add_parser("install").add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    if arguments.verb == "collect":
        collect(arguments.folder, arguments.python, arguments.machine, arguments.numpy, arguments.also)
    else:
        install(arguments.prefix.absolute())


if __name__ == "__main__":
    main()
