"""From the nodes' records to result.json and report.html."""

import json
import signal
from collections.abc import Mapping, Sequence
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.metrics.evidence import Evidence, Record
from sim2real_ros.report.pages import stage_page
from sim2real_ros.stages import graph
from sim2real_ros.stages.authorization import note_end
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.provenance import as_it_ran
from sim2real_ros.stages.result import result_of
from sim2real_ros.stages.workspace import PERTURBATIONS, REPORT, RESULT


def _how_it_ended(status: int) -> str:
    return (
        f"was ended by {signal.Signals(-status).name}" if -32 < status < 0 else f"exited with status {status}"
    )


def collect_records(
    plan: Plan, statuses: Mapping[str, int], restarts: Mapping[str, int]
) -> tuple[dict[str, Record], list[str]]:
    """The records, and a flaw for each node that left none. A node's refusal of its input is raised."""
    records, flaws = (
        {},
        [f"{node} died and was restarted, {count} times in all." for node, count in restarts.items()],
    )
    for node, status in statuses.items():
        try:
            records[node] = json.loads(graph.record_file(plan, node).read_bytes())
        except (OSError, ValueError):
            flaws.append(f"{node} {_how_it_ended(status)} and left no record.")
            continue
        if "error" in records[node] and restarts.get(node):
            flaws.append(f"{node} could not start again: {records.pop(node)['error']}")
        elif "error" in records[node]:
            raise InputError(records[node]["error"])
    return records, flaws


def _measured_perturbations(metrics: Mapping[str, float | None]) -> str:
    measured = {name: metrics[name] for name in ("link_delay", "link_jitter", "link_loss")}
    # Lockstep takes no time to compute, so the loop's own latency is added as delay.
    measured |= {"actuator_delay": metrics["latency_p50"]}
    lines = [f"  {name}: {value:.6f}" for name, value in measured.items() if value is not None]
    return "\n".join(
        ["# Measured by a HIL run. For --perturbations.", "format: 1", "perturbations:", *lines, ""]
    )


def conclude(
    plan: Plan,
    provenance: dict[str, Any],
    records: Mapping[str, Record],
    flaws: list[str],
    nodes: Sequence[graph.NodeSpec] = (),
) -> dict[str, Any]:
    """`nodes` are as they were started: the files that they were planned from may have changed since."""
    evidence = Evidence(
        plan.stage,
        plan.robot,
        plan.period,
        plan.lockstep or bool(plan.request.bag),
        plan.simulated,
        records,
        tuple(flaws),
        plan.purpose,
    )
    result = result_of(evidence, provenance | as_it_ran(plan, evidence, nodes))
    write_json(plan.request.out / RESULT, result, indent=1)
    if plan.stage == "hil" and result["metrics"]["link_delay"] is not None:
        write_atomically(plan.request.out / PERTURBATIONS, _measured_perturbations(result["metrics"]))
    write_atomically(plan.request.out / REPORT, stage_page(result))
    note_end(plan.request, plan.robot, result["verdict"], result["reasons"])
    return result
