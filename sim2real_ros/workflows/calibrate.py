"""Writes an envelope from runs in which the incumbent drove."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.metrics.records.result import StageResult

# Factors on the largest value seen. The body moves much alike under any good policy.
# How fast joints and commands move differs from gait to gait.
MARGINS = {"tilt": 1.6, "tilt_rate": 1.8, "speed": 1.5, "joint_speed": 2.0, "command_rate": 2.0}


def calibrated(peaks: Iterable[Mapping[str, float]], widen: float = 1.0) -> dict[str, float]:
    runs = list(peaks)
    largest = {name: max((run.get(name, 0.0) for run in runs), default=0.0) for name in MARGINS}
    return {name: float(f"{peak * MARGINS[name] * widen:.3g}") for name, peak in largest.items() if peak > 0}


def _who_drove(path: Path, result: StageResult) -> tuple[str, object]:
    if (
        result.stage == "canary"
        or result.metrics.get("falls")
        or result.metrics.get("stops")
        or not result.peaks
    ):
        raise InputError(f"{path} is no run of the incumbent alone and without trouble. Leave it out.")
    policy = result.provenance.incumbent or result.provenance.policy
    return result.provenance.robot.name, policy if isinstance(policy, str) else policy.model_sha256


def calibrate(results: Mapping[Path, StageResult], widen: float, out: Path) -> str:
    """Returns the text of the file."""
    first = next(iter(results))
    for path, result in results.items():
        if _who_drove(path, result) != _who_drove(first, results[first]):
            raise InputError(f"{path} is of another robot or policy than {first}. Use one incumbent's runs.")
    limits = calibrated((result.peaks for result in results.values()), widen)
    seconds = sum(result.metrics.get("driven_seconds") or 0 for result in results.values())
    lines = [f"# From {seconds:.0f} s under the incumbent. Runs: {len(results)}.", "format: 1", "limits:"]
    text = "\n".join([*lines, *(f"  {name}: {limit!r}" for name, limit in limits.items()), ""])
    write_atomically(out, text)
    return text
