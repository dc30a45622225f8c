"""The first lines of a report: why a run ended as it did, and what to do next."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.metrics.records.result import FileNamed, PolicyNamed, StageResult
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.robot.commands import INCUMBENT, OPERATOR
from sim2real_ros.supervision.events import SITE

Words = list[str | Path]
TIMING_CHECKS = {"latency", "queue delay", "deadlines"}
_OF_TIMING = ("candidate_missed_deadlines", "incumbent_missed_deadlines", "monitor_alarm")
_OF_THE_CONTRACT = ("non_finite", "out_of_limit", "commands_not_followed", "no_progress")
_OF_THE_CONDITIONS = ("failed_rehearsal", "outside_limits")


class Step(NamedTuple):
    text: str
    # The words after `sim2real`. One in capitals is for the user to fill in.
    command: Words


def first_cause(result: StageResult) -> EventRecord | None:
    """The first thing that went wrong. What follows from it is not the reason."""
    troubles = [each for each in result.events if each.kind in ("rollback", "stop", "fall")]
    unasked = (each for each in troubles if each.blame != OPERATOR)
    return next(unasked, next((each for each in troubles if each.kind == "rollback"), None))


def _added_delay(result: StageResult) -> float:
    """In seconds. 0 if it is too little to explain anything."""
    added = (result.provenance.scenario or {}).get("perturbations", {})
    delay = float((added.get("actuator_delay") or 0) + 2 * (added.get("link_delay") or 0))
    return delay if delay >= 0.005 else 0.0


def why(result: StageResult) -> str:
    """Empty if no event explains the verdict."""
    if result.verdict == PASS or (cause := first_cause(result)) is None:
        return ""
    driver = next((e.source for e in result.authority if e.start < (cause.time or 0) <= e.end + 1e-6), "")
    who = f", while the {driver} drove" if driver in ("candidate", INCUMBENT) else ""
    what = f"The robot fell: {cause.describe()}." if cause.kind == "fall" else cause.explain()
    late = (
        f" Commands reached the motors {delay * 1e3:.0f} ms late." if (delay := _added_delay(result)) else ""
    )
    falls = (each for each in result.events if each.kind == "fall" and each is not cause)
    then = next((f" The robot fell at {each.time:.2f} s." for each in falls), "")
    return f"The first trouble came at {cause.time:.2f} s{who}. {what}{then}{late}"


def _after_a_pass(result: StageResult, pair: Words, out: Path) -> Step:
    about = result.provenance
    if result.stage == "production":
        return Step("Nothing needs doing. To see where each bundle stands:", ["releases"])
    if about.policy.bundle and result.stage != "sim" and not (about.bench or about.altered_by):
        promote: Words = ["promote", about.policy.file, out, "--key", "KEY", "--trust", "trust.yaml"]
        return Step("Sign this result, so that it counts towards the bundle's release:", promote)
    if result.stage == "sim":
        gate: Words = ["eval", *pair, "--suite", "suite.yaml", "--out", "out/eval"]
        return Step("One run shows little. Test it on a suite, which `sim2real init` can write:", gate)
    return Step("This result cannot promote the policy. To release it:", ["release", *pair])


def _after_trouble(result: StageResult, pair: Words) -> Step:
    cause, robot = first_cause(result), result.provenance.robot.file
    trigger, failed = cause.trigger if cause else "", {e.name for e in result.checks if e.outcome == FAIL}
    if trigger in _OF_TIMING or (failed and failed <= TIMING_CHECKS):
        return Step(
            "The loop was too slow. Free the computer, and see how long the policy takes:", ["check", *pair]
        )
    differs = result.stage == "shadow" and result.verdict == FAIL and not cause
    is_wild = trigger.endswith(_OF_THE_CONTRACT)
    if differs or (is_wild and not _added_delay(result)):
        return Step(
            "Look for a mistake in the contract, such as a scale or the joints' order:", ["check", *pair]
        )
    if is_wild or trigger in _OF_THE_CONDITIONS:
        return Step(
            "It does not tolerate this robot's conditions. See what it tolerates:",
            ["limits", *pair, "--dry-run"],
        )
    if cause and cause.blame == SITE:
        return Step("The site is to blame, not the policy. Check the wiring:", ["doctor", "--robot", robot])
    if cause and result.incidents:
        words: Words = ["incidents", Path(result.incidents[0]), "--robot", robot, "--suite", "suite.yaml"]
        text = "Watch that moment below. Then make it a scenario that the next policy must pass:"
        words += ["--policy", result.provenance.policy.file]
        if isinstance(incumbent := result.provenance.incumbent, PolicyNamed):
            words += ["--policy", incumbent.file]
        elif result.stage == "canary" and result.episodes:
            text = "Watch that moment below. With a policy that copes, make it a scenario for the next one:"
            words += ["--coping", "GOOD_POLICY"]
        return Step(text, words)
    if result.verdict == INCONCLUSIVE and not cause:
        return Step(
            "The run showed too little. Run it again with what the reasons ask for:",
            ["run", result.stage, "--help"],
        )
    return Step("Watch the run below, and look for a mistake in the contract:", ["check", *pair])


def next_step(result: StageResult, out: Path) -> Step:
    pair: Words = ["--robot", result.provenance.robot.file, "--policy", result.provenance.policy.file]
    return _after_a_pass(result, pair, out) if result.verdict == PASS else _after_trouble(result, pair)


def after_a_gate(result: EvaluationResult, out: Path) -> Step:
    about = result.provenance
    if result.verdict == PASS:
        words: Words = ["release", "--robot", about.robot.file, "--policy", about.policy.file]
        return Step("Take it through the other stages:", words)
    if result.verdict == FAIL and result.worst:
        text = "Watch the worst episodes below. Each can be run again, bit for bit:"
        return Step(text, ["replay", out, result.worst[0].id, "--out", "out/replay"])
    needed = [
        e.episodes_needed for scenario in result.scenarios for e in scenario.findings if e.episodes_needed
    ]
    given = {"robot": about.robot.file, "policy": about.policy.file, "suite": about.suite.file}
    given |= {"incumbent": about.incumbent.file} if about.incumbent else {}
    options = {**given, "engine": about.engine, "seed": about.seed, **about.options, "out": out}
    options |= {"episodes": max(needed)} if needed else {}
    return Step(
        "It showed too little. Run it again with what the reasons ask for:", ["eval", *_flags(options)]
    )


def _flags(options: Mapping[str, object]) -> Iterator[str | Path]:
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given] * bool(given):
            yield f"--{name}"
            yield (
                value
                if isinstance(value, Path)
                else value.file
                if isinstance(value, FileNamed)
                else str(value)
            )
