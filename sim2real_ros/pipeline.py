"""The pipeline for notebooks and training scripts. See docs/python.md.

Each function does what its verb does, and raises `InputError` where the verb would exit with 2.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path

from sim2real_ros.evaluation.campaign import TIERED
from sim2real_ros.evaluation.comparison import Comparison
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.sim import engines
from sim2real_ros.stages import running
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import OPTIONS, STAGES, read_request
from sim2real_ros.workflows import evaluate as evaluating
from sim2real_ros.workflows import stored_results
from sim2real_ros.workflows.import_policy import import_into
from sim2real_ros.workflows.project import compare as comparing
from sim2real_ros.workflows.project.layout import POLICY, ROBOT

__all__ = [
    "Comparison",
    "EvaluationResult",
    "InputError",
    "StageResult",
    "compare",
    "evaluate",
    "import_policy",
    "load_result",
    "run_stage",
]
Place = str | os.PathLike[str]


def _path(place: Place) -> Path:
    return Path(os.path.expanduser(place)).absolute()


def _assignments(values: Mapping[str, float] | None) -> list[str]:
    return [f"{name}={value}" for name, value in (values or {}).items()]


def _check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` is `{value}`. {suggest(value, choices)}")


def _whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) < 2**31):
        raise InputError(f"`{name}` is {value!r}. Give a whole number from {least}.")
    return int(value)


def import_policy(
    policy: Place,
    *,
    model: Place,
    out: Place,
    config: Place | Sequence[Place] = (),
    joint_order: str | None = None,
    force: bool = False,
) -> tuple[Path, Path]:
    """Returns the robot file and the contract."""
    configs = [_path(each) for each in ([config] if isinstance(config, str | os.PathLike) else config)]
    request = ImportRequest(
        _path(policy), _path(model), _path(out), configs, joint_order=joint_order, force=force
    )
    imported = import_into(request, lambda _: None)
    for text in (*imported.warnings, *(f"Answer in the files: {each}" for each in imported.questions)):
        warnings.warn(text, stacklevel=2)
    return request.out / ROBOT, request.out / POLICY


def evaluate(
    robot: Place,
    policy: Place,
    suite: Place,
    *,
    out: Place,
    incumbent: Place | None = None,
    engine: str = engines.REFERENCE_ENGINE,
    seed: int = 0,
    episodes: int | None = None,
    workers: int | None = None,
    perturbations: Mapping[str, float] | None = None,
) -> EvaluationResult:
    _check_choice("engine", engine, (*engines.names(), TIERED))
    request = evaluating.Evaluation(
        robot=os.fspath(robot),
        policy=os.fspath(policy),
        suite=os.fspath(suite),
        out=_path(out),
        incumbent=None if incumbent is None else os.fspath(incumbent),
        engine=engine,
        seed=_whole("seed", seed, 0),
        episodes=None if episodes is None else _whole("episodes", episodes, 1),
        workers=None if workers is None else _whole("workers", workers, 1),
        set=_assignments(perturbations),
    )
    return evaluating.evaluate(request)


def run_stage(
    stage: str,
    robot: Place,
    policy: Place,
    *,
    out: Place,
    perturbations: Mapping[str, float] | None = None,
    **options: Place | float | bool | None,
) -> StageResult:
    """`options` are those of `sim2real run`, such as `plant="mujoco"`. Ctrl-C ends it as it does the verb."""
    _check_choice("stage", stage, STAGES)
    for name in options:
        _check_choice("option", name, [each for each in OPTIONS if each not in ("set", "side")])
    given = options | {"robot": robot, "policy": policy, "out": out}
    texts = {name: None if value is None else str(value) for name, value in given.items()}
    plan = plan_for(read_request(stage, texts | {"set": " ".join(_assignments(perturbations))}))
    result, interruption = running.run_stage(plan)
    if interruption:
        raise KeyboardInterrupt
    assert result
    return result


def load_result(run: Place) -> StageResult | EvaluationResult:
    """From a run's folder, or its result.json."""
    return stored_results.load_result(_path(run))


def compare(first: Place, second: Place, *, out: Place | None = None) -> Comparison:
    return comparing.compare((_path(first), _path(second)), None if out is None else _path(out))
