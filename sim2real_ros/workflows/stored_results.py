"""Reads the result.json of earlier runs."""

import json
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.metrics.records.result import RESULT_FORMAT, StageResult
from sim2real_ros.stages.workspace import RESULT

_LARGEST = 512 * 2**20


def result_path(place: Path) -> Path:
    """A place is a run's folder or its result.json."""
    return place / RESULT if place.is_dir() else place


def read_result(path: Path) -> dict[str, Any]:
    try:
        result = json.loads(read_text(path, _LARGEST))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Give the result.json of a run.") from error
    if not (isinstance(result, dict) and {"stage", "provenance", "metrics"} <= result.keys()):
        raise InputError(f"{path} is not the result of a stage. Give the result.json of a run.")
    if result.get("format") != RESULT_FORMAT:
        raise InputError(
            f"{path} has `format: {result.get('format')}`, which is newer than this release. Upgrade it."
        )
    return result


def read_results(places: list[Path]) -> dict[Path, StageResult]:
    """Of `sim2real run`. A run that is named twice counts once."""
    results: dict[Path, StageResult] = {}
    for path in map(result_path, places):
        try:
            result = msgspec.convert(read_result(path), StageResult)
        except msgspec.ValidationError as error:
            fix = "Give the result.json of `sim2real run`."
            raise InputError(f"{path} is not the whole result of a stage ({error}). {fix}") from error
        if result not in results.values():
            results[path] = result
    return results
