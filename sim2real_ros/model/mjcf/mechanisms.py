"""An MJCF robot's couplings and motors. What is neither a mimic joint nor a motor on a joint is refused."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sim2real_ros.model.mimic import Mimic, resolved
from sim2real_ros.model.mjcf.tree import BALL, ON_JOINT, Tree

_FIXED_GAIN, _AFFINE_BIAS = 0, 1
_CONNECT, _WELD, _JOINT, _TENDON = range(4)
_TREE_ONLY = "Give a model whose links form a tree, in which joints may follow others by <equality><joint>."


class Actuator(NamedTuple):
    """What all the actuators of one joint add up to, at the joint."""

    # Of a position or velocity servo. Both are 0 for a motor that takes torques.
    kp: float
    kd: float
    # The largest torque or force, or infinity.
    effort: float
    # The position, velocity or torque that a control of 1 asks for.
    scale: float
    control_range: tuple[float, float] | None


def _bodies_of_equality(tree: Tree, index: int) -> set[int]:
    model, ends = tree.model, [tree.model.eq_obj1id[index], tree.model.eq_obj2id[index]]
    if model.eq_type[index] == _JOINT:
        return {model.jnt_bodyid[end] for end in ends if end >= 0}
    if model.eq_type[index] in (_CONNECT, _WELD):
        by_site = model.eq_objtype[index] == tree.mujoco.mjtObj.mjOBJ_SITE
        return {model.site_bodyid[end] if by_site else end for end in ends}
    return set(tree.bodies)


def _linear_relation(tree: Tree, index: int) -> tuple[int, int, float, float]:
    """The first joint is the second times a multiplier, plus an offset."""
    model, name = tree.model, tree.model.eq(index).name
    first, second, kind = int(model.eq_obj1id[index]), int(model.eq_obj2id[index]), model.eq_type[index]
    if kind in (_CONNECT, _WELD):
        ends = " and ".join(f"`{tree.name(body)}`" for body in sorted(_bodies_of_equality(tree, index)))
        what = f"a closed loop: the <{'weld' if kind == _WELD else 'connect'}> between {ends}"
        raise tree.refusal(what, _TREE_ONLY)
    if kind != _JOINT:
        raise tree.refusal(f"the tendon equality `{name or index}`", _TREE_ONLY)
    offset, multiplier, *higher = model.eq_data[index, :5].tolist()
    if second < 0 or any(higher) or not multiplier:
        what = f"an equality that locks `{tree.joint_name(first)}`, or moves it by a polynomial"
        raise tree.refusal(what, "Make it linear in another joint, or remove it.")
    rest, others_rest = model.qpos0[model.jnt_qposadr[[first, second]]].tolist()
    return first, second, multiplier, offset + rest - multiplier * others_rest


def mimics_of(tree: Tree) -> dict[str, Mimic]:
    """An equality has no direction, so the joint with a motor leads."""
    model, relations = tree.model, []
    for index in range(model.neq):
        if model.eq_active0[index] and _bodies_of_equality(tree, index) & set(tree.bodies):
            relations.append(_linear_relation(tree, index))
    driven = [joint for each in tree.actuators() for joint in tree.driven_by(each)]
    mimics: dict[str, Mimic] = {}
    placed: set[int] = set()
    followers = {first for first, *_ in relations}
    for leader in [*driven, *sorted(tree.joints, key=followers.__contains__)]:
        reached = [] if leader in placed else [leader]
        for joint in reached:
            placed.add(joint)
            for relation in [each for each in relations if joint in each[:2]]:
                relations.remove(relation)
                first, second, multiplier, offset = relation
                if joint == first:
                    first, multiplier, offset = second, 1 / multiplier, -offset / multiplier
                if first in reached or first not in tree.joints:
                    what = f"an equality that ties `{tree.joint_name(first)}` twice, or to the scene"
                    raise tree.refusal(what, "Remove it.")
                mimics[tree.joint_name(first)] = Mimic(tree.joint_name(joint), multiplier, offset)
                reached.append(first)
    return resolved(mimics, tree.path)


def check_mechanisms(tree: Tree) -> None:
    model = tree.model
    for joint in tree.joints:
        if model.jnt_type[joint] == BALL:
            raise tree.refusal(f"the ball joint `{tree.joint_name(joint)}`", "Write it as three hinges.")
        curved = ("jnt_stiffnesspoly", joint), ("dof_dampingpoly", model.jnt_dofadr[joint])
        if any(tree.value(*each) for each in curved):
            what = f"a polynomial stiffness or damping on `{tree.joint_name(joint)}`"
            raise tree.refusal(what, "Give it one number.")
    for index in (each for each in tree.actuators() if tree.value("actuator_dampingpoly", each)):
        what = f"a polynomial damping on the actuator `{model.actuator(index).name or index}`"
        raise tree.refusal(what, "Give it one number.")
    for tendon in range(model.ntendon):
        joints = tree.tendon_joints(tendon)
        values = ("limited", "stiffness", "damping", "frictionloss", "armature")
        acts = any(tree.value(f"tendon_{key}", tendon) for key in (*values, "stiffnesspoly", "dampingpoly"))
        if acts and (not joints or joints.keys() & set(tree.joints)):
            what = f"the tendon `{model.tendon(tendon).name or tendon}` with a limit, spring or friction"
            raise tree.refusal(what, "Put these on the joints.")


def _joint_and_gear(tree: Tree, index: int, mimics: Mapping[str, Mimic]) -> tuple[str, float]:
    model, gears = tree.model, dict[str, float]()
    for joint, share in tree.driven_by(index).items():
        leader, multiplier, _ = mimics.get(name := tree.joint_name(joint), Mimic(name))
        gears[leader] = gears.get(leader, 0.0) + share * multiplier * float(model.actuator_gear[index, 0])
    on_base = model.actuator_trntype[index] == ON_JOINT and model.actuator_trnid[index, 0] not in tree.joints
    if len(gears) != 1 or on_base or not all(gears.values()):
        through = "a tendon over several joints" if len(gears) > 1 else "something other than a joint"
        what = f"the actuator `{model.actuator(index).name or index}`, which acts through {through}"
        raise tree.refusal(
            what, "Give each joint a motor of its own, or tie the joints by <equality><joint>."
        )
    return gears.popitem()


def _actuator(tree: Tree, index: int, gear: float) -> Actuator:
    model = tree.model
    if (
        model.actuator_gaintype[index] > 1
        or model.actuator_biastype[index] > 1
        or model.actuator_plugin[index] >= 0
    ):
        what = f"the muscle or plugin actuator `{model.actuator(index).name or index}`"
        raise tree.refusal(what, "Replace it by a <motor> or a <position>.")
    gain, biased = float(model.actuator_gainprm[index, 0]), model.actuator_biastype[index] == _AFFINE_BIAS
    kp, kd = (abs(each) * biased for each in model.actuator_biasprm[index, 1:3].tolist())
    lowest, highest = model.actuator_ctrlrange[index].tolist()
    bounded, force = bool(model.actuator_ctrllimited[index]), math.inf
    if bounded and not biased and model.actuator_gaintype[index] == _FIXED_GAIN:
        force = abs(gain) * max(-lowest, highest)
    if model.actuator_forcelimited[index]:
        force = min(force, float(abs(model.actuator_forcerange[index]).max()))
    scale = gain / (kp or kd) / gear if kp or kd else gain * gear
    limits = (lowest, highest) if bounded else None
    return Actuator(float(kp * gear**2), float(kd * gear**2), force * abs(gear), scale, limits)


def added_by_actuators(tree: Tree, mimics: Mapping[str, Mimic], joint: str, key: str) -> float:
    """The `armature` or `damping` that the joint gets from its actuators, through their gears."""
    values = {each: value for each in tree.actuators() if (value := tree.value(f"actuator_{key}", each))}
    gears = {each: _joint_and_gear(tree, each, mimics) for each in values}
    return sum(values[each] * gear**2 for each, (name, gear) in gears.items() if name == joint)


def actuators_of(tree: Tree, mimics: dict[str, Mimic]) -> dict[str, Actuator]:
    """By joint, in the order of the controls."""
    actuators: dict[str, Actuator] = {}
    for index in tree.actuators():
        joint, gear = _joint_and_gear(tree, index, mimics)
        new = _actuator(tree, index, gear)
        if old := actuators.get(joint):
            new = old._replace(kp=old.kp + new.kp, kd=old.kd + new.kd, effort=old.effort + new.effort)
        actuators[joint] = new
    return actuators
