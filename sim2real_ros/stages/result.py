"""The contents of result.json."""

import msgspec
from msgspec import UNSET

from sim2real_ros.metrics.checks.exercise import exercised
from sim2real_ros.metrics.checks.stage import stage_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.result import (
    Authority,
    CheckRecord,
    DeviceNamed,
    Limits,
    Provenance,
    StageResult,
)
from sim2real_ros.metrics.records.shadow import ShadowFigures
from sim2real_ros.metrics.records.timing import Curves
from sim2real_ros.metrics.verdict import Check, verdict_of
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.time import SECOND


def _timed(evidence: Evidence, series: Curves) -> Curves:
    times = [round(evidence.seconds(int(stamp or 0)), 4) for stamp in series["stamp"]]
    return {"time": [*times], **{name: values for name, values in series.items() if name != "stamp"}}


def _authority(evidence: Evidence) -> list[Authority]:
    timeline = evidence.supervisor.timeline
    end = evidence.seconds(evidence.motion.end) if evidence.motion.origin else 0.0
    starts = [min(max(evidence.seconds(stamp), 0.0), end) for stamp, _ in timeline]
    return [
        Authority(start, until, "policy" if alone and source == INCUMBENT else source)
        for alone in [evidence.tested_role == INCUMBENT]
        for start, until, (_, source) in zip(starts, [*starts[1:], end], timeline, strict=False)
        if until > start
    ]


def _shadow(evidence: Evidence) -> ShadowFigures | None:
    if (comparator := evidence.records.shadow_comparator) is None:
        return None
    worst = [
        # A merged moment has the time of its own run.
        msgspec.structs.replace(each, time=evidence.seconds(each.stamp)) if each.time is UNSET else each
        for each in comparator.worst
    ]
    return recast(comparator, ShadowFigures, worst=worst)


def _limits(evidence: Evidence) -> Limits:
    robot = evidence.robot
    envelope = robot.envelope.get("tilt") if evidence.stage == "canary" else None
    return Limits(robot.settings.fall.tilt, envelope, robot.deadline(evidence.period) / SECOND)


def result_of(evidence: Evidence, provenance: Provenance, checks: list[Check] | None = None) -> StageResult:
    """Judged by `checks`, or else by the stage's own."""
    checks, figures = checks or stage_checks(evidence), Figures(evidence)
    verdict, reasons = verdict_of(checks)
    plant, monitor = evidence.plant, evidence.monitor
    repeatable = evidence.lockstep and plant.finished and not evidence.dropped and not evidence.flaws
    device = recast(evidence.device, DeviceNamed) if evidence.device else None
    series = {
        "motion": evidence.motion.series,
        "latency": {} if evidence.lockstep else monitor.loop.series,
        "round_trip": plant.round_trips,
        "divergence": evidence.comparator.series,
        "host": monitor.host.series,
    }
    return StageResult(
        stage=evidence.stage,
        verdict=verdict,
        reasons=reasons,
        checks=[CheckRecord(check.name, check.outcome, check.text) for check in checks],
        exercised=exercised(evidence),
        metrics=figures.values,
        unmeasured=figures.unmeasured,
        events=evidence.events(),
        provenance=msgspec.structs.replace(provenance, simulator=plant.simulator, device=device),
        trace_sha256=plant.trace_sha256 if repeatable else None,
        authority=_authority(evidence),
        episodes=evidence.all_episodes or [],
        incidents=evidence.records.flight_recorder.incidents,
        recorder_alarm=evidence.records.flight_recorder.alarm or None,
        canary=evidence.supervisor.canary,
        peaks=evidence.motion.peaks | evidence.supervisor.peaks,
        peaks_by_second=evidence.motion.peaks_by_second | evidence.supervisor.peaks_by_second,
        shadow=_shadow(evidence),
        topics={} if evidence.lockstep else monitor.topics,
        limits=_limits(evidence),
        series={name: _timed(evidence, each) for name, each in series.items() if each.get("stamp")},
    )
