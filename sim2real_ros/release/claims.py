"""What a result.json says of a bundle, as the summary that is signed."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.result import Provenance, StageResult
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.minimums import Exercised
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT, SHADOW, SIM, Result

_PASSES_AS = {"eval": SIM, HIL: HIL, SHADOW: SHADOW, CANARY: CANARY}
STAGE_OF = _PASSES_AS | {"sim": SIM, "production": ROLLOUT}
_TROUBLE = ("rollback", "fall")


class Run(NamedTuple):
    result: StageResult | EvaluationResult
    sha256: str
    path: Path


def mismatches(run: Run, bundle: Bundle) -> Iterator[str]:
    """Why it says nothing about this bundle."""
    stage, failed = run.result.stage, run.result.verdict == FAIL
    if stage not in (STAGE_OF if failed else _PASSES_AS):
        yield f"it is from `{stage}`. Give the result of eval, hil, shadow or canary"
    if (ran := run.result.provenance.policy.bundle) != bundle.sha256:
        other = f"another bundle, {ran[:12]}" if ran else "a policy that was in no bundle"
        yield f"it is evidence for {other}. Run the stage with --policy {bundle.path}"


def alterations(run: Run, accepted: Collection[str]) -> Iterator[str]:
    """Why a pass in it is not one of the bundle as it would be released."""
    about = run.result.provenance
    if key := about.policy.robot_differs_in:
        yield f"it is for another robot: its `{key}` is not the bundle's. Use that robot file"
    if not isinstance(about, Provenance):
        return
    if names := about.altered_by:
        listed = ", ".join(f"`{name}`" for name in names)
        yield f"the stage's own settings were overridden: {listed}. Run it without that"
    if names := [each for each in about.changed_in_the_robot or () if each not in accepted]:
        listed = ", ".join(f"`{name}`" for name in names)
        fix = "Run it without that, or list it in the site's `accept_perturbations`"
        yield f"it changed the simulated robot, which may have made it easier: {listed}. {fix}"


def another_twin(claim: Result, earlier: Iterable[Result]) -> Iterator[str]:
    """The gate's twin is the site's, as the suite's hash covers it."""
    twins = {each.twin_sha256 for each in earlier if each.stage == SIM} - {None}
    if claim.stage != SIM and claim.twin_sha256 and twins and claim.twin_sha256 not in twins:
        yield "its `model` or `simulation` is not the one that the gate ran on. Use that robot file"


def _exercised(result: StageResult | EvaluationResult, bundle: Bundle) -> Exercised:
    if result.exercised:
        return msgspec.convert(plain(result.exercised), Exercised)
    # The first release recorded most of the same, in other places.
    metrics, canary = result.metrics, result.canary if isinstance(result, StageResult) else None
    alone = "driven_seconds" if metrics.get("candidate_seconds") is None else "candidate_seconds"
    is_a_base = "twist" in bundle.robot.get("command", {}).get("type", "")
    decided = canary and sum(e.evidence_within_margin >= e.evidence_needed for e in canary.comparison)
    facts = {
        "seconds": metrics.get("compared_seconds" if result.stage == SHADOW else alone),
        "travels": is_a_base or bool(metrics.get("distance")),
        "distance": metrics.get("distance"),
        "comparisons": decided,
    }
    return msgspec.convert(facts, Exercised)


def _link_delay(result: StageResult, emulated: bool) -> float | None:
    if emulated:
        scenario = result.provenance.scenario
        return float(scenario.get("perturbations", {}).get("link_delay") or 0.0) if scenario else None
    return None if (measured := result.metrics.get("link_delay")) is None else float(measured)


def claim_in(run: Run, bundle: Bundle, site: str, now: Moment, declared_link_delay: float) -> Result:
    """`declared_link_delay` is the robot file's as it was in the gate, where the suite's hash covers it."""
    result, facts = run.result, _exercised(run.result, bundle)
    if result.stage in ("eval", HIL):
        declared = max(result.provenance.robot.link_delay, declared_link_delay)
        facts = replace(facts, declared_link_delay=declared)
    claim = Result(
        stage=STAGE_OF[result.stage],
        site=site,
        signed=now,
        ran=read_moment(result.provenance.started, f"{run.path}: `started`"),
        verdict=result.verdict,
        robot=result.provenance.robot.name,
        bench=False,
        emulated=True,
        simulated=True,
        suite=None,
        suite_sha256=None,
        simulator=result.provenance.simulator,
        result_sha256=run.sha256,
        metrics={name: e for name, e in result.metrics.items() if e is not None and math.isfinite(e)},
        exercised=facts,
        twin_sha256=result.provenance.twin_sha256,
    )
    if isinstance(result, EvaluationResult):
        return replace(claim, suite=result.provenance.suite.name, suite_sha256=result.provenance.suite.sha256)
    about = result.provenance
    has_simulator, one_computer = about.plant != "external", about.side != "robot" or bool(about.one_computer)
    emulated_device = bool(about.emulated_device or (about.device and about.device.emulated))
    emulated = about.use_sim_time or (emulated_device if about.device else has_simulator and one_computer)
    return replace(
        claim,
        ran=read_moment(about.began, f"{run.path}: `resumed.since`"),
        bench=about.bench,
        emulated=emulated,
        simulated=has_simulator or about.use_sim_time or emulated_device or bool(about.bag),
        exercised=replace(facts, link_delay=_link_delay(result, emulated)) if result.stage == HIL else facts,
        triggers=sorted({each.trigger for each in result.events if each.kind in _TROUBLE}),
    )
