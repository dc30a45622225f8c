"""Imports a model that has no config. Only its input and output sizes are known."""

from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Commented, Tree, question

_TERMS = "angular_velocity, gravity, command (3 each), joint_position, joint_velocity, last_action"
# By the number of values in a frame that are not about joints.
_EXTRAS = {9: "", 11: ", phase (2)", 12: ", linear_velocity (3)", 14: ", linear_velocity (3), phase (2)"}


def _usual_layout(width: int, joints: int) -> str:
    for frames in range(1, 51):
        if width % frames == 0 and (rest := width // frames - 3 * joints) in _EXTRAS:
            history = f"{frames} frames of " if frames > 1 else ""
            return f" That would fit {history}{_TERMS} ({joints} each){_EXTRAS[rest]}, in some order."
    return ""


def observations(width: int, joints: int) -> Commented:
    hint = _usual_layout(width, joints)
    return question(
        f"the terms in order, as `- {{term: gravity, scale: 1}}`, adding up to {width} values.{hint}"
    )


def draft(sources: Sources, order: list[str]) -> Draft:
    body, width, outputs = sources.body, sources.inputs or 0, sources.outputs or 0
    joints = ", ".join(body.depth_first())
    which = f"the joints in the order of the {outputs} outputs. The model has {joints}."
    group = {
        "type": question("position, velocity or effort."),
        "scale": question("target = default pose + scale x action."),
        "kp": question("the stiffness in training; remove it unless the type is position."),
        "kd": question("the damping in training."),
    }
    contract: Tree = {
        "rate": question("how many times a second the policy ran in training."),
        "joints": order[:outputs] or question(which),
        "default_pose": question("the pose that positions are relative to: {joint or pattern: angle}."),
        "observations": observations(width, outputs),
        "actions": [group],
    }
    return Draft("the model alone", contract, wheels=body.wheels())
