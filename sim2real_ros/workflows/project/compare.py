"""Compares two stored results."""

from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.evaluation.comparison import Comparison, Side, paired, unpaired
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.report.pages import write_result
from sim2real_ros.stages.workspace import RESULT
from sim2real_ros.workflows.stored_results import LARGEST, load_result, result_path


def _stage_notes(first: StageResult, second: StageResult) -> Iterator[str]:
    yield "Each is one run, so there is no interval. For intervals, compare two evaluations."
    if first.stage != second.stage:
        yield f"The stages differ: {first.stage}, and {second.stage}."
    if first.provenance.robot.name != second.provenance.robot.name:
        yield f"The robots differ: {first.provenance.robot.name}, and {second.provenance.robot.name}."
    for name in ("plant", "seed", "scenario"):
        if getattr(first.provenance, name) != getattr(second.provenance, name):
            yield f"The {name}s differ."


def _check_output(out: Path) -> None:
    if (path := out / RESULT).exists() and '"stage": "compare"' not in read_text(path, LARGEST)[:100]:
        raise InputError(f"--out {out} holds the result of a run, which would be lost. Name another folder.")


def compare(places: tuple[Path, Path], out: Path | None) -> Comparison:
    first, second = results = [load_result(each) for each in places]
    if isinstance(first, EvaluationResult) and isinstance(second, EvaluationResult):
        pairs, groups, notes = paired(first, second)
    elif isinstance(first, StageResult) and isinstance(second, StageResult):
        pairs, groups, notes = 0, [unpaired(first, second)], list(_stage_notes(first, second))
    else:
        found = f"{places[0]} is from `{first.stage}`, and {places[1]} from `{second.stage}`"
        raise InputError(f"{found}. Give two evaluations, or two runs of `sim2real run`.")
    ours, theirs = (
        Side(str(result_path(place)), each.provenance.policy.name, each.stage, each.verdict)
        for place, each in zip(places, results, strict=True)
    )
    comparison = Comparison(first=ours, second=theirs, pairs=pairs, groups=groups, notes=notes)
    if out:
        _check_output(out)
        write_result(out, comparison, "compare")
    return comparison
