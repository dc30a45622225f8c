"""A stage with no nodes: their logic by direct calls, on a simulation or on a bag."""

from collections.abc import Callable

from sim2real_ros.incidents.bag_shadow import shadow_records
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.datasets.reading import Dataset, is_dataset
from sim2real_ros.incidents.datasets.shadow import dataset_records
from sim2real_ros.incidents.recorder import DirectRecording, Recorder
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import parse_velocity
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.replay.urdf import urdf_of
from sim2real_ros.stages.authorization import note_start
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.workspace import clear_output
from sim2real_ros.twin.rehearsal.rehearser import Rehearser


def _from_bag(plan: Plan, bag: Bag, say: Callable[[str], None]) -> Records:
    fixed = parse_velocity(plan.request.command or "", "--command")
    records = shadow_records(bag, plan.robot, plan.tested, fixed, plan.request.namespace)
    for warning in bag.findings.warnings:
        say(f"Warning: {warning}")
    return records


def direct_nodes(plan: Plan) -> DirectNodes:
    robot, policies, briefing = plan.robot, plan.policies, plan.briefing
    nodes = DirectNodes(
        robot, policies, plan.period, plan.stage == "shadow", plan.sensors, plan.seed, briefing, traced=True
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
    recorder = Recorder(
        robot,
        request.namespace,
        plan.policies_named,
        plan.incident_folder,
        urdf=urdf_of(robot),
        prompt=plan.scenario.prompt,
    )
    nodes.watch = DirectRecording(recorder, robot, nodes.guard.supervisor, plan.cameras)
    records = play(robot, plan.scenario, plan.seed, nodes, str(request.plant))
    if request.record:
        recorder.request()
    recorder.flush()
    records.flight_recorder = recorder.record()
    return records


def records_of(plan: Plan, say: Callable[[str], None]) -> tuple[Records, list[str]]:
    """And the bag's warnings."""
    if plan.request.bag and is_dataset(plan.request.bag):
        records = dataset_records(Dataset(plan.request.bag), plan.robot, plan.tested)
        clear_output(plan.request.out)
        return records, []
    bag = Bag(plan.request.bag) if plan.request.bag else None
    clear_output(plan.request.out)
    return (_from_bag(plan, bag, say), bag.findings.warnings) if bag else (_by_direct_calls(plan), [])
