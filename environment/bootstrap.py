"""Installs the pinned environment, then becomes COMMAND: bootstrap.py PREFIX GAZEBO COMMAND...

Runs on the machine's own Python, so it keeps to the standard library of Python 3.9.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from environment import children
from environment.progress import Progress, last_lines, say

HERE = Path(__file__).resolve().parent
PINS = HERE / "pins"
SOLVERS = ("micromamba", "mamba", "conda")
PIP_INSTALL = ("-m", "pip", "install", "--no-deps", "--no-warn-script-location")
# A user's pip settings must not send the packages elsewhere.
PIP_SETTINGS = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

Step = tuple[str, Sequence[object]]


class InstallError(Exception):
    """The environment could not be installed. The message says what to do."""


def read_pins(*names: str) -> list[str]:
    lines = [line.strip() for name in names for line in (PINS / f"{name}.txt").read_text().splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def conda_steps(prefix: Path, gazebo: str) -> list[Step]:
    pins = read_pins("conda", gazebo)
    title = f"Installing Python and Gazebo {gazebo.title()}"
    wanted = os.environ.get("SIM2REAL_INSTALLER", "")
    for name in SOLVERS:
        if wanted in ("", name) and shutil.which(name):
            create = [name, "create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge"]
            return [(f"{title} with {name}", [*create, *pins])]
    if wanted not in ("", "rattler"):
        raise InstallError(
            f"SIM2REAL_INSTALLER is '{wanted}'. Unset it, or set it to rattler or to one of "
            f"{', '.join(SOLVERS)} that is on PATH."
        )
    venv = prefix.parent / "rattler"
    python = venv / "bin" / "python"
    return [
        ("Making a virtual environment for py-rattler", [sys.executable, "-m", "venv", "--clear", venv]),
        ("Installing py-rattler", [python, *PIP_INSTALL, *read_pins("rattler")]),
        (f"{title} with py-rattler", [python, HERE / "rattler_create.py", prefix, *pins]),
    ]


def plan(prefix: Path, gazebo: str) -> list[Step]:
    python = prefix / "bin" / "python"
    return [
        *conda_steps(prefix, gazebo),
        ("Installing ROS 2 Jazzy and the Python packages", [python, *PIP_INSTALL, "-r", PINS / "pip.txt"]),
        ("Checking that the pins fit together", [python, "-m", "pip", "check"]),
        ("Checking that ROS loads and Gazebo simulates", [python, HERE / "smoke.py", gazebo]),
    ]


def run_steps(steps: Sequence[Step], log: Path, lock: IO[str]) -> None:
    with log.open("wb") as output:
        for number, (title, command) in enumerate(steps, 1):
            say(f"[{number}/{len(steps)}] {title}")
            status = children.run(
                command,
                Progress(log).tick,
                cwd=log.parent,
                env={**os.environ, **PIP_SETTINGS, "PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=output,
                # If this process is killed outright, the lock lasts as long as the installer does.
                pass_fds=[lock.fileno()],
            )
            if status:
                ending = "\n  ".join(last_lines(log, 20))
                raise InstallError(
                    f"{title} failed:\n  {ending}\nThe whole log is {log}. Run the same command to try again."
                )


def install(prefix: Path, gazebo: str) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another install to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".ready").exists():
            return
        steps = plan(prefix, gazebo)
        log = prefix.with_name(f"{prefix.name}.log")
        if prefix.exists():
            # A half-written package looks installed. The downloads are in the installers' own caches.
            say("Picking up an unfinished install; what was downloaded is kept")
            shutil.rmtree(prefix)
        say(f"Setting up {prefix} (once, about 5 GB)")
        start = time.monotonic()
        run_steps(steps, log, lock)
        (prefix / "local_setup.sh").touch()  # colcon warns about an ament prefix without one.
        (prefix / ".ready").touch()
        say(f"Ready after {time.monotonic() - start:.0f} s")


def main() -> None:
    prefix, gazebo, *command = sys.argv[1:]
    children.exit_on_signals()
    try:
        install(Path(prefix), gazebo)
    except InstallError as error:
        say(str(error))
        sys.exit(2)
    except OSError as error:
        say(f"{error}. Set SIM2REAL_ENV_DIR to a writable folder with 6 GB free.")
        sys.exit(2)
    except SystemExit:
        say("Interrupted. Run the same command to pick up again.")
        raise
    # Python ignores these two, and exec would pass that on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
