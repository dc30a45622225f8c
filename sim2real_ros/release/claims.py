"""What a result.json says of a bundle, as the summary that is signed."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.metrics.records.result import DeviceNamed
from sim2real_ros.metrics.records.shadow import Resumed
from sim2real_ros.metrics.records.supervisor import CanaryStatus
from sim2real_ros.metrics.verdict import FAIL, PASS
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.release.minimums import Exercised
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT, SHADOW, SIM, Result

_PASSES_AS = {"eval": SIM, HIL: HIL, SHADOW: SHADOW, CANARY: CANARY}
STAGE_OF = _PASSES_AS | {"sim": SIM, "production": ROLLOUT}
_TROUBLE = ("rollback", "fall")


class _Subject(Struct, frozen=True):
    """The robot, the policy or the suite."""

    name: str | None = None
    file: str = ""
    sha256: str | None = None
    bundle: str | None = None
    robot_differs_in: str | None = None
    link_delay: float = 0.0


class _Robot(_Subject, frozen=True, kw_only=True):
    name: str


class _About(Struct):
    started: str
    robot: _Robot
    policy: _Subject
    suite: _Subject | None = None
    plant: str = ""
    side: str = "both"
    bench: bool = False
    bag: str | None = None
    use_sim_time: bool = False
    simulator: str | None = None
    twin_sha256: str | None = None
    device: DeviceNamed | None = None
    emulated_device: bool = False
    one_computer: bool = False
    resumed: Resumed | None = None
    scenario: Any = None
    altered_by: list[str] = []
    changed_in_the_robot: list[str] = []


class _Event(Struct):
    kind: str
    trigger: str = ""


class Signable(Struct):
    """The keys that promotion reads, of a stage's result or an evaluation's. It requires no others."""

    stage: str
    verdict: str
    metrics: dict[str, int | float | None]
    provenance: _About
    exercised: Exercised | None = None
    events: list[_Event] = []
    canary: CanaryStatus | None = None
    operating_limits: OperatingLimits = OperatingLimits()


class Run(NamedTuple):
    result: Signable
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
    if names := about.altered_by:
        listed = ", ".join(f"`{name}`" for name in names)
        yield f"the stage's own settings were overridden: {listed}. Run it without that"
    if names := [each for each in about.changed_in_the_robot if each not in accepted]:
        listed = ", ".join(f"`{name}`" for name in names)
        fix = "Run it without that, or list it in the site's `accept_perturbations`"
        yield f"it changed the simulated robot, which may have made it easier: {listed}. {fix}"


def another_twin(claim: Result, earlier: Iterable[Result]) -> Iterator[str]:
    """The gate's twin is the site's, as the suite's hash covers it."""
    twins = {each.twin_sha256 for each in earlier if each.stage == SIM} - {None}
    if claim.stage != SIM and claim.twin_sha256 and twins and claim.twin_sha256 not in twins:
        yield "its `model` or `simulation` is not the one that the gate ran on. Use that robot file"


def _exercised(result: Signable, bundle: Bundle) -> Exercised:
    if result.exercised:
        return result.exercised
    # The first release recorded most of the same, in other places.
    metrics, canary = result.metrics, result.canary
    alone = "driven_seconds" if metrics.get("candidate_seconds") is None else "candidate_seconds"
    alone = "compared_seconds" if result.stage == SHADOW else alone
    is_a_base = "twist" in bundle.robot.get("command", {}).get("type", "")
    decided = canary and sum(e.evidence_within_margin >= e.evidence_needed for e in canary.comparison)
    seconds, distance = metrics.get(alone), metrics.get("distance")
    facts = {"seconds": seconds, "travels": is_a_base or bool(distance), "distance": distance}
    return msgspec.convert(facts | {"comparisons": decided}, Exercised)


def _link_delay(result: Signable, emulated: bool) -> float | None:
    if emulated:
        scenario = result.provenance.scenario
        return float(scenario.get("perturbations", {}).get("link_delay") or 0.0) if scenario else None
    return None if (measured := result.metrics.get("link_delay")) is None else float(measured)


def claim_in(run: Run, bundle: Bundle, site: str, now: Moment, declared_link_delay: float) -> Result:
    """`declared_link_delay` is the robot file's as it was in the gate, where the suite's hash covers it."""
    result, about, facts = run.result, run.result.provenance, _exercised(run.result, bundle)
    if result.stage in ("eval", HIL):
        facts = replace(facts, declared_link_delay=max(about.robot.link_delay, declared_link_delay))
    has_simulator, one_computer = about.plant != "external", about.side != "robot" or about.one_computer
    emulated_device = about.emulated_device or bool(about.device and about.device.emulated)
    emulated = about.use_sim_time or (emulated_device if about.device else has_simulator and one_computer)
    suite = about.suite if about.suite and result.stage == "eval" else _Subject()
    began = min(about.started, (about.resumed and about.resumed.since) or about.started)
    passed_the_gate = result.stage == "eval" and result.verdict == PASS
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
        suite=suite.name,
        suite_sha256=suite.sha256,
        simulator=about.simulator,
        result_sha256=run.sha256,
        metrics={name: e for name, e in result.metrics.items() if e is not None and math.isfinite(e)},
        exercised=replace(facts, link_delay=_link_delay(result, emulated)) if result.stage == HIL else facts,
        twin_sha256=about.twin_sha256,
        triggers=sorted({each.trigger for each in result.events if each.kind in _TROUBLE}),
        operating_limits=result.operating_limits if passed_the_gate else OperatingLimits(),
    )
