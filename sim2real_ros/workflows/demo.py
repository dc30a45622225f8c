"""Takes three example policies through the four stages, learns from the failure, and releases the best."""

from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.metrics.records.rehearsal import DELAY, in_units
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.report.advice import TIMING_CHECKS
from sim2real_ros.report.pages import Chapter, render
from sim2real_ros.report.release_wording import rollout_view
from sim2real_ros.report.terminal import console, verdict_label
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.engines import FAST_ENGINE, is_installed
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.running import run_stage
from sim2real_ros.workflows.demo_release import ROBOT, DemoSite

INCUMBENT, RELEASED = "v1", "v3"
_HIL_SECONDS = {"v1": 4.0, "v2": 12.0, "v3": 8.0}
# On a computer that is too busy to keep real time, the later attempts take the lighter engine.
_HIL_ATTEMPTS, _WITH_THE_FIRST_ENGINE = 5, 2


class Step(NamedTuple):
    policy: str
    stage: str
    expected: str = PASS
    heading: str = ""
    purpose: str = ""


STEPS = (
    Step("v1", "sim", PASS, "v1 in sim", "The incumbent, as the baseline."),
    Step("v2", "sim", PASS, "v2 in sim", "The same task, with commands that reach the motors at once."),
    Step("v2", "hil", FAIL, "v2 in HIL", "The same nodes in real time, over a link with delay and loss."),
    Step("v2", "canary", FAIL, "v2 forced into a canary", "The HIL verdict is ignored. The delay remains."),
    Step("v3", "sim", PASS, "v3 in sim", "The second candidate starts from the beginning."),
    Step("v3", "hil", PASS, "v3 in HIL", "The same link."),
    Step("v3", "shadow", PASS, "v3 in shadow", "v1 drives. v3 sees the same sensors and has no authority."),
    Step("v3", "canary", PASS, "v3 in a canary", "v3 gets its authority by degrees. v1 stands by."),
)


def _request(step: Step, out: Path, engine: str, site: DemoSite) -> Request:
    has_incumbent = step.stage in ("shadow", "canary")
    link = load_robot(ROBOT).settings.simulation.link
    return Request(
        stage=step.stage,
        robot=ROBOT,
        policy=site.policy(step.policy),
        out=out / f"{step.policy}-{step.stage}",
        plant=engine,
        # Direct calls give the same trace as topics, and sooner.
        transport="topics" if step.stage == "hil" or step == STEPS[0] else "direct",
        incumbent=f"{ROBOT}/{INCUMBENT}" if has_incumbent else None,
        duration=_HIL_SECONDS[step.policy] if step.stage == "hil" else None,
        set=[f"link_delay={link.delay}", f"link_jitter={link.jitter}"] if has_incumbent else [],
    )


def _was_too_busy(result: StageResult) -> bool:
    failed = {check.name for check in result.checks if check.outcome == FAIL}
    # The demo's link never drops out and its policies are tiny, so these mean that this computer stalled.
    stalled = any(each.trigger in ("sensors_stale", "incumbent_missed_deadlines") for each in result.events)
    return stalled or result.verdict == INCONCLUSIVE or (result.verdict == FAIL and failed <= TIMING_CHECKS)


def run_step(step: Step, out: Path, engine: str, site: DemoSite) -> StageResult:
    for attempt in range(1, _HIL_ATTEMPTS + 1):
        plant = engine if attempt <= _WITH_THE_FIRST_ENGINE else site.engine
        result, interruption = run_stage(plan_for(_request(step, out, plant, site)))
        if interruption:
            raise SystemExit(128 + interruption)
        assert result
        if step.stage != "hil" or attempt == _HIL_ATTEMPTS or not _was_too_busy(result):
            break
        console().print(f"Again, as this computer was too busy in {plant}: {result.reasons[0]}")
    assert result
    return result


def _learn(site: DemoSite, canary: StageResult, verdicts: dict[str, str]) -> tuple[list[str], bool]:
    """What came of it, and whether that is what was expected."""
    if not is_installed(FAST_ENGINE):
        return ["v2's incident was not turned into a scenario, as that takes MuJoCo."], True
    console().print("Turning v2's incident into a scenario of the site's suite.")
    before = verdicts["v2-eval-before"] = site.gate("v2", "eval-before").verdict
    replay = site.learn_from(canary.incidents[0], "v2", INCUMBENT)
    after = verdicts["v2-eval"] = site.gate("v2").verdict
    if not (replay.reproduced and replay.causes):
        return [f"v2's incident was not reproduced. {replay.why}"], False
    incident = "refusal" if canary.canary and canary.canary.refused else "rollback"
    text = (
        f"From the bag of that {incident} alone, {replay.causes['actuator_delay'] * 1e3:.0f} ms of delay "
        f"are found. v2's verdict on the site's suite was {before}; with the new scenario it is {after}."
    )
    return [text], (before, after) == (PASS, FAIL)


def _release(out: Path, site: DemoSite, verdicts: dict[str, str]) -> tuple[list[str], bool]:
    terminal = console()
    terminal.print(f"Gating both bundles. {INCUMBENT} earns its own evidence, as the one to return to.")
    gates = {f"{each}-eval": site.gate(each) for each in (INCUMBENT, RELEASED)}
    results = {name: (gate.verdict, gate.reasons[0]) for name, gate in gates.items()}
    for stage in ("hil", "shadow", "canary"):
        result = run_step(Step(INCUMBENT, stage), out, site.engine, site)
        results[f"{INCUMBENT}-{stage}"] = result.verdict, result.reasons[0]
    verdicts |= {name: verdict for name, (verdict, _) in results.items()}
    if unexpected := [f"{name} did not pass: {why}" for name, (got, why) in results.items() if got != PASS]:
        return unexpected, False
    terminal.print(f"Signing, approving, and rolling {RELEASED} out to three robots in {site.engine}.")
    for version in (INCUMBENT, RELEASED):
        site.sign_and_approve(version)
    status = site.roll_out(RELEASED, INCUMBENT)
    terminal.print(rollout_view(status))
    kept = sum(each.last_good == status.bundle for each in status.robots)
    verdicts[f"{RELEASED}-rollout"] = PASS if kept == len(status.robots) else FAIL
    text = (
        f"{RELEASED}.s2r ({status.bundle[:12]}) has signed results and two approvals. "
        f"After {status.wave} waves, {kept} of {len(status.robots)} robots have kept it."
    )
    return [text], kept == len(status.robots)


def _surprises(results: dict[str, StageResult]) -> list[str]:
    surprises = [
        f"{step.heading} was expected to {step.expected}, but the verdict is {result.verdict}."
        for step, result in zip(STEPS, results.values(), strict=True)
        if result.verdict != step.expected
    ]
    forced = results["v2-canary"].metrics
    if forced["falls"] or not forced["rollbacks"]:
        surprises.append("The canary did not refuse v2, or roll it back, before the robot fell.")
    return surprises


def _forced_canary(result: StageResult) -> str:
    """Without MuJoCo there is no rehearsal, and v2 gets to drive."""
    metrics, canary = result.metrics, result.canary
    rollback = next(event for event in result.events if event.kind == "rollback")
    if canary and canary.refused and canary.rehearsal:
        delay = canary.rehearsal.measured[DELAY].value
        fate = (
            f"is refused after {rollback.time:.1f} s, before it drives. While v1 drove, "
            f"{in_units(DELAY, delay)} of delay were measured, and v2 was rehearsed with that in the twin: "
            f"{canary.rehearsal.text}"
        )
    else:
        fate = f"is rolled back after driving {metrics['candidate_seconds']:.2f} s"
    return (
        f"Forced into a canary, v2 {fate}. The robot itself tilts to {metrics['max_tilt']:.2f} rad and "
        f"stays up; {result.limits.fall_tilt:g} rad is a fall."
    )


def _story(results: dict[str, StageResult]) -> list[str]:
    metrics = {folder: result.metrics for folder, result in results.items()}
    error = {name: metrics[f"{name}-sim"]["tracking_error"] for name in ("v1", "v2", "v3")}
    hil = metrics["v2-hil"]
    falls = [event.time for event in results["v2-hil"].events if event.kind == "fall"]
    fate = f"falls after {falls[0]:.1f} s" if falls else "fails"
    return [
        f"In sim, v2 follows the operator within {error['v2']:.2f} m/s, against v1's {error['v1']:.2f}.",
        f"In HIL, {(hil['round_trip_p50'] or 0) * 1e3:.0f} ms pass from sensor to motor, and v2 {fate}.",
        _forced_canary(results["v2-canary"]),
        f"v3 follows the operator within {error['v3']:.2f} m/s and passes all four stages.",
    ]


def run_demo(out: Path, engine: str) -> tuple[str, list[str]]:
    """Shows its progress on the terminal. Returns the verdict and the summary."""
    terminal, chapters = console(), []
    # The release repeats what has been shown, so it takes the faster engine if it can.
    site = DemoSite(out, FAST_ENGINE if is_installed(FAST_ENGINE) else engine)
    for number, step in enumerate(STEPS, 1):
        terminal.print(f"[{number}/{len(STEPS)}] {step.heading:24}", end="")
        result = run_step(step, out, engine, site)
        terminal.print(Text.assemble(verdict_label(result.verdict), "  ", result.reasons[0]))
        chapters.append(Chapter(step.heading, step.purpose, f"{step.policy}-{step.stage}", result))
    results = {chapter.folder: chapter.result for chapter in chapters}
    surprises, verdicts = _surprises(results), {folder: each.verdict for folder, each in results.items()}
    simulator = " and ".join(dict.fromkeys(str(each.provenance.simulator) for each in results.values()))
    lesson, learned = ([], False) if surprises else _learn(site, results["v2-canary"], verdicts)
    release, released = _release(out, site, verdicts) if learned else ([], False)
    summary = [*(surprises or _story(results)), *lesson, *release, f"The stages above ran on {simulator}."]
    verdict = PASS if released else INCONCLUSIVE if INCONCLUSIVE in verdicts.values() else FAIL
    told = {"format": 1, "stage": "demo", "verdict": verdict, "reasons": summary}
    write_json(out / "result.json", told | {"runs": verdicts, "engine": engine}, 1)
    write_atomically(out / "report.html", render("story", chapters=chapters, summary=summary))
    return verdict, summary
