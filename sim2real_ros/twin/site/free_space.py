"""Where a robot may start and go in a site whose unseen space is blocked."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site.occupancy import Cells, Grid, coarsened, largest_part, within

# In metres from the nearest obstacle. The first that the site has room for is used.
_CLEARANCES = (0.7, 0.55, 0.45, 0.35, 0.2, 0.0)
_LONGEST_LEG = 10.0


class Route(NamedTuple):
    start: complex
    goal: complex
    clearance: float


class Opening(NamedTuple):
    """A stretch where the seen floor ends, though no wall was seen there."""

    middle: complex
    length: float


def _clearance(grid: Grid) -> Array:
    return (ndimage.distance_transform_edt(np.pad(~grid.blocked, 1))[1:-1, 1:-1] - 0.5) * grid.resolution


def roomy_place(grid: Grid, near: complex) -> complex:
    """The nearest place in the site's main part that has plenty of room, or as much as any has."""
    clearance = _clearance(coarse := coarsened(grid))
    main = largest_part(clearance >= min(0.5, clearance.max()))
    places = coarse.centres(main & (clearance >= min(1.0, 0.9 * clearance[main].max())))
    return complex(places[np.abs(places - near).argmin()])


def _straight_run(grid: Grid, room: Cells, start: complex) -> complex:
    steps = np.arange(0, _LONGEST_LEG, grid.resolution / 2)
    lines = start + np.outer(np.exp(1j * np.radians(np.arange(0, 360, 2))), steps)
    lengths = np.logical_and.accumulate(room[grid.cells_of(lines)], axis=1).sum(axis=1)
    return complex(lines[lengths.argmax(), max(lengths.max() - 1, 0)])


def route_in(grid: Grid) -> Route:
    """A straight run with room on both sides, from the origin if that is free."""
    clearance, origin, routes = _clearance(grid), np.array([grid.unplaced(0j)]), []
    for least in _CLEARANCES:
        if not (room := largest_part(wide := clearance > least)).any():
            continue
        # The origin need not be in the largest part: a model's ground often reaches far beyond its walls.
        if wide[grid.cells_of(origin)][0]:
            routes.append(Route(0j, grid.placed(_straight_run(grid, wide, complex(origin[0]))), least))
        if not room[grid.cells_of(origin)][0]:
            # The far end of a run from the widest place.
            start = _straight_run(grid, room, complex(grid.centres(room)[clearance[room].argmax()]))
            routes.append(Route(grid.placed(start), grid.placed(_straight_run(grid, room, start)), least))
    roomy = [each for each in routes if each.clearance >= 0.45 and abs(each.goal - each.start) > 2]
    if roomy:
        return min(roomy, key=lambda each: each.start != 0)
    return max(routes, key=lambda each: (min(each.clearance, 0.45), abs(each.goal - each.start)))


def reached_from(grid: Grid, start: complex) -> Grid:
    """With the floor that is walled off from `start` blocked too."""
    labels = ndimage.label(~grid.blocked)[0]
    own = labels[grid.cells_of(np.array([grid.unplaced(start)]))][0]
    return grid._replace(unseen=labels != own) if own else grid


def largest_rectangle(grid: Grid) -> Array:
    """Two opposite corners of free floor, with sides along the world's axes."""
    step = max(grid.resolution, (grid.occupied.size * grid.resolution**2 / 250_000) ** 0.5)
    least, most = grid.bounds()
    x, y = (np.arange(low + step / 2, high, step) for low, high in zip(least, most, strict=True))
    roomy = ~within(grid.blocked, step / grid.resolution - 1)
    free = roomy[grid.cells_of(grid.unplaced(np.add.outer(x, 1j * y)))]
    best, runs = (0, 0, 0, 1, 1), np.zeros(len(y), int)
    for column, row in enumerate(free):
        runs, rising = (runs + 1) * row, [(0, 0)]
        for index, run in enumerate([*runs.tolist(), 0]):
            first = index
            while rising[-1][1] > run:
                first, length = rising.pop()
                best = max(best, (length * (index - first), column + 1 - length, first, column + 1, index))
            rising.append((first, run))
    return least + np.reshape(best[1:], (2, 2)) * step


def openings(grid: Grid) -> list[Opening]:
    """The longest first."""
    free = ~grid.blocked
    edge = free & ~ndimage.binary_erosion(free) & ~within(grid.occupied, 0.4 / grid.resolution)
    labels, found = ndimage.label(edge, np.ones((3, 3)))[0], []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        across, along = np.nonzero(labels[box] == number)
        cells = across + box[0].start + 0.5 + 1j * (along + box[1].start + 0.5)
        middle = grid.corner + cells[np.abs(cells - cells.mean()).argmin()] * grid.resolution
        found.append(
            Opening(grid.placed(middle), math.hypot(np.ptp(across), np.ptp(along)) * grid.resolution)
        )
    return sorted((each for each in found if each.length >= 0.5), key=lambda each: -each.length)
