"""mjlab: the metadata that it writes into the ONNX file. That describes only its stock joint action."""

from collections.abc import Mapping
from typing import Any

from sim2real_ros.files.yaml_tree import Scalar
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, action_group, named
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.manager_terms import history_of, is_stock, manager_term
from sim2real_ros.importing.yaml_text import Tree, assumed, by_joint, question


def recognises(metadata: Mapping[str, str]) -> bool:
    return {"joint_names", "observation_names"} <= metadata.keys()


def _parsed(text: str) -> Any:
    """Items are separated by commas, and the values of one item by semicolons."""
    if ";" in text:
        return [_parsed(part) for part in text.split(";")]
    number = Scalar(text).number()
    return text.strip() if number is None else number


def _observation(config: Config, index: int, name: str) -> Tree:
    keys = ("scale", "clip", "history_length")
    given = {key: config.tree.get(f"observation_terms_{key}", [])[index : index + 1] for key in keys}
    return manager_term(name, Config(given, config.source, "observation_terms_"))


def draft(metadata: Mapping[str, str], source: str, body: Body, outputs: int) -> Draft:
    config = Config({key: list(map(_parsed, text.split(","))) for key, text in metadata.items()}, source)
    every = config.names("joint_names")
    body.require(every, f"{source}: the metadata's `joint_names`")
    pose = config.by_name("default_joint_pos", every)
    terms = [_observation(config, *each) for each in enumerate(config.names("observation_names"))]
    stiffness, damping, scale = map(config.numbers, ("joint_stiffness", "joint_damping", "action_scale"))
    complete = len(every) == outputs == len(stiffness) == len(damping) and len(scale) in (1, outputs)
    kp, kd = (named(every, gains) if complete else {} for gains in (stiffness, damping))
    joints: Any = assumed(every, "the actions are in the order of `joint_names`, as in mjlab's own tasks.")
    if complete and all(map(is_stock, config.names("observation_names"))) and not body.wheels():
        scales = named(every, scale * (outputs // len(scale)))
        group = action_group("position", every, every, scale=scales, kp=kp, kd=kd)
    else:
        doubt = "This is none of mjlab's own tasks, and the metadata describes only one action term"
        wanted = f"the {outputs} joints in the order of the actions"
        joints = question(f"{wanted}. {doubt}. It lists {', '.join(every)}.")
        group = {
            "type": question("position, or one group for each kind of target, as for wheels."),
            "scale": question(f"each joint's scale. The metadata gives {metadata['action_scale']}."),
            "kp": by_joint(every, stiffness) if complete else question(f"the metadata gives {stiffness}."),
            "kd": by_joint(every, damping) if complete else question(f"the metadata gives {damping}."),
        }
    contract: Tree = {
        "rate": assumed(50.0, "the metadata has no rate. It is 1 / (timestep x decimation), usually 50 Hz."),
        "joints": joints,
        "default_pose": by_joint(every, list(pose.values())),
        "observations": assumed(terms, "terms are as in mjlab's velocity task: joint_pos is relative."),
        **history_of(terms),
        "actions": [group],
    }
    return Draft("mjlab's metadata", contract, pose, kp, kd, wheels=body.wheels())
