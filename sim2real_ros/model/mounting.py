"""Whether a model is bolted down, and how to make it so or set it free."""

from pathlib import Path
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import MOVABLE, by_name, is_true, joint_end, root_link
from sim2real_ros.robot.simulation_settings import Base

_BOLT = "sim2real_bolt"


def _to_world(model: Element) -> list[Element]:
    return [joint for joint in model.findall("joint") if joint_end(joint, "parent") == "world"]


def _static_marks(model: Element) -> list[tuple[Element, Element]]:
    owners = [model, *(each for each in model.findall("gazebo") if not each.get("reference"))]
    marks = [(owner, mark) for owner in owners for mark in owner.findall("static")]
    bolts = [
        (owner, joint) for owner in owners[1:] for joint in _to_world(owner) if joint.get("type") == "fixed"
    ]
    return [(owner, mark) for owner, mark in marks if is_true(mark.text)] + bolts


def stated_base(model: Element) -> Base | None:
    """What a URDF or SDF says. Most say nothing, for an arm as for a dog."""
    if model.find("joint[@type='floating']") is not None:
        return "free"
    return "fixed" if _to_world(model) or _static_marks(model) else None


def is_bolted(model: Element) -> bool:
    return bool(_to_world(model))


def _bolt(model: Element) -> None:
    link, joint = root_link(model).get("name", ""), SubElement(model, "joint", name=_BOLT, type="fixed")
    for side, name in (("parent", "world"), ("child", link)):
        if model.tag == "robot":
            child(joint, side).set("link", name)
        else:
            child(joint, side).text = name
    if model.tag == "robot" and "world" not in by_name(model, "link"):
        SubElement(model, "link", name="world")


def _set_free(model: Element, path: Path) -> None:
    joints = _to_world(model)
    if len(joints) > 1 or any(joint.get("type") in MOVABLE for joint in joints):
        names = ", ".join(f"`{joint.get('name')}`" for joint in joints)
        problem = f"{path} hangs from the world by {names}, so no one link can be a free base"
        raise InputError(f"{problem}. Keep the base fixed, or give the model a base link.")
    for element in [*joints, *model.findall("link[@name='world']")]:
        model.remove(element)


def mount(model: Element, base: Base | None, path: Path) -> None:
    """With no `base`, a model that says nothing stays free. Nothing in a static model could move."""
    for owner, mark in _static_marks(model):
        owner.remove(mark)
        base = base or "fixed"
    if base == "fixed" and not is_bolted(model):
        if model.find("link") is None:
            raise InputError(
                f"{path} has links only in nested models. Add a fixed joint from `world` to one."
            )
        _bolt(model)
    elif base == "free":
        _set_free(model, path)
