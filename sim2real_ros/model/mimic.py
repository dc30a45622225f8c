"""Joints that follow another joint, read alike from URDF and SDF."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import MOVABLE, by_name, number


class Mimic(NamedTuple):
    """The joint's position is `multiplier` times that of `leader`, plus `offset`."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


def resolved(mimics: Mapping[str, Mimic], path: Path) -> dict[str, Mimic]:
    """With each chain followed to the joint at its head."""
    heads = {}
    for name in mimics:
        mimic = mimics[name]
        for _ in mimics:
            if (above := mimics.get(mimic.leader)) is not None:
                offset = mimic.multiplier * above.offset + mimic.offset
                mimic = Mimic(above.leader, mimic.multiplier * above.multiplier, offset)
        if mimic.leader in mimics:
            raise InputError(
                f"{path}: the mimic joint `{name}` follows a circle of joints. Let one of them lead."
            )
        heads[name] = mimic
    return heads


def _stated(joint: Element, element: Element, path: Path) -> Mimic:
    try:
        multiplier, offset = number(element, "multiplier", 1.0), number(element, "offset")
        offset -= multiplier * number(element, "reference")
        if not math.isfinite(multiplier + offset):
            raise ValueError("it is not finite")
    except (ValueError, IndexError) as error:
        problem = f"the mimic joint `{joint.get('name')}` has a bad number ({error})"
        raise InputError(f"{path}: {problem}. Correct it.") from error
    return Mimic(element.get("joint", ""), multiplier, offset)


def adopt_mimics_of_control(root: Element) -> None:
    """Up to Humble, ros2_control had its own way to say it, and some URDFs use only that."""
    joints = by_name(root, "joint")
    for stated in root.findall("ros2_control/joint"):
        given = {each.get("name"): (each.text or "").strip() for each in stated.findall("param")}
        joint = joints.get(stated.get("name"))
        if given.get("mimic") in joints and joint is not None and joint.find("mimic") is None:
            numbers: dict[str, str] = {key: given[key] for key in ("multiplier", "offset") if key in given}
            SubElement(joint, "mimic", numbers, joint=given["mimic"])


def mimics_in(model: Element, path: Path) -> dict[str, Mimic]:
    """By the name of the joint that follows. No leader is itself a mimic joint."""
    movable = {each.get("name", ""): each for each in model.findall("joint") if each.get("type") in MOVABLE}
    elements = {name: joint.find(".//mimic") for name, joint in movable.items()}
    mimics = {name: _stated(movable[name], each, path) for name, each in elements.items() if each is not None}
    for name, mimic in mimics.items():
        if mimic.leader not in movable:
            problem = f"the mimic joint `{name}` follows `{mimic.leader}`, which is no movable joint"
            raise InputError(f"{path}: {problem}. {suggest(mimic.leader, list(movable))}")
    return resolved(mimics, path)


def write_mimic(joint: Element, mimic: Mimic) -> None:
    """In SDF's form."""
    element = SubElement(child(joint, "axis"), "mimic", joint=mimic.leader)
    for key, value in (("multiplier", mimic.multiplier), ("offset", mimic.offset), ("reference", 0.0)):
        child(element, key).text = repr(value)
