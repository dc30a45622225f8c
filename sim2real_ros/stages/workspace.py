"""What the nodes of one run need before they start: their files and their environment."""

import json
import os
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically, write_json
from sim2real_ros.loop.checkpoint import carry_over
from sim2real_ros.release.fleet.options import RELEASED
from sim2real_ros.sim.replay.urdf import urdf_of
from sim2real_ros.stages import graph
from sim2real_ros.stages.authorization import note_start
from sim2real_ros.stages.domain import PrivateDomain, on_localhost
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.user_parameters import check_verified

RESULT, REPORT, PERTURBATIONS = "result.json", "report.html", "perturbations.yaml"
# Idle worker threads that spin would take the cores from the control loop.
_QUIET_LIBRARIES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def clear_output(out: Path, *others: str) -> None:
    """An earlier run's pass must not outlive a run that crashes."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in (RESULT, REPORT, *others):
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}. Name a folder that you can write to.") from error
    if not os.access(out, os.W_OK):
        raise InputError(f"--out {out} cannot be written to. Name a folder that can.")


def _yaml_value(value: object) -> str:
    # ROS reads 1e-05 as text, and does not join the two halves of an escaped character.
    return f"{value:.12f}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


class Workspace:
    def __init__(self, plan: Plan) -> None:
        request = plan.request
        self.nodes = graph.nodes_of(plan)
        self.processes = graph.processes_of(plan, self.nodes)
        check_verified(request.params_file, [node.parameters for node in self.nodes if plan.statuses])
        clear_output(request.out, RELEASED)
        if plan.stage == "shadow" and not plan.simulated:
            carry_over(graph.checkpoint_file(plan, with_options=False), graph.checkpoint_file(plan))
        note_start(request, plan.robot, plan.policies, plan.statuses)
        self.parameter_files = [self._write_files(plan), *filter(None, [request.params_file])]
        self._private = PrivateDomain() if plan.simulated and request.domain is None else None
        domain = self._private.number if self._private else request.domain
        self.environment = _QUIET_LIBRARIES | dict(os.environ) | {"ORT_DISABLE_TELEMETRY": "1"}
        self.how_to_join = ""
        if domain is not None and plan.simulated and request.side == "both":
            self.environment = on_localhost(self.environment, domain)
            self.how_to_join = f"export ROS_DOMAIN_ID={domain} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"
        elif domain is not None:
            self.environment["ROS_DOMAIN_ID"] = str(domain)
        if plan.simulated:
            self.environment["GZ_PARTITION"] = f"sim2real_{os.getpid()}_{domain}"
            if self.how_to_join:
                self.how_to_join += f" GZ_PARTITION={self.environment['GZ_PARTITION']}"

    def _write_files(self, plan: Plan) -> Path:
        lines = []
        for node in self.nodes:
            graph.record_file(plan, node.name).unlink(missing_ok=True)
            lines += [f"/**/{node.name}:", "  ros__parameters:"]
            lines += [f"    {name}: {_yaml_value(value)}" for name, value in node.parameters.items()]
        path = graph.nodes_folder(plan) / "parameters.yaml"
        write_atomically(path, "\n".join([*lines, ""]))
        if plan.incident_folder:
            write_atomically(graph.description_file(plan), urdf_of(plan.robot))
        if plan.scenario:
            write_json(graph.scenario_file(plan), msgspec.to_builtins(plan.scenario), indent=2)
        return path

    def close(self) -> None:
        if self._private:
            self._private.release()
