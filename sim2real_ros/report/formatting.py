"""How each metric is named and written for people."""

from typing import Any, NamedTuple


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
    "max_tilt": Shown("Largest tilt", "{:.2f} rad"),
    "latency_p99": Shown("Latency p99", "{:.1f} ms", _MS),
    "round_trip_p50": Shown("Sensor to motor, median", "{:.1f} ms", _MS),
    "divergence": Shown("Divergence / threshold", "{:.2f}"),
    "success_rate": Shown("Success rate", "{:.0%}"),
    "stops": Shown("Stops on a fault", "{:.0f}"),
    "driven_seconds": Shown("Time driven", "{:.1f} s"),
    "distance": Shown("Distance", "{:.1f} m"),
    "missed_deadlines": Shown("Missed deadlines", "{:.0f}"),
    "compared_seconds": Shown("Time compared", "{:.1f} s"),
    "invalid_proposals": Shown("Invalid proposals", "{:.0f}"),
    "missed_proposals": Shown("Missed proposals", "{:.0f}"),
    "slipped_seconds": Shown("Bench behind the wall clock", "{:.2f} s"),
    "cpu_peak": Shown("CPU, peak", "{:.0%}"),
    "memory_peak": Shown("Memory, peak", "{:.0%}"),
    "temperature_peak": Shown("Temperature, peak", "{:.0f} °C"),
}
_HEADLINES = 9
TIMINGS = {
    "latency": "Observation to command",
    "proposal_latency": "Observation to the tested policy's proposal",
    "queue_delay": "Proposal to command",
    "round_trip": "Sensor to motor, at the plant",
}


def _written(name: str, value: float) -> tuple[str, str]:
    shown = _METRICS[name]
    return shown.label, shown.pattern.format(value * shown.scale)


def headlines(result: dict[str, Any]) -> list[tuple[str, str]]:
    metrics = result["metrics"]
    names = [name for name in list(_METRICS)[:_HEADLINES] if metrics.get(name) is not None]
    irrelevant = {"rollbacks"} if result["stage"] != "canary" else set()
    irrelevant |= set() if metrics.get("round_trip_p50") else {"round_trip_p50"}
    return [_written(name, metrics[name]) for name in names if name not in irrelevant]


def every_metric(result: dict[str, Any]) -> list[tuple[str, str | None, str]]:
    """Label, value, and where there is no value the reason."""
    return [
        (shown.label, None, result["unmeasured"].get(name, ""))
        if (value := result["metrics"].get(name)) is None
        else (*_written(name, value), "")
        for name, shown in _METRICS.items()
    ]


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * _MS:.2f}"


def title(result: dict[str, Any]) -> str:
    provenance = result["provenance"]
    stage = "HIL" if result["stage"] == "hil" else result["stage"]
    return f"{provenance['policy']['name']} in {stage}, on {provenance['robot']['name']}"
