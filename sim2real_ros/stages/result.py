"""The contents of result.json."""

import datetime
import platform
from typing import Any

import msgspec

from sim2real_ros import __version__
from sim2real_ros.metrics.evidence import Evidence, Record
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.provenance import policy_named, robot_named
from sim2real_ros.metrics.stage_checks import checks_of
from sim2real_ros.metrics.verdict import Check, verdict_of
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND
from sim2real_ros.stages.plan import Plan

RESULT_FORMAT = 1


def provenance_of(plan: Plan) -> dict[str, Any]:
    """Taken before the run, so that a file edited meanwhile is not named as the one that ran."""
    request, robot = plan.request, plan.robot
    incumbent = plan.policies.get(INCUMBENT) if CANDIDATE in plan.policies else None
    return {
        "version": __version__,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "computer": f"{platform.node()} ({platform.machine()})",
        "robot": robot_named(robot),
        "policy": policy_named(plan.tested, robot),
        "incumbent": policy_named(incumbent, robot) if incumbent else request.incumbent,
        "plant": request.plant,
        "clock": request.clock,
        "transport": request.transport,
        "rate": SECOND / plan.period,
        "seed": request.seed,
        "scenario": msgspec.to_builtins(plan.scenario),
        "bench": request.bench,
        "bag": request.bag and str(request.bag),
        "side": request.side,
        "use_sim_time": request.use_sim_time,
    }


def _timed(evidence: Evidence, series: Record | None) -> dict[str, Any] | None:
    if not series or not series["stamp"]:
        return None
    times = [round(evidence.seconds(stamp), 4) for stamp in series["stamp"]]
    return {"time": times} | {name: values for name, values in series.items() if name != "stamp"}


def _authority(evidence: Evidence) -> list[dict[str, Any]]:
    timeline = evidence.supervisor.get("timeline", [])
    end = evidence.seconds(evidence.motion["end"]) if evidence.motion.get("origin") else 0.0
    starts = [min(max(evidence.seconds(stamp), 0.0), end) for stamp, _ in timeline]
    return [
        {"from": start, "to": until, "source": "policy" if alone and source == INCUMBENT else source}
        for alone in [evidence.tested_role == INCUMBENT]
        for start, until, (_, source) in zip(starts, [*starts[1:], end], timeline, strict=False)
        if until > start
    ]


def _shadow(evidence: Evidence) -> dict[str, Any] | None:
    if not (comparator := evidence.comparator):
        return None
    worst = [{"time": evidence.seconds(moment["stamp"])} | moment for moment in comparator["worst"]]
    return {
        key: value for key, value in comparator.items() if key not in ("series", "dropped", "miswiring")
    } | {"worst": worst}


def _peaks(evidence: Evidence) -> dict[str, float]:
    """What `sim2real calibrate` reads."""
    rate = evidence.supervisor.get("peak_command_rate")
    return dict(evidence.motion.get("peaks", {})) | ({"command_rate": rate} if rate else {})


def _limits(evidence: Evidence) -> dict[str, float | None]:
    settings = evidence.robot.settings
    return {
        "fall_tilt": settings.fall.tilt,
        "envelope_tilt": evidence.robot.envelope.get("tilt") if evidence.stage == "canary" else None,
        "deadline": evidence.robot.deadline(evidence.period) / SECOND,
    }


def result_of(
    evidence: Evidence, provenance: dict[str, Any], checks: list[Check] | None = None
) -> dict[str, Any]:
    """Judged by `checks`, or else by the stage's own."""
    checks, figures = checks or checks_of(evidence), Figures(evidence)
    verdict, reasons = verdict_of(checks)
    plant, monitor = evidence.plant, evidence.monitor
    repeatable = evidence.lockstep and plant.get("finished") and not evidence.dropped and not evidence.flaws
    device = {key: evidence.device[key] for key in ("link", "emulated") if evidence.device}
    series = {
        "motion": evidence.motion.get("series"),
        "latency": None if evidence.lockstep else monitor.get("loop", {}).get("series"),
        "round_trip": plant.get("round_trips"),
        "divergence": evidence.comparator.get("series"),
        "host": (monitor.get("host") or {}).get("series"),
    }
    return {
        "format": RESULT_FORMAT,
        "stage": evidence.stage,
        "verdict": verdict,
        "reasons": reasons,
        "checks": [{"name": check.name, "outcome": check.outcome, "text": check.text} for check in checks],
        "metrics": figures.values,
        "unmeasured": figures.unmeasured,
        "events": evidence.events(),
        "provenance": provenance | {"simulator": plant.get("simulator"), "device": device or None},
        "trace_sha256": plant["trace_sha256"] if repeatable else None,
        "authority": _authority(evidence),
        "incidents": evidence.of("flight_recorder").get("incidents", []),
        "recorder_alarm": evidence.of("flight_recorder").get("alarm") or None,
        "canary": evidence.supervisor.get("canary"),
        "peaks": _peaks(evidence),
        "shadow": _shadow(evidence),
        "topics": {} if evidence.lockstep else monitor.get("topics", {}),
        "limits": _limits(evidence),
        "series": {name: timed for name, each in series.items() if (timed := _timed(evidence, each))},
    }
