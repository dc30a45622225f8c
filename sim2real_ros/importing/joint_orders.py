"""The orders in which simulators and drivers number a robot's joints."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body import Body

MODEL, ISAAC = "model", "isaac"
_SIDES = {"left": "right", "l": "r", "fl": "fr", "rl": "rr", "hl": "hr", "bl": "br", "lf": "rf", "lh": "rh"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class JointOrder(NamedTuple):
    joints: list[str]
    # For people, such as "Isaac's order".
    title: str
    # The short value of `--joint-order` that selects it, if there is one.
    keyword: str = ""

    @property
    def flag(self) -> str:
        return f"--joint-order {self.keyword or ','.join(self.joints)}"


def counterparts(joints: Sequence[str], words: Mapping[str, str] = _SIDES) -> dict[str, str]:
    """Each joint's twin with those words exchanged in its name, or else the joint itself."""
    both_ways = dict(words) | {other: word for word, other in words.items()}
    by_lower_case = {joint.lower(): joint for joint in joints}
    swapped = {e: _WORD.sub(lambda word: both_ways.get(word[0].lower(), word[0]), e) for e in joints}
    return {joint: by_lower_case.get(other.lower(), joint) for joint, other in swapped.items()}


def model_order(body: Body) -> JointOrder:
    return JointOrder(body.depth_first(), "the model's order, limb by limb", MODEL)


def isaac_order(body: Body) -> JointOrder:
    return JointOrder(body.breadth_first(), "Isaac's order, level by level", ISAAC)


def distinct(orders: Iterable[JointOrder]) -> list[JointOrder]:
    """Of equal orders, the first."""
    found: dict[tuple[str, ...], JointOrder] = {}
    for order in orders:
        found.setdefault(tuple(order.joints), order)
    return list(found.values())


def plausible_orders(body: Body, *likeliest: JointOrder) -> list[JointOrder]:
    limbs, sides = body.depth_first(), counterparts(list(body.joints))
    chains = {name: body.joints_above(joint.child) for name, joint in body.joints.items()}
    others = [
        JointOrder(sorted(limbs, key=lambda name: chains[name]), "limb by limb, with the limbs by name"),
        JointOrder(sorted(limbs, key=lambda name: len(chains[name])), "level by level, as in the model"),
        JointOrder([sides[name] for name in limbs], "limb by limb, with left and right exchanged"),
        JointOrder(
            list(body.mjcf.actuators if body.mjcf else ()) or limbs, "the order of the model's actuators"
        ),
        JointOrder(list(body.joints), "the order of the model's lines"),
    ]
    orders = [*likeliest, model_order(body), isaac_order(body), *others]
    return distinct(order for order in orders if sorted(order.joints) == sorted(limbs))


def names_in(text: str) -> list[str]:
    return [name for name in re.split(r"[\s,\[\]'\"]+", text) if name]


def stated_order(text: str, body: Body) -> JointOrder:
    """Reads `--joint-order`. Joints that it leaves out follow in the model's order."""
    for order in (model_order(body), isaac_order(body)):
        if text.strip().lower() == order.keyword:
            return order
    names = names_in(text)
    if not names or (len(names) == 1 and names[0] not in body.joints):
        fix = f"Write {MODEL}, {ISAAC}, or the joints' names with commas between them."
        raise InputError(f"--joint-order is `{text}`. {fix}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--joint-order names `{repeated[0]}` twice. List each joint once.")
    body.require(names, "--joint-order")
    return JointOrder(names + [name for name in body.depth_first() if name not in names], "this order")
