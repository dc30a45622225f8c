"""Runs one stage to its verdict, without launch."""

from collections.abc import Callable
from typing import NamedTuple

from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.stages import graph
from sim2real_ros.stages.conclusion import collect_records, conclude
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.processes import run_nodes
from sim2real_ros.stages.provenance import provenance_of
from sim2real_ros.stages.workspace import Workspace

INTERRUPTED = "The run was interrupted before its scenario was over."


class Outcome(NamedTuple):
    # None on the bench side of a HIL run: the robot's side judges.
    result: StageResult | None
    # The signal that cut a simulation short. On an external plant a signal is the normal end.
    interruption: int | None = None


def opening_lines(plan: Plan, workspace: Workspace) -> list[str]:
    lines = [f"To join this simulation: {workspace.how_to_join}"] if workspace.how_to_join else []
    if plan.request.side != "both":
        lines.append(f"Waiting for the other side in ROS domain {plan.request.domain}.")
    if not plan.simulated and plan.supervised:
        namespace = f" --namespace {plan.request.namespace}" if plan.request.namespace else ""
        lines.append(f"Nothing moves until: sim2real arm{namespace}")
    if plan.stage == "shadow" and not plan.simulated and graph.checkpoint_file(plan).exists():
        lines.append(f"Going on from {graph.checkpoint_file(plan)}. Delete it to start afresh.")
    if not plan.simulated and not plan.request.duration:
        lines.append("Ctrl-C ends the run and gives the verdict.")
    return lines


def run_stage(plan: Plan, say: Callable[[str], None] = lambda line: None) -> Outcome:
    provenance = provenance_of(plan)
    if plan.request.bag or plan.request.transport == "direct":
        # Imported here, so that a stage on a robot does not hold simulations and bag readers in memory.
        from sim2real_ros.stages.in_process import records_of

        records, warnings = records_of(plan, say)
        return Outcome(conclude(plan, provenance, records, [], (), warnings))
    workspace = Workspace(plan)
    try:
        for line in opening_lines(plan, workspace):
            say(line)
        statuses, restarts, ending = run_nodes(plan, workspace)
    finally:
        workspace.close()
    records, flaws = collect_records(plan, statuses, restarts, workspace.processes)
    interruption = ending if plan.simulated else None
    if plan.request.side == "bench":
        return Outcome(None, interruption)
    flaws = [INTERRUPTED] if interruption else flaws
    return Outcome(conclude(plan, provenance, records, flaws, workspace.nodes), interruption)
