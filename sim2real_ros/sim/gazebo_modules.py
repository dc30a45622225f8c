"""Finds the Python bindings of Gazebo Jetty, Ionic or Harmonic."""

import importlib
import importlib.util
import os
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from sim2real_ros.files.errors import InputError

# Jetty dropped the version from the module names.
_RELEASES = {
    "Jetty": ("gz.sim", "gz.math", "sdformat"),
    "Ionic": ("gz.sim9", "gz.math8", "sdformat15"),
    "Harmonic": ("gz.sim8", "gz.math7", "sdformat14"),
}
_LIBRARIES = ("libgz-sim.so.", "libgz-sim9.so.", "libgz-sim8.so.")


class Gazebo(NamedTuple):
    release: str
    sim: Any
    math: Any
    sdformat: Any

    def version(self) -> str:
        """The release, with the exact version where the loaded library's file name gives it."""
        with Path("/proc/self/maps").open(encoding="utf-8", errors="replace") as maps:
            for line in maps:
                for library in _LIBRARIES:
                    if library in line:
                        return f"Gazebo {self.release} (gz-sim {line.split(library)[-1].strip()})"
        return f"Gazebo {self.release}"


def installed_release() -> str:
    """Look without importing, which takes a second."""
    if importlib.util.find_spec("gz"):
        for release, modules in _RELEASES.items():
            if all(importlib.util.find_spec(module) for module in modules):
                return release
    raise InputError(
        "Gazebo's Python bindings were not found (gz.sim, gz.math, sdformat; Harmonic, Ionic or Jetty). "
        "Install them, or use ./run, which does; `--plant mujoco` and `--plant external` need none."
    )


@cache
def gazebo() -> Gazebo:
    release = installed_release()
    # A simulation stays on this machine, in a partition of its own.
    os.environ["GZ_IP"] = "127.0.0.1"
    os.environ.pop("GZ_RELAY", None)
    if not os.environ.get("GZ_PARTITION", "").startswith("sim2real_"):
        os.environ["GZ_PARTITION"] = f"sim2real_{os.getpid()}"
    sim, math, sdformat = _RELEASES[release]
    try:
        # gz.math first: the others' bindings refer to its types.
        math_module = importlib.import_module(math)
        return Gazebo(release, importlib.import_module(sim), math_module, importlib.import_module(sdformat))
    except ImportError as error:
        raise InputError(
            f"Gazebo {release} is installed but does not load: {error}. Reinstall it."
        ) from error
