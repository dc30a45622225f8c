"""mjlab: the metadata that it writes into the ONNX file. That describes only its stock joint action."""

from collections.abc import Mapping
from typing import Any

from sim2real_ros.files.yaml_tree import Scalar
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.config import Config
from sim2real_ros.importing.draft import Draft, action_group, named
from sim2real_ros.importing.manager_terms import history_of, is_stock, manager_term
from sim2real_ros.importing.yaml_text import assumed, by_joint, question


def recognises(metadata: Mapping[str, str]) -> bool:
    return {"joint_names", "observation_names"} <= metadata.keys()


def _parsed(text: str) -> Any:
    """Items are separated by commas, and the values of one item by semicolons."""
    if ";" in text:
        return [_parsed(part) for part in text.split(";")]
    number = Scalar(text).number()
    return text.strip() if number is None else number


def _observations(config: Config, every: list[str], driven: list[str]) -> list[Any]:
    terms = []
    for index, name in enumerate(config.names("observation_names")):
        given = {
            key: config.tree.get(f"observation_terms_{key}", [])[index : index + 1]
            for key in ("scale", "clip", "history_length")
        }
        spec = Config(given, config.source, "observation_terms_")
        scale = spec.numbers("scale") if spec.has("scale") else [1.0]
        clip = spec.numbers("clip", 2) if spec.has("clip") else []
        frames = int(min(spec.numbers("history_length")[0], 1001)) if spec.has("history_length") else 1
        terms.append(manager_term(name, scale, clip, frames, joints=None if every == driven else every))
    return terms


def draft(metadata: Mapping[str, str], source: str, body: Body, outputs: int) -> Draft:
    config = Config(
        {key: [_parsed(item) for item in text.split(",")] for key, text in metadata.items()}, source
    )
    every = config.names("joint_names")
    body.require(every, f"{source}: the metadata's `joint_names`")
    pose = named(every, config.numbers("default_joint_pos", len(every)))
    terms = _observations(config, every, every)
    history = history_of(terms)
    stiffness, damping, scale = (
        config.numbers(key) for key in ("joint_stiffness", "joint_damping", "action_scale")
    )
    complete = len(every) == outputs == len(stiffness) == len(damping) and len(scale) in (1, outputs)
    kp, kd = (named(every, gains) if complete else {} for gains in (stiffness, damping))
    joints: Any = assumed(every, "the actions are in the order of `joint_names`, as in mjlab's own tasks.")
    if complete and all(map(is_stock, config.names("observation_names"))) and not body.wheels():
        group = action_group(
            "position", every, every, scale=named(every, scale * (outputs // len(scale))), kp=kp, kd=kd
        )
    else:
        doubt = "This is none of mjlab's own tasks, and the metadata describes only one action term"
        joints = question(
            f"the {outputs} joints in the order of the actions. {doubt}. It lists {', '.join(every)}."
        )
        group = {
            "type": question("position, or one group for each kind of target, as for wheels."),
            "scale": question(f"each joint's scale. The metadata gives {metadata['action_scale']}."),
            "kp": by_joint(every, stiffness) if complete else question(f"the metadata gives {stiffness}."),
            "kd": by_joint(every, damping) if complete else question(f"the metadata gives {damping}."),
        }
    contract = {
        "rate": assumed(
            50.0, "the metadata has no rate. mjlab's own tasks run at 50 Hz: 1 / (timestep x decimation)."
        ),
        "joints": joints,
        "default_pose": by_joint(every, list(pose.values())),
        "observations": assumed(
            terms, "terms mean what they do in mjlab's velocity task: joint_pos is relative."
        ),
        **history,
        "actions": [group],
    }
    return Draft("mjlab's metadata", contract, pose, kp, kd, wheels=body.wheels())
