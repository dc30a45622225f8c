"""Reads the result.json of earlier runs."""

import json
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.errors import InputError, check_format
from sim2real_ros.files.storage import read_text
from sim2real_ros.metrics.records import Kind
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.stages.workspace import RESULT

LARGEST = 512 * 2**20


def result_path(place: Path) -> Path:
    """A place is a run's folder or its result.json."""
    return place / RESULT if place.is_dir() else place


def read_result(path: Path) -> dict[str, Any]:
    try:
        result = json.loads(read_text(path, LARGEST))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Give the result.json of a run.") from error
    if not (isinstance(result, dict) and {"stage", "provenance", "metrics"} <= result.keys()):
        raise InputError(f"{path} is not the result of a stage. Give the result.json of a run.")
    check_format(path, result.get("format"))
    return result


def read_run(path: Path, kind: type[Kind]) -> Kind:
    try:
        return msgspec.convert(read_result(path), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not the whole result of such a run ({error}). Give one.") from error


def load_result(place: Path) -> StageResult | EvaluationResult:
    is_a_gate = read_result(path := result_path(place))["stage"] == "eval"
    return read_run(path, EvaluationResult) if is_a_gate else read_run(path, StageResult)


def read_results(places: list[Path]) -> dict[Path, StageResult]:
    """Of `sim2real run`. A run that is named twice counts once."""
    results: dict[Path, StageResult] = {}
    for path in map(result_path, places):
        if (result := read_run(path, StageResult)) not in results.values():
            results[path] = result
    return results
