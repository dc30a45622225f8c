"""What a result.json says of a bundle, as the summary that is signed."""

import math
from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.minimums import Exercised
from sim2real_ros.release.runs import Run, RunResult
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT, SHADOW, SIM, Result

_PASSES_AS = {"eval": SIM, HIL: HIL, SHADOW: SHADOW, CANARY: CANARY}
STAGE_OF = _PASSES_AS | {"sim": SIM, "production": ROLLOUT}
_TROUBLE = ("rollback", "fall")


def mismatches(run: Run, bundle: Bundle) -> Iterator[str]:
    """Why it says nothing about this bundle."""
    stage, failed = run.result.stage, run.result.verdict == FAIL
    if stage not in (STAGE_OF if failed else _PASSES_AS):
        yield f"it is from `{stage}`. Give the result of eval, hil, shadow or canary"
    if (ran := run.result.about.policy.bundle) != bundle.sha256:
        other = f"another bundle, {ran[:12]}" if ran else "a policy that was in no bundle"
        yield f"it is evidence for {other}. Run the stage with --policy {bundle.path}"


def alterations(run: Run, accepted_perturbations: Collection[str]) -> Iterator[str]:
    """Why a pass in it is not one of the bundle as it would be released."""
    about = run.result.about
    if key := about.policy.robot_differs_in:
        yield f"it is for another robot: its `{key}` is not the bundle's. Use that robot file"
    if names := about.altered_by:
        listed = ", ".join(f"`{name}`" for name in names)
        yield f"the stage's own settings were overridden: {listed}. Run it without that"
    if names := [e for e in about.changed_in_the_robot if e not in accepted_perturbations]:
        listed = ", ".join(f"`{name}`" for name in names)
        fix = "Run it without that, or list it in the site's `accept_perturbations`"
        yield f"it changed the simulated robot, which may have made it easier: {listed}. {fix}"


def another_twin(claim: Result, earlier: Iterable[Result]) -> Iterator[str]:
    """The gate's twin is the site's, as the suite's hash covers it."""
    twins = {each.twin_sha256 for each in earlier if each.stage == SIM} - {None}
    if claim.stage != SIM and claim.twin_sha256 and twins and claim.twin_sha256 not in twins:
        yield "its `model` or `simulation` is not the one that the gate ran on. Use that robot file"


def _first_release_facts(result: RunResult, bundle: Bundle) -> Exercised:
    """That release recorded most of the same, in other places."""
    metrics, canary = result.metrics, result.canary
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


def _exercised(result: RunResult, bundle: Bundle, emulated: bool, declared_link_delay: float) -> Exercised:
    facts, about = result.exercised or _first_release_facts(result, bundle), result.about
    if result.stage in ("eval", HIL):
        facts = replace(facts, declared_link_delay=max(about.robot.link_delay, declared_link_delay))
    if result.stage == HIL and not emulated:
        measured = result.metrics.get("link_delay")
        return replace(facts, link_delay=None if measured is None else float(measured))
    if result.stage == HIL and about.scenario:
        return replace(facts, link_delay=about.scenario.perturbations.link_delay or 0.0)
    return facts


def claim_in(run: Run, bundle: Bundle, site: str, now: Moment, declared_link_delay: float) -> Result:
    """`declared_link_delay` is the robot file's as it was in the gate, where the suite's hash covers it."""
    result, about = run.result, run.result.about
    has_simulator, one_computer = about.plant != "external", about.side != "robot" or about.one_computer
    emulated_device = about.emulated_device or bool(about.device and about.device.emulated)
    emulated = about.use_sim_time or (emulated_device if about.device else has_simulator and one_computer)
    began = min(about.started, (about.resumed and about.resumed.since) or about.started)
    return Result(
        stage=STAGE_OF[result.stage],
        site=site,
        signed=now,
        ran=read_moment(began, f"{run.path}: `started`"),
        verdict=result.verdict,
        robot=about.robot.name,
        bench=about.bench,
        emulated=emulated,
        simulated=has_simulator or about.use_sim_time or emulated_device or bool(about.bag),
        suite=about.suite.name if about.suite else None,
        suite_sha256=about.suite.sha256 if about.suite else None,
        simulator=about.simulator,
        result_sha256=run.sha256,
        metrics={name: e for name, e in result.metrics.items() if e is not None and math.isfinite(e)},
        exercised=_exercised(result, bundle, emulated, declared_link_delay),
        triggers=sorted({each.trigger for each in result.events if each.kind in _TROUBLE}),
        twin_sha256=about.twin_sha256,
    )
