"""The usual mistakes in a contract, each as the change that would undo it."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sim2real_ros.policy.settings import ContractFile, Recurrent
from sim2real_ros.robot.joints import per_joint

_SIDES = {"left": "right", "l": "r", "fl": "fr", "rl": "rr", "hl": "hr", "bl": "br", "lf": "rf", "lh": "rh"}
_ENDS = {"front": "rear", "fore": "hind", "fl": "rl", "fr": "rr", "lf": "lh", "rf": "rh"}
_OTHER_ENDS = {"front": "back", "fl": "hl", "fr": "hr"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Remedy(NamedTuple):
    mistake: str
    change: str
    contract: ContractFile


def _counterparts(joints: Sequence[str], words: Mapping[str, str]) -> dict[str, str]:
    both_ways = dict(words) | {other: word for word, other in words.items()}
    by_lower_case = {joint.lower(): joint for joint in joints}
    swapped = {
        joint: _WORD.sub(lambda word: both_ways.get(word[0].lower(), word[0]), joint) for joint in joints
    }
    return {joint: by_lower_case.get(other.lower(), joint) for joint, other in swapped.items()}


def _joint_orders(joints: list[str], known: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, list[str]]]:
    sides = _counterparts(joints, _SIDES)
    yield "left and right legs are swapped", [sides[joint] for joint in joints]
    for ends in (_counterparts(joints, _ENDS), _counterparts(joints, _OTHER_ENDS)):
        yield "front and rear legs are swapped", [ends[joint] for joint in joints]
        yield "the legs are swapped crosswise", [ends[sides[joint]] for joint in joints]
    for name, order in known.items():
        listed = [joint for joint in order if joint in joints]
        yield f"the joint order is wrong: it should be {name}", listed
        yield (
            f"the joint order is wrong: it should be {name}, with sides swapped",
            [sides[joint] for joint in listed],
        )


def _renamed(value: Any, names: Mapping[str, str], in_mappings: bool) -> Any:
    if isinstance(value, list):
        return [
            names.get(item, item) if isinstance(item, str) else _renamed(item, names, in_mappings)
            for item in value
        ]
    if isinstance(value, dict):
        return {
            names.get(key, key) if in_mappings else key: _renamed(item, names, in_mappings)
            for key, item in value.items()
        }
    return value


def _joint_remedies(contract: ContractFile, known: Mapping[str, Sequence[str]]) -> Iterator[Remedy]:
    joints = contract.joints
    tree = msgspec.to_builtins(contract)
    for mistake, order in _joint_orders(joints, known):
        if sorted(order) == sorted(joints) and order != joints:
            names, change = dict(zip(joints, order, strict=True)), f"joints: [{', '.join(order)}]"
            yield Remedy(mistake, change, msgspec.convert(_renamed(tree, names, False), ContractFile))
            renamed = msgspec.convert(_renamed(tree, names, True), ContractFile)
            yield Remedy(mistake, f"{change}, and the same renaming where values are given by joint", renamed)


def _list_remedies(contract: ContractFile, known: Mapping[str, Sequence[str]]) -> Iterator[Remedy]:
    """Gains and poses that were copied from a file with another joint order."""
    joints = contract.joints
    for name, order in known.items():
        listed = [joint for joint in order if joint in joints]
        if len(listed) != len(joints) or listed == joints:
            continue

        def reread(value: Any, listed: list[str] = listed) -> Any:
            return dict(zip(listed, per_joint(value, joints, "", 0.0).tolist(), strict=True))

        group, *others = contract.actions
        given = {} if others else {"kp": group.kp, "kd": group.kd}
        if gains := {key: reread(value) for key, value in given.items() if isinstance(value, list | dict)}:
            mistake = f"the gains are listed in another order than the joints: {name}"
            yield Remedy(
                mistake,
                "give `kp` and `kd` by joint name",
                replace(contract, actions=[replace(group, **gains)]),
            )
        if not isinstance(contract.default_pose, float):
            fixed = replace(contract, default_pose=reread(contract.default_pose))
            yield Remedy(
                f"the default pose is listed in another order than the joints: {name}",
                "give `default_pose` by joint name",
                fixed,
            )


def _history_remedies(contract: ContractFile) -> Iterator[Remedy]:
    if contract.history_layout is None:
        return
    if isinstance(contract.history, list):
        turned, how = replace(contract, history=contract.history[::-1]), f"history: {contract.history[::-1]}"
    else:
        order: Any = "oldest_first" if contract.history_order == "newest_first" else "newest_first"
        turned, how = replace(contract, history_order=order), f"history_order: {order}"
    layout: Any = "term" if contract.history_layout == "frame" else "frame"
    yield Remedy("the history is reversed", how, turned)
    yield Remedy(
        f"the history is grouped by {contract.history_layout}",
        f"history_layout: {layout}",
        replace(contract, history_layout=layout),
    )
    yield Remedy(
        f"the history is reversed, and grouped by {contract.history_layout}",
        f"{how} and history_layout: {layout}",
        replace(turned, history_layout=layout),
    )


def _term_remedies(contract: ContractFile) -> Iterator[Remedy]:
    for index, term in enumerate(contract.observations):
        change: dict[str, Any]
        if term.term == "orientation":
            mistake, change = (
                "the quaternion order is wrong",
                {"order": "xyzw" if term.order == "wxyz" else "wxyz"},
            )
        elif term.term in ("linear_velocity", "angular_velocity"):
            mistake, change = (
                f"the velocity frame of {term.term} is wrong",
                {"frame": "body" if term.frame == "world" else "world"},
            )
        elif term.term == "joint_position":
            mistake, change = "joint positions have the wrong origin", {"relative": term.relative is False}
        else:
            continue
        terms = [
            replace(each, **change) if place == index else each
            for place, each in enumerate(contract.observations)
        ]
        ((key, value),) = change.items()
        yield Remedy(
            mistake,
            f"{key}: {str(value).lower()} in `observations[{index}]`",
            replace(contract, observations=terms),
        )


def _state_remedies(contract: ContractFile) -> Iterator[Remedy]:
    inputs = [pair.input for pair in contract.recurrent]
    for outputs in itertools.islice(
        itertools.permutations(pair.output for pair in contract.recurrent), 1, 24
    ):
        pairs = [Recurrent(input=given, output=taken) for given, taken in zip(inputs, outputs, strict=True)]
        listed = ", ".join(f"{{input: {pair.input}, output: {pair.output}}}" for pair in pairs)
        yield Remedy(
            "the recurrent state is miswired", f"recurrent: [{listed}]", replace(contract, recurrent=pairs)
        )


def _action_remedies(contract: ContractFile) -> Iterator[Remedy]:
    for index, group in enumerate(contract.actions):
        if group.type == "position":
            origin: Any = "default_pose" if group.relative_to in ("current_pose", "zero") else "current_pose"
            actions = [
                replace(each, relative_to=origin) if each is group else each for each in contract.actions
            ]
            yield Remedy(
                "actions are offsets from another pose",
                f"relative_to: {origin} in `actions[{index}]`",
                replace(contract, actions=actions),
            )


def remedies(contract: ContractFile, joint_orders: Mapping[str, Sequence[str]]) -> list[Remedy]:
    """`joint_orders` are the orders that tools use for this robot, by a name for people."""
    kinds: list[Callable[[ContractFile], Iterator[Remedy]]] = [
        _history_remedies,
        _state_remedies,
        lambda each: _joint_remedies(each, joint_orders),
        _term_remedies,
        lambda each: _list_remedies(each, joint_orders),
        _action_remedies,
    ]
    found: list[Remedy] = []
    for remedy in itertools.chain.from_iterable(kind(contract) for kind in kinds):
        if all(remedy.contract != other for other in [contract, *(each.contract for each in found)]):
            found.append(remedy)
    return found
