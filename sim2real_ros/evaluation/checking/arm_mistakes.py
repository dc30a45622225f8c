"""The usual mistakes in the contract of an arm or a hand, each as the change that would undo it."""

import itertools
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from sim2real_ros.evaluation.checking.mistakes import Remedy, renamed, times
from sim2real_ros.policy.settings import Action, ContractFile, Term
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import per_joint

_POSES = ("tool_pose", "goal_pose", "object_pose")
# With more joints or terms than this, only neighbours are swapped.
_FEW = 8


def _swaps(count: int) -> Iterator[tuple[int, int]]:
    return (
        each for each in itertools.combinations(range(count), 2) if count <= _FEW or each[1] - each[0] == 1
    )


def _swapped(items: list[Any], first: int, second: int) -> list[Any]:
    return [items[{first: second, second: first}.get(index, index)] for index in range(len(items))]


def _joint_remedies(contract: ContractFile, robot: Robot) -> Iterator[Remedy]:
    joints, tree = contract.joints, msgspec.to_builtins(contract)
    orders = [
        (f"{joints[a]} and {joints[b]} are swapped", _swapped(joints, a, b)) for a, b in _swaps(len(joints))
    ]
    for mistake, order in (*orders, ("the joint order is reversed", joints[::-1])):
        names, change = dict(zip(joints, order, strict=True)), f"joints: [{', '.join(order)}]"
        yield Remedy(mistake, change, msgspec.convert(renamed(tree, names, False), ContractFile))
    pose = per_joint(contract.default_pose, joints, "").tolist()
    start = dict(zip(robot.joints, robot.start_pose.tolist(), strict=True))
    if all(robot.posed) and any(
        abs(start[name] - each) > 1e-3 for name, each in zip(joints, pose, strict=True)
    ):
        fixed = replace(contract, default_pose={name: start[name] for name in joints})
        yield Remedy(
            "the default pose is wrong", f"the `start.pose` of {robot.path.name} as `default_pose`", fixed
        )


def _term_changes(term: Term, robot: Robot) -> Iterator[tuple[str, dict[str, Any]]]:
    name = term.term
    if (term.scale != 1 or term.offset != 0) and name != "camera":
        yield f"{name} has a scale or an offset that the training had not", {"scale": 1.0, "offset": 0.0}
    if term.clip:
        yield f"{name} is clipped, and was not in training", {"clip": None}
    if term.joints or term.zeroed:
        yield f"{name} reads other joints than the actions drive", {"joints": None, "zeroed": None}
    yield f"the sign of {name} is wrong", {"scale": times(term.scale, -1)}
    if name in ("joint_velocity", "joint_effort"):
        other = "joint_effort" if name == "joint_velocity" else "joint_velocity"
        yield f"{name} stands where the training had {other}", {"term": other}
    if name == "camera":
        yield (
            f"red and blue are exchanged in {term.camera or name}",
            {"channel_order": None if term.channel_order == "bgr" else "bgr"},
        )
    if name not in _POSES:
        return
    if term.order:
        yield (
            f"the quaternion order of {name} is wrong",
            {"order": "xyzw" if term.order == "wxyz" else "wxyz"},
        )
    for forms in (("columns", "rows", "last_rows"), ("rpy", "rotation_vector")):
        for form in forms if term.rotation in forms else ():
            yield f"the rotation of {name} has another form", {"rotation": form}
    frames = [
        {},
        *({key: "tool"} for key in ("minus", "seen_from") if robot.settings.arm and name != "tool_pose"),
    ]
    for frame in frames:
        yield f"{name} is in another frame", {"minus": None, "seen_from": None} | frame
    if name != "object_pose" and robot.settings.arm:
        other = "goal_pose" if name == "tool_pose" else "tool_pose"
        yield f"{name} stands where the training had {other}", {"term": other}


def _action_changes(group: Action) -> Iterator[tuple[str, dict[str, Any]]]:
    if group.type == "gripper":
        middle = 0.5 if group.threshold is None else group.threshold
        flipped = {
            "scale": times(group.scale, -1),
            "offset": 2 * middle - per_joint(group.offset, ["gripper"], "")[0].item(),
        }
        yield "the gripper opens where it should close", flipped
        return
    yield "the sign of the actions is wrong", {"scale": times(group.scale, -1)}
    if group.offset != 0:
        yield "the actions have an offset that the training had not", {"offset": 0.0}
    if any(
        each is not None for each in (group.action_min, group.action_max, group.target_min, group.target_max)
    ):
        keys = ("action_min", "action_max", "target_min", "target_max")
        yield "the actions are clipped more than in training", dict.fromkeys(keys)
    if isinstance(scale := group.scale, list | dict):
        sizes = {k: abs(e) for k, e in scale.items()} if isinstance(scale, dict) else list(map(abs, scale))
        yield "an action has the wrong sign", {"scale": sizes}
    for origin in (
        ("default_pose", "current_pose", "last_target", "zero") if group.type in ("position", "tool") else ()
    ):
        if origin != (group.relative_to or "default_pose"):
            yield "actions are offsets from another pose", {"relative_to": origin}
    if group.type == "tool":
        yield "the tool's steps are in another frame", {"frame": None if group.frame == "tool" else "tool"}
        for first, second in _swaps(len(axes := list(group.axes or ()))):
            yield (
                f"the axes {axes[first]} and {axes[second]} are swapped",
                {"axes": _swapped(axes, first, second)},
            )


def _written(changes: dict[str, Any]) -> str:
    given = [
        f"{key}: {msgspec.json.encode(e).decode()}".replace('"', "")
        for key, e in changes.items()
        if e is not None
    ]
    return ", ".join(given or [f"no `{key}`" for key in changes])


def arm_remedies(contract: ContractFile, robot: Robot) -> Iterator[Remedy]:
    yield from _joint_remedies(contract, robot)
    for key, changes_of in (
        ("observations", lambda e: _term_changes(e, robot)),
        ("actions", _action_changes),
    ):
        entries = getattr(contract, key)
        for index, entry in enumerate(entries):
            for mistake, changes in changes_of(entry):
                fixed = [*entries[:index], replace(entry, **changes), *entries[index + 1 :]]
                yield Remedy(
                    mistake, f"{_written(changes)} in `{key}[{index}]`", replace(contract, **{key: fixed})
                )
    terms = contract.observations
    for first, second in itertools.combinations(dict.fromkeys(filter(None, (e.camera for e in terms))), 2):
        names = {first: second, second: first}
        fixed = [replace(each, camera=names.get(each.camera or "", each.camera)) for each in terms]
        change = f"`camera: {first}` and `camera: {second}` in each other's place"
        yield Remedy(
            f"the cameras {first} and {second} are swapped", change, replace(contract, observations=fixed)
        )
    if len(cameras := [each for each in terms if each.term == "camera"]) > 1:
        channels = None if cameras[0].channel_order == "bgr" else "bgr"
        fixed = [replace(each, channel_order=channels) if each in cameras else each for each in terms]
        change = f"`channel_order: {channels or 'rgb'}` in each `camera` term"
        yield Remedy("red and blue are exchanged", change, replace(contract, observations=fixed))
    orders = [_swapped(terms, *each) for each in _swaps(len(terms))]
    for source, place in itertools.permutations(range(len(terms) * (len(terms) <= _FEW)), 2):
        rest = terms[:source] + terms[source + 1 :]
        orders.append([*rest[:place], terms[source], *rest[place:]])
    for order in orders:
        change = f"`observations` in the order {', '.join(each.term for each in order)}"
        yield Remedy("the terms are in another order", change, replace(contract, observations=order))
    for factor, size in ((0.1, "large"), (4.0, "small"), (10.0, "small")):
        actions = [
            e if e.type == "gripper" else replace(e, scale=times(e.scale, factor)) for e in contract.actions
        ]
        change = f"{factor:g} times the `scale` in `actions`"
        yield Remedy(f"the action scale is too {size}", change, replace(contract, actions=actions), False)
