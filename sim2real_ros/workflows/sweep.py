"""Finds how much more delay a policy tolerates in a scenario."""

from collections.abc import Callable

from msgspec import Struct

from sim2real_ros.evaluation.sweep import is_at_the_end, margin
from sim2real_ros.evaluation.trial import judged_run
from sim2real_ros.metrics.records.result import RESULT_FORMAT, Provenance
from sim2real_ros.metrics.verdict import FAIL, PASS
from sim2real_ros.sim.scenario.scenario_file import perturbed
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.provenance import provenance_of


class Attempt(Struct):
    delay: float
    failure: str | None


class SweepResult(Struct, kw_only=True):
    format: int = RESULT_FORMAT
    stage: str = "sweep"
    verdict: str
    reasons: list[str]
    metrics: dict[str, float | None]
    # No longer delay was tried.
    at_least: bool
    events: list[Attempt]
    provenance: Provenance


def sweep(plan: Plan, seeds: int, up_to: float, resolution: float, say: Callable[[str], None]) -> SweepResult:
    assert plan.scenario
    scenario, usual, attempts = plan.scenario, plan.scenario.perturbations, []

    def tolerates(delay: float) -> bool:
        delayed = perturbed(scenario, {"actuator_delay": usual.actuator_delay + delay})
        trials = (judged_run(plan.robot, plan.tested, delayed, seed) for seed in range(seeds))
        failure = next((trial.reasons[0] for trial in trials if not trial.passed), None)
        say(f"{delay * 1e3:6.1f} ms  {failure or 'passes'}")
        attempts.append(Attempt(delay, failure))
        return failure is None

    found = margin(tolerates, up_to, resolution)
    at_least, how = is_at_the_end(found, up_to, resolution), "fails with no delay added"
    if found is not None:
        present = usual.actuator_delay + 2 * (usual.link_delay or 0.0)
        bound = " at least" * at_least
        how = f"tolerates{bound} {found * 1e3:g} ms of delay, on top of {present * 1e3:.1f} ms"
    return SweepResult(
        verdict=FAIL if found is None else PASS,
        reasons=[f"{plan.tested.name} {how}."],
        metrics={"delay_margin": found},
        at_least=at_least,
        events=attempts,
        provenance=provenance_of(plan),
    )
