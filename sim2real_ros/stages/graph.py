"""Which nodes run in a stage, and with which parameters: the one description behind both ways to start it."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import BAD_INPUT_STATUS
from sim2real_ros.files.parameters import ParameterValue
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.loop.clip_player import plays_on
from sim2real_ros.metrics.records import to_json
from sim2real_ros.policy.behaviour import behaviour_sha256
from sim2real_ros.release.fleet.options import RELEASED
from sim2real_ros.robot.cameras import is_camera
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND
from sim2real_ros.stages.authorization import admission_of
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.user_parameters import HARMLESS, read_user_parameters

_NICENESS = 10
_MOST_RESTARTS = 5
_HOST = "latency_monitor"
_WATCHERS = ("latency_monitor", "shadow_comparator", "flight_recorder")


class NodeSpec(NamedTuple):
    name: str
    executable: str
    parameters: dict[str, ParameterValue]
    # The nodes that run in this one's process.
    guests: tuple[str, ...] = ()

    @property
    def module(self) -> str:
        return f"sim2real_ros.nodes.{self.executable}"


def nodes_folder(plan: Plan) -> Path:
    return plan.request.out / "nodes"


def scenario_file(plan: Plan) -> Path:
    return nodes_folder(plan) / "scenario.yaml"


def description_file(plan: Plan) -> Path:
    return nodes_folder(plan) / "robot.urdf"


def record_file(plan: Plan, node: str) -> Path:
    return nodes_folder(plan) / f"{node}.json"


def _bridge(plan: Plan) -> str:
    return "hil_bridge" if plan.stage == "hil" else "gz_bridge"


def _fingerprint(hashes: list[str]) -> str:
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:12]


def latch_file(plan: Plan) -> Path:
    return plan.request.out / f"latch-{_fingerprint(plan.tested.hashes())}.json"


def robot_latch_file(plan: Plan) -> Path:
    """Named after what the policy does, so that no comment, name or folder makes it a new one."""
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")).absolute()
    folder = plan.request.latches or state / "sim2real_ros" / "latches"
    return folder / plan.request.namespace.strip("/") / f"latch-{behaviour_sha256(plan.tested)[:12]}.json"


def checkpoint_file(plan: Plan, with_options: bool = True) -> Path:
    """Named after all that the figures depend on, so that only the same comparison goes on."""
    request, hashes = plan.request, [each for policy in plan.policies.values() for each in policy.hashes()]
    settings = read_user_parameters(request.params_file)
    options = {
        "use_sim_time": request.use_sim_time or any(e.name == "use_sim_time" and e.value for e in settings),
        "bench": request.bench,
        "device": request.device,
        "command": request.command,
        "parameters": [each for each in settings if each.name not in HARMLESS],
    }
    hashes += [repr(option) for option in options.items() if option[1] and with_options]
    return request.out / f"checkpoint-{_fingerprint([sha256_of(plan.robot.path), *hashes])}.json"


def _node(name: str, **parameters: ParameterValue) -> NodeSpec:
    return NodeSpec(name, name, parameters)


def _runner(plan: Plan, role: str, command: str, niceness: int) -> NodeSpec:
    policy = plan.policies[role]
    node = _node("policy_runner", policy=str(policy.path.absolute()), role=role, command=command)
    # The runner reads the file for itself, so it verifies for itself.
    if policy.bundle:
        node.parameters.update(bundle_sha256=policy.bundle.sha256)
    if plan.statuses:
        stage, authority = admission_of(plan.request, role)
        node.parameters.update(trust=str(plan.request.trust), admit_to=stage, has_authority=authority)
    if plays_on(role, plan.policies, plan.stage == "shadow"):
        node.parameters.update(plays_on=True)
    if scenario := plan.scenario:
        given = scenario.perturbations
        node.parameters.update(prompt=scenario.prompt or "", seed=plan.seed)
        node.parameters.update(inference_time=given.inference_time, inference_jitter=given.inference_jitter)
    if role == CANDIDATE:
        node.parameters.update(niceness=niceness)
    return node._replace(name=f"{role}_runner")


def _under_test(plan: Plan) -> Iterator[NodeSpec]:
    """The nodes that would run on the robot's computer."""
    request, external, outside = plan.request, not plan.simulated, plan.outside_incumbent
    # A simulated plant publishes the velocity commands itself.
    device, command = request.device or "", request.command or "" if external else ""
    # Shadow must not take the processor from production.
    niceness = _NICENESS if plan.stage == "shadow" and not plan.lockstep else 0
    if not plan.on_board:
        yield from (_runner(plan, role, command, niceness) for role in plan.policies)
    yield _node(
        "latency_monitor",
        outside_incumbent=outside,
        sensors=list(plan.sensors),
        roles=list(plan.policies),
        bench_clock=plan.simulated and plan.stage == "hil",
        niceness=niceness,
    )
    if plan.supervised:
        yield _node(
            "canary_supervisor",
            outside_incumbent=outside,
            device=device,
            command=command,
            candidate_sensors=sorted(plan.tested.sensors) or [""],
            briefing=to_json(plan.briefing),
            has_candidate=plan.stage == "canary",
            seed=plan.seed,
            latch_file=str(latch_file(plan)) if external else "",
            robot_latch_file=str(robot_latch_file(plan)) if external and plan.stage == "canary" else "",
            released_file=str(request.out / RELEASED) if external else "",
            # The simulated driver has one, whatever the robot file says.
            driver_timeout=0.0 if external else plan.robot.command_timeout / SECOND,
            tests_driver=external and plan.stage == "hil",
        )
    if plan.briefing.has_twin:
        paths = {role: str(policy.path.absolute()) for role, policy in plan.policies.items()}
        yield _node(
            "rehearsal",
            briefing=to_json(plan.briefing),
            policy=paths[CANDIDATE],
            incumbent=paths.get(INCUMBENT, ""),
            bundle_sha256=[each.bundle.sha256 for each in plan.policies.values() if each.bundle] or [""],
            command=command,
            seed=plan.seed,
        )
    if plan.stage == "shadow":
        node = _node("shadow_comparator", outside_incumbent=outside, command=command, niceness=niceness)
        node.parameters.update(checkpoint_file=str(checkpoint_file(plan)) if external else "")
        yield node
    if plan.incident_folder:
        yield _node(
            "flight_recorder",
            folder=str(plan.incident_folder),
            policies=to_json(plan.policies_named),
            description_file=str(description_file(plan)),
            camera="camera" in plan.sensors,
            cameras=plan.cameras or [""],
            prompt=(plan.scenario and plan.scenario.prompt) or "",
            supervised=plan.supervised,
            record_at_end=request.record,
            niceness=0 if plan.lockstep or "flight_recorder" in _guests(plan) else _NICENESS,
        )
    if external and plan.robot.settings.driver:
        yield _node("driver_bridge", device=device, listens_only=not plan.supervised)
    if external:
        seconds, ours = request.duration or 0.0, plan.supervised
        yield _node("motion_recorder", command=command, duration=seconds, supervised=ours)


def _plant(plan: Plan, others: list[NodeSpec]) -> NodeSpec:
    node = _node(
        _bridge(plan),
        simulated=False,
        use_sim_time=False,
        scenario=str(scenario_file(plan)),
        engine=str(plan.request.plant),
        seed=plan.seed,
        cameras=plan.cameras or [""],
        arms=not plan.on_board,
        participants=len(others),
        watchers=[node.name for node in others if node.name in _WATCHERS],
        check_rivals=plan.request.domain is not None,
    )
    if plan.on_board:
        node.parameters.update(device=str(plan.request.device))
    if plan.request.side == "bench":
        node.parameters.update(start_timeout=0.0)
    return node


def nodes_of(plan: Plan) -> list[NodeSpec]:
    """The nodes to start on this computer."""
    under_test = list(_under_test(plan))
    nodes = [] if plan.request.side == "bench" else under_test
    if plan.simulated and plan.request.side != "robot":
        nodes = [_plant(plan, under_test), *nodes]
    common: dict[str, ParameterValue] = {
        "robot": str(plan.robot.path.absolute()),
        "rate": SECOND / plan.period,
        "lockstep": plan.lockstep,
        "simulated": plan.simulated,
        "use_sim_time": plan.request.use_sim_time or (plan.simulated and plan.stage != "hil"),
    }
    for node in nodes:
        node.parameters.update(common | node.parameters, record_file=str(record_file(plan, node.name)))
    return nodes


def _guests(plan: Plan) -> tuple[str, ...]:
    """On a robot's computer the recorders share the monitor's process, but images get one of their own."""
    if plan.simulated:
        return ()
    records_no_images = plan.incident_folder and not any(map(is_camera, plan.sensors))
    return ("motion_recorder", "flight_recorder") if records_no_images else ("motion_recorder",)


def processes_of(plan: Plan, nodes: list[NodeSpec]) -> list[NodeSpec]:
    """The nodes that have a process, which is known by their name."""
    guests = _guests(plan)
    others = [node for node in nodes if node.name not in guests]
    return [
        e._replace(executable="observers", guests=guests) if guests and e.name == _HOST else e for e in others
    ]


def _duration_is_over(plan: Plan) -> bool:
    """motion_recorder keeps it, in a process that also exits with 0 if someone ends the monitor."""
    try:
        return bool(json.loads(record_file(plan, "motion_recorder").read_bytes()).get("ended_by_itself"))
    except (OSError, ValueError):
        return False


def is_restarted(plan: Plan, node: str, status: int, restarts: int) -> bool:
    """On a robot a node that dies is started again. That gives no authority: see the supervisor's latch."""
    if plan.simulated or status == BAD_INPUT_STATUS or restarts >= _MOST_RESTARTS:
        return False
    return status != 0 or (node == _HOST and not _duration_is_over(plan))


def ends_stage(plan: Plan, node: str, status: int, restarts: int) -> bool:
    """Whether the exit of a node that is not restarted ends the others."""
    # A candidate that crashed, and whose bundle is now refused, has cost its rollback already.
    if node == "candidate_runner" and restarts:
        return False
    if not plan.simulated:
        # Without a duration, production goes on without its observers.
        lead = _HOST if plan.request.duration or _duration_is_over(plan) else None
    else:
        lead = _HOST if plan.request.side == "robot" else _bridge(plan)
    if node == lead or status == BAD_INPUT_STATUS:
        return True
    if node == "canary_supervisor" and (status != 0 or not plan.simulated):
        return True
    return plan.lockstep and status != 0 and not node.endswith("_runner")
