"""Fits the twin to recordings, or checks it for drift against new ones, and writes the result."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sim2real_ros import __version__
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.files.times import utc_now, written
from sim2real_ros.files.xml_tree import to_text
from sim2real_ros.metrics.provenance import robot_named
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.policy.contract import Policy
from sim2real_ros.release import trust_changes
from sim2real_ros.release.trust import Trust
from sim2real_ros.report.pages import render
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.sim.scenario.perturbations import on_top_of
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.world.world_contract import contract_path
from sim2real_ros.stages.workspace import REPORT, RESULT, clear_output
from sim2real_ros.twin import drift, tables
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.estimate_drift import estimated_drift
from sim2real_ros.twin.fitting import Model
from sim2real_ros.twin.identification import GENERATIONS, Fit, chosen, fit, logs_in, model_for
from sim2real_ros.twin.records import FittedParameter, TwinProvenance, TwinResult
from sim2real_ros.twin.site import mapping

OVERLAY, RANGES, WORLD = "overlay.yaml", "randomization.yaml", "world.sdf"
_PLOTTED = 8
_OVERLAY_HEAD = "# For `simulation.overlay` in the robot file, or --overlay.\nformat: 1\nrobot: {}\nfitted:\n"
_RANGES_HEAD = "# 95% intervals, on top of overlay.yaml. For --perturbations.\nformat: 1\nperturbations:\n"


def _write_overlay(out: Path, robot: Robot, found: Fit) -> None:
    fitted = with_overlay(robot).settings.simulation.fitted
    # A friction that was never exceeded is only known to be enough.
    kept = {name: e for name, e in found.estimates.items() if e.determined or name != "floor_friction"}
    overlay, ranges = _OVERLAY_HEAD.format(json.dumps(robot.name)), _RANGES_HEAD
    overlay += "".join(f"  {name}: {value:.6g}\n" for name, value in fitted.items() if name not in kept)
    for name, each in kept.items():
        overlay += f"  {name}: {each.value:.6g}{'' if each.determined else '  # not determined'}\n"
        low, high = (on_top_of(name, each.value, end) for end in (each.lower, each.upper))
        ranges += f"  {name}: [{low:.6g}, {high:.6g}]\n" if low < high else ""
    write_atomically(out / OVERLAY, overlay)
    write_atomically(out / RANGES, ranges)


def _result(
    stage: Literal["identify", "drift"], robot: Robot, logs: Sequence[Path], model: Model, found: Fit
) -> TwinResult:
    """The part that both stages share. The caller adds the verdict."""
    named = robot_named(robot)
    return TwinResult(
        stage=stage,
        verdict=INCONCLUSIVE,
        reasons=[],
        metrics={"mae": model.error(found.after), "mae_before": model.error(found.before)},
        measure=model.measure,
        parameters={name: FittedParameter(found.before[name], *e) for name, e in found.estimates.items()},
        provenance=TwinProvenance(__version__, written(utc_now()), named, list(map(str, logs))),
        warnings=[],
    )


def _write_result(out: Path, result: TwinResult, model: Model, found: Fit) -> TwinResult:
    # Imported here, because matplotlib takes a second to load.
    from sim2real_ros.report.plots import before_and_after

    curves = list(zip(model.curves(found.before), model.curves(found.after), strict=True))[:_PLOTTED]
    write_atomically(out / REPORT, render("twin", result=result, plot=before_and_after(curves)))
    write_json(out / RESULT, result, indent=1)
    return result


def identify(
    robot: Robot,
    places: Sequence[Path],
    held_out: Sequence[Path],
    out: Path,
    names: Sequence[str] = (),
    generations: int = GENERATIONS,
    seed: int = 0,
    namespace: str = "",
) -> TwinResult:
    others = logs_in(held_out)
    if not (logs := [each for each in logs_in(places) if each not in others]):
        raise InputError("Every log is under --validate too, so none is left to fit. Keep the two apart.")
    if not others and len(logs) > 1:
        logs, others = [e for i, e in enumerate(logs) if i % 5 != 1], logs[1::5]
    model, warnings = model_for(robot, logs, namespace)
    check, more = model_for(robot, others, namespace) if others else (None, [])
    if check and type(check) is not type(model):
        raise InputError("--logs and --validate are of two kinds. Give both bags, or both tables.")
    chosen(model, names)
    clear_output(out)
    found = fit(robot, model, names, generations, seed)
    result = _result("identify", robot, logs, model, found)
    result.warnings, result.provenance.held_out = warnings + more, list(map(str, others))
    reasons = result.reasons
    if check:
        before, after = check.error(found.before), check.error(found.after)
        result.metrics |= {"validation_mae": after, "validation_mae_before": before}
        result.verdict, result.unmeasured = PASS if after <= 1.05 * before else FAIL, {}
        change = f"goes from {before:.4g} to {after:.4g}"
        reasons.append(f"On held-out data the mean error {change}, of {model.measure}.")
    else:
        result.unmeasured = dict.fromkeys(("validation_mae", "validation_mae_before"), "no log was held out")
        result.metrics |= dict.fromkeys(result.unmeasured)
        reasons.append("One log leaves nothing to check the fit on. Give another as --validate.")
    if undetermined := [name for name, each in found.estimates.items() if not each.determined]:
        reasons.append(f"The data cannot determine: {', '.join(undetermined)}.")
    if isinstance(model, BodyModel) and model.lacks_scale and "mass_scale" in found.estimates:
        reasons.append(
            "No torque was commanded, so the data cannot tell a heavier robot from weaker gains. If you "
            "have weighed it, give --fit with joint_stiffness and without mass_scale."
        )
    _write_overlay(out, robot, found)
    return _write_result(out, result, check or model, found)


def check_drift(
    robot: Robot,
    places: Sequence[Path],
    world: Path | None,
    trust: Path | None,
    out: Path,
    namespace: str = "",
    policy: Policy | None = None,
) -> TwinResult:
    """`world` defaults to that of a robot with a simulated lidar. `policy` must have an estimator."""
    if world is None and robot.settings.simulation.lidar and (usual := scenario_for(robot).world):
        world = Path(usual)
    logs, site = logs_in(places), trust and Trust(trust)
    model, warnings = model_for(robot, logs, namespace)
    bags = [each for each in logs if each.suffix.lower() not in tables.SUFFIXES]
    estimated = [each for bag in bags if policy for each in estimated_drift(bag, robot, policy, namespace)]
    # A jump of a localized pose is a correction, which must be kept.
    joined = not robot.topic("pose")
    views = (
        [view for bag in bags for view in mapping.views_in(bag, robot, namespace, joined)] if world else []
    )
    layout = drift.layout_drift(robot, world, views) if world and views else None
    if world and layout and layout.findings and (out / WORLD).resolve() == world.resolve():
        raise InputError(f"--out {out} holds the world itself, which would be replaced. Name another folder.")
    clear_output(out)
    found = fit(robot, model)
    findings = drift.dynamics_drift(model, found)
    reasons = [each.text for each in findings]
    if findings:
        _write_overlay(out, robot, found)
        reasons.append(f"The proposed overlay is {out / OVERLAY}.")
    findings += estimated
    reasons += [each.text for each in estimated]
    if world and layout and layout.findings:
        write_atomically(out / WORLD, to_text(layout.proposal) + "\n")
        if contract_path(world).is_file():
            write_atomically(contract_path(out / WORLD), contract_path(world).read_bytes())
        findings += layout.findings
        reasons += [*(each.text for each in layout.findings), f"The proposed world is {out / WORLD}."]
    if findings and site:
        for digest in set(site.suites.values()) - set(site.settings.drifted_suites):
            trust_changes.add(site.path, "drifted_suites", digest)
        reasons.append(
            "Its sim evidence is now stale. Update the twin, and run `sim2real require` and `eval` again."
        )
    compared = "dynamics and layout" if layout else "dynamics; no world was compared"
    result = _result("drift", robot, logs, model, found)
    result.verdict, result.events, result.warnings = FAIL if findings else PASS, findings, warnings
    result.reasons = reasons or [f"The twin still holds, in its {compared}."]
    return _write_result(out, result, model, found)
