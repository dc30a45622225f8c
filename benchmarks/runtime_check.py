"""Runs shadow and canary from the runtime-only install, on Python 3.12 with numpy 1.26 and no simulator.

    ./run exec python benchmarks/runtime_check.py [--work DIR]

It needs micromamba. The robot's system is a Python with only rclpy and numpy, which is kept in DIR.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import children

ROOT = Path(__file__).resolve().parents[1]
ROS = ("ros-jazzy-rclpy", "ros-jazzy-rmw-fastrtps-cpp", "ros-jazzy-common-interfaces")
FACTS = (
    "import sys, numpy, importlib.util as u; print(sys.version.split()[0], numpy.__version__, "
    "numpy.__file__, u.find_spec('gz'))"
)


def call(*command: object, env: dict[str, str] | None = None) -> None:
    if status := children.run(command, cwd=ROOT, env=env):
        sys.exit(f"FAILED with status {status}: {' '.join(map(str, command))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-runtime-check"))
    work = parser.parse_args().work.resolve()
    children.exit_on_signals()
    system, wheels, prefix = work / "system", work / "wheels", work / "prefix"
    # Nothing of this environment may be in reach, or it would stand in for what the install lacks.
    ours = (
        "PYTHONPATH",
        "LD_LIBRARY_PATH",
        "AMENT_PREFIX_PATH",
        "CONDA_PREFIX",
        "_ROS_WHEELS_BOOTSTRAP_COMPLETE",
    )
    bare = {name: value for name, value in os.environ.items() if name not in ours}
    if not (system / ".ready").exists():
        call("micromamba", "create", "-qy", "-p", system, "-c", "conda-forge", "python=3.12", "pip", env=bare)
        pins = ROOT / "environment" / "pins" / "pip.txt"
        call(
            system / "bin" / "python",
            "-m",
            "pip",
            "install",
            "-q",
            "-c",
            pins,
            "numpy==1.26.4",
            *ROS,
            env=bare,
        )
        (system / ".ready").touch()
    for folder in (wheels, prefix):
        shutil.rmtree(folder, ignore_errors=True)
    call(sys.executable, ROOT / "deploy" / "runtime.py", "collect", wheels)
    call(
        "unshare",
        "--map-root-user",
        "--net",
        system / "bin" / "python",
        wheels / "runtime.py",
        "install",
        prefix,
        env=bare,
    )
    python, numpy, where, gazebo = subprocess.check_output(
        [prefix / "bin" / "python", "-c", FACTS], env=bare, text=True
    ).split()
    print(f"Python {python}, numpy {numpy} from {where}, Gazebo: {gazebo}", flush=True)
    if not (Path(where).is_relative_to(system) and numpy.startswith("1.26") and gazebo == "None"):
        sys.exit("FAILED: the install is not what a robot would have.")
    # What sourcing ROS does on a robot.
    libraries = [system / "lib", *system.glob("lib/python3.12/site-packages/ros_*.libs")]
    sourced = [f"LD_LIBRARY_PATH={':'.join(map(str, libraries))}", f"AMENT_PREFIX_PATH={system}"]
    command = " ".join(["env", *(f"-u{name}" for name in ours), *sourced, str(prefix / "bin" / "sim2real")])
    call(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "test/stages/test_external_plant.py",
        env=os.environ | {"SIM2REAL_UNDER_TEST": command},
    )


if __name__ == "__main__":
    main()
