"""Writes an envelope from runs in which the incumbent drove."""

import itertools
import math
import os
import statistics
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.yaml_edit import edit, with_changes
from sim2real_ros.metrics.body_watch import OSCILLATION, SATURATION
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.tails import FEWEST, level_for
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.settings import Calibration, RobotFile
from sim2real_ros.supervision.canary.envelope import ALLOWANCES

# Per hour, of all limits together.
FALSE_ALARMS = 0.1
_ENOUGH = 100
# These differ from one good policy to the next.
_OTHER_GAIT = {"joint_speed": 2.0, "command_rate": 2.0, "speed": 1.25}
# Of `fall.tilt`, and of that per second. However gently the incumbent moves, a tighter limit saves no robot.
_HARMLESS = {"tilt": 0.25, "tilt_rate": 1.0}
# A smooth walker's base may sway half as fast as another's. Up to so many `fall.tilt` a second, allow that.
_SWAY, _BRISK = 2.0, 3.0
# For results that have too few peaks for a rate, such as those of the first release.
_ON_THE_PEAK = {"tilt": 1.6, "tilt_rate": 1.8, "speed": 1.5, "joint_speed": 2.0, "command_rate": 2.0}


def _rounded(limits: Mapping[str, float], widen: float) -> dict[str, float]:
    wider = {k: min(e * widen, 1.0 if k == SATURATION else math.inf) for k, e in limits.items() if e > 0}
    return {name: float(f"{limit:.3g}") for name, limit in wider.items()}


def by_largest_peak(peaks: Iterable[Mapping[str, float]], widen: float = 1.0) -> dict[str, float]:
    runs = list(peaks)
    return _rounded({k: e * max(run.get(k, 0.0) for run in runs) for k, e in _ON_THE_PEAK.items()}, widen)


def by_rate(
    runs: Iterable[Mapping[str, list[float]]], false_alarms: float, fall_tilt: float, widen: float = 1.0
) -> dict[str, float]:
    """From each run's peaks by second. Empty if there are too few."""
    pooled: dict[str, list[float]] = {name: [] for name in (*_ON_THE_PEAK, SATURATION, OSCILLATION)}
    for run, name in itertools.product(runs, pooled):
        pooled[name] += filter(math.isfinite, run.get(name, ()))
    pooled = {name: peaks for name, peaks in pooled.items() if len(peaks) > FEWEST}
    limits = {}
    for name, peaks in pooled.items():
        limits[name] = level_for(peaks, false_alarms / 3600 / len(pooled)) * _OTHER_GAIT.get(name, 1.0)
        if name == "tilt_rate":
            limits[name] = max(limits[name], min(_SWAY * limits[name], _BRISK * fall_tilt))
        limits[name] = max(limits[name], _HARMLESS.get(name, 0.0) * fall_tilt)
        if name in ALLOWANCES:
            # Another good policy may work its motors harder.
            limits[name] = max(limits[name], statistics.median(peaks) + ALLOWANCES[name])
    return _rounded(limits, widen)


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


def calibrate(
    results: Mapping[Path, StageResult], widen: float, out: Path, false_alarms: float = FALSE_ALARMS
) -> str:
    """Returns the text of the file."""
    first = next(iter(results))
    for path, result in results.items():
        if _who_drove(path, result) != _who_drove(first, results[first]):
            raise InputError(f"{path} is of another robot or policy than {first}. Use one incumbent's runs.")
    runs = results.values()
    seconds = sum(run.metrics.get("driven_seconds") or 0 for run in runs)
    lines = [f"# From {seconds:.0f} s under the incumbent. Runs: {len(runs)}.", "format: 1"]
    fall_tilt = results[first].limits.fall_tilt or 0.0
    limits = by_rate((run.peaks_by_second for run in runs), false_alarms, fall_tilt, widen)
    if limits and all(run.peaks_by_second for run in runs):
        lines += [f"# The rate is rough, as that is under {_ENOUGH} s. Add runs."] * (seconds < _ENOUGH)
        lines += [f"false_alarms: {false_alarms:g}"] if widen == 1 else [f"# Widened {widen:g} times."]
    else:
        limits = by_largest_peak((run.peaks for run in runs), widen)
        lines.append("# Factors on the peaks: these runs are too short or too old for a false-alarm rate.")
    lines.append("limits:")
    text = "\n".join([*lines, *(f"  {name}: {limit!r}" for name, limit in limits.items()), ""])
    write_atomically(out, text)
    return text


def check_fits(results: Mapping[Path, StageResult], robot: Path, out: Path) -> None:
    """Before anything is written."""
    name = schema.load(robot, RobotFile).name
    if out.exists() and out.samefile(robot):
        raise InputError(f"--out {out} is the robot file. Name another, such as envelope.yaml.")
    for path, result in results.items():
        if (other := result.provenance.robot.name) != name:
            raise InputError(f"{path} is a run of {other}, and {robot} is {name}. Use that robot's own runs.")


def use_calibration(robot: Path, calibration: Path) -> str:
    """Names it in the robot file, and says what of the file's own is tighter."""
    old = schema.load(robot, RobotFile)
    new = replace(
        old,
        envelope=replace(
            old.envelope, calibration=os.path.relpath(calibration.resolve(), robot.resolve().parent)
        ),
    )
    edit(robot, lambda text: with_changes(text, to_builtins(old), to_builtins(new)), load_robot)
    used, measured = (
        load_robot(robot).envelope,
        schema.without_defaults(schema.load(calibration, Calibration).limits),
    )
    tighter = ", ".join(f"`envelope.{name}`" for name, limit in measured.items() if used[name] != limit)
    return f"{robot} now uses it." + f" Where its own limit is tighter, that holds: {tighter}." * bool(
        tighter
    )
