"""The usual mistakes in a contract, each as the change that would undo it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sim2real_ros.importing.joint_orders import JointOrder, counterparts
from sim2real_ros.policy.settings import ContractFile, Recurrent
from sim2real_ros.robot.joints import PerJoint, per_joint

_ENDS = {"front": "rear", "fore": "hind", "fl": "rl", "fr": "rr", "lf": "lh", "rf": "rh"}
_OTHER_ENDS = {"front": "back", "fl": "hl", "fr": "hr"}
# Besides 1, the scales that legged_gym gave these terms, and most projects since.
_USUAL_SCALES = {"angular_velocity": 0.25, "joint_velocity": 0.05, "linear_velocity": 2.0}


class Remedy(NamedTuple):
    mistake: str
    change: str
    contract: ContractFile
    # Not so for a scale, since one near the training's works too.
    is_exact: bool = True

    @property
    def name(self) -> str:
        return f"{self.mistake}: {self.change}"


def _joint_orders(joints: list[str], known: Sequence[JointOrder]) -> Iterator[tuple[str, list[str]]]:
    sides = counterparts(joints)
    yield "left and right legs are swapped", [sides[joint] for joint in joints]
    for ends in (counterparts(joints, _ENDS), counterparts(joints, _OTHER_ENDS)):
        yield "front and rear legs are swapped", [ends[joint] for joint in joints]
        yield "the legs are swapped crosswise", [ends[sides[joint]] for joint in joints]
    for order, name, _ in known:
        listed = [joint for joint in order if joint in joints]
        yield f"the joint order is wrong: it should be {name}", listed
        yield f"the joint order is wrong: it should be {name}, sides swapped", [sides[e] for e in listed]


def renamed(value: Any, names: Mapping[str, str], in_mappings: bool) -> Any:
    if isinstance(value, list):
        return [names.get(e, e) if isinstance(e, str) else renamed(e, names, in_mappings) for e in value]
    if isinstance(value, dict):
        keys = names if in_mappings else {}
        return {keys.get(key, key): renamed(item, names, in_mappings) for key, item in value.items()}
    return value


def _joint_remedies(contract: ContractFile, known: Sequence[JointOrder]) -> Iterator[Remedy]:
    joints = contract.joints
    tree = msgspec.to_builtins(contract)
    for mistake, order in _joint_orders(joints, known):
        if sorted(order) == sorted(joints) and order != joints:
            names, change = dict(zip(joints, order, strict=True)), f"joints: [{', '.join(order)}]"
            yield Remedy(mistake, change, msgspec.convert(renamed(tree, names, False), ContractFile))
            both = msgspec.convert(renamed(tree, names, True), ContractFile)
            yield Remedy(mistake, f"{change}, and the same renaming where values are given by joint", both)


def _list_remedies(contract: ContractFile, known: Sequence[JointOrder]) -> Iterator[Remedy]:
    """Gains and poses that were copied from a file with another joint order."""
    joints = contract.joints
    for order, name, _ in known:
        listed = [joint for joint in order if joint in joints]
        if len(listed) != len(joints) or listed == joints:
            continue

        def reread(value: Any, listed: list[str] = listed) -> Any:
            return dict(zip(listed, per_joint(value, joints, "", 0.0).tolist(), strict=True))

        group, *others = contract.actions
        given = {} if others else {"kp": group.kp, "kd": group.kd}
        if gains := {key: reread(value) for key, value in given.items() if isinstance(value, list | dict)}:
            mistake = f"the gains are listed in another order than the joints: {name}"
            fixed = replace(contract, actions=[replace(group, **gains)])
            yield Remedy(mistake, "give `kp` and `kd` by joint name", fixed)
        if not isinstance(contract.default_pose, float):
            fixed = replace(contract, default_pose=reread(contract.default_pose))
            mistake = f"the default pose is listed in another order than the joints: {name}"
            yield Remedy(mistake, "give `default_pose` by joint name", fixed)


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
    grouped, regroup = f"grouped by {contract.history_layout}", f"history_layout: {layout}"
    yield Remedy(f"the history is {grouped}", regroup, replace(contract, history_layout=layout))
    both = replace(turned, history_layout=layout)
    yield Remedy(f"the history is reversed, and {grouped}", f"{how} and {regroup}", both)


def _term_remedies(contract: ContractFile) -> Iterator[Remedy]:
    for index, term in enumerate(contract.observations):
        value: Any
        if term.term == "orientation":
            mistake = "the quaternion order is wrong"
            key, value = "order", "xyzw" if term.order == "wxyz" else "wxyz"
        elif term.term in ("linear_velocity", "angular_velocity"):
            mistake = f"the velocity frame of {term.term} is wrong"
            key, value = "frame", "body" if term.frame == "world" else "world"
        elif term.term == "joint_position":
            mistake, key, value = "joint positions have the wrong origin", "relative", term.relative is False
        else:
            continue
        terms = list(contract.observations)
        terms[index] = replace(term, **{key: value})
        change = f"{key}: {str(value).lower()} in `observations[{index}]`"
        yield Remedy(mistake, change, replace(contract, observations=terms))


def times(scale: PerJoint, factor: float) -> PerJoint:
    if isinstance(scale, dict):
        return {name: value * factor for name, value in scale.items()}
    return [value * factor for value in scale] if isinstance(scale, list) else scale * factor


def _scale_remedies(contract: ContractFile) -> Iterator[Remedy]:
    for index, term in enumerate(contract.observations):
        options = []
        if term.term in ("gravity", "angular_velocity", "height_scan"):
            options.append((f"the sign of {term.term} is wrong", times(term.scale, -1), True))
        if usual := _USUAL_SCALES.get(term.term):
            options.append((f"the scale of {term.term} is wrong", usual if term.scale == 1 else 1.0, False))
        for mistake, scale, is_exact in options:
            terms = list(contract.observations)
            terms[index] = replace(term, scale=scale)
            change = f"scale: {scale} in `observations[{index}]`"
            yield Remedy(mistake, change, replace(contract, observations=terms), is_exact)
    for factor, size, how in (
        (0.5, "large", "half"),
        (0.25, "large", "a quarter of"),
        (2.0, "small", "twice"),
    ):
        actions = [
            e if e.type == "gripper" else replace(e, scale=times(e.scale, factor)) for e in contract.actions
        ]
        change = f"{how} the `scale` in `actions`"
        yield Remedy(f"the action scale is too {size}", change, replace(contract, actions=actions), False)


def _gain_remedies(contract: ContractFile) -> Iterator[Remedy]:
    """A wrong kp looks much like a wrong action scale, so both are tried."""
    for factor, how in ((0.5, "half"), (0.25, "a quarter of"), (2.0, "twice"), (4.0, "four times")):
        actions = [replace(group, kp=group.kp and times(group.kp, factor)) for group in contract.actions]
        mistake = f"the joints are too {'stiff' if factor < 1 else 'soft'}"
        yield Remedy(mistake, f"{how} the `kp` in `actions`", replace(contract, actions=actions), False)


def _order_remedies(contract: ContractFile) -> Iterator[Remedy]:
    """Projects differ in where the command stands, and in whether gravity comes before the gyro."""
    terms, names = contract.observations, [term.term for term in contract.observations]
    orders = []
    if "command" in names:
        rest = [index for index, name in enumerate(names) if name != "command"]
        after = [place + 1 for place, index in enumerate(rest) if names[index] in ("gravity", "last_action")]
        moved = [index for index in range(len(names)) if index not in rest]
        orders += [rest[:place] + moved + rest[place:] for place in (0, *after)]
    if {"gravity", "angular_velocity"} <= set(names):
        first, second = names.index("gravity"), names.index("angular_velocity")
        orders.append([{first: second, second: first}.get(index, index) for index in range(len(names))])
    for order in orders:
        change = f"`observations` in the order {', '.join(names[index] for index in order)}"
        reordered = replace(contract, observations=[terms[index] for index in order])
        yield Remedy("the terms are in another order", change, reordered)


def _state_remedies(contract: ContractFile) -> Iterator[Remedy]:
    inputs = [pair.input for pair in contract.recurrent]
    orders = itertools.permutations(pair.output for pair in contract.recurrent)
    for outputs in itertools.islice(orders, 1, 24):
        pairs = [Recurrent(input=given, output=taken) for given, taken in zip(inputs, outputs, strict=True)]
        listed = ", ".join(f"{{input: {pair.input}, output: {pair.output}}}" for pair in pairs)
        fixed = replace(contract, recurrent=pairs)
        yield Remedy("the recurrent state is miswired", f"recurrent: [{listed}]", fixed)


def _action_remedies(contract: ContractFile) -> Iterator[Remedy]:
    for index, group in enumerate(contract.actions):
        if group.type == "position":
            origin: Any = "default_pose" if group.relative_to in ("current_pose", "zero") else "current_pose"
            actions = list(contract.actions)
            actions[index] = replace(group, relative_to=origin)
            change = f"relative_to: {origin} in `actions[{index}]`"
            yield Remedy("actions are offsets from another pose", change, replace(contract, actions=actions))


def _clip_remedies(contract: ContractFile, known: Sequence[JointOrder]) -> Iterator[Remedy]:
    if (motion := contract.motion) is None:
        return
    changes: list[tuple[str, str, Any]] = [
        (f"the clip's joints are in {name}", "joints", listed)
        for order, name, _ in known
        if len(listed := [joint for joint in order if joint in (motion.joints or ())]) > 1
    ]
    other = "xyzw" if motion.quaternion_order in (None, "wxyz") else "wxyz"
    changes.append(("the clip's quaternion order is wrong", "quaternion_order", other))
    changes.append(("the tracker cannot follow the lead-in", "lead_in", 0.0))
    if motion.standing is None:
        rest = "default_pose" if motion.holds_last_frame else "last_frame"
        changes.append(("the tracker cannot hold the pose after the clip", "rest", rest))
    for mistake, key, value in changes:
        change = f"{key}: [{', '.join(value)}]" if isinstance(value, list) else f"{key}: {value}"
        yield Remedy(
            mistake, f"{change} in `motion`", replace(contract, motion=replace(motion, **{key: value}))
        )


def remedies(
    contract: ContractFile, joint_orders: Sequence[JointOrder], first: Iterable[Remedy] = ()
) -> list[Remedy]:
    """`joint_orders` are the orders that tools use for this robot. Of equal changes, the `first` stay."""
    found: list[Remedy] = []
    for remedy in itertools.chain(
        first,
        _clip_remedies(contract, joint_orders),
        _history_remedies(contract),
        _state_remedies(contract),
        _joint_remedies(contract, joint_orders),
        _term_remedies(contract),
        _list_remedies(contract, joint_orders),
        _action_remedies(contract),
        _order_remedies(contract),
        _scale_remedies(contract),
        _gain_remedies(contract),
    ):
        if all(remedy.contract != other for other in [contract, *(each.contract for each in found)]):
            found.append(remedy)
    return found
