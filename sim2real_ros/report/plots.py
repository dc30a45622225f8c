"""A result's curves on one time axis, as inline SVG."""

import io
import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.records.timing import Curves

INK, BLUE, ORANGE, RED, GREY = "#1f2933", "#2563a8", "#e08a1e", "#c0392b", "#8a94a0"
_SOURCES = {
    "policy": BLUE,
    "incumbent": BLUE,
    "candidate": ORANGE,
    "operator": "#1d7a46",
    "start": "#b8c4d0",
    "stop": "#4a4f57",
}
_MARKED = {"rollback": ORANGE, "stop": "#4a4f57", "fall": RED}
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
}


def _curve(axes: Axes, series: Curves, column: str, label: str, scale: float = 1.0, **style: Any) -> None:
    values = [math.nan if value is None else value * scale for value in series[column]]
    style.setdefault("color", INK)
    axes.plot(np.array(series["time"]), values, label=label, **style)


def _limit(axes: Axes, value: float | None, label: str, colour: str = RED) -> None:
    if value:
        axes.axhline(value, color=colour, linestyle=":", label=label)


def _authority(axes: Axes, result: StageResult) -> None:
    for source, colour in _SOURCES.items():
        spans = [(each.start, each.end - each.start) for each in result.authority if each.source == source]
        if spans:
            axes.broken_barh(spans, (0, 1), color=colour, linewidth=0, label=source)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _tilt(axes: Axes, result: StageResult) -> None:
    _curve(axes, result.series["motion"], "tilt", "tilt")
    _limit(axes, result.limits.fall_tilt, "fall")
    _limit(axes, result.limits.envelope_tilt, "envelope", ORANGE)


def _speed(axes: Axes, result: StageResult) -> None:
    _curve(axes, result.series["motion"], "asked", "asked", color=GREY, linestyle="--")
    _curve(axes, result.series["motion"], "speed", "measured")


def _latency(axes: Axes, result: StageResult) -> None:
    series = result.series
    if "round_trip" in series:
        _curve(axes, series["round_trip"], "round_trip", "sensor to motor", 1e3, color=BLUE)
    if "latency" in series:
        _curve(axes, series["latency"], "latency", "observation to command", 1e3)
        _limit(axes, result.limits.deadline * 1e3, "deadline")


def _divergence(axes: Axes, result: StageResult) -> None:
    _curve(axes, result.series["divergence"], "ratio", "worst joint", color=ORANGE)
    _limit(axes, 1.0, "threshold for the RMS")


def _host(axes: Axes, result: StageResult) -> None:
    host = result.series["host"]
    _curve(axes, host, "cpu", "CPU, %", 100)
    _curve(axes, host, "memory", "memory, %", 100, color=BLUE)
    if _has(result, "host", "temperature"):
        _curve(axes, host, "temperature", "temperature, °C", color=RED)


def _has(result: StageResult, series: str, column: str) -> bool:
    return any(result.series.get(series, {}).get(column, ()))


def _panels(result: StageResult) -> dict[str, tuple[str, Callable[[Axes, StageResult], None]]]:
    timed = _has(result, "latency", "latency") or _has(result, "round_trip", "round_trip")
    possible = {
        "authority": ("Who had authority", _authority, result.authority),
        "tilt": ("Tilt, rad", _tilt, _has(result, "motion", "tilt")),
        "speed": ("Forward speed, m/s", _speed, _has(result, "motion", "speed")),
        "divergence": (
            "Divergence from the incumbent, in thresholds",
            _divergence,
            "divergence" in result.series,
        ),
        "latency": ("Latency, ms", _latency, timed),
        "host": ("The computer that ran the nodes", _host, "host" in result.series),
    }
    return {name: (heading, draw) for name, (heading, draw, present) in possible.items() if present}


def _mark_events(axes: Axes, result: StageResult, labelled: bool) -> None:
    for kind, colour in _MARKED.items():
        times = [event.time or 0.0 for event in result.events if event.kind == kind][:50]
        for index, time in enumerate(times):
            label = kind if labelled and index == 0 else None
            axes.axvline(time, color=colour, linestyle="--", linewidth=1, label=label)


def timeline(result: StageResult, only: Collection[str] | None = None, name: str = "plot") -> str:
    """Empty if nothing was recorded. `name` keeps the ids of several plots on one page apart."""
    panels = {key: panel for key, panel in _panels(result).items() if only is None or key in only}
    if not panels:
        return ""
    heights = [0.3 if key == "authority" else 1.15 for key in panels]
    times = result.series.get("motion", {}).get("time", [])
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": name}):
        figure = Figure(figsize=(9.5, sum(heights) + 0.35 * len(heights) + 0.4), layout="constrained")
        rows = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (key, (heading, draw)) in zip(rows, panels.items(), strict=True):
            draw(axes, result)
            _mark_events(axes, result, labelled=key == "tilt")
            axes.set_title(heading, loc="left", fontweight="bold", fontsize=9)
            if key not in ("authority", "speed"):
                axes.set_ylim(bottom=0)
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=8, borderaxespad=0, borderpad=0.2)
        if (end := max(filter(None, times), default=0)) > 0:
            rows[-1].set_xlim(0, end)
        rows[-1].set_xlabel("seconds")
        return _inline(figure)


def _inline(figure: Figure) -> str:
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = stream.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def before_and_after(curves: Sequence[tuple[Any, Any]]) -> str:
    """Each pair is one recorded curve, with what the twin made of it before and after a fit."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": "fit", "text.parse_math": False}):
        figure = Figure(figsize=(9.5, 1.7 * len(curves) + 0.4), layout="constrained")
        rows = figure.subplots(len(curves), squeeze=False)[:, 0]
        for axes, (before, after) in zip(rows, curves, strict=True):
            axes.plot(after.times, after.real, color=INK, linewidth=1.8, label="real")
            axes.plot(after.times, after.simulated, color=ORANGE, linewidth=1, label="after")
            # The twin may have been far off, which must not flatten the rest.
            axes.set_ylim(axes.get_ylim())
            axes.plot(before.times, before.simulated, color=GREY, linewidth=0.7, label="before", zorder=1)
            axes.set_title(f"{after.title}, {after.unit}", loc="left", fontweight="bold", fontsize=9)
        rows[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, borderpad=0.2)
        rows[-1].set_xlabel("seconds")
        return _inline(figure)


def learning_curve(rounds: Sequence[dict[str, float]]) -> str:
    titles = {
        "return": "Return of an episode",
        "success_rate": "Share of successes",
        "width": "Share of the ranges in use",
    }
    titles = {key: title for key, title in titles.items() if key in rounds[0]}
    # A round has few episodes, so each point is the mean of several.
    parts = np.array_split(np.arange(len(rounds)), min(len(rounds), 40))
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": "learning"}):
        figure = Figure(figsize=(9.5, 1.6 * len(titles) + 0.4), layout="constrained")
        rows = figure.subplots(len(titles), sharex=True)
        for axes, (key, title) in zip(rows, titles.items(), strict=True):
            means = [np.mean([rounds[index][key] for index in part]) for part in parts]
            axes.plot([rounds[part[-1]]["steps"] for part in parts], means, color=BLUE, marker=".")
            axes.set_title(title, loc="left", fontweight="bold", fontsize=9)
            if key != "return":
                axes.set_ylim(0, 1.05)
        rows[-1].set_xlabel("ticks")
        return _inline(figure)
