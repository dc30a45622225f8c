"""The run record: an evaluation's result.json."""

import datetime
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation import earned, explanation, gate
from sim2real_ros.evaluation.campaign import Campaign
from sim2real_ros.evaluation.episodes import LOST, Outcome
from sim2real_ros.evaluation.tally import COUNTED, SEARCH, Episode, Tally, badness, is_defect, worst_of
from sim2real_ros.metrics.intervals import percentile
from sim2real_ros.metrics.provenance import computer_name
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.verdict import PASS, Check, verdict_of
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT

STAGE = "eval"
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


def summary_of(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    seen = gate.sound(outcomes)

    def values(name: str) -> list[float]:
        return [value for each in seen if (value := each.metrics.get(name)) is not None]

    summary: dict[str, float | None] = {"episodes": len(seen), "lost_episodes": len(outcomes) - len(seen)}
    for name, happened in gate.EVENTS.items():
        known = bool(values("collisions") if name == "collision_rate" else seen)
        summary[name] = sum(map(happened, seen)) / len(seen) if known else None
    for name in ("falls", "stops", "interventions", "collisions"):
        summary[name] = sum(values(name)) if values(name) else None
    for name in ("mean_speed", "tracking_error", "speed_ratio"):
        summary[name] = math.fsum(values(name)) / len(values(name)) if values(name) else None
    summary["candidate_seconds"] = math.fsum(values("driven_seconds"))
    summary["closest_person"] = min(values("closest_person"), default=None)
    return summary


def _times(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    times = gate.completion_times(outcomes) or [math.inf]
    found = {f"completion_time_p{share}": percentile(times, share / 100) for share in (50, 90)}
    return {name: time if math.isfinite(time) else None for name, time in found.items()}


def _figures(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    return (
        summary_of(outcomes)
        | _times(outcomes)
        | {"instability": gate.instability_of(gate.costs_of(outcomes))}
    )


def _search_record(tally: Tally) -> dict[str, Any] | None:
    if not (episodes := tally.of(SEARCH)):
        return None
    failed = [_episode_record(tally, each) for each in episodes if is_defect(each.outcome)]
    return {
        "episodes": len(episodes),
        "engine": episodes[0].engine,
        "failures": len(failed),
        "first": failed[:_LISTED],
    }


def _scenario_record(campaign: Campaign, tally: Tally) -> dict[str, Any]:
    case, pairing = tally.case, tally.pairing()
    findings = (
        tally.findings(campaign.confidence, campaign.suite.settings.regression_margin) + tally.shortfall()
    )
    if not tally.counted():
        why = "the time budget was spent" if campaign.dispatcher.cut_short else "the verdict was settled"
        findings = [
            gate.Finding("episodes", worst_of([]), f"It was not run: {why}.", episodes_needed=case.episodes)
        ]
    return {
        "name": case.name,
        "class": case.kind,
        "priority": case.priority,
        "fidelity": case.fidelity,
        "engine": tally.engine,
        "verdict": worst_of(findings),
        "findings": [finding._asdict() for finding in findings],
        "planned_episodes": case.episodes,
        "exercised": plain(earned.exercised(tally.counted(), campaign.purpose)),
        "candidate": _figures(tally.counted()),
        "incumbent": _figures(tally.counted(INCUMBENT)) if pairing else None,
        "paired": pairing
        and {"regressed": pairing.regressed, "improved": pairing.improved, "cost_ratio": pairing.cost_ratio},
        "explanation": explanation.explain(tally),
        "disagreements": explanation.disagreements(tally),
        "search": _search_record(tally),
        "world": tally.world,
        "scenario": case.described(),
    }


def _episode_record(tally: Tally, episode: Episode) -> dict[str, Any]:
    outcome = episode.outcome
    return {
        "id": f"{tally.case.name}/{episode.label}",
        "scenario": tally.case.name,
        **{key: getattr(episode, key) for key in ("purpose", "role", "engine", "seed", "perturbations")},
        **{key: getattr(outcome, key) for key in ("status", "reason", "trace_sha256")},
        "metrics": {name: value for name, value in outcome.metrics.items() if value is not None},
    }


def _metrics(campaign: Campaign, scenarios: list[dict[str, Any]]) -> dict[str, float | None]:
    tallies = campaign.tallies
    counted = [outcome for tally in tallies for outcome in tally.counted()]
    timed = [outcome for tally in tallies if tally.case.scenario.goals for outcome in tally.counted()]
    unstable = [value for each in scenarios if (value := each["candidate"]["instability"]) is not None]
    calibration = gate.calibration_of(counted, campaign.confidence)
    metrics = summary_of(counted) | _times(timed)
    metrics |= {
        # The policy drives alone, so there is nothing to roll back to.
        "rollbacks": 0,
        "instability": max(unstable, default=None),
        "calibration_error": calibration[0] if calibration else None,
        "defects": sum(map(explanation.defects, tallies)),
        "disagreements": sum(len(each["disagreements"]) for each in scenarios),
    }
    if INCUMBENT in campaign.policies:
        theirs = [outcome for tally in tallies for outcome in tally.counted(INCUMBENT)]
        metrics["incumbent_success_rate"] = summary_of(theirs)["success_rate"]
    for margin in campaign.margins:
        name = f"{margin['perturbation'].removeprefix('actuator_')}_margin"
        metrics |= {name: margin[CANDIDATE]} | (
            {f"incumbent_{name}": margin[INCUMBENT]} if INCUMBENT in margin else {}
        )
    return metrics


def _provenance(
    campaign: Campaign, started: datetime.datetime, engines: set[str], options: dict[str, Any]
) -> dict[str, Any]:
    dispatcher = campaign.dispatcher
    software = {engine: dispatcher.identity(engine) for engine in sorted(engines)}
    return {
        "version": __version__,
        "started": started.isoformat(timespec="seconds"),
        "computer": computer_name(),
        **campaign.subjects,
        "engine": campaign.engine,
        "options": options,
        "seed": campaign.seed,
        "error_rate": campaign.confidence.error_rate,
        "anytime_bounds": campaign.confidence.anytime,
        "simulator": " and ".join(each["simulator"] for each in software.values()),
        "software": software,
        "assets": {digest: pack.hashes for digest, pack in dispatcher.packs.items()},
    }


def _checks(campaign: Campaign, scenarios: list[dict[str, Any]]) -> list[Check]:
    checks = [
        Check(
            f"{each['name']}: {finding['name']}",
            finding["outcome"],
            f"{each['name']} ({each['class']}): {finding['text']}",
        )
        for each in scenarios
        for finding in each["findings"]
    ]
    if campaign.judges_calibration:
        counted = [outcome for tally in campaign.tallies for outcome in tally.counted()]
        limit = campaign.suite.settings.calibration_error or 0.0
        checks.append(Check(*gate.calibration_finding(counted, limit, campaign.confidence)[:3]))
    by_scenario = [gate.sound(tally.counted()) for tally in campaign.tallies]
    if all(by_scenario):
        minimums = campaign.suite.settings.minimums
        checks += earned.suite_checks(by_scenario, campaign.robot, campaign.purpose, minimums)
    return checks


def record_of(campaign: Campaign, started: datetime.datetime, options: dict[str, Any]) -> dict[str, Any]:
    tallies = campaign.tallies
    scenarios = [_scenario_record(campaign, tally) for tally in tallies]
    episodes = [_episode_record(tally, episode) for tally in tallies for episode in tally.episodes]
    checks, metrics = _checks(campaign, scenarios), _metrics(campaign, scenarios)
    verdict, reasons = verdict_of(checks)
    if verdict == PASS:
        reasons = [f"All {len(scenarios)} scenarios pass, on {metrics['episodes']} episodes."]
    traces = [(each["id"], each["trace_sha256"]) for each in episodes if each["purpose"] == COUNTED]
    repeats = traces and all(trace for _, trace in traces)
    timing: dict[str, float | None] = dict(campaign.dispatcher.timing())
    # From what the episodes cost when they were computed, so that the cache does not flatter it.
    spent = sum(episode.outcome.cpu_seconds for tally in tallies for episode in tally.episodes)
    timing["defects_per_cpu_hour"] = (metrics["defects"] or 0) * 3600 / spent if spent else None
    worst = [(tally, tally.worst) for tally in tallies if tally.worst]
    worst.sort(key=lambda each: badness(each[1].outcome), reverse=True)
    lost = [
        {"kind": "lost", "episode": e["id"], "text": e["reason"]} for e in episodes if e["status"] == LOST
    ]
    return {
        "format": 1,
        "stage": STAGE,
        "verdict": verdict,
        "reasons": reasons,
        "checks": [{"name": check.name, "outcome": check.outcome, "text": check.text} for check in checks],
        "exercised": plain(
            earned.exercised([e for tally in tallies for e in tally.counted()], campaign.purpose)
        ),
        "metrics": metrics,
        "unmeasured": {
            name: _WHY_NOT.get(name, "too few episodes show it") for name in metrics if metrics[name] is None
        },
        "events": lost + [{"kind": "retry"} | each for each in campaign.dispatcher.mishaps],
        "provenance": _provenance(campaign, started, {each["engine"] for each in episodes}, options),
        "trace_sha256": hashlib.sha256(msgspec.json.encode(traces)).hexdigest() if repeats else None,
        "timing": timing,
        "scenarios": scenarios,
        "margins": campaign.margins,
        "worst": [_episode_record(*each) | {"track": each[1].outcome.track} for each in worst[:_ANIMATED]],
        "episodes": episodes,
    }
