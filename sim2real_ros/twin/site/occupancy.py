"""A site as occupied cells, and as a world of a few boxes."""

import cmath
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.model.frames import written
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.world.outline import Points
from sim2real_ros.sim.world.terrain import add_shape, add_static_link

MAX_CELLS = 50_000_000
MAX_BOXES = 1500
# The usual size of a cell, in metres.
CELL = 0.04
_HEIGHT = 1.8
# What stands between these heights above the floor is in a robot's way.
LOWEST, HIGHEST = 0.1, 1.5
Cells = NDArray[np.bool_]
Place = TypeVar("Place", complex, Points)


class Grid(NamedTuple):
    # The outer corner of cell [0, 0]. The first index runs along x.
    corner: complex
    resolution: float
    occupied: Cells
    # About the corner. Only `placed`, `unplaced` and `bounds` know of it.
    yaw: float = 0.0
    # None if all that is not occupied is taken to be free.
    unseen: Cells | None = None

    @property
    def blocked(self) -> Cells:
        return self.occupied if self.unseen is None else self.occupied | self.unseen

    def placed(self, points: Place) -> Place:
        return self.corner + (points - self.corner) * cmath.rect(1.0, self.yaw)

    def unplaced(self, points: Place) -> Place:
        return self._replace(yaw=-self.yaw).placed(points)

    def bounds(self) -> Array:
        """The least x and y, and the largest."""
        width, height = (self.resolution * each for each in self.occupied.shape)
        corners = self.placed(self.corner + np.array([0, width, 1j * height, width + 1j * height]))
        return np.array([[pick(corners.real), pick(corners.imag)] for pick in (np.min, np.max)])

    def cells_of(self, points: Points) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        cells, (columns, rows) = (points - self.corner) / self.resolution, self.occupied.shape
        return cells.real.astype(np.intp).clip(0, columns - 1), cells.imag.astype(np.intp).clip(0, rows - 1)

    def centres(self, cells: Cells) -> Points:
        across, along = np.nonzero(cells)
        centres: Points = self.corner + (across + 0.5 + 1j * (along + 0.5)) * self.resolution
        return centres


class Survey(NamedTuple):
    grid: Grid
    # What was assumed, changed or left out, in sentences for the user.
    notes: list[str]
    # For photos: where they were taken, and free space in which the floor itself was not made out.
    cameras: Points | None = None
    glimpsed: Points | None = None


def within(cells: Cells, radius: float) -> Cells:
    """All that are no more than `radius` cells from one of these."""
    return ndimage.distance_transform_edt(~cells) <= radius if radius >= 1 and cells.any() else cells


def largest_part(cells: Cells) -> Cells:
    labels, count = ndimage.label(cells)
    return labels == np.bincount(labels.ravel())[1:].argmax() + 1 if count else cells


def enclosed(grid: Grid, free: Cells) -> Grid:
    """All else is unseen, and so are scraps of floor. The grid is cut to what is known and a fence."""
    labels, _ = ndimage.label(free := free & ~grid.occupied)
    free &= np.bincount(labels.ravel())[labels] * grid.resolution**2 >= 0.25
    free, occupied = np.pad(free, 1), np.pad(grid.occupied, 1)
    box = ndimage.find_objects((occupied | ndimage.binary_dilation(free)).astype(np.uint8))[0]
    corner = grid.placed(grid.corner + complex(box[0].start - 1, box[1].start - 1) * grid.resolution)
    return Grid(corner, grid.resolution, occupied[box], grid.yaw, (~free & ~occupied)[box])


def empty_grid(points: Points, resolution: float, source: object) -> Grid:
    if not len(points):
        raise InputError(f"{source} shows no obstacle. Check its units and its up axis.")
    corner = complex(points.real.min(), points.imag.min()) - (1.5 + 1.5j) * resolution
    size = [np.ptp(axis) / resolution + 4 for axis in (points.real, points.imag)]
    if size[0] * size[1] > MAX_CELLS:
        raise InputError(f"{source} needs over {MAX_CELLS} cells. Raise --resolution, or check its units.")
    return Grid(corner, resolution, np.zeros([int(each) for each in size], dtype=bool))


def without_specks(grid: Grid, least: int = 3) -> Grid:
    labels, _ = ndimage.label(grid.occupied, np.ones((3, 3)))
    return grid._replace(occupied=grid.occupied & (np.bincount(labels.ravel())[labels] >= least))


def _rectangles(occupied: Cells) -> list[tuple[int, int, int, int]] | None:
    """First cell and size of each, greedily. None if they are too many."""
    left, found = occupied.copy(), []
    for x in np.flatnonzero(left.any(axis=1)).tolist():
        while left[x].any():
            y = int(left[x].argmax())
            height, width = int(np.append(occupied[x, y:], False).argmin()), 1
            while x + width < len(left) and occupied[x + width, y : y + height].all():
                width += 1
            left[x : x + width, y : y + height] = False
            found.append((x, y, width, height))
        if len(found) > MAX_BOXES:
            return None
    return found


def _halved(cells: Cells, beyond: bool) -> Cells:
    padded = np.pad(cells, [(0, each % 2) for each in cells.shape], constant_values=beyond)
    return np.asarray(padded.reshape(len(padded) // 2, 2, -1, 2).any(axis=(1, 3)))


def coarsened(grid: Grid) -> Grid:
    """Its cells grow until their boxes are few enough to simulate."""
    while _rectangles(grid.blocked) is None:
        occupied = _halved(grid.occupied, False)
        unseen = None if grid.unseen is None else _halved(grid.unseen, True) & ~occupied
        grid = Grid(grid.corner, 2 * grid.resolution, occupied, grid.yaw, unseen)
    return grid


def add_boxes(world: Element, grid: Grid, name: str) -> tuple[int, float]:
    """How many, and the size of a cell."""
    grid = coarsened(grid)
    rectangles, size, link = _rectangles(grid.blocked) or [], grid.resolution, add_static_link(world, name)
    child(world[-1], "pose").text = written((grid.corner.real, grid.corner.imag, 0, 0, 0, grid.yaw))
    for x, y, width, height in rectangles:
        place = (round((x + width / 2) * size, 4), round((y + height / 2) * size, 4), _HEIGHT / 2)
        for visual in (False, True):
            add_shape(link, "box", place, visual, size=f"{width * size:.4f} {height * size:.4f} {_HEIGHT}")
    return len(rectangles), size
