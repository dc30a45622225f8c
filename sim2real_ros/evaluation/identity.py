"""The software that an episode's outcome depends on."""

import hashlib
import platform
from functools import cache
from importlib import import_module
from pathlib import Path

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.sim.engines import GAZEBO, version_of
from sim2real_ros.sim.engines.gazebo_modules import gazebo


@cache
def source_sha256() -> str:
    package = Path(__file__).resolve().parents[1]
    lines = (f"{path.relative_to(package)} {sha256_of(path)}\n" for path in sorted(package.rglob("*.py")))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@cache
def identity_of(engine: str) -> dict[str, str]:
    libraries = {name: str(import_module(name).__version__) for name in ("numpy", "onnxruntime")}
    return libraries | {
        "simulator": version_of(engine),
        "physics": " ".join(gazebo().physics_libraries()) if engine == GAZEBO else "",
        "source_sha256": source_sha256(),
        "machine": platform.machine(),
    }
