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

    def _library(self) -> Path | None:
        with Path("/proc/self/maps").open(encoding="utf-8", errors="replace") as maps:
            loaded = (line[line.index("/") :].strip() for line in maps if any(e in line for e in _LIBRARIES))
            return next(map(Path, loaded), None)

    def version(self) -> str:
        """The release, with the exact version where the loaded library's file name gives it."""
        library = self._library()
        return f"Gazebo {self.release}" + (f" (gz-sim {library.name.split('.so.')[-1]})" if library else "")

    def physics_libraries(self) -> str:
        """The files that do the physics, whose names hold their versions."""
        library = self._library()
        patterns = ("libdart.so.*", "libode.so.*", "libgz-physics.so.*", "libgz-physics?.so.*")
        files = (each for pattern in patterns if library for each in library.parent.glob(pattern))
        return " ".join(sorted({each.resolve().name for each in files}))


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
        raise InputError(f"Gazebo {release} does not load: {error}. Reinstall it.") from error
