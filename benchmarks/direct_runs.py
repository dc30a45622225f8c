"""Lockstep stages by direct calls, on every core, each kept so that a benchmark can be resumed."""

import json
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records import plain
from sim2real_ros.sim.episode import play
from sim2real_ros.stages.in_process import direct_nodes
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.provenance import provenance_of
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.result import result_of


def run(request: Request) -> dict[str, Any]:
    """What `sim2real run --transport direct` does, without drawing a report."""
    path = request.out / "result.json"
    if not path.exists():
        plan = plan_for(request)
        assert plan.scenario
        records = play(plan.robot, plan.scenario, plan.seed, direct_nodes(plan), str(request.plant))
        evidence = Evidence(plan.stage, plan.robot, plan.period, True, True, records, (), plan.purpose)
        write_json(path, plain(result_of(evidence, provenance_of(plan))) | {"series": {}})
    return json.loads(path.read_text(encoding="utf-8"))


def run_each(requests: Iterable[Request]) -> list[dict[str, Any]]:
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(run, requests))
