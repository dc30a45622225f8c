"""A request with its files loaded and its defaults settled. Whatever can be refused is refused here."""

import math
import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from sim2real_ros.drivers.loading import check_adapter
from sim2real_ros.files.errors import InputError
from sim2real_ros.hil.links import Link
from sim2real_ros.incidents.archive import PolicyHashes
from sim2real_ros.loop.sensors import may_be_silent
from sim2real_ros.metrics.exercise import purpose_of
from sim2real_ros.metrics.provenance import policy_named
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.motion import Purpose
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.operating_limits import tightest
from sim2real_ros.robot.cameras import camera_of
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, parse_velocity
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.robot.names import checked_namespace
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.wiring import in_namespace
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.scenario_file import (
    Scenario,
    VelocityCommand,
    in_world,
    scenario_for,
    with_perturbations,
    with_settings,
)
from sim2real_ros.sim.sensors.available import check_sensors
from sim2real_ros.sim.world.seen_space import with_own_goals
from sim2real_ros.stages.authorization import authorize
from sim2real_ros.stages.briefing import briefing_for
from sim2real_ros.stages.request import EXTERNAL, NOBODY, Request, flag
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.canary.schedule import planned_seconds, steps_of
from sim2real_ros.supervision.supervisor import Supervisor

if TYPE_CHECKING:
    from sim2real_ros.release.status import ReleaseStatus

_BLOCKS_FOR_EVIDENCE = 60


@dataclass(frozen=True)
class Plan:
    request: Request
    robot: Robot
    # By role. In sim and HIL the policy under test drives alone, as the incumbent.
    policies: dict[str, Policy]
    period: int
    # None on an external plant.
    scenario: Scenario | None
    # By role, for the bundles that were verified.
    statuses: dict[str, "ReleaseStatus"]

    @cached_property
    def briefing(self) -> Briefing:
        signed = [status.operating_limits for role, status in self.statuses.items() if role == CANDIDATE]
        limits = tightest(self.tested.contract.operating_limits, *signed)
        briefing = briefing_for(self.robot, self.policies, limits if self.stage == "canary" else None)
        return msgspec.structs.replace(briefing, is_first=self.request.incumbent == NOBODY)

    @property
    def stage(self) -> str:
        return self.request.stage

    @property
    def simulated(self) -> bool:
        return self.scenario is not None

    @property
    def lockstep(self) -> bool:
        return self.request.clock == "lockstep"

    @property
    def outside_incumbent(self) -> bool:
        return INCUMBENT not in self.policies and self.request.incumbent != NOBODY

    @property
    def seed(self) -> int:
        return self.request.seed or 0

    @property
    def on_board(self) -> bool:
        """The policy runs on a controller board, and none of our nodes drives."""
        return bool(self.request.device) and self.simulated

    @property
    def supervised(self) -> bool:
        return not self.on_board and not (self.stage == "shadow" and self.outside_incumbent)

    @property
    def incident_folder(self) -> Path | None:
        """None where no flight recorder runs."""
        request = self.request
        wanted = self.stage != "sim" or request.record or request.incidents
        return request.incidents or request.out / "incidents" if wanted else None

    @property
    def policies_named(self) -> dict[str, PolicyHashes]:
        """For an incident, which may leave this computer."""
        return {role: recast(policy_named(e, self.robot), PolicyHashes) for role, e in self.policies.items()}

    @property
    def tested(self) -> Policy:
        return self.policies.get(CANDIDATE) or self.policies[INCUMBENT]

    @property
    def purpose(self) -> Purpose:
        return msgspec.structs.replace(
            purpose_of(self.tested.sensors, self.robot), tracks=bool(self.tested.tracker)
        )

    @property
    def cameras(self) -> list[str]:
        """The named ones that a policy reads."""
        return sorted(
            {name for each in self.policies.values() for name in map(camera_of, each.sensors) if name}
        )

    @property
    def sensors(self) -> tuple[str, ...]:
        """Those whose silence is a fault."""
        needed = {self.robot.pace}.union(*(policy.sensors for policy in self.policies.values()))
        if self.supervised:
            needed |= Supervisor(
                self.robot, self.period, self.stage == "canary", briefing=self.briefing
            ).sensors
        return tuple(sorted(each for each in needed if not may_be_silent(each)))


def plan_for(request: Request) -> Plan:
    request = _with_defaults(request)
    _check_options(request)
    robot = load_robot(request.robot).wired(in_namespace(request.namespace, request.plant == EXTERNAL))
    if request.device:
        Link(request.device)
        robot = robot.on_device(request.device)
    references = {INCUMBENT: request.policy}
    if request.stage in ("shadow", "canary"):
        references = {INCUMBENT: str(request.incumbent), CANDIDATE: request.policy}
    if request.incumbent == NOBODY:
        if request.stage != "canary" or not robot.settings.episodes:
            raise InputError(
                f"--incumbent {NOBODY} is for the canary of a robot with `episodes`. Name a policy."
            )
        del references[INCUMBENT]
    policies = {role: load_policy(name, robot) for role, name in references.items() if name != EXTERNAL}
    if request.policy == EXTERNAL:
        raise InputError("--policy is `external`, which only --incumbent can be. Name a policy's contract.")
    parse_velocity(request.command or "", "--command")
    scenario = None if request.plant == EXTERNAL else _scenario(request, robot, policies)
    period = _common_period(policies)
    plan = Plan(request, robot, policies, period, scenario, authorize(request, robot, policies))
    _check_fit(plan)
    return plan


def _with_defaults(request: Request) -> Request:
    compares = request.stage in ("shadow", "canary")
    plant = request.plant or (engines.REFERENCE_ENGINE if request.stage in ("sim", "hil") else EXTERNAL)
    clock = request.clock or ("wall" if plant == EXTERNAL or request.stage == "hil" else "lockstep")
    incumbent = request.incumbent or (EXTERNAL if compares and plant == EXTERNAL else None)
    namespace = checked_namespace(request.namespace)
    # A robot's turns are drawn afresh for each run, or the coin would be no coin.
    seed = request.seed if request.seed is not None else secrets.randbelow(2**31) if plant == EXTERNAL else 0
    # Launch files often set it for everything that they include. Our own plants choose their clock.
    request = replace(request, use_sim_time=request.use_sim_time and plant == EXTERNAL)
    return replace(request, seed=seed, plant=plant, clock=clock, incumbent=incumbent, namespace=namespace)


def _check_options(request: Request) -> None:
    stage, external = request.stage, request.plant == EXTERNAL
    compares = stage in ("shadow", "canary")
    commands_a_robot = external and not (stage == "shadow" and request.incumbent == EXTERNAL)
    refusals = (
        (not compares and request.incumbent, f"In {stage} the policy drives alone. Leave --incumbent out."),
        (
            compares and not external and request.incumbent in (None, EXTERNAL),
            f"A simulated {stage} needs the policy in production. Name it with --incumbent.",
        ),
        (
            request.clock == "lockstep" and (external or stage == "hil"),
            "HIL and an external plant run in wall time. Leave --clock out.",
        ),
        (
            request.transport == "direct" and request.clock != "lockstep",
            "--transport direct is for a simulation in lockstep. Leave it out.",
        ),
        (
            request.side != "both" and (stage != "hil" or external),
            "--side splits the hil stage with a simulated plant over two computers. Leave it out.",
        ),
        (
            request.device and not external and (stage != "hil" or request.side != "both"),
            "--device is a controller board for the hil stage on one computer, or needs --plant external.",
        ),
        (
            request.side != "both" and request.domain is None,
            "HIL on two computers needs a ROS domain that no robot uses. Give both sides the same --domain.",
        ),
        (
            commands_a_robot and not (request.bench or request.trust),
            "An unapproved policy would command an external plant. Give --trust, or on a bench add --bench.",
        ),
        (
            request.bag
            and (stage != "shadow" or not external or request.incumbent != EXTERNAL or request.duration),
            "--bag is for the shadow stage, and takes the place of --plant, --incumbent and --duration.",
        ),
        (
            request.params_file and not request.params_file.is_file(),
            f"--params-file {request.params_file} is no file. Correct the path.",
        ),
    )
    for refused, why in refusals:
        if refused:
            raise InputError(why)
    for name in ("scenario", "world", "set", "perturbations"):
        if external and getattr(request, name):
            raise InputError(f"{flag(name)} changes a simulation. Add --plant gazebo, or leave it out.")


def _scenario(request: Request, robot: Robot, policies: dict[str, Policy]) -> Scenario:
    scenario = scenario_for(robot, request.scenario, request.seed or 0)
    if request.perturbations:
        scenario = with_perturbations(scenario, request.perturbations, request.seed or 0)
    scenario = with_settings(scenario, request.set)
    duration = scenario.duration or 0.0
    if not (request.scenario or robot.settings.simulation.scenario):
        duration = max([duration, *(each.tracker.seconds for each in policies.values() if each.tracker)])
    if request.stage == "canary" and not request.duration:
        overtime = scenario.overtime or planned_seconds(robot.settings, _BLOCKS_FOR_EVIDENCE)
        scenario = msgspec.structs.replace(scenario, overtime=overtime)
    if request.stage == "canary" and scenario.task and robot.settings.episodes:
        # As on a site, it is the incumbent that the candidate has to match.
        task = msgspec.structs.replace(scenario.task, repeat=True, min_success=0.0)
        scenario = msgspec.structs.replace(scenario, task=task)
    scenario = msgspec.structs.replace(scenario, duration=request.duration or duration)
    if velocity := parse_velocity(request.command or "", "--command"):
        scenario = msgspec.structs.replace(scenario, commands=[VelocityCommand(time=0.0, velocity=velocity)])
    if request.world:
        scenario = in_world(scenario, request.world)
        scenario = scenario if request.scenario else with_own_goals(scenario)
    if request.stage != "hil" or request.device:
        return scenario
    link = msgspec.structs.asdict(robot.settings.simulation.link)
    given = scenario.perturbations
    defaults = {f"link_{key}": value for key, value in link.items() if getattr(given, f"link_{key}") is None}
    return msgspec.structs.replace(scenario, perturbations=msgspec.structs.replace(given, **defaults))


def _common_period(policies: dict[str, Policy]) -> int:
    period = min(policy.period for policy in policies.values())
    for policy in policies.values():
        if abs(policy.period / period - round(policy.period / period)) > 1e-4:
            rates = f"`rate` is {policy.contract.rate:g} Hz and the other policy's is {SECOND / period:g} Hz"
            raise InputError(f"{policy.path}: {rates}. One must be a whole multiple of the other.")
    return period


def _check_turns(plan: Plan) -> None:
    """No turn of a canary may begin or end in the middle of a clip that the other policy does not play."""
    ours, incumbent = plan.tested.tracker, plan.policies.get(INCUMBENT)
    if incumbent and incumbent.tracker:
        if not incumbent.tracker.in_step_with(ours):
            problem = f"{plan.tested.path} does not play the clip of {incumbent.path} with the same timing"
            fix = "Make a policy that stands the incumbent."
            raise InputError(f"{problem}, so neither can take over from the other. {fix}")
    elif ours:
        steps = steps_of(plan.robot.settings)
        if min(e.share for e in steps) < 1 or sum(e.seconds for e in steps) < ours.seconds:
            problem = f"{plan.robot.where('canary.steps')} would cut off the clip of {plan.tested.path}"
            raise InputError(f"{problem}. Write `steps: [{{share: 1, seconds: {math.ceil(ours.seconds)}}}]`.")


def _check_fit(plan: Plan) -> None:
    robot = plan.robot
    if plan.stage == "canary":
        _check_turns(plan)
    if plan.stage == "canary" and plan.outside_incumbent and (robot.settings.episodes or robot.outlets[1:]):
        key = "episodes" if robot.settings.episodes else "topics.gripper"
        hint = f" For a robot's first policy, give --incumbent {NOBODY}." * bool(robot.settings.episodes)
        problem = "is set, and an outside incumbent cannot be kept out of the candidate's turns"
        raise robot.error(key, f"{problem}. Name its contract with --incumbent.{hint}")
    if plan.stage == "canary" and INCUMBENT in plan.policies:
        first, second = (robot.kind.unsent_gains(each.actuator.template) for each in plan.policies.values())
        if first != second:
            raise InputError(
                f"{plan.tested.path} has other gains than the incumbent, and {robot.where('command.type')} "
                "cannot carry gains, so a switch would run one policy on the other's. Use `joint_targets`."
            )
    if robot.settings.driver and not plan.simulated:
        check_adapter(robot, plan.period)
    if plan.scenario is None:
        return
    engine, scenario = str(plan.request.plant), plan.scenario
    if not engines.meets_fidelity(engine, scenario):
        fix = f"Use --plant {engines.REFERENCE_ENGINE}."
        raise InputError(f"The scenario `{scenario.name}` has `fidelity: {scenario.fidelity}`. {fix}")
    if plan.request.side != "robot":
        engines.require(engine)
        robot.model_path()
    if any(e.startswith("inference_") for e in plan.request.set) and not any(
        e.queue for e in plan.policies.values()
    ):
        fix = "For a policy that answers each tick by itself, set `actuator_delay`."
        raise InputError(f"`inference_time` is for a policy with `chunk` or `server`. {fix}")
    for policy in plan.policies.values():
        check_sensors(policy, robot, scenario)
