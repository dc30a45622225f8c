"""Repairs what other simulators accept in a URDF, and Gazebo does not."""

import contextlib
from collections.abc import Iterator

import numpy as np

from sim2real_ros.files.xml_tree import Element, remove_all
from sim2real_ros.model.frames import (
    INERTIA_KEYS,
    LEAST_INERTIA,
    LEAST_MASS,
    by_name,
    inertial_of,
    is_true,
    joint_end,
    write_inertial,
)


def gazebo_text(extension: Element, path: str) -> str:
    """In a <gazebo> tag, a value is a text or an attribute."""
    element = extension.find(path)
    return "" if element is None else (element.get("value") or element.text or "").strip()


def gazebo_number(robot: Element, name: str, *paths: str) -> float | None:
    """What the <gazebo> tags say of a link or a joint. The last one counts."""
    extensions = [each for each in robot.findall("gazebo") if each.get("reference") == name]
    stated = [text for each in extensions for path in paths if (text := gazebo_text(each, path))]
    return float(stated[-1]) if stated else None


def _drop_floating_root(robot: Element) -> None:
    """MuJoCo wants a joint that frees the base from the world. In Gazebo a base is free without one."""
    for joint in robot.findall("joint[@type='floating']"):
        parents = {parent.get("link") for parent in joint.findall("parent")}
        for link in robot.findall("link"):
            if link.get("name") in parents and link.find("inertial") is None:
                robot.remove(link)
                robot.remove(joint)


def _rename_links(robot: Element) -> None:
    """In SDF a link and a joint cannot share a name. Joints keep theirs, as users refer to them."""
    shared = by_name(robot, "link").keys() & by_name(robot, "joint").keys()
    places = (("link", "name"), ("joint/parent", "link"), ("joint/child", "link"), ("gazebo", "reference"))
    for path, attribute in places:
        for element in robot.findall(path):
            if element.get(attribute) in shared:
                element.set(attribute, f"{element.get(attribute)}_body")


def _drop_empty_shapes(link: Element) -> None:
    """Gazebo would put a shape of a metre in the place of one of no size."""
    for collision in link.findall("collision"):
        shapes = collision.findall("geometry/*")
        sizes = [shape.get(key, "1") for shape in shapes for key in ("radius", "length", "size")]
        if any(float(size) <= 0 for size in " ".join(sizes).split()):
            link.remove(collision)


def _made_possible(tensor: Element) -> bool:
    """No real body has a moment above the sum of the other two."""
    keys = np.ravel(INERTIA_KEYS).tolist()
    moments, axes = np.linalg.eigh(np.reshape([float(tensor.get(key, 0)) for key in keys], (3, 3)))
    if not moments[2] > 0 or (moments[0] > 0 and moments[0] + moments[1] >= moments[2]):
        return False
    moments = np.maximum(moments, 1e-3 * moments[2])
    moments[:2] += max(0.0, 1.001 * moments[2] - moments[0] - moments[1]) / 2
    for key, value in zip(keys, (axes @ np.diag(moments) @ axes.T).ravel().tolist(), strict=True):
        tensor.set(key, repr(value))
    return True


def weigh_massless_links(robot: Element) -> None:
    """Gazebo drops a link with no mass that a joint moves, as in a gimbal, and all that hangs from it."""
    links, joints = by_name(robot, "link"), robot.findall("joint")
    above = {joint_end(joint, "child"): joint for joint in joints}

    def moved_as(name: str) -> list[str]:
        """The first link of each rigid part, from this link's up to the root's."""
        parts: list[str] = []
        for _ in links:
            if name not in above or joint_end(above[name], "parent") == "world":
                return [*parts, name]
            parts += [name] * (above[name].get("type") != "fixed")
            name = joint_end(above[name], "parent")
        return parts or [name]

    with contextlib.suppress(ValueError, IndexError, TypeError):
        # Gazebo divides by the mass when it merges two links that have none.
        for link in (e for e in links.values() if e.find("inertial") is not None and not inertial_of(e)[0]):
            remove_all(link, "inertial")
        heavy = [moved_as(name or "") for name, link in links.items() if inertial_of(link)[0] > 0]
        mimics = [moved_as(name) for name, joint in above.items() if joint.find("mimic") is not None]
        needed = {part for parts in heavy + mimics for part in parts} - {parts[0] for parts in heavy}
        for name in (needed & links.keys()) - {"world"}:
            write_inertial(links[name], LEAST_MASS, np.zeros(3), LEAST_INERTIA * np.eye(3), in_urdf=True)


def drop_gravity_switches(robot: Element) -> Iterator[str]:
    """Yields the links that they would make weightless. Gazebo's converter loses them."""
    for extension in robot.findall("gazebo[@reference]"):
        off, on = (gazebo_text(extension, tag) for tag in ("turnGravityOff", "gravity"))
        if is_true(off) or (on and not is_true(on)):
            yield extension.get("reference", "")
        remove_all(extension, "turnGravityOff", "gravity")


def repair_urdf(robot: Element) -> Iterator[str]:
    """Yields the links whose inertia was changed."""
    _drop_floating_root(robot)
    _rename_links(robot)
    for link in robot.findall("link"):
        # A bad number is left for the reader of the model, which names it.
        with contextlib.suppress(ValueError):
            _drop_empty_shapes(link)
            if any(map(_made_possible, link.findall("inertial/inertia"))):
                yield link.get("name", "")
