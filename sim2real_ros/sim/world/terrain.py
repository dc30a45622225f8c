"""The perturbations that change the world: its layout, its floor and its lights."""

import cmath
import math
from fnmatch import fnmatchcase
from xml.etree.ElementTree import SubElement

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import numbers, written
from sim2real_ros.robot import rotations
from sim2real_ros.sim.scenario.perturbations import Perturbations, stream
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.world.rough import Box
from sim2real_ros.sim.world.world_contract import WorldContract

_BOX = (0.4, 0.4, 0.6)
# Nothing is put this near to the start or to a goal, or to another box: there must be a way through.
_KEPT_FREE = 1.5
_BUMP_RADIUS = 0.15
_PATCH_THICKNESS = 0.002


def add_shape(link: Element, shape: str, pose: tuple[float, ...], visual: bool, **sizes: str) -> Element:
    """Returns the collision, or the visual."""
    part = SubElement(link, "visual" if visual else "collision", name=f"part_{len(link)}")
    child(part, "pose").text = written((*pose, 0, 0, 0)[:6])
    for key, text in sizes.items():
        child(part, f"geometry/{shape}/{key}").text = text
    if visual:
        child(part, "material/diffuse").text = child(part, "material/ambient").text = "0.8 0.5 0.2 1"
    return part


def add_static_link(world: Element, name: str) -> Element:
    model = SubElement(world, "model", name=f"sim2real_{name}")
    child(model, "static").text = "true"
    return SubElement(model, "link", name="link")


def _set_friction(collision: Element, friction: float) -> None:
    for direction in ("mu", "mu2"):
        child(collision, f"surface/friction/ode/{direction}").text = repr(friction)


def _leave_boxes(world: Element, contract: WorldContract, scenario: Scenario, seed: int) -> None:
    given, random = scenario.perturbations, stream(seed, "boxes")
    taken = [(given.start_x, given.start_y), *(goal.position for goal in scenario.goals if goal.position)]
    link = add_static_link(world, "boxes")
    for _ in range(given.obstacles):
        places = random.uniform(*contract.area, (500, 2)).tolist()
        free = (at for at in places if all(math.dist(at, other) > _KEPT_FREE for other in taken))
        if (place := next(free, None)) is None:
            raise InputError(f"`{scenario.name}` has no room for {given.obstacles} `obstacles`. Use fewer.")
        taken.append(place)
        pose = (*place, _BOX[2] / 2, 0, 0, random.uniform(0, math.pi))
        for visual in (False, True):
            add_shape(link, "box", pose, visual, size=written(_BOX))


def rearrange(world: Element, contract: WorldContract, scenario: Scenario, seed: int) -> None:
    shift, random = scenario.perturbations.layout_shift, stream(seed, "layout")
    for model in world.findall("model") if shift else ():
        if any(fnmatchcase(model.get("name", ""), pattern) for pattern in contract.movable):
            pose = numbers(model, "pose", "0 0 0 0 0 0")
            offset = cmath.rect(shift * math.sqrt(random.random()), random.uniform(0, math.tau))
            pose[:2] += offset.real, offset.imag
            child(model, "pose").text = written(pose)
    if scenario.perturbations.obstacles:
        _leave_boxes(world, contract, scenario, seed)


def _across(
    contract: WorldContract, start: float, spacing: float, random: np.random.Generator
) -> list[float]:
    """Places along x on both sides of the start, which itself stays level."""
    (left, _), (right, _) = contract.area
    count = min(math.ceil((right - left) / spacing), 200)
    steps = 0.5 + spacing * (np.arange(count) + random.uniform(0.25, 0.5, count))
    return [x for x in (*(start + steps), *(start - steps)) if left <= x <= right]


def add_boxes(world: Element, boxes: list[Box], visible: bool) -> None:
    link = add_static_link(world, "terrain")
    for box in boxes:
        for visual in (False, True)[: 1 + visible]:
            add_shape(link, "box", (*box.centre, *box.rpy), visual, size=written(box.size))


def shape_floor(world: Element, contract: WorldContract, given: Perturbations, seed: int) -> None:
    (_, near), (_, far) = contract.area
    middle, width = (near + far) / 2, far - near
    if given.bump_height:
        link = add_static_link(world, "bumps")
        for x in _across(contract, given.start_x, given.bump_spacing, stream(seed, "bumps")):
            pose = (x, middle, given.bump_height - _BUMP_RADIUS, math.pi / 2)
            add_shape(link, "cylinder", pose, False, radius=repr(_BUMP_RADIUS), length=repr(width))
    if given.floor_friction is not None:
        for collision in world.iter("collision"):
            _set_friction(collision, given.floor_friction)
    if given.patch_friction is not None:
        link = add_static_link(world, "patches")
        for x in _across(contract, given.start_x, 2 * given.patch_size, stream(seed, "patches")):
            size = written((given.patch_size, width, 0.1))
            patch = add_shape(link, "box", (x, middle, _PATCH_THICKNESS - 0.05), False, size=size)
            _set_friction(patch, given.patch_friction)
    if given.slope:
        # Tilting gravity tilts the whole site, whatever stands in it.
        tilted = rotations.unrotate(floor_rotation(given.slope), gravity_of(world))
        child(world, "gravity").text = written(tilted)


def gravity_of(world: Element) -> Vector:
    x, y, z = numbers(world, "gravity", "0 0 -9.8").tolist()
    return x, y, z


def floor_rotation(slope: float) -> rotations.Quaternion:
    """From the floor's frame to a level one."""
    return rotations.from_rpy(0.0, -slope, 0.0)


def dim_lights(world: Element, factor: float) -> None:
    for light in world.iter("light"):
        child(light, "intensity").text = written(factor * numbers(light, "intensity", "1"))
    ambient = numbers(world.find("scene"), "ambient", "0.4 0.4 0.4 1")
    child(world, "scene/ambient").text = written((*(factor * ambient[:3]).clip(0, 1), 1))
