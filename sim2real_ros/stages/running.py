"""Runs one stage to its verdict, without launch."""

from collections.abc import Callable
from typing import NamedTuple

from sim2real_ros.incidents.bag_shadow import shadow_records
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.recorder import DirectRecording, Recorder
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import parse_velocity
from sim2real_ros.sim.episode import play
from sim2real_ros.stages import graph
from sim2real_ros.stages.authorization import note_start
from sim2real_ros.stages.conclusion import collect_records, conclude
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.processes import run_nodes
from sim2real_ros.stages.provenance import provenance_of
from sim2real_ros.stages.workspace import Workspace, clear_output
from sim2real_ros.twin.rehearsal.rehearser import Rehearser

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


def _from_bag(plan: Plan, bag: Bag, say: Callable[[str], None]) -> Records:
    fixed = parse_velocity(plan.request.command or "", "--command")
    records = shadow_records(bag, plan.robot, plan.tested, fixed, plan.request.namespace)
    for warning in bag.findings.warnings:
        say(f"Warning: {warning}")
    return records


def direct_nodes(plan: Plan) -> DirectNodes:
    robot, policies, briefing = plan.robot, plan.policies, plan.briefing
    nodes = DirectNodes(
        robot, policies, plan.period, plan.stage == "shadow", plan.sensors, plan.seed, briefing
    )
    if briefing.has_twin:
        nodes.rehearser = Rehearser(
            robot, lambda role, twin: load_policy(policies[role].path, twin), plan.period, briefing, plan.seed
        )
    return nodes


def _by_direct_calls(plan: Plan) -> Records:
    request, robot = plan.request, plan.robot
    assert plan.scenario
    note_start(request, robot, plan.policies, plan.statuses)
    nodes = direct_nodes(plan)
    if plan.incident_folder is None:
        return play(robot, plan.scenario, plan.seed, nodes, str(request.plant))
    recorder = Recorder(robot, request.namespace, plan.policies_named, plan.incident_folder)
    nodes.watch = DirectRecording(recorder, robot, nodes.guard.supervisor.log)
    records = play(robot, plan.scenario, plan.seed, nodes, str(request.plant))
    if request.record:
        recorder.request()
    recorder.flush()
    records.flight_recorder = recorder.record()
    return records


def run_stage(plan: Plan, say: Callable[[str], None] = lambda line: None) -> Outcome:
    provenance = provenance_of(plan)
    if plan.request.bag or plan.request.transport == "direct":
        bag = Bag(plan.request.bag) if plan.request.bag else None
        clear_output(plan.request.out)
        records = _from_bag(plan, bag, say) if bag else _by_direct_calls(plan)
        return Outcome(conclude(plan, provenance, records, [], (), bag.findings.warnings if bag else ()))
    workspace = Workspace(plan)
    try:
        for line in opening_lines(plan, workspace):
            say(line)
        statuses, restarts, ending = run_nodes(plan, workspace)
    finally:
        workspace.close()
    records, flaws = collect_records(plan, statuses, restarts)
    interruption = ending if plan.simulated else None
    if plan.request.side == "bench":
        return Outcome(None, interruption)
    flaws = [INTERRUPTED] if interruption else flaws
    return Outcome(conclude(plan, provenance, records, flaws, workspace.nodes), interruption)
