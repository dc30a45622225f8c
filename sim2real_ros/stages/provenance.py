"""All that shaped a run: what was asked for, and what the nodes say that they ran with."""

import datetime
from collections.abc import Mapping, Sequence

import msgspec

from sim2real_ros import __version__
from sim2real_ros.evaluation.packs import twin_sha256
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.provenance import (
    boot_id,
    computer_name,
    options_named,
    policy_named,
    robot_named,
)
from sim2real_ros.metrics.records.nodes import NodeFacts
from sim2real_ros.metrics.records.result import Provenance
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.scenario.perturbations import changes_to_the_robot
from sim2real_ros.stages.graph import NodeSpec
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.user_parameters import HARMLESS, overridden

_SHAPING = ("scenario", "world", "duration", "command", "set", "perturbations")


def provenance_of(plan: Plan) -> Provenance:
    """Taken before the run, so that a file edited meanwhile is not named as the one that ran."""
    request, robot = plan.request, plan.robot
    incumbent = plan.policies.get(INCUMBENT) if CANDIDATE in plan.policies else None
    starts_nodes = request.transport != "direct" and not request.bag
    return Provenance(
        version=__version__,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        computer=computer_name(),
        robot=robot_named(robot),
        policy=policy_named(plan.tested, robot),
        incumbent=policy_named(incumbent, robot) if incumbent else request.incumbent,
        purpose=plan.purpose,
        plant=str(request.plant),
        clock=str(request.clock),
        transport=request.transport,
        rate=SECOND / plan.period,
        seed=request.seed,
        scenario=msgspec.to_builtins(plan.scenario),
        twin_sha256=twin_sha256(robot) if plan.simulated and request.side == "both" else None,
        options=options_named(request, _SHAPING + ("params_file",) * starts_nodes),
        bench=request.bench,
        bag=str(request.bag) if request.bag else None,
        side=request.side,
        use_sim_time=request.use_sim_time,
    )


def as_it_ran(planned: Provenance, plan: Plan, evidence: Evidence, nodes: Sequence[NodeSpec]) -> Provenance:
    """With what only the nodes' records tell."""
    records, run = evidence.records, msgspec.structs.replace(planned, resumed=evidence.comparator.resumed)
    changes = {e.name: overridden(e.parameters, records.nodes.get(e.name, NodeFacts())) for e in nodes}
    run.overridden = {node: each for node, each in changes.items() if each}
    run.altered_by = sorted({name for each in changes.values() for name in each} - HARMLESS)
    if not plan.simulated:
        noticed = records.motion_recorder.simulated_time or evidence.comparator.simulated_time
        run.use_sim_time |= noticed or any(each.get("use_sim_time") for each in changes.values())
    # On two computers the bench has a scenario of its own, and that is the one that ran.
    if plan.request.side == "robot" and (bench := evidence.plant.bench):
        run.scenario, run.plant, run.bench_computer = bench.scenario, bench.engine, bench.computer
        run.one_computer = bench.boot_id == boot_id()
    if run.scenario:
        run.changed_in_the_robot = changes_to_the_robot(run.scenario["perturbations"])
    return run


def merged(by_path: Mapping[str, Provenance]) -> Provenance:
    """Of several runs. Together they are worth no more than the least of them."""
    runs = list(by_path.values())
    policy = msgspec.structs.replace(runs[0].policy)
    policy.robot_differs_in = next(filter(None, (run.policy.robot_differs_in for run in runs)), None)
    if len({run.policy.bundle for run in runs}) > 1:
        policy.bundle = None
    twins = {run.twin_sha256 for run in runs} - {None}
    worst = {
        key: next(filter(None, (getattr(run, key) for run in runs)), getattr(runs[0], key))
        for key in ("bench", "bag", "use_sim_time", "twin_sha256")
    }
    altered = sorted({name for run in runs for name in run.altered_by})
    return msgspec.structs.replace(
        runs[0],
        policy=policy,
        started=min(run.began for run in runs),
        emulated_device=any(run.emulated_device or (run.device and run.device.emulated) for run in runs),
        altered_by=altered + ["the simulated robot"] * (len(twins) > 1),
        changed_in_the_robot=sorted({name for run in runs for name in run.changed_in_the_robot or ()}),
        merged=list(by_path),
        **worst,
    )
