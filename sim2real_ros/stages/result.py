"""The contents of result.json."""

from typing import Any

from sim2real_ros.metrics.checks.exercise import exercised
from sim2real_ros.metrics.checks.stage import stage_checks
from sim2real_ros.metrics.evidence import Evidence, Record
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.verdict import Check, verdict_of
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.time import SECOND

RESULT_FORMAT = 1
_OF_THE_NODE = ("series", "dropped", "miswiring", "parameters", "default_parameters", "resumed")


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
    return {key: value for key, value in comparator.items() if key not in _OF_THE_NODE} | {"worst": worst}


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
    checks, figures = checks or stage_checks(evidence), Figures(evidence)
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
        "exercised": exercised(evidence),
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
