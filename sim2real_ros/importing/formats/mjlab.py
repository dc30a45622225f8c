"""mjlab: the metadata that it writes into the ONNX file. That describes only its stock joint action."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from sim2real_ros.files.yaml_tree import Scalar
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, action_group, named, term
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.imu import imu_term
from sim2real_ros.importing.formats.manager_terms import (
    STANDING_BELOW,
    common_options,
    history_of,
    is_stock,
    manager_term,
)
from sim2real_ros.importing.joint_orders import JointOrder, counterparts
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, by_joint, question

_OF_THE_IMU = {
    "base_lin_vel": ("linear_velocity", "imu_lin_vel"),
    "base_ang_vel": ("angular_velocity", "imu_ang_vel"),
}
_ADD_ENV = "or add the run's params/env.yaml with --config"


def recognises(metadata: Mapping[str, str]) -> bool:
    return {"joint_names", "observation_names"} <= metadata.keys()


def _parsed(text: str) -> Any:
    """Items are separated by commas, and the values of one item by semicolons."""
    if ";" in text:
        return [_parsed(part) for part in text.split(";")]
    number = Scalar(text).number()
    return text.strip() if number is None else number


def _config(sources: Sources) -> Config:
    tree = {key: list(map(_parsed, text.split(","))) for key, text in sources.metadata.items()}
    return Config(tree, f"{sources.policy}'s metadata")


def named_order(sources: Sources) -> JointOrder | None:
    if not recognises(sources.metadata):
        return None
    joints = _config(sources).names("joint_names")
    sources.body.require(joints, f"{sources.policy}: the metadata's `joint_names`")
    return JointOrder(joints, f"the order that {sources.policy.name} names")


def _gains(config: Config, joints: list[str], body: Body) -> tuple[dict[str, float], dict[str, float]] | str:
    """Or else why the metadata's gains cannot be those of the training."""
    stiffness, damping = config.numbers("joint_stiffness"), config.numbers("joint_damping")
    if not len(joints) == len(stiffness) == len(damping):
        return f"The metadata gives {len(stiffness)} gains for {len(joints)} joints"
    kp, kd = named(joints, stiffness), named(joints, damping)
    # The exporter reads MuJoCo's actuators, which are plain motors if the PD law runs outside MuJoCo.
    if explicit := [name for name in joints if kp[name] in (0, 1) and kd[name] == 0]:
        return f"The metadata gives kp {kp[explicit[0]]:g} and kd 0, as it does for any explicit PD actuator"
    # Of a position and a velocity actuator on one joint, it reads the second. A wheel has only that.
    if paired := [name for name in joints if kp[name] == kd[name] and name not in body.wheels()]:
        return f"The metadata gives {kd[paired[0]]:g} for both gains, as it does for any built-in PD actuator"
    return kp, kd


def disagreements(sources: Sources, found: Draft, scales: dict[str, float]) -> Iterator[str]:
    """Between a config that was written for deployment and what the training wrote into the network."""
    if not recognises(sources.metadata):
        return
    config = _config(sources)
    joints = config.names("joint_names")
    trained = {"default pose": (found.pose, config.by_name("default_joint_pos", joints))}
    if not isinstance(gains := _gains(config, joints, sources.body), str):
        trained |= {"kp": (found.kp, gains[0]), "kd": (found.kd, gains[1])}
    if len(scale := config.numbers("action_scale")) in (1, len(joints)):
        trained["action scale"] = scales, named(joints, scale * (len(joints) // len(scale)))
    for what, (given, values) in trained.items():
        # Deploy configs are rounded by hand.
        shared = [name for name in given if name in values]
        if odd := [e for e in shared if not math.isclose(given[e], values[e], rel_tol=0.05, abs_tol=0.01)]:
            both = f"is {given[odd[0]]:g} in the config, but {values[odd[0]]:g} in {sources.policy.name}"
            yield f"The {what} of {odd[0]} {both} ({len(odd)} joints differ). The config's is used."


def _observation(sources: Sources, config: Config, index: int, name: str) -> Tree:
    keys = ("scale", "clip", "history_length")
    given = {key: config.tree.get(f"observation_terms_{key}", [])[index : index + 1] for key in keys}
    # As BeyondMimic writes it.
    given["history_length"] += config.tree.get("observation_history_lengths", [])[index : index + 1]
    if name == "command" and config.has("anchor_body_name"):
        name = "motion_command"
    spec = Config(given, config.source, "observation_terms_")
    scale, clip, history = common_options(spec)
    if name in _OF_THE_IMU:
        ours, sensor = _OF_THE_IMU[name]
        return imu_term(ours, sources.body, [sensor], scale, clip) | ({"history": history} if history else {})
    if name == "phase":
        period = question(f"the gait's period in seconds, {_ADD_ENV}.")
        return term("phase", scale, clip, period=period, standing_below=STANDING_BELOW, history=history)
    if name == "height_scan":
        grid = question(f"the scanner's grid, and the term's scale, {_ADD_ENV}.")
        return term("height_scan", scale, clip, grid=grid, history=history)
    return manager_term(name, spec)


def draft(sources: Sources, order: list[str]) -> Draft:
    config, body, outputs = _config(sources), sources.body, sources.outputs or 0
    every, names = config.names("joint_names"), config.names("observation_names")
    body.require(every, f"{sources.policy}: the metadata's `joint_names`")
    pose, scale = config.by_name("default_joint_pos", every), config.numbers("action_scale")
    terms = [_observation(sources, config, *each) for each in enumerate(names)]
    gains = _gains(config, every, body)
    kp, kd = ({}, {}) if isinstance(gains, str) else gains
    asked: Tree = {
        key: question(f"{key} in training, {_ADD_ENV}. {gains}.") for key in ("kp", "kd") if not kp
    }
    wheels = [name for name in body.wheels() if kp.get(name, 0) < 1]
    stock = all(is_stock(name) or name in ("phase", "height_scan") for name in names) and not wheels
    joints: list[str] | Commented = [name for name in order if name in every][:outputs]
    if stock and len(every) == outputs and len(scale) in (1, outputs):
        joints = joints or assumed(every, "as in mjlab's tasks, the actions follow `joint_names`.")
        scales = named(every, scale * (outputs // len(scale)))
        group = action_group("position", every, every, scale=scales, **({"kp": kp, "kd": kd} | asked))
    else:
        doubt = "This is none of mjlab's own tasks, and the metadata describes only one action term"
        wanted = f"the {outputs} joints in the order of the actions, {_ADD_ENV}"
        joints = joints or question(f"{wanted}. {doubt}. It lists {', '.join(every)}.")
        group = {
            "type": question("position, or one group for each kind of target, as for wheels."),
            "scale": question(f"each joint's scale. The metadata gives {sources.metadata['action_scale']}."),
            **(asked or {"kp": by_joint(every, list(kp.values())), "kd": by_joint(every, list(kd.values()))}),
        }
    contract: Tree = {
        "rate": assumed(50.0, "the metadata has no rate. It is 1 / (timestep x decimation), usually 50 Hz."),
        "joints": joints,
        "default_pose": by_joint(every, list(pose.values())),
        "observations": assumed(terms, "terms are as in mjlab's velocity task: joint_pos is relative."),
        **history_of(terms, not any(config.numbers("observation_terms_flatten_history_dim", default=1))),
        "actions": [group],
    }
    found = Draft("mjlab's metadata", contract, pose, kp, kd, wheels=wheels)
    if any(kp.get(name) != kp.get(twin) for name, twin in counterparts(every).items()):
        found.warnings.append("The metadata's kp differs between left and right. Is it in another order?")
    return found
