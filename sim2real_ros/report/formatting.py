"""How each metric is named and written for people."""

from collections.abc import Iterator
from typing import NamedTuple

from sim2real_ros.metrics.exercise import in_words
from sim2real_ros.metrics.records.motion import ExerciseSummary
from sim2real_ros.metrics.records.result import FileNamed, Options, Provenance, StageResult
from sim2real_ros.metrics.records.shadow import Resumed


class Shown(NamedTuple):
    label: str
    pattern: str
    scale: float = 1.0


_MS = 1e3
_METRICS = {
    "falls": Shown("Falls", "{:.0f}"),
    "rollbacks": Shown("Rollbacks", "{:.0f}"),
    "candidate_seconds": Shown("Time with authority", "{:.1f} s"),
    "mean_speed": Shown("Mean speed", "{:.2f} m/s"),
    "tracking_error": Shown("Speed error, RMS", "{:.3f} m/s"),
    "motion_error": Shown("Joint error from the clip, RMS", "{:.3f} rad"),
    "motion_share": Shown("Share of the clip's motion", "{:.0%}"),
    "max_tilt": Shown("Largest tilt", "{:.2f} rad"),
    "latency_p99": Shown("Latency p99", "{:.1f} ms", _MS),
    "round_trip_p50": Shown("Sensor to motor, median", "{:.1f} ms", _MS),
    "divergence": Shown("Divergence / threshold", "{:.2f}"),
    "success_rate": Shown("No fall, fault or failed task (1: true). It is not the verdict", "{:.0f}"),
    "task_episodes": Shown("Episodes", "{:.0f}"),
    "cycle_time": Shown("Cycle time, median", "{:.2f} s"),
    "tool_error": Shown("Tool error, median", "{:.1f} mm", 1e3),
    "drops": Shown("Drops", "{:.0f}"),
    "peak_force": Shown("Force at the tool, peak", "{:.1f} N"),
    "peak_jerk": Shown("Jerk of the tool, peak", "{:.0f} m/s³"),
    "goals_reached": Shown("Goals reached", "{:.0f}"),
    "completion_time": Shown("Time to the last goal", "{:.1f} s"),
    "collisions": Shown("Collisions", "{:.0f}"),
    "closest_person": Shown("Closest to a person", "{:.2f} m"),
    "stops": Shown("Stops on a fault", "{:.0f}"),
    "driven_seconds": Shown("Time driven", "{:.1f} s"),
    "full_authority_after": Shown("Time until full authority", "{:.1f} s"),
    "rehearsal_seconds": Shown("Processor time of the rehearsal", "{:.1f} s"),
    "distance": Shown("Distance", "{:.1f} m"),
    "speed_ratio": Shown("Share of the commanded speed", "{:.0%}"),
    "change_ratio": Shown("Share of the commanded changes of speed", "{:.0%}"),
    "turn_ratio": Shown("Share of the commanded turns", "{:.0%}"),
    "motion_progress": Shown("Share of the clip played", "{:.0%}"),
    "anchor_error": Shown("Anchor's turn from the clip, RMS", "{:.3f} rad"),
    "anchor_distance": Shown("Anchor's distance from the clip, RMS", "{:.2f} m"),
    "time_per_metre": Shown("Time per metre, RMS", "{:.2f} s"),
    "tilt_rms": Shown("Tilt, RMS", "{:.3f} rad"),
    "tilt_rate_rms": Shown("Tilt rate, RMS", "{:.2f} rad/s"),
    "effort_rms": Shown("Effort, RMS", "{:.3g}"),
    "missed_deadlines": Shown("Missed deadlines", "{:.0f}"),
    "compared_seconds": Shown("Time compared", "{:.1f} s"),
    "invalid_proposals": Shown("Invalid proposals", "{:.0f}"),
    "missed_proposals": Shown("Missed proposals", "{:.0f}"),
    "slipped_seconds": Shown("Bench behind the wall clock", "{:.2f} s"),
    "overruns": Shown("Overruns of the bench", "{:.0f}"),
    "interventions": Shown("Interventions", "{:.0f}"),
    "left_out_seconds": Shown("Idle and teleoperated time", "{:.1f} s"),
    "driver_timeout": Shown("Driver's time-out", "{:.2f} s"),
    "link_delay": Shown("Link delay, one way", "{:.1f} ms", _MS),
    "link_jitter": Shown("Link jitter", "{:.2f} ms", _MS),
    "link_loss": Shown("Link loss", "{:.1%}"),
    "clock_offset": Shown("Bench's clock, ahead by", "{:.4f} s"),
    "clock_drift": Shown("Bench's clock, faster by", "{:.0f} ppm", 1e6),
    "device_loss": Shown("Device's frames lost", "{:.1%}"),
    "device_reordered": Shown("Device's frames reordered", "{:.0f}"),
    "device_corrupt": Shown("Device's frames damaged", "{:.0f}"),
    "device_reconnections": Shown("Reconnections", "{:.0f}"),
    "device_temperature": Shown("Device's temperature, peak", "{:.0f} °C"),
    "device_voltage": Shown("Device's supply, lowest", "{:.1f} V"),
    "throttled": Shown("Processor throttled (1: yes)", "{:.0f}"),
    "cpu_peak": Shown("CPU, peak", "{:.0%}"),
    "memory_peak": Shown("Memory, peak", "{:.0%}"),
    "temperature_peak": Shown("Temperature, peak", "{:.0f} °C"),
}
_HEADLINES = 11
_OF_A_TASK = (
    "task_episodes",
    "success_rate",
    "cycle_time",
    "tool_error",
    "drops",
    "collisions",
    "peak_force",
)
_OF_TRAVEL = ("falls", "mean_speed", "tracking_error", "max_tilt")
TIMINGS = {
    "latency": "Observation to command",
    "proposal_latency": "Observation to the tested policy's proposal",
    "queue_delay": "Proposal to command",
    "round_trip": "Sensor to motor, at the plant",
    "device_round_trip": "To the device and back",
}


def _written(name: str, value: float, result: StageResult) -> tuple[str, str]:
    is_a_share = name == "success_rate" and "task_episodes" in result.metrics
    shown = Shown("Episodes that succeeded", "{:.0%}") if is_a_share else _METRICS[name]
    return shown.label, shown.pattern.format(value * shown.scale)


def headlines(result: StageResult) -> list[tuple[str, str]]:
    metrics = result.metrics
    irrelevant = {"rollbacks"} if result.stage != "canary" else set()
    irrelevant |= set() if metrics.get("round_trip_p50") else {"round_trip_p50"}
    names = [name for name in list(_METRICS)[:_HEADLINES] if name not in irrelevant]
    if "task_episodes" in metrics:
        names = [*_OF_A_TASK * bool(metrics["task_episodes"]), *(e for e in names if e not in _OF_TRAVEL)]
    return [_written(name, value, result) for name in names if (value := metrics.get(name)) is not None]


def every_metric(result: StageResult) -> list[tuple[str, str | None, str]]:
    """Label, value, and where there is no value the reason."""
    return [
        (shown.label, None, result.unmeasured.get(name, ""))
        if (value := result.metrics.get(name)) is None
        else (*_written(name, value, result), "")
        for name, shown in _METRICS.items()
        if name in result.metrics and (result.provenance.device or not name.startswith("device_"))
    ]


def exercised(summary: ExerciseSummary | None, reasons: list[str]) -> str:
    """Empty where the reasons say it, and for a result of the first release, which does not know."""
    said = any(each.startswith("Exercised:") for each in reasons)
    return "" if said or not summary else f"Exercised: {in_words(summary)}."


def _option(value: object) -> str:
    if isinstance(value, FileNamed | Resumed):
        return f"{value.file} (sha256 {value.sha256[:12]})"
    return " ".join(value) if isinstance(value, list) else str(value)


def options_given(options: Options) -> list[tuple[str, str]]:
    return [("--" + name.replace("_", "-"), _option(value)) for name, value in options.items()]


def shaping(about: Provenance) -> Iterator[tuple[str, str]]:
    """What else shaped a run, beside its robot and its policies."""
    yield from options_given(about.options)
    for node, changes in about.overridden.items():
        yield f"Overridden in {node}", ", ".join(f"{name}: {value}" for name, value in changes.items())
    if resumed := about.resumed:
        yield "Resumed from", f"{_option(resumed)}, with {resumed.compared_seconds:.1f} s compared"
    if about.bench_computer:
        yield "The bench", about.bench_computer + ", the same computer" * bool(about.one_computer)
    for path in about.merged or ():
        yield "Merged", path


def cautions(about: Provenance) -> Iterator[str]:
    """Why a pass may be worth less than it seems."""
    if about.use_sim_time:
        yield "The time was a simulator's, so this is no time on a real robot."
    if names := about.altered_by:
        yield f"The stage's own settings were overridden ({', '.join(names)}): it cannot promote the policy."


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * _MS:.2f}"


def title(result: StageResult) -> str:
    provenance = result.provenance
    stage = "HIL" if result.stage == "hil" else result.stage
    return f"{provenance.policy.name} in {stage}, on {provenance.robot.name}"
