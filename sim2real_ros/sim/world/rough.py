"""Stairs, steps and height fields. They are made of boxes, which are the same in every engine."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.height_field import HeightField
from sim2real_ros.sim.scenario.perturbations import Perturbations, stream, unusual
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.scenario.task import Point

MAX_BOXES = 4096
# A box reaches so far below the floor. The last landing reaches so far out.
_DEPTH, _LANDING = 0.2, 50.0
_WAVES = 12
_STAIRS = {"stair_height", "stair_drop"}
_KINDS = (*sorted(_STAIRS), "step_height", "roughness", "height_field")
# These are put on the floor, where terrain would bury them.
_ON_THE_FLOOR = ("bump_height", "patch_friction", "obstacles")


class Box(NamedTuple):
    centre: Vector
    size: Vector
    rpy: Vector = (0.0, 0.0, 0.0)


def kinds_in(scenario: Scenario) -> list[str]:
    """The kinds of terrain that it has. It may still hold spreads."""
    asked = {*unusual(scenario.perturbations), *(["height_field"] if scenario.height_field else [])}
    return [kind for kind in _KINDS if kind in asked]


def check_terrain(scenario: Scenario, casts_lidar: bool) -> None:
    kinds, where = kinds_in(scenario), f"The scenario `{scenario.name}`"
    asked = unusual(scenario.perturbations)
    if "height_field_scale" in asked and not scenario.height_field:
        raise InputError(
            f"{where} uses `height_field_scale`, which would change nothing. Add `height_field`."
        )
    if not kinds:
        return
    others = [kind for kind in kinds[1:] if kind not in _STAIRS]
    for other in (*others, *filter(asked.__contains__, _ON_THE_FLOOR)):
        problem = f"{where} has `{kinds[0]}` and `{other}`, and one would bury the other"
        raise InputError(f"{problem}. Give each a scenario of its own.")
    if casts_lidar:
        problem = f"{where} has `{kinds[0]}`, and the ray-cast lidar stays level and would not see it"
        raise InputError(f"{problem}. Add `fidelity: rendered`, or use a robot file with no lidar.")


def _column(left: float, right: float, near: float, far: float, top: float) -> Box:
    centre = (left + right) / 2, (near + far) / 2, (top - _DEPTH) / 2
    return Box(centre, (right - left, far - near, top + _DEPTH))


def _stairs(given: Perturbations) -> Iterator[Box]:
    """Square rings around the start, so that the robot meets them whichever way it goes."""
    depths, rises = [], []
    for rise in filter(None, (given.stair_height, -given.stair_drop)):
        depths += [given.stair_depth] * (given.stair_count - 1) + [2 * given.level_start]
        rises += [rise] * given.stair_count
    edges = np.cumsum([given.level_start, *depths[:-1], _LANDING]).tolist()
    levels = np.cumsum([0.0, *rises])
    middle, *tops = (levels - levels.min()).tolist()
    x, y = given.start_x, given.start_y
    yield _column(x - edges[0], x + edges[0], y - edges[0], y + edges[0], middle)
    for (inner, outer), top in zip(itertools.pairwise(edges), tops, strict=True):
        for low, high in ((inner, outer), (-outer, -inner)):
            yield _column(x + low, x + high, y - outer, y + outer, top)
            yield _column(x - inner, x + inner, y + low, y + high, top)


def _columns(heights: Array, left: float, near: float, cell: float) -> Iterator[Box]:
    """Neighbours of one height become one box. The first axis of `heights` is x."""
    began: dict[tuple[int, int, float], int] = {}
    rows: list[list[float]] = [*heights.tolist(), []]
    for i, row in enumerate(rows):
        ends = [j + 1 for j, top in enumerate(row) if row[j + 1 : j + 2] != [top]]
        runs = {(j, end, row[j]): began.pop((j, end, row[j]), i) for j, end in itertools.pairwise([0, *ends])}
        for (j, end, top), first in began.items():
            yield _column(left + first * cell, left + i * cell, near + j * cell, near + end * cell, top)
        began = runs


def _cells(area: tuple[Point, Point], given: Perturbations) -> tuple[Array, Array, Array]:
    """The x and y of the centres of squares over the free floor, and how far each is from the start."""
    (left, near), (right, far), size = *area, given.step_size
    counts = max(1, int((right - left) / size)), max(1, int((far - near) / size))
    if math.prod(counts) > MAX_BOXES:
        problem = f"A `step_size` of {size:g} m cuts the world's `area` into over {MAX_BOXES} squares"
        raise InputError(f"{problem}. Raise it, or give the world a smaller `area`.")
    x, y = (np.indices(counts) + 0.5) * size + np.array([left, near])[:, None, None]
    return x, y, np.maximum(np.abs(x - given.start_x), np.abs(y - given.start_y)) - size / 2


def _steps(area: tuple[Point, Point], given: Perturbations, seed: int) -> Iterator[Box]:
    x, _, away = _cells(area, given)
    heights = given.step_height * stream(seed, "steps").random(x.shape) * (away >= given.level_start)
    return _columns(heights, *area[0], given.step_size)


def _hills(area: tuple[Point, Point], given: Perturbations, seed: int) -> Iterator[Box]:
    """Each square is a plate that leans as a sum of waves does there."""
    (x, y, _), size, random = _cells(area, given), given.step_size, stream(seed, "hills")
    waves = (
        np.exp(1j * random.uniform(0, math.tau, _WAVES)) * math.tau / (size * random.uniform(4, 8, _WAVES))
    )
    phases = random.uniform(0, math.tau, _WAVES)

    def height(x: Array, y: Array) -> Array:
        swell = np.sin(x[..., None] * waves.real + y[..., None] * waves.imag + phases).sum(axis=-1)
        away = np.maximum(np.abs(x - given.start_x), np.abs(y - given.start_y)) - given.level_start - size
        return given.roughness * (0.5 + swell / _WAVES).clip(0, 1) * (away / (2 * size)).clip(0, 1)

    a, b, c, d = (height(x + i * size / 2, y + j * size / 2) for i in (-1, 1) for j in (-1, 1))
    plates = (x, y, (a + b + c + d) / 4, (c + d - a - b) / (2 * size), (b + d - a - c) / (2 * size))
    for east, north, top, along, across in np.stack(plates, axis=-1).reshape(-1, 5).tolist():
        stretch, thickness = math.hypot(1, along, across), top + _DEPTH
        down = thickness / 2 / stretch
        if top > 0:
            yield Box(
                (east + down * along, north + down * across, top - down),
                # The plates overlap a little, or leaning would open gaps between them.
                (size * stretch * 1.05, size * stretch * 1.05, thickness),
                (math.asin(across / stretch), -math.atan(along), 0.0),
            )


def field_boxes(field: HeightField, scale: float) -> Iterator[Box]:
    heights = np.array(field.heights)[::-1].T * field.scale * scale
    left, near = np.array(field.centre) - np.array(heights.shape) * field.resolution / 2
    return _columns((heights - min(heights.min(), 0.0)).round(3), float(left), float(near), field.resolution)


def boxes_of(scenario: Scenario, area: tuple[Point, Point], seed: int) -> list[Box]:
    given, boxes = scenario.perturbations, iter(list[Box]())
    if scenario.height_field:
        boxes = field_boxes(scenario.height_field, given.height_field_scale)
    elif given.stair_height or given.stair_drop:
        boxes = _stairs(given)
    elif given.step_height:
        boxes = _steps(area, given, seed)
    elif given.roughness:
        boxes = _hills(area, given, seed)
    # The floor is there already.
    raised = [box for box in boxes if box.size[2] > _DEPTH + 1e-9]
    if len(raised) > MAX_BOXES:
        problem = f"The scenario `{scenario.name}`: `height_field` takes {len(raised)} boxes"
        raise InputError(f"{problem}, and the limit is {MAX_BOXES}. Crop it, or give it fewer, larger cells.")
    return raised
