"""Runs a training to its end, tries the result, and writes both."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation.record import summary_of
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.files.times import utc_now, written
from sim2real_ros.metrics.provenance import policy_named, robot_named
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.report.pages import training_page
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
from sim2real_ros.training.settings import Method, Search, Subject
from sim2real_ros.training.trainer import Round, Trainer
from sim2real_ros.training.worker_pool import Farm
from sim2real_ros.workflows.evaluate import quiet_hours_of, start_workers

replace = msgspec.structs.replace
# Validation episodes are numbered from here, where training never gets.
_FRESH = 2**40
# An estimate whose error is a larger share of a blind guess's tells little.
_TELLING = 0.7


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
    optimizer: Search | None = None
    randomization: Method | None = None
    overlay: Path | None = None
    perturbations: Path | None = None
    set: tuple[str, ...] = ()
    workers: int | None = None
    scheduler: str | None = None
    quiet_hours: str | None = None
    restart: bool = False


def recipe_for(asked: Training) -> Recipe:
    robot = with_overlay(load_robot(asked.robot), asked.overlay)
    settings, path = read_training(asked.config, robot)
    optimizer, randomization, estimator = settings.optimizer, settings.randomization, settings.estimator
    if asked.optimizer and asked.optimizer != (optimizer.method or "es"):
        # The file's other keys were tuned for the other method.
        optimizer = type(optimizer)(steps=optimizer.steps)
    settings = replace(
        settings,
        optimizer=replace(
            optimizer, method=asked.optimizer or optimizer.method, steps=asked.steps or optimizer.steps
        ),
        randomization=replace(randomization, method=asked.randomization or randomization.method),
        estimator=replace(estimator, steps=asked.steps or estimator.steps),
    )
    base = load_policy(asked.base, robot) if asked.base else None
    measured = unusual(read_spreads(asked.perturbations)) if asked.perturbations else {}
    subject: Subject = asked.learn or ("correction" if base else "policy")
    return Recipe(robot, settings, path, subject, base, measured | read_assignments(asked.set))


def _run_of(recipe: Recipe, farm: Farm, seed: int) -> dict[str, str]:
    """A checkpoint goes on only with the same of each. The budget may grow."""
    settings = recipe.settings
    optimizer = replace(settings.optimizer, steps=1, method=recipe.search)
    parts = [optimizer, settings.commands, recipe.rewards, recipe.shape, settings.correction.unfitted_share]
    return {
        "seed": str(seed),
        "engine": farm.engine,
        "robot or overlay": farm.robot,
        "contract or base": export.digest_of([recipe.contract, recipe.base and recipe.base.hashes()[1:]]),
        "scenario": export.scenarios_sha256(recipe, farm),
        "randomization": export.digest_of([settings.randomization.method, recipe.course.space.spreads]),
        "training file": export.digest_of(parts),
    }


def _claim(out: Path, recipe: Recipe, restart: bool) -> None:
    if recipe.base and recipe.base.path.resolve().parent == out.resolve():
        raise InputError(f"--out {out} holds the base policy, which would be replaced. Name another folder.")
    theirs = [name for name in (CONTRACT, export.LINEAGE, *recipe.files) if (out / name).exists()]
    if theirs and not (out / CHECKPOINT).exists() and not restart:
        raise InputError(
            f"--out {out} holds {theirs[0]}, of no training here. Name another, or give --restart."
        )


def _validation(recipe: Recipe, farm: Farm, policy: Policy, seed: int) -> dict[str, Any]:
    wanted, sampler = recipe.settings.validation, Uniform(recipe.course.space, seed)
    numbers = range(_FRESH, _FRESH + wanted.episodes)
    lessons = [recipe.course.lesson(seed, each, sampler.draw(each)[1]) for each in numbers]
    outcomes = farm.judge(policy, lessons)
    found = summary_of(outcomes)
    metrics = {name: found[name] for name in ("success_rate", "falls", "mean_speed", "tracking_error")}
    if (rate := metrics["success_rate"]) is None:
        return {"verdict": INCONCLUSIVE, "reasons": [outcomes[0].reason], "metrics": metrics}
    reasons = [f"It succeeds in {rate:.0%} of {found['episodes']} fresh episodes in {farm.engine}."]
    if recipe.base:
        before = metrics["base_success_rate"] = summary_of(farm.judge(recipe.base, lessons))["success_rate"]
        reasons.append(f"{recipe.base.name} succeeds in {before or 0:.0%} of them.")
    if rate < wanted.success_rate:
        example = next(each.reason for each in outcomes if each.reason)
        reasons += [
            f"That is below {wanted.success_rate:.0%}. For one: {example}",
            "To go on, raise --steps.",
        ]
    return {"verdict": PASS if rate >= wanted.success_rate else FAIL, "reasons": reasons, "metrics": metrics}


def _learn_to_act(
    asked: Training, recipe: Recipe, farm: Farm, on_round: Callable[[Round], None], say: Callable[[str], None]
) -> tuple[Policy, dict[str, Any]]:
    path, run = asked.out / CHECKPOINT, _run_of(recipe, farm, asked.seed)
    resumed = read_checkpoint(path, run) if path.exists() and not asked.restart else None
    trainer = Trainer(recipe, farm, asked.seed, resumed)
    if resumed:
        say(f"Going on from {path}, at {trainer.steps} steps.")
    clear_output(asked.out)
    trainer.run(path, run, on_round)
    policy = export.write_policy(asked.out, recipe, trainer.learner.model(), trainer.seen)
    found = _validation(recipe, farm, policy, asked.seed)
    found["metrics"] |= {"steps": trainer.steps, "episodes": sum(each["episodes"] for each in trainer.curve)}
    effects = zip(recipe.course.space.names, trainer.sampler.effects(), strict=True)
    return policy, found | {
        "curve": trainer.curve,
        "sensitivity": {n: e.size for n, e in effects if e.matters},
    }


def _learn_to_estimate(
    asked: Training, recipe: Recipe, farm: Farm, on_round: Callable[[Round], None]
) -> tuple[Policy, dict[str, Any]]:
    path, run = asked.out / CHECKPOINT, _run_of(recipe, farm, asked.seed)
    if path.exists() and not asked.restart:
        read_checkpoint(path, run)
    clear_output(asked.out)
    trained = estimation.train_estimator(recipe, farm, asked.seed, on_round)
    write_checkpoint(path, Checkpoint(run, [], {}))
    keys = {"estimates": trained.estimates, "recurrent": [estimation.STATE]}
    policy = export.write_policy(asked.out, recipe, trained.model, trained.seen, **keys)
    metrics, reasons, telling = {"steps": float(trained.steps)}, [], False
    for (name, error), blind in zip(
        map(msgspec.structs.astuple, trained.estimates), trained.guessing, strict=True
    ):
        metrics |= {f"{name}_error": error, f"{name}_guessing_error": blind}
        telling |= (tells := error < _TELLING * blind)
        doubt = "" if tells else " This motion hardly shows it."
        reasons.append(
            f"{name}: 90% of held-out estimates are within {error:.3g}; guessing, {blind:.3g}.{doubt}"
        )
    return policy, {"verdict": PASS if telling else FAIL, "reasons": reasons, "metrics": metrics}


def train(
    asked: Training,
    recipe: Recipe,
    on_round: Callable[[Round], None] = lambda figures: None,
    say: Callable[[str], None] = lambda text: None,
) -> dict[str, Any]:
    started, began, out = utc_now(), time.monotonic(), asked.out
    fast = asked.scheduler or engines.is_installed(engines.MUJOCO)
    engine, quiet = (
        asked.engine or (engines.MUJOCO if fast else engines.GAZEBO),
        quiet_hours_of(asked.quiet_hours),
    )
    if not asked.scheduler:
        engines.require(engine)
    recipe.check(engine)
    _claim(out, recipe, asked.restart)
    dispatcher = Dispatcher(start_workers(asked.workers, asked.scheduler), quiet=quiet, say=say)
    try:
        farm = Farm(recipe, engine, dispatcher)
        if recipe.subject == "estimator":
            policy, found = _learn_to_estimate(asked, recipe, farm, on_round)
        else:
            policy, found = _learn_to_act(asked, recipe, farm, on_round, say)
        export.write_lineage(out, recipe, farm, asked.seed, int(found["metrics"]["steps"]))
    finally:
        dispatcher.close()
    spreads = recipe.course.space.spreads
    for trainer in TRAINERS:
        write_atomically(out / f"ranges_{trainer}.py", ranges_text(recipe.robot, spreads, trainer))
    result = (
        {"format": 1, "stage": "train", "curve": [], "sensitivity": {}}
        | found
        | {
            "unmeasured": {
                name: "too few episodes show it" for name, each in found["metrics"].items() if each is None
            },
            "events": [{"kind": "retry"} | each for each in dispatcher.mishaps],
            "ranges": whole_ranges(recipe.robot, spreads),
            "provenance": {
                "version": __version__,
                "started": written(started),
                "robot": robot_named(recipe.robot),
                "policy": policy_named(policy, recipe.robot),
                "base": recipe.base and policy_named(recipe.base, recipe.robot),
                "learned": recipe.subject,
                "optimizer": recipe.search,
                "randomization": recipe.settings.randomization.method,
                "seed": asked.seed,
                "simulator": dispatcher.identity(engine)["simulator"],
            },
            "timing": {"wall_seconds": time.monotonic() - began, "workers": dispatcher.width},
        }
    )
    write_atomically(out / REPORT, training_page(result))
    write_json(out / RESULT, result, indent=1)
    return result
