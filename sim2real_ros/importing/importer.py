"""Reads what the user gave, and builds the robot file and the contract for one order of the joints."""

import os
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing import yaml_text
from sim2real_ros.importing.armature import with_armature
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.draft import Draft, overridden
from sim2real_ros.importing.formats import table
from sim2real_ros.importing.joint_orders import JointOrder, names_in, stated_order
from sim2real_ros.importing.network import ImportedNetwork, import_network, needs_conversion
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.importing.robot_file import pose_misfit, robot_tree
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.tracking.motion import with_motion
from sim2real_ros.importing.yaml_text import ASSUMED, QUESTION, Commented, Tree, assumed, question, value_of
from sim2real_ros.policy.tracking.clip_files import FRAME_INPUT

_GENERIC_NAMES = ("policy", "model", "motion", "exported", "policies", "v0")


class Imported(NamedTuple):
    origin: str
    # By file name.
    files: dict[str, bytes]
    assumptions: int
    # What the user must still fill in, each with the name of its file.
    questions: list[str]
    conversion_error: float | None
    warnings: list[str]


def _policy_name(path: Path) -> str:
    names = [path.name.split(".")[0], *(folder.name for folder in path.absolute().parents[:3])]
    return next((name for name in names if name and name not in _GENERIC_NAMES), "policy")


def _model_keys(network: ImportedNetwork) -> Tree:
    keys, outputs = Tree(), list(network.outputs)
    if network.recurrent:
        pairs = [{"input": given, "output": taken} for given, taken in network.recurrent]
        keys["recurrent"] = assumed(pairs, "by their shapes and names, these are state, which starts at 0.")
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


class Importer:
    def __init__(self, request: ImportRequest) -> None:
        self._request = request
        body = read_body(request.model, request.base, dict(request.xacro_arg))
        if not body.joints:
            raise InputError(f"{request.model} has no movable joint. Give the whole robot's model.")
        self._stated = None if request.joint_order is None else stated_order(request.joint_order, body)
        scenes = [path for path in request.config if path.suffix.lower() == ".xml"]
        configs = [table.read_config(path) for path in request.config if path not in scenes]
        self._sources = Sources(request.policy, body, configs, read_body(scenes[0]) if scenes else None)
        width = None
        if self._sources.configs:
            self._format = table.format_of_configs(self._sources.configs)
            if scenes and self._format is not table.PLAYGROUND:
                raise InputError(f"{scenes[0]} and {configs[0].source} do not belong together. Give one.")
            # A bad config is refused before the network is read, which may need PyTorch.
            first = next(self._drafts())[1]
            width = (self._completed(first) if needs_conversion(request.policy) else first).width
        self._network = import_network(request.policy, width)
        self._sources = self._sources.with_network(self._network)
        if not self._sources.configs:
            self._format = table.format_of_network(self._sources)

    def _drafts(self) -> Iterator[tuple[JointOrder, Draft]]:
        possible = self._format.joint_orders
        orders = [self._stated] if self._stated else possible and possible(self._sources)
        for order in orders or [JointOrder([], "")]:
            yield order, self._format.draft(self._sources, order.joints)

    def _completed(self, draft: Draft) -> Draft:
        return with_motion(with_armature(draft, self._sources.body), self._sources, self._request)

    def readings(self) -> list[tuple[JointOrder, Draft]]:
        """One for each joint order that is possible and makes a difference, likeliest first."""
        found: list[tuple[JointOrder, Draft]] = []
        for order, draft in self._drafts():
            if all(repr(draft.contract) != repr(other.contract) for _, other in found):
                found.append((order, draft))
        found = [(order, self._completed(draft)) for order, draft in found]
        if self._stated and not self._format.joint_orders:
            named = value_of(found[0][1].contract["joints"])
            if named != [joint for joint in self._stated.joints if joint in named]:
                fix = "Leave the flag out. If the config is wrong, `sim2real check --fix` can find that."
                raise InputError(f"The config names its joints, in another order than --joint-order. {fix}")
        elif self._stated and not self._stated.keyword:
            draft, listed = found[0][1], names_in(self._request.joint_order or "")
            used = repr([draft.contract.get(key) for key in ("joints", "observations")])
            if len(rest := [e for e in self._stated.joints if e not in listed and repr(e) in used]) > 1:
                draft.warnings.append(
                    f"--joint-order leaves out {', '.join(rest)}. They follow in that order."
                )
        return found

    def misfit(self, draft: Draft) -> list[str]:
        return pose_misfit(self._sources.body, draft)

    def imported(self, draft: Draft, out: Path) -> Imported:
        """The files as they should be in the folder `out`."""
        request, network = self._request, self._network
        contract = dict(draft.contract)
        if len(network.inputs) > 1 + ("motion" in contract and FRAME_INPUT in network.inputs):
            sizes = ", ".join(f"{name} ({size})" for name, size in network.inputs.items())
            contract["observations"] = question(f"the terms, each with the `input` that takes it: {sizes}.")
        if trained := [f"{axis} {low:g} to {high:g}" for axis, (low, high) in draft.commands.items()]:
            advice = f"Keep velocity commands within {', '.join(trained)}."
            contract["observations"] = Commented(contract["observations"], advice)
        head: Tree = {"format": 1, "name": _policy_name(request.policy), "model": "policy.onnx"}
        robot = robot_tree(self._sources.body, draft, _model_reference(request.model, out))
        trees = {
            "robot": reduce(overridden, draft.robot, robot),
            "policy": head | contract | _model_keys(network),
        }
        sources = ", ".join(path.name for path in (request.policy, *request.config, request.model))
        files = {"policy.onnx": network.onnx} | draft.files
        origin = f"Imported from {sources}, read as {draft.origin}."
        for kind, tree in trees.items():
            heading = [f"yaml-language-server: $schema={kind}.schema.json", origin]
            files[f"{kind}.yaml"] = yaml_text.render(heading, tree).encode()
        comments = [(kind, e.comment) for kind, tree in trees.items() for e in yaml_text.comments_in(tree)]
        asked = [f"{kind}.yaml: {e.removeprefix(QUESTION)}" for kind, e in comments if e.startswith(QUESTION)]
        assumptions = sum(text.startswith(ASSUMED) for _, text in comments)
        warnings = [*draft.warnings, *self.misfit(draft)]
        return Imported(draft.origin, files, assumptions, asked, network.conversion_error, warnings)
