"""Decides whether an imported robot is bolted down, or asks."""

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.yaml_text import Commented, assumed, question
from sim2real_ros.robot.simulation_settings import Base

# These would be constant, or of no use, on a base that is bolted down.
_OF_A_FREE_BASE = ("gravity", "orientation", "angular_velocity", "linear_velocity", "height_scan", "command")
_OF_THE_JOINTS = ("joint_position", "joint_velocity", "joint_effort", "last_action", "constant")
_OF_A_TOOL = ("goal", "goal_pose", "tool_pose", "object_pose")
_AGAIN = "For a fixed base import again with `--base fixed`, since the rest of this file is for a free one."


def terms_of(draft: Draft) -> list[object]:
    """Their names. A question stands for those that are not known."""
    terms: object = draft.contract.get("observations")
    terms = terms.value if isinstance(terms, Commented) else terms
    entries = (
        [e.value if isinstance(e, Commented) else e for e in terms] if isinstance(terms, list) else [None]
    )
    names = [each.get("term") if isinstance(each, dict) else None for each in entries]
    return [each.value if isinstance(each, Commented) else each for each in names]


def base_of(body: Body, draft: Draft) -> tuple[Base, Commented | Base | None]:
    """What to write the robot file for, and its `simulation.base`, if it needs one."""
    if body.asked_base:
        return body.asked_base, body.asked_base
    terms = terms_of(draft)
    sensed = next((each for each in _OF_A_FREE_BASE if each in terms), None)
    if sensed and body.stated_base == "fixed":
        conflict = f"the model is bolted to the world, but the policy observes `{sensed}`."
        return "free", question(f"{conflict} Is the base `fixed` or `free`? {_AGAIN}")
    if body.stated_base:
        return body.stated_base, None
    if sensed:
        return "free", assumed("free", f"the policy observes `{sensed}`, so the robot is not bolted down.")
    # With no gains known, these are merely the joints that have no range.
    if len(draft.wheels) > 1 and draft.kd:
        return "free", assumed("free", "the policy drives wheels, so the robot is not bolted down.")
    if all(each in _OF_THE_JOINTS + _OF_A_TOOL for each in terms) and set(terms) & set(_OF_A_TOOL):
        why = "the policy reaches for a goal and observes nothing of its base, so that is bolted down."
        return "fixed", assumed("fixed", f"{why} If not, import again with `--base free`.")
    return "free", question(f"is the base `fixed` (bolted down) or `free`? The model does not say. {_AGAIN}")
