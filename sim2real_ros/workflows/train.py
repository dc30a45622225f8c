"""Trains a policy, validates it, and writes the policy and the result."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation.summary import summary_of
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.files.times import utc_now, written
from sim2real_ros.metrics.provenance import policy_named, robot_named
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.report.pages import render
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.perturbations import read_assignments, unusual
from sim2real_ros.sim.scenario.scenario_file import read_spreads
from sim2real_ros.stages.workspace import REPORT, RESULT, clear_output
from sim2real_ros.training import estimation, export
from sim2real_ros.training.checkpoint import CHECKPOINT, Checkpoint, read_checkpoint, write_checkpoint
from sim2real_ros.training.randomization.range_export import TRAINERS, ranges_text, whole_ranges
from sim2real_ros.training.randomization.samplers import Uniform
from sim2real_ros.training.recipe import Recipe, read_training
from sim2real_ros.training.records import Round, TrainingProvenance, TrainingResult, TrainingTiming
from sim2real_ros.training.settings import OptimizerName, SamplerName, Subject
from sim2real_ros.training.trainer import Trainer
from sim2real_ros.training.worker_pool import WorkerPool
from sim2real_ros.workflows.evaluate import quiet_hours_of, start_workers

replace = msgspec.structs.replace
# Validation episodes are numbered from here, where training never gets.
_FIRST_VALIDATION_EPISODE = 2**40
# An estimate is useful if its error is below this share of the error of guessing the mean.
_USEFUL_ERROR_RATIO = 0.7


@dataclass(frozen=True, kw_only=True)
class Training:
    robot: str
    out: Path = Path()
    config: str | None = None
    base: str | None = None
    learn: Subject | None = None
    seed: int = 0
    engine: str | None = None
    steps: int | None = None
    optimizer: OptimizerName | None = None
    randomization: SamplerName | None = None
    overlay: Path | None = None
    perturbations: Path | None = None
    set: tuple[str, ...] = ()
    workers: int | None = None
    scheduler: str | None = None
    quiet_hours: str | None = None
    restart: bool = False


def recipe_for(request: Training) -> Recipe:
    robot = with_overlay(load_robot(request.robot), request.overlay)
    settings, path = read_training(request.config, robot)
    optimizer, randomization, estimator = settings.optimizer, settings.randomization, settings.estimator
    if request.optimizer and request.optimizer != (optimizer.method or "es"):
        # The file's other keys were tuned for the other method.
        optimizer = type(optimizer)(steps=optimizer.steps)
    method, steps = request.optimizer or optimizer.method, request.steps
    settings = replace(
        settings,
        optimizer=replace(optimizer, method=method, steps=steps or optimizer.steps),
        randomization=replace(randomization, method=request.randomization or randomization.method),
        estimator=replace(estimator, steps=steps or estimator.steps),
    )
    base = load_policy(request.base, robot) if request.base else None
    measured = unusual(read_spreads(request.perturbations)) if request.perturbations else {}
    subject: Subject = request.learn or ("correction" if base else "policy")
    return Recipe(robot, settings, path, subject, base, measured | read_assignments(request.set))


def _run_identity(recipe: Recipe, pool: WorkerPool, seed: int) -> dict[str, str]:
    """A checkpoint is resumed only if all of these are the same. The number of steps may change."""
    settings = recipe.settings
    optimizer = replace(settings.optimizer, steps=1, method=recipe.search)
    parts = [optimizer, settings.commands, recipe.rewards, recipe.shape, settings.correction.unfitted_share]
    return {
        "seed": str(seed),
        "engine": pool.engine,
        "robot or overlay": pool.robot,
        "contract or base": export.digest_of([recipe.contract, recipe.base and recipe.base.hashes()[1:]]),
        "scenario": export.scenarios_sha256(recipe, pool),
        "randomization": export.digest_of([settings.randomization.method, recipe.curriculum.space.spreads]),
        "training file": export.digest_of(parts),
    }


def _check_output_folder(out: Path, recipe: Recipe, restart: bool) -> None:
    if recipe.base and recipe.base.path.resolve().parent == out.resolve():
        raise InputError(f"--out {out} holds the base policy, which would be replaced. Name another folder.")
    theirs = [name for name in (CONTRACT, export.LINEAGE, *recipe.files) if (out / name).exists()]
    if theirs and not (out / CHECKPOINT).exists() and not restart:
        fix = "Name another folder, or give --restart."
        raise InputError(f"--out {out} holds {theirs[0]}, from no training run. {fix}")


class _Outcome(NamedTuple):
    policy: Policy
    steps: int
    verdict: str
    reasons: list[str]
    metrics: dict[str, float | None]
    curve: list[Round] = []
    sensitivity: dict[str, float] = {}


def _validate(recipe: Recipe, pool: WorkerPool, policy: Policy, seed: int, steps: int) -> _Outcome:
    wanted, sampler = recipe.settings.validation, Uniform(recipe.curriculum.space, seed)
    numbers = range(_FIRST_VALIDATION_EPISODE, _FIRST_VALIDATION_EPISODE + wanted.episodes)
    setups = recipe.curriculum.setups(seed, numbers, sampler)
    outcomes = pool.evaluate(policy, setups)
    found = summary_of(outcomes)
    metrics = {name: found[name] for name in ("success_rate", "falls", "mean_speed", "tracking_error")}
    if (rate := metrics["success_rate"]) is None:
        return _Outcome(policy, steps, INCONCLUSIVE, [outcomes[0].reason], metrics)
    reasons = [f"It succeeds in {rate:.0%} of {found['episodes']} fresh episodes in {pool.engine}."]
    if recipe.base:
        before = metrics["base_success_rate"] = summary_of(pool.evaluate(recipe.base, setups))["success_rate"]
        reasons.append(f"{recipe.base.name} succeeds in {before or 0:.0%} of them.")
    if rate < wanted.success_rate:
        example = next(each.reason for each in outcomes if each.reason)
        reasons.append(f"That is below {wanted.success_rate:.0%}. For example: {example}")
        reasons.append("To train longer, raise --steps.")
    return _Outcome(policy, steps, PASS if rate >= wanted.success_rate else FAIL, reasons, metrics)


def _learn_to_act(
    request: Training, recipe: Recipe, pool: WorkerPool, start: Checkpoint, on_round: Callable[[Round], None]
) -> _Outcome:
    trainer = Trainer(recipe, pool, request.seed, start if start.arrays else None)
    trainer.run(request.out / CHECKPOINT, start.run, on_round)
    policy = export.write_policy(request.out, recipe, trainer.learner.model(), trainer.seen)
    outcome = _validate(recipe, pool, policy, request.seed, trainer.steps)
    outcome.metrics.update(steps=trainer.steps, episodes=sum(each.episodes for each in trainer.curve))
    effects = zip(recipe.curriculum.space.names, trainer.sampler.effects(), strict=True)
    return outcome._replace(curve=trainer.curve, sensitivity={n: e.size for n, e in effects if e.matters})


def _learn_to_estimate(
    request: Training, recipe: Recipe, pool: WorkerPool, start: Checkpoint, on_round: Callable[[Round], None]
) -> _Outcome:
    trained = estimation.train(recipe, pool, request.seed, on_round)
    write_checkpoint(request.out / CHECKPOINT, start)
    keys = {"estimates": trained.estimates, "recurrent": [estimation.STATE]}
    policy = export.write_policy(request.out, recipe, trained.model, trained.seen, **keys)
    metrics: dict[str, float | None] = {"steps": float(trained.steps)}
    reasons, verdict = [], FAIL
    for estimate, guessing in zip(trained.estimates, trained.guessing, strict=True):
        name, error = estimate.name, estimate.error
        metrics |= {f"{name}_error": error, f"{name}_guessing_error": guessing}
        reasons.append(f"{name}: 90% of held-out estimates are within {error:.3g}; guessing, {guessing:.3g}.")
        if error < _USEFUL_ERROR_RATIO * guessing:
            verdict = PASS
        else:
            reasons[-1] += " This motion hardly shows it."
    return _Outcome(policy, trained.steps, verdict, reasons, metrics)


def _report(result: TrainingResult) -> str:
    # Imported here, because matplotlib takes a second to load.
    from sim2real_ros.report.plots import learning_curve

    return render("training", result=result, plot=learning_curve(plain(result.curve)) if result.curve else "")


def train(
    request: Training,
    recipe: Recipe,
    on_round: Callable[[Round], None] = lambda figures: None,
    say: Callable[[str], None] = lambda text: None,
) -> TrainingResult:
    started, began, out = utc_now(), time.monotonic(), request.out
    fast = request.scheduler or engines.is_installed(engines.FAST_ENGINE)
    engine = request.engine or (engines.FAST_ENGINE if fast else engines.REFERENCE_ENGINE)
    quiet = quiet_hours_of(request.quiet_hours)
    if not request.scheduler:
        engines.require(engine)
    recipe.check(engine)
    _check_output_folder(out, recipe, request.restart)
    workers = start_workers(request.workers, request.scheduler)
    with closing(Dispatcher(workers, quiet=quiet, say=say)) as dispatcher:
        pool = WorkerPool(recipe, engine, dispatcher)
        start = Checkpoint(_run_identity(recipe, pool, request.seed), [], {})
        if (path := out / CHECKPOINT).exists() and not request.restart:
            start = read_checkpoint(path, start.run)
        if start.curve:
            say(f"Resuming from {path}, at {start.curve[-1].steps} steps.")
        clear_output(out)
        learn = _learn_to_estimate if recipe.subject == "estimator" else _learn_to_act
        outcome = learn(request, recipe, pool, start, on_round)
        export.write_lineage(out, recipe, pool, request.seed, outcome.steps)
    spreads = recipe.curriculum.space.spreads
    for trainer in TRAINERS:
        write_atomically(out / f"ranges_{trainer}.py", ranges_text(recipe.robot, spreads, trainer))
    provenance = TrainingProvenance(
        version=__version__,
        started=written(started),
        robot=robot_named(recipe.robot),
        policy=policy_named(outcome.policy, recipe.robot),
        base=policy_named(recipe.base, recipe.robot) if recipe.base else None,
        learned=recipe.subject,
        optimizer=recipe.search,
        randomization=recipe.settings.randomization.method,
        seed=request.seed,
        simulator=dispatcher.identity(engine)["simulator"],
    )
    result = TrainingResult(
        curve=outcome.curve,
        sensitivity=outcome.sensitivity,
        verdict=outcome.verdict,
        reasons=outcome.reasons,
        metrics=outcome.metrics,
        unmeasured={name: "too few episodes show it" for name, e in outcome.metrics.items() if e is None},
        events=dispatcher.retries,
        ranges=whole_ranges(recipe.robot, spreads),
        provenance=provenance,
        timing=TrainingTiming(time.monotonic() - began, dispatcher.width),
    )
    write_atomically(out / REPORT, _report(result))
    write_json(out / RESULT, result, indent=1)
    return result
