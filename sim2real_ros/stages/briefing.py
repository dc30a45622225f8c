"""What a stage tells its supervisor: the legs of the model, and what this computer can rehearse."""

from collections.abc import Mapping

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.robot.legs import Leg
from sim2real_ros.sim import engines
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.supervision.canary.briefing import Briefing, subject_of

_IN_THE_TWIN = frozenset({"joint_states", "imu", "odom", "operator"})


def _legs(robot: Robot) -> tuple[list[Leg], str]:
    """And why the model cannot be read, if it cannot."""
    try:
        return legs_of(robot) if robot.kind.can_fall else [], ""
    except InputError as error:
        return [], str(error).rstrip(".")


def _why_no_twin(robot: Robot, of_the_model: str) -> str:
    if not robot.kind.can_fall:
        return "only a jointed robot that can fall is rehearsed"
    if not engines.is_installed(engines.FAST_ENGINE):
        return "MuJoCo is not installed on this computer"
    try:
        with_overlay(robot)
    except InputError as error:
        return str(error).rstrip(".")
    return of_the_model


def _why_no_handover(robot: Robot, policies: Mapping[str, Policy]) -> str:
    if robot.settings.site.rehearsal == "never":
        return "`site.rehearsal` is `never`"
    if INCUMBENT not in policies:
        return "an outside incumbent cannot run in the twin"
    if policies[INCUMBENT].tracker:
        return "the twin cannot join a clip that is under way"
    if any(each.served for each in policies.values()):
        return "a rehearsal would take the policy server's time from the robot"
    simulated = _IN_THE_TWIN | ({"height_map"} if robot.settings.simulation.height_map else set())
    lacking = {robot.pace}.union(*(each.sensors for each in policies.values())) - simulated
    return f"the twin has no {min(lacking)}" if lacking else ""


def briefing_for(robot: Robot, policies: Mapping[str, Policy], limits: OperatingLimits | None) -> Briefing:
    """`limits` are the candidate's in a canary, and None in another stage."""
    if limits is None:
        return Briefing()
    legs, of_the_model = _legs(robot)
    for name in ("height", "sag"):
        if name in robot.envelope and not legs:
            why = of_the_model or "this robot has none that it stands on"
            raise robot.error(
                f"envelope.{name}", f"needs the legs of `model`: {why}. Fix that, or remove it."
            )
    no_twin = _why_no_twin(robot, of_the_model)
    not_rehearsed = no_twin or _why_no_handover(robot, policies)
    has_twin = not no_twin and (not not_rehearsed or limits != OperatingLimits())
    tracks = any(each.tracker for each in policies.values())
    subject = subject_of(policies) if has_twin else ""
    return Briefing(limits, legs, tracks, not_rehearsed, has_twin, subject)
