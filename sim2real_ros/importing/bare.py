"""Imports a model that has no config. Only its input and output sizes are known."""

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.yaml_text import question


def _usual_layout(width: int, joints: int) -> str:
    extras = {
        9: "",
        11: " and phase (2)",
        12: " and linear_velocity (3)",
        14: ", linear_velocity (3) and phase (2)",
    }
    for frames in range(1, 51):
        if width % frames == 0 and (rest := width // frames - 3 * joints) in extras:
            return (
                f" That would fit {f'{frames} frames of ' if frames > 1 else ''}angular_velocity, "
                "gravity, command "
                "(3 each), joint_position, joint_velocity, "
                f"last_action ({joints} each){extras[rest]}, in some order."
            )
    return ""


def draft(body: Body, width: int, outputs: int) -> Draft:
    contract = {
        "rate": question("how many times a second the policy ran in training."),
        "joints": question(
            f"the joints in the order of the {outputs} outputs. "
            f"The model has {', '.join(body.depth_first())}."
        ),
        "default_pose": question(
            "the pose that positions are relative to, as {joint: angle}; patterns work."
        ),
        "observations": question(
            f"the terms in order, as `- {{term: gravity, scale: 1}}`, adding up to {width} values."
            + _usual_layout(width, outputs)
        ),
        "actions": [
            {
                "type": question("position, velocity or effort."),
                "scale": question("target = default pose + scale x action."),
                "kp": question("the stiffness in training; remove it unless the type is position."),
                "kd": question("the damping in training."),
            }
        ],
    }
    return Draft("the model alone", contract, wheels=body.wheels())
