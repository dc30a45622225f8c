"""From the nodes' records to result.json and report.html."""

import json
import signal
from collections.abc import Mapping, Sequence

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.metrics.records.rehearsal import NOT_REHEARSED, UNDECIDED
from sim2real_ros.metrics.records.result import Provenance, StageResult
from sim2real_ros.stages import graph
from sim2real_ros.stages.authorization import note_end
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.provenance import as_it_ran
from sim2real_ros.stages.result import result_of
from sim2real_ros.stages.workspace import PERTURBATIONS


def _how_it_ended(status: int) -> str:
    if -32 < status < 0:
        return f"was ended by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def collect_records(
    plan: Plan, statuses: Mapping[str, int], restarts: Mapping[str, int], processes: Sequence[graph.NodeSpec]
) -> tuple[Records, list[str]]:
    """The records, and a flaw for each node that left none. A node's refusal of its input is raised."""
    flaws = [f"{node} died and was restarted, {count} times in all." for node, count in restarts.items()]
    records = {}
    guests = {guest: statuses[each.name] for each in processes for guest in each.guests}
    for node, status in {**statuses, **guests}.items():
        try:
            records[node] = json.loads(graph.record_file(plan, node).read_bytes())
        except (OSError, ValueError):
            flaws.append(f"{node} {_how_it_ended(status)} and left no record.")
            continue
        if (error := records[node].get("error")) and restarts.get(node):
            del records[node]
            flaws.append(f"{node} could not start again: {error}")
        elif error:
            raise InputError(error)
    # Each file holds the node's own record, and the facts that every node adds.
    return msgspec.convert(records | {"nodes": records}, Records), flaws


def _measured_perturbations(metrics: Mapping[str, float | None]) -> str:
    measured = {name: metrics[name] for name in ("link_delay", "link_jitter", "link_loss")}
    # Lockstep takes no time to compute, so the loop's own latency is added as delay.
    measured |= {"actuator_delay": metrics["latency_p50"]}
    lines = [f"  {name}: {value:.6f}" for name, value in measured.items() if value is not None]
    head = ["# Measured by a HIL run. For --perturbations.", "format: 1", "perturbations:"]
    return "\n".join([*head, *lines, ""])


def conclude(
    plan: Plan,
    provenance: Provenance,
    records: Records,
    flaws: list[str],
    nodes: Sequence[graph.NodeSpec] = (),
    warnings: Sequence[str] = (),
) -> StageResult:
    """`nodes` are as they were started: the files that they were planned from may have changed since."""
    # Only now, as a stage on a robot holds its memory for hours.
    from sim2real_ros.report.pages import write_result
    from sim2real_ros.sim.replay.data import replay_of

    lockstep, out = plan.lockstep or bool(plan.request.bag), plan.request.out
    evidence = Evidence(
        plan.stage, plan.robot, plan.period, lockstep, plan.simulated, records, tuple(flaws), plan.purpose
    )
    result = result_of(evidence, as_it_ran(provenance, plan, evidence, nodes))
    result.warnings = list(warnings)
    rehearsal = result.canary and result.canary.rehearsal
    if rehearsal and rehearsal.outcome in (NOT_REHEARSED, UNDECIDED) and plan.robot.kind.can_fall:
        result.warnings.append(rehearsal.sentence())
    if plan.stage == "hil" and result.metrics["link_delay"] is not None:
        write_atomically(out / PERTURBATIONS, _measured_perturbations(result.metrics))
    write_result(
        out, result, "stage", lambda: {"": e} if (e := replay_of(evidence, plan.scenario, plan.seed)) else {}
    )
    note_end(plan.request, plan.robot, result.verdict, result.reasons)
    return result
