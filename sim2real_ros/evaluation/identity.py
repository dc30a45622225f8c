"""The software that an episode's outcome depends on."""

import hashlib
import platform
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from sim2real_ros.files.storage import sha256_of
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.task.conditions import installed


def source_hashes(module: str) -> str:
    """Of the Python files of the package that holds this module."""
    spec = find_spec(module.partition(".")[0])
    folders = (spec and spec.submodule_search_locations) or ()
    sources = [each for folder in folders for each in sorted(Path(folder).rglob("*.py"))]
    return " ".join(map(sha256_of, sources or [Path(spec.origin or "")])) if spec else ""


def own_conditions(scenario: Scenario) -> dict[str, str]:
    """Workers have the user's conditions installed. Their source only goes into hashes."""
    return {name: source_hashes(module) for name, module in installed(scenario.task).items()}


@cache
def source_sha256() -> str:
    package = Path(__file__).resolve().parents[1]
    lines = (f"{path.relative_to(package)} {sha256_of(path)}\n" for path in sorted(package.rglob("*.py")))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@cache
def identity_of(name: str) -> dict[str, str]:
    engine = engines.require(name)
    identity = {each: str(import_module(each).__version__) for each in ("numpy", "onnxruntime")} | {
        "simulator": engine.version(),
        "physics": engine.libraries(),
        "source_sha256": source_sha256(),
        "machine": platform.machine(),
    }
    # Our own engines are part of `source_sha256`.
    if not engine.__module__.startswith("sim2real_ros."):
        identity["engine_sha256"] = hashlib.sha256(source_hashes(engine.__module__).encode()).hexdigest()
    return identity
