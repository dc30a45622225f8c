"""Which nodes run in a stage, and with which parameters: the one description behind both ways to start it."""

from pathlib import Path
from typing import Any, NamedTuple

from sim2real_ros.files.errors import BAD_INPUT_STATUS
from sim2real_ros.robot.time import SECOND
from sim2real_ros.stages.plan import Plan


class NodeSpec(NamedTuple):
    name: str
    executable: str
    parameters: dict[str, Any]

    @property
    def module(self) -> str:
        return f"sim2real_ros.nodes.{self.executable}"


def nodes_folder(plan: Plan) -> Path:
    return plan.request.out / "nodes"


def scenario_file(plan: Plan) -> Path:
    return nodes_folder(plan) / "scenario.yaml"


def record_file(plan: Plan, node: str) -> Path:
    return nodes_folder(plan) / f"{node}.json"


def _bridge(plan: Plan) -> str:
    return "hil_bridge" if plan.stage == "hil" else "gz_bridge"


def _under_test(plan: Plan) -> list[NodeSpec]:
    """The nodes that would run on the robot's computer."""
    request = plan.request
    outside = {"outside_incumbent": plan.outside_incumbent}
    # A simulated plant publishes the operator's orders itself.
    command = {"command": "" if plan.simulated else request.command or ""}
    nodes = [
        NodeSpec(
            f"{role}_runner", "policy_runner", {"policy": str(policy.path.absolute()), "role": role} | command
        )
        for role, policy in plan.policies.items()
    ]
    others: dict[str, dict[str, Any]] = {
        "latency_monitor": outside | {"sensors": list(plan.sensors), "roles": list(plan.policies)}
    }
    if plan.supervised:
        others["canary_supervisor"] = outside | {"has_candidate": plan.stage == "canary"}
    if plan.stage == "shadow":
        others["shadow_comparator"] = outside
    if plan.robot.settings.driver and not plan.simulated:
        others["driver_bridge"] = {}
    if not plan.simulated:
        others["motion_recorder"] = command | {
            "duration": request.duration or 0.0,
            "supervised": plan.supervised,
        }
    return nodes + [NodeSpec(name, name, parameters) for name, parameters in others.items()]


def _plant(plan: Plan, others: list[NodeSpec]) -> NodeSpec:
    parameters = {
        "simulated": False,
        "use_sim_time": False,
        "scenario": str(scenario_file(plan)),
        "seed": plan.request.seed,
        "participants": len(others),
        "watchers": [node.name for node in others if node.name in ("latency_monitor", "shadow_comparator")],
        "check_rivals": plan.request.domain is not None,
    }
    if plan.request.side == "bench":
        parameters["start_timeout"] = 0.0
    return NodeSpec(_bridge(plan), _bridge(plan), parameters)


def nodes_of(plan: Plan) -> list[NodeSpec]:
    """The nodes to start on this computer."""
    under_test = _under_test(plan)
    nodes = [] if plan.request.side == "bench" else under_test
    if plan.simulated and plan.request.side != "robot":
        nodes = [_plant(plan, under_test), *nodes]
    common = {
        "robot": str(plan.robot.path.absolute()),
        "rate": SECOND / plan.period,
        "lockstep": plan.lockstep,
        "simulated": plan.simulated,
        "use_sim_time": plan.simulated and plan.stage != "hil",
    }
    return [
        node._replace(
            parameters=common | node.parameters | {"record_file": str(record_file(plan, node.name))}
        )
        for node in nodes
    ]


def ends_stage(plan: Plan, node: str, status: int) -> bool:
    """Whether this exit ends the others. A crash that the supervisor can answer does not."""
    if not plan.simulated:
        lead = "motion_recorder"
    else:
        lead = "latency_monitor" if plan.request.side == "robot" else _bridge(plan)
    if node == lead or status == BAD_INPUT_STATUS:
        return True
    if node == "canary_supervisor" and (status != 0 or not plan.simulated):
        return True
    return plan.lockstep and status != 0 and not node.endswith("_runner")
