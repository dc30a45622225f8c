"""Recognises the config's format, and builds the robot file and the contract."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.yaml_tree import plain, read_tree
from sim2real_ros.importing import yaml_text
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.formats import bare, isaac_lab, mjlab, rl_sar, unitree_rl_gym, unitree_rl_lab
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.network import ImportedNetwork, import_network
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.importing.robot_file import robot_tree
from sim2real_ros.importing.yaml_text import ASSUMED, QUESTION, Commented, Tree, assumed, question

_FORMATS: tuple[ModuleType, ...] = (rl_sar, unitree_rl_gym, unitree_rl_lab, isaac_lab)
_GENERIC_NAMES = ("policy", "model", "motion", "exported", "policies")


class Imported(NamedTuple):
    origin: str
    # By file name.
    files: dict[str, bytes]
    assumptions: int
    # What the user must still fill in, each with the name of its file.
    questions: list[str]
    conversion_error: float | None


def _from_configs(paths: Sequence[Path], body: Body) -> Draft:
    configs = [Config(plain(read_tree(path, skip_tags=True)), str(path)) for path in paths]
    formats = [next((each for each in _FORMATS if each.recognises(config)), None) for config in configs]
    for config, found in zip(configs, formats, strict=True):
        if found is None:
            known = "rl_sar, unitree_rl_gym, unitree_rl_lab (deploy.yaml) or Isaac Lab (IO descriptors)"
            fix = "Leave --config out, and answer the questions in the files instead."
            raise InputError(f"{config.source} is no config of {known}. {fix}")
        if found is not formats[0] or (len(configs) > 1 and found in (unitree_rl_lab, isaac_lab)):
            raise InputError(f"{paths[0]} and {paths[-1]} do not belong together. Give one.")
    assert formats[0]
    return formats[0].draft(configs, body)


def _policy_name(path: Path) -> str:
    names = [path.name.split(".")[0], *(folder.name for folder in path.absolute().parents[:2])]
    return next((name for name in names if name and name not in _GENERIC_NAMES), "policy")


def _model_keys(network: ImportedNetwork) -> Tree:
    keys, outputs = Tree(), list(network.outputs)
    if network.recurrent:
        pairs = [{"input": given, "output": taken} for given, taken in network.recurrent]
        keys["recurrent"] = assumed(pairs, "these inputs and outputs are state, by their shapes and names.")
    if len(outputs) > 1:
        keys["output"] = assumed(outputs[0], f"of {', '.join(outputs)}, this is the action.")
    if network.references:
        source = "the model as imported" if network.conversion_error is None else "the TorchScript original"
        why = f"What {source} gave, in order from a reset. Checked at every load."
        keys["references"] = Commented(network.references, why)
    return keys


def _model_reference(model: Path, out: Path) -> str:
    """Relative only if the two are near enough to be moved together."""
    relative = os.path.relpath(model.resolve(), out.resolve())
    is_near = Path(relative).parts.count("..") <= 2 and len(out.resolve().parts) > 3
    return relative if is_near else str(model.resolve())


def import_policy(request: ImportRequest) -> Imported:
    policy, configs, model, out = request.policy, request.config, request.model, request.out
    body = read_body(model, request.base, dict(request.xacro_arg))
    if not body.joints:
        raise InputError(f"{model} has no movable joint. Give the whole robot's model.")
    draft = _from_configs(configs, body) if configs else None
    network = import_network(policy, draft.width if draft else None)
    width, outputs = sum(network.inputs.values()), next(iter(network.outputs.values()))
    if draft is None and mjlab.recognises(network.metadata):
        draft = mjlab.draft(network.metadata, str(policy), body, outputs)
    draft = draft or bare.draft(body, width, outputs)
    if len(network.inputs) > 1:
        sizes = ", ".join(f"{name} ({size})" for name, size in network.inputs.items())
        draft.contract["observations"] = question(f"the terms, each with the `input` that takes it: {sizes}.")
    head: Tree = {"format": 1, "name": _policy_name(policy), "model": "policy.onnx"}
    trees = {
        "robot": robot_tree(body, draft, _model_reference(model, out)),
        "policy": head | draft.contract | _model_keys(network),
    }
    sources = ", ".join(path.name for path in (policy, *configs, model))
    files = {"policy.onnx": network.onnx} | draft.files
    origin = f"Imported from {sources}, read as {draft.origin}."
    for kind, tree in trees.items():
        heading = [f"yaml-language-server: $schema={kind}.schema.json", origin]
        files[f"{kind}.yaml"] = yaml_text.render(heading, tree).encode()
    comments = [(kind, each.comment) for kind, tree in trees.items() for each in yaml_text.comments_in(tree)]
    questions = [f"{kind}.yaml: {e.removeprefix(QUESTION)}" for kind, e in comments if e.startswith(QUESTION)]
    assumptions = sum(text.startswith(ASSUMED) for _, text in comments)
    return Imported(draft.origin, files, assumptions, questions, network.conversion_error)
