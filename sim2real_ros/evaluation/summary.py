"""Sums up a campaign's episodes as its result."""

import datetime
import hashlib
import math
from collections.abc import Sequence

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation import exercise, explanation, gate
from sim2real_ros.evaluation.campaign import Campaign
from sim2real_ros.evaluation.episodes import LOST, Outcome, finite
from sim2real_ros.evaluation.result import (
    EpisodeRecord,
    EvaluationProvenance,
    EvaluationResult,
    Finding,
    Metrics,
    Paired,
    ScenarioRecord,
    Search,
    WorkerEvent,
)
from sim2real_ros.evaluation.tally import COUNTED, SEARCH, Episode, Tally, worst_of
from sim2real_ros.metrics.episodes import POOLED
from sim2real_ros.metrics.intervals import percentile
from sim2real_ros.metrics.provenance import computer_name
from sim2real_ros.metrics.records.result import CheckRecord, Options
from sim2real_ros.metrics.verdict import INCONCLUSIVE, PASS, Check, verdict_of
from sim2real_ros.robot.commands import INCUMBENT

_ANIMATED, _LISTED = 4, 8
_WHY_NOT = {
    "collision_rate": "the robot file has no `simulation.footprint`",
    "collisions": "the robot file has no `simulation.footprint`",
    "completion_time_p50": "too few episodes reached a last goal",
    "completion_time_p90": "too few episodes reached a last goal",
    "calibration_error": "the policy states no confidence",
    "closest_person": "no person was there",
    "tracking_error": "no episode followed an operator",
    "speed_ratio": "no episode was commanded to travel for over a second",
}


def summary_of(outcomes: Sequence[Outcome]) -> Metrics:
    seen = gate.not_lost(outcomes)

    def values(name: str) -> list[float]:
        return [value for each in seen if (value := each.metrics.get(name)) is not None]

    summary: Metrics = {"episodes": len(seen), "lost_episodes": len(outcomes) - len(seen)}
    for name, happened in gate.EVENTS.items():
        if name == "drop_rate" and not values("drops"):
            continue
        known = bool(values("collisions") if name == "collision_rate" else seen)
        summary[name] = sum(map(happened, seen)) / len(seen) if known else None
    for name in ("falls", "stops", "interventions", "collisions"):
        summary[name] = sum(values(name)) if values(name) else None
    for name in ("mean_speed", "tracking_error", "speed_ratio"):
        summary[name] = math.fsum(values(name)) / len(values(name)) if values(name) else None
    for name in filter(values, ("motion_error", "motion_share", "anchor_error")):
        summary[name] = math.fsum(values(name)) / len(values(name))
    for name in (name for name in POOLED if any(name in each.metrics for each in seen)):
        summary[name] = POOLED[name](values(name)) if values(name) else None
    summary["candidate_seconds"] = math.fsum(values("driven_seconds"))
    summary["closest_person"] = min(values("closest_person"), default=None)
    return summary


def _times(outcomes: Sequence[Outcome]) -> Metrics:
    times = gate.completion_times(outcomes) or [math.inf]
    return {f"completion_time_p{share}": finite(percentile(times, share / 100)) for share in (50, 90)}


def _figures(outcomes: Sequence[Outcome]) -> Metrics:
    instability = gate.instability_of(gate.costs_of(outcomes))
    return summary_of(outcomes) | _times(outcomes) | {"instability": instability}


def _search_record(tally: Tally) -> Search | None:
    episodes = tally.of(SEARCH)
    failed = [_episode_record(tally, each) for each in episodes if each.outcome.is_defect]
    return Search(len(episodes), episodes[0].engine, len(failed), failed[:_LISTED]) if episodes else None


def _scenario_record(campaign: Campaign, tally: Tally) -> ScenarioRecord:
    case, pairing, margin = tally.case, tally.pairing(), campaign.suite.settings.regression_margin
    findings = tally.findings(campaign.confidence, margin) + tally.shortfall()
    if not tally.counted():
        why = "the time budget was spent" if campaign.dispatcher.cut_short else "the verdict was settled"
        text = f"It was not run: {why}."
        findings = [Finding("episodes", INCONCLUSIVE, text, episodes_needed=case.episodes)]
    return ScenarioRecord(
        name=case.name,
        kind=case.kind,
        priority=case.priority,
        fidelity=case.fidelity,
        engine=tally.engine,
        verdict=worst_of(findings),
        findings=findings,
        planned_episodes=case.episodes,
        exercised=exercise.exercised(tally.counted(), campaign.purpose),
        candidate=_figures(tally.counted()),
        incumbent=_figures(tally.counted(INCUMBENT)) if pairing else None,
        paired=Paired(pairing.regressed, pairing.improved, pairing.cost_ratio) if pairing else None,
        explanation=explanation.explain(tally),
        disagreements=list(explanation.disagreements(tally)),
        search=_search_record(tally),
        world=tally.world,
        scenario=case.described(),
    )


def _episode_record(tally: Tally, episode: Episode, animated: bool = False) -> EpisodeRecord:
    purpose, role, engine, seed, perturbations, outcome, label = episode
    metrics: Metrics = {name: value for name, value in outcome.metrics.items() if value is not None}
    how = f"{tally.case.name}/{label}", tally.case.name, purpose, role, engine, seed, perturbations
    track = outcome.track if animated else msgspec.UNSET
    return EpisodeRecord(*how, outcome.status, outcome.reason, outcome.trace_sha256, metrics, track)


def _metrics(campaign: Campaign, scenarios: list[ScenarioRecord]) -> Metrics:
    tallies = campaign.tallies
    timed = [outcome for tally in tallies if tally.case.scenario.has_an_end for outcome in tally.counted()]
    unstable = [value for each in scenarios if (value := each.candidate["instability"]) is not None]
    calibration = gate.calibration_of(campaign.counted(), campaign.confidence)
    metrics = summary_of(campaign.counted()) | _times(timed)
    metrics |= {
        # The policy drives alone, so there is nothing to roll back to.
        "rollbacks": 0,
        "instability": max(unstable, default=None),
        "calibration_error": calibration[0] if calibration else None,
        "defects": sum(map(explanation.defects, tallies)),
        "disagreements": sum(len(each.disagreements) for each in scenarios),
    }
    if INCUMBENT in campaign.policies:
        metrics["incumbent_success_rate"] = summary_of(campaign.counted(INCUMBENT))["success_rate"]
    for margin in campaign.margins:
        name = f"{margin.perturbation.removeprefix('actuator_')}_margin"
        metrics[name] = margin.candidate
        if margin.incumbent is not msgspec.UNSET:
            metrics[f"incumbent_{name}"] = margin.incumbent
    return metrics


def _provenance(
    campaign: Campaign, started: datetime.datetime, engines: set[str], options: Options
) -> EvaluationProvenance:
    software = {engine: campaign.dispatcher.identity(engine) for engine in sorted(engines)}
    return EvaluationProvenance(
        **msgspec.structs.asdict(campaign.subjects),
        version=__version__,
        started=started.isoformat(timespec="seconds"),
        computer=computer_name(),
        engine=campaign.engine,
        options=options,
        seed=campaign.seed,
        error_rate=campaign.confidence.error_rate,
        anytime_bounds=campaign.confidence.anytime,
        simulator=" and ".join(each["simulator"] for each in software.values()),
        software=software,
        assets={digest: pack.hashes for digest, pack in campaign.dispatcher.packs.items()},
    )


def _checks(campaign: Campaign, scenarios: list[ScenarioRecord]) -> list[Check]:
    settings = campaign.suite.settings
    checks = [
        Check(f"{each.name}: {finding.name}", finding.outcome, f"{each.name} ({each.kind}): {finding.text}")
        for each in scenarios
        for finding in each.findings
    ]
    if campaign.judges_calibration:
        limit = settings.calibration_error or 0.0
        finding = gate.calibration_finding(campaign.counted(), limit, campaign.confidence)
        checks.append(Check(finding.name, finding.outcome, finding.text))
    by_scenario = [gate.not_lost(tally.counted()) for tally in campaign.tallies]
    if all(by_scenario):
        checks += exercise.suite_checks(by_scenario, campaign.robot, campaign.purpose, settings.minimums)
    return checks


def result_of(campaign: Campaign, started: datetime.datetime, options: Options) -> EvaluationResult:
    tallies = campaign.tallies
    scenarios = [_scenario_record(campaign, tally) for tally in tallies]
    episodes = [_episode_record(tally, episode) for tally in tallies for episode in tally.episodes]
    checks, metrics = _checks(campaign, scenarios), _metrics(campaign, scenarios)
    verdict, reasons = verdict_of(checks)
    if verdict == PASS:
        reasons = [f"All {len(scenarios)} scenarios pass, on {metrics['episodes']} episodes."]
    traces = [(each.id, each.trace_sha256) for each in episodes if each.purpose == COUNTED]
    repeats = traces and all(trace for _, trace in traces)
    # From what the episodes cost when they were computed, so that the cache does not flatter it.
    spent = sum(episode.outcome.cpu_seconds for tally in tallies for episode in tally.episodes)
    defect_rate = (metrics["defects"] or 0) * 3600 / spent if spent else None
    worst = [(tally, tally.worst) for tally in tallies if tally.worst]
    worst.sort(key=lambda each: each[1].outcome.badness, reverse=True)
    lost = [WorkerEvent(kind=LOST, episode=e.id, text=e.reason) for e in episodes if e.status == LOST]
    unknown = (name for name, value in metrics.items() if value is None)
    return EvaluationResult(
        verdict=verdict,
        reasons=reasons,
        checks=[CheckRecord(check.name, check.outcome, check.text) for check in checks],
        exercised=exercise.exercised(campaign.counted(), campaign.purpose),
        metrics=metrics,
        unmeasured={name: _WHY_NOT.get(name, "too few episodes show it") for name in unknown},
        events=lost + campaign.dispatcher.retries,
        provenance=_provenance(campaign, started, {each.engine for each in episodes}, options),
        trace_sha256=hashlib.sha256(msgspec.json.encode(traces)).hexdigest() if repeats else None,
        timing={**campaign.dispatcher.timing(), "defects_per_cpu_hour": defect_rate},
        scenarios=scenarios,
        margins=campaign.margins,
        operating_limits=campaign.operating_limits,
        worst=[_episode_record(*each, animated=True) for each in worst[:_ANIMATED]],
        episodes=episodes,
    )
