"""Runs a suite to its verdict, and writes what it found."""

import datetime
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from sim2real_ros.evaluation.batching import best_batch_size
from sim2real_ros.evaluation.cache import Cache, default_folder
from sim2real_ros.evaluation.campaign import TIERED, Campaign, Sampler
from sim2real_ros.evaluation.episodes import SUCCESS
from sim2real_ros.evaluation.replay import INPUTS, inputs_of, job_in
from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.evaluation.suite import Suite, load_suite
from sim2real_ros.evaluation.summary import result_of
from sim2real_ros.evaluation.workers.cluster import Cluster
from sim2real_ros.evaluation.workers.dispatch import Dispatcher, Workers
from sim2real_ros.evaluation.workers.processes import Processes
from sim2real_ros.evaluation.workers.quiet_hours import QuietHours
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.metrics.provenance import options_named
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.report.junit import junit_of
from sim2real_ros.report.pages import write_result
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import load_robot, with_overlay
from sim2real_ros.sim import engines
from sim2real_ros.sim.replay.data import Replay
from sim2real_ros.sim.scenario.perturbations import Spread, read_assignments, unusual
from sim2real_ros.sim.scenario.scenario_file import read_spreads
from sim2real_ros.stages.workspace import clear_output
from sim2real_ros.training.randomization.space import Space

JUNIT = "junit.xml"
_SHAPING = ("world", "set", "perturbations", "overlay", "episodes", "budget", "search")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    robot: str
    policy: str
    suite: str
    out: Path
    incumbent: str | None = None
    engine: str = engines.REFERENCE_ENGINE
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    no_cache: bool = False
    cache: Path | None = None
    world: str | None = None
    set: Sequence[str] = ()
    perturbations: Path | None = None
    overlay: Path | None = None
    episodes: int | None = None
    budget: float | None = None
    quiet_hours: str | None = None
    search: int | None = None
    batch_size: int | None = None


def start_workers(count: int | None, scheduler: str | None) -> Workers:
    return Cluster(scheduler) if scheduler else Processes(count or len(os.sched_getaffinity(0)))


def quiet_hours_of(spans: str | None) -> QuietHours:
    return QuietHours(os.environ.get("SIM2REAL_QUIET_HOURS", "") if spans is None else spans)


def _failure_search(spreads: dict[str, Spread], seed: int) -> Sampler | None:
    from sim2real_ros.training.randomization.samplers import FailureSearch

    return FailureSearch(space, seed) if (space := Space(spreads)).names else None


def _check_searchable(suite: Suite) -> None:
    if not any(_failure_search(unusual(case.scenario.perturbations), 0) for case in suite.cases):
        raise InputError(f"--search: no scenario of {suite.path} has a range. Give a perturbation one.")


def _replays(result: EvaluationResult, dispatcher: Dispatcher, out: Path) -> dict[str, Replay]:
    """The worst episodes are run again, and recorded. If none went wrong, one is enough to see the robot."""
    shown = [each for each in result.worst if each.status != SUCCESS or each.metrics.get("interventions")]
    jobs = (
        (e, replace(job_in(result, e.id, out)[0], traced=True))
        for e in shown or result.worst[:1]
        if e.trace_sha256
    )
    return {
        episode.id: outcome.replay
        for episode, _, outcome in dispatcher.outcomes(jobs)
        if outcome.replay and outcome.trace_sha256 == episode.trace_sha256
    }


def evaluate(
    asked: Evaluation,
    watch: Callable[[Campaign], None] = lambda campaign: None,
    say: Callable[[str], None] = lambda text: None,
) -> EvaluationResult:
    started, robot = datetime.datetime.now(datetime.UTC), with_overlay(load_robot(asked.robot), asked.overlay)
    references = {CANDIDATE: asked.policy} | ({INCUMBENT: asked.incumbent} if asked.incumbent else {})
    policies = {role: load_policy(reference, robot) for role, reference in references.items()}
    spreads = unusual(read_spreads(asked.perturbations)) if asked.perturbations else {}
    suite = load_suite(asked.suite, robot, spreads | read_assignments(asked.set), asked.world, asked.episodes)
    quiet, options = quiet_hours_of(asked.quiet_hours), options_named(asked, _SHAPING)
    used = [engines.REFERENCE_ENGINE, engines.FAST_ENGINE] if asked.engine == TIERED else [asked.engine]
    for engine in () if asked.scheduler else used:
        engines.require(engine)
    if asked.search:
        _check_searchable(suite)
    cache = None if asked.no_cache else Cache(asked.cache or default_folder())
    workers = start_workers(asked.workers, asked.scheduler)
    timeout, size = suite.settings.episode_timeout, asked.batch_size or best_batch_size(policies[CANDIDATE])
    dispatcher = Dispatcher(workers, cache, quiet, asked.budget, timeout, say, batch_size=size)
    try:
        campaign = Campaign(robot, policies, suite, asked.engine, asked.seed, dispatcher, bool(asked.budget))
        clear_output(asked.out, JUNIT, INPUTS)
        watch(campaign)
        campaign.run()
        if asked.search:
            campaign.search(asked.search, _failure_search)
        result = result_of(campaign, started, options)
        write_atomically(asked.out / INPUTS, inputs_of(dispatcher.packs.values()))
        write_atomically(asked.out / JUNIT, junit_of(result))
        write_result(asked.out, result, "suite", lambda: _replays(result, dispatcher, asked.out))
    finally:
        dispatcher.close()
    return result
