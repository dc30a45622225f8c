"""What a result.json says of a bundle, as the summary that is signed."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.minimums import Exercised
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT, SHADOW, SIM, Result

_PASSES_AS = {"eval": SIM, HIL: HIL, SHADOW: SHADOW, CANARY: CANARY}
STAGE_OF = _PASSES_AS | {"sim": SIM, "production": ROLLOUT}
_TROUBLE = ("rollback", "fall")


class Run(NamedTuple):
    result: Mapping[str, Any]
    sha256: str
    path: Path


def mismatches(run: Run, bundle: Bundle) -> Iterator[str]:
    """Why it says nothing about this bundle."""
    stage, failed = run.result["stage"], run.result["verdict"] == FAIL
    if stage not in (STAGE_OF if failed else _PASSES_AS):
        yield f"it is from `{stage}`. Give the result of eval, hil, shadow or canary"
    if (ran := run.result["provenance"]["policy"].get("bundle")) != bundle.sha256:
        other = f"another bundle, {ran[:12]}" if ran else "a policy that was in no bundle"
        yield f"it is evidence for {other}. Run the stage with --policy {bundle.path}"


def alterations(run: Run, accepted_perturbations: Collection[str]) -> Iterator[str]:
    """Why a pass in it is not one of the bundle as it would be released."""
    about = run.result["provenance"]
    if key := about["policy"].get("robot_differs_in"):
        yield f"it is for another robot: its `{key}` is not the bundle's. Use that robot file"
    if names := about.get("altered_by"):
        listed = ", ".join(f"`{name}`" for name in names)
        yield f"the stage's own settings were overridden: {listed}. Run it without that"
    if names := [e for e in about.get("changed_in_the_robot", ()) if e not in accepted_perturbations]:
        listed = ", ".join(f"`{name}`" for name in names)
        fix = "Run it without that, or list it in the site's `accept_perturbations`"
        yield f"it changed the simulated robot, which may have made it easier: {listed}. {fix}"


def another_twin(claim: Result, earlier: Iterable[Result]) -> Iterator[str]:
    """The gate's twin is the site's, as the suite's hash covers it."""
    twins = {each.twin_sha256 for each in earlier if each.stage == SIM} - {None}
    if claim.stage != SIM and claim.twin_sha256 and twins and claim.twin_sha256 not in twins:
        yield "its `model` or `simulation` is not the one that the gate ran on. Use that robot file"


def _first_release_facts(result: Mapping[str, Any], bundle: Bundle) -> dict[str, Any]:
    """It told most of the same, in other places."""
    metrics, canary = result["metrics"], result.get("canary")
    alone = "driven_seconds" if metrics.get("candidate_seconds") is None else "candidate_seconds"
    tests = [
        e["evidence_within_margin"] >= e["evidence_needed"] for e in (canary or {}).get("comparison", ())
    ]
    return {
        "seconds": metrics.get("compared_seconds" if result["stage"] == SHADOW else alone),
        "travels": "twist" in bundle.robot.get("command", {}).get("type", "")
        or bool(metrics.get("distance")),
        "distance": metrics.get("distance"),
        "comparisons": sum(tests) if canary else None,
    }


def _exercised(
    result: Mapping[str, Any], bundle: Bundle, emulated: bool, declared_link_delay: float
) -> Exercised:
    about = result["provenance"]
    facts = dict(result.get("exercised") or _first_release_facts(result, bundle))
    if result["stage"] in ("eval", HIL):
        facts["declared_link_delay"] = max(about["robot"].get("link_delay", 0.0), declared_link_delay)
    if result["stage"] == HIL and not emulated:
        facts["link_delay"] = result["metrics"].get("link_delay")
    elif result["stage"] == HIL and about.get("scenario"):
        facts["link_delay"] = about["scenario"]["perturbations"]["link_delay"] or 0.0
    return msgspec.convert(facts, Exercised)


def claim_in(run: Run, bundle: Bundle, site: str, now: Moment, declared_link_delay: float) -> Result:
    """`declared_link_delay` is the robot file's as it was in the gate, where the suite's hash covers it."""
    result, about = run.result, run.result["provenance"]
    device, suite = about.get("device"), about.get("suite") or {}
    simulator, sim_time = about.get("plant") != "external", bool(about.get("use_sim_time"))
    emulated_device = bool(about.get("emulated_device") or (device and device["emulated"]))
    one_computer = about.get("side") != "robot" or bool(about.get("one_computer"))
    emulated = sim_time or (emulated_device if device else simulator and one_computer)
    began = min(about["started"], (about.get("resumed") or {}).get("since") or about["started"])
    return Result(
        stage=STAGE_OF[result["stage"]],
        site=site,
        signed=now,
        ran=read_moment(began, f"{run.path}: `started`"),
        verdict=result["verdict"],
        robot=about["robot"]["name"],
        bench=bool(about.get("bench")),
        emulated=emulated,
        simulated=simulator or sim_time or emulated_device or bool(about.get("bag")),
        suite=suite.get("name"),
        suite_sha256=suite.get("sha256"),
        simulator=about.get("simulator"),
        result_sha256=run.sha256,
        metrics={name: e for name, e in result["metrics"].items() if e is not None and math.isfinite(e)},
        exercised=_exercised(result, bundle, emulated, declared_link_delay),
        triggers=sorted({e["trigger"] for e in result.get("events", ()) if e["kind"] in _TROUBLE}),
        twin_sha256=about.get("twin_sha256"),
    )
