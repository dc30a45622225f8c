"""All that shaped a run: what was asked for, and what the nodes say that they ran with."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation.packs import twin_sha256
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.provenance import (
    began,
    boot_id,
    computer_name,
    options_named,
    policy_named,
    robot_named,
)
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.scenario.perturbations import changes_to_the_robot
from sim2real_ros.stages.graph import NodeSpec
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.user_parameters import HARMLESS, overridden

_SHAPING = ("scenario", "world", "duration", "command", "set", "perturbations")


def provenance_of(plan: Plan) -> dict[str, Any]:
    """Taken before the run, so that a file edited meanwhile is not named as the one that ran."""
    request, robot = plan.request, plan.robot
    incumbent = plan.policies.get(INCUMBENT) if CANDIDATE in plan.policies else None
    starts_nodes = request.transport != "direct" and not request.bag
    return {
        "version": __version__,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "computer": computer_name(),
        "robot": robot_named(robot),
        "policy": policy_named(plan.tested, robot),
        "incumbent": policy_named(incumbent, robot) if incumbent else request.incumbent,
        "purpose": plan.purpose._asdict(),
        "plant": request.plant,
        "clock": request.clock,
        "transport": request.transport,
        "rate": SECOND / plan.period,
        "seed": request.seed,
        "scenario": msgspec.to_builtins(plan.scenario),
        "twin_sha256": twin_sha256(robot) if plan.simulated and request.side == "both" else None,
        "options": options_named(request, _SHAPING + ("params_file",) * starts_nodes),
        "bench": request.bench,
        "bag": request.bag and str(request.bag),
        "side": request.side,
        "use_sim_time": request.use_sim_time,
    }


def as_it_ran(plan: Plan, evidence: Evidence, nodes: Sequence[NodeSpec]) -> dict[str, Any]:
    """What only the nodes' records tell."""
    changes = {node.name: overridden(node.parameters, evidence.of(node.name)) for node in nodes}
    names = {name for each in changes.values() for name in each}
    found: dict[str, Any] = {
        "overridden": {node: each for node, each in changes.items() if each},
        "altered_by": sorted(names - HARMLESS),
        "resumed": evidence.comparator.get("resumed"),
    }
    if not plan.simulated:
        noticed = any(record.get("simulated_time") for record in evidence.records.values())
        declared = any(each.get("use_sim_time") for each in changes.values())
        found["use_sim_time"] = plan.request.use_sim_time or declared or noticed
    # On two computers the bench has a scenario of its own, and that is the one that ran.
    if plan.request.side == "robot" and (bench := evidence.plant.get("bench")):
        found |= {
            "scenario": bench["scenario"],
            "plant": bench["engine"],
            "bench_computer": bench["computer"],
        }
        found["one_computer"] = bench["boot_id"] == boot_id()
    if scenario := found.get("scenario") or msgspec.to_builtins(plan.scenario):
        found["changed_in_the_robot"] = changes_to_the_robot(scenario["perturbations"])
    return found


def merged(runs: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Of several runs, by their paths. Together they are worth no more than the least of them."""
    each_run: Sequence[Mapping[str, Any]] = list(runs.values())
    policies = [run["policy"] for run in each_run]
    differences = (policy.get("robot_differs_in") for policy in policies)
    policy = policies[0] | {"robot_differs_in": next(filter(None, differences), None)}
    if len({each.get("bundle") for each in policies}) > 1:
        policy["bundle"] = None
    twins = {run.get("twin_sha256") for run in each_run} - {None}
    worst = {
        key: next(filter(None, (run.get(key) for run in each_run)), each_run[0].get(key))
        for key in ("bench", "bag", "use_sim_time", "twin_sha256")
    }
    return (
        dict(each_run[0])
        | worst
        | {
            "policy": policy,
            "started": min(map(began, each_run)),
            "emulated_device": any(run.get("emulated_device") or _emulated(run) for run in each_run),
            "altered_by": _in_any(each_run, "altered_by") + ["the simulated robot"] * (len(twins) > 1),
            "changed_in_the_robot": _in_any(each_run, "changed_in_the_robot"),
            "merged": list(runs),
        }
    )


def _in_any(runs: Sequence[Mapping[str, Any]], key: str) -> list[str]:
    return sorted({name for run in runs for name in run.get(key, ())})


def _emulated(run: Mapping[str, Any]) -> bool:
    return bool((run.get("device") or {}).get("emulated"))
