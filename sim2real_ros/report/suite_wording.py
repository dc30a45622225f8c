"""How an evaluation is written for people."""

from sim2real_ros.evaluation.limits import PERTURBATION_OF
from sim2real_ros.evaluation.result import EvaluationResult, MarginRecord, ScenarioRecord, Search
from sim2real_ros.evaluation.sweep import DOWNWARD, is_at_the_end
from sim2real_ros.policy.operating_limits import in_words
from sim2real_ros.policy.settings import OperatingLimits

_COLUMNS = {
    "episodes": ("Episodes", "{:.0f}"),
    "success_rate": ("Success", "{:.0%}"),
    "intervention_rate": ("Intervened", "{:.0%}"),
    "collision_rate": ("Collided", "{:.0%}"),
    "abnormal_stop_rate": ("Stopped", "{:.0%}"),
    "drop_rate": ("Dropped", "{:.0%}"),
    "tool_error": ("Tool error", "{:.4f} m"),
    "peak_force": ("Peak force", "{:.0f} N"),
    "completion_time_p90": ("Time p90", "{:.1f} s"),
    "tracking_error": ("Speed error", "{:.3f} m/s"),
    "motion_error": ("Clip error", "{:.3f} rad"),
    "speed_ratio": ("Of commanded speed", "{:.0%}"),
    "instability": ("Instability", "{:.2f}"),
}


def suite_title(result: EvaluationResult) -> str:
    about = result.provenance
    return f"{about.policy.name} on {about.suite.name}"


def suite_columns(result: EvaluationResult) -> list[tuple[str, str]]:
    figures = [each for scenario in result.scenarios for each in (scenario.candidate, scenario.incumbent)]
    known = {name for each in figures if each for name, value in each.items() if value is not None}
    known -= {"tracking_error"} if any("cycle_time" in each for each in figures if each) else set()
    return [(name, label) for name, (label, _) in _COLUMNS.items() if name in known]


def suite_figure(name: str, value: float | None) -> str:
    return "–" if value is None else _COLUMNS[name][1].format(value)


def margin(found: MarginRecord, role: str) -> str:
    downward = found.perturbation in DOWNWARD
    if (value := getattr(found, role)) is None:
        return f"it fails even at {found.up_to:g}" if downward else "it fails with none"
    at_the_end = is_at_the_end(value, found.up_to, found.resolution, downward)
    if downward:
        return f"down to {value:g}{', the least that was tried' * at_the_end}"
    timed = found.perturbation.endswith(("_delay", "_jitter"))
    bound = "at least " if at_the_end else ""
    return f"{bound}{value * 1e3:g} ms" if timed else f"{bound}{value:g}"


def operating_limits(limits: OperatingLimits, margins: list[MarginRecord]) -> list[str]:
    """The limits, and why a margin gave none."""
    failed = {each.perturbation: each for each in margins if each.candidate is None}
    lines = [f"Operating limits: {words}."] if (words := in_words(limits)) else []
    for name, perturbation in PERTURBATION_OF.items():
        if (found := failed.get(perturbation)) and getattr(limits, name) is None:
            easiest = f"{perturbation} at {found.up_to if perturbation in DOWNWARD else 0:g}"
            lines.append(f"No `{name}` limit was found: the policy fails even with {easiest}.")
    return lines


def perturbations(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in values.items())


def explanations(scenario: ScenarioRecord) -> list[str]:
    found = scenario.explanation
    return [
        f"Without {each.perturbation}, {each.cured} of {each.tried} that were run again go well."
        for each in found.cures
    ] + [
        f"With {each.perturbation} above {each.split:.3g}, {each.above[0]} of {each.above[1]} "
        f"episodes go wrong; below it, {each.below[0]} of {each.below[1]}."
        for each in found.associations
    ]


def main_causes(result: EvaluationResult) -> list[str]:
    """For each scenario that fails, what explains it best, or else what its worst episode did."""
    worst = {each.scenario: each.reason for each in result.worst}
    found = (
        (e.name, [*explanations(e), worst.get(e.name)][0]) for e in result.scenarios if e.verdict == "fail"
    )
    return [f"{name}: {text}" for name, text in found if text]


def effort(result: EvaluationResult) -> str:
    timing, defects = result.timing, result.metrics["defects"]
    rate = f" Defects: {defects}, or {timing['defects_per_cpu_hour']:.0f} per CPU-hour." if defects else ""
    retries = f" Attempts that crashed or hung: {timing['retries']}." if timing["retries"] else ""
    return (
        f"{timing['computed_episodes']} episodes were simulated and {timing['cached_episodes']} came from "
        f"the cache, in {timing['wall_seconds']:.1f} s.{rate}{retries}"
    )


def search(scenario: str, found: Search) -> str:
    failures = f"{found.failures} failures in {found.episodes} episodes"
    return f"{scenario}: a search in {found.engine} found {failures}. They enter no rate."
