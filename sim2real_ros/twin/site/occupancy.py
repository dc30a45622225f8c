"""A site as occupied cells, and as a world of a few boxes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.xml_tree import Element, child, read_xml, to_text
from sim2real_ros.sim.model.frames import written
from sim2real_ros.sim.world.outline import Points
from sim2real_ros.sim.world.terrain import add_shape, add_static_link
from sim2real_ros.sim.world.world_contract import contract_path

MAX_CELLS = 50_000_000
MAX_BOXES = 1500
_HEIGHT = 1.8
_CONTRACT = """\
format: 1
fidelity: [fast, physics]
perturbations: [delay, start, pushes, traction, terrain, load, motors, sensors, clutter, crowd]
# The whole site. Narrow it to the free floor on which people and clutter should be.
area: {area}
"""


class Grid(NamedTuple):
    # The outer corner of cell [0, 0]. The first index runs along x.
    corner: complex
    resolution: float
    occupied: NDArray[np.bool_]
    yaw: float = 0.0

    def cells_of(self, points: Points) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        cells, (columns, rows) = (points - self.corner) / self.resolution, self.occupied.shape
        return cells.real.astype(np.intp).clip(0, columns - 1), cells.imag.astype(np.intp).clip(0, rows - 1)

    def centres(self, cells: NDArray[np.bool_]) -> Points:
        across, along = np.nonzero(cells)
        centres: Points = self.corner + (across + 0.5 + 1j * (along + 0.5)) * self.resolution
        return centres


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


def _rectangles(occupied: NDArray[np.bool_]) -> list[tuple[int, int, int, int]] | None:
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


def add_boxes(world: Element, grid: Grid, name: str) -> tuple[int, float]:
    """How many, and the size of a cell: that grows until they are few enough to simulate."""
    occupied, size = grid.occupied, grid.resolution
    while (rectangles := _rectangles(occupied)) is None:
        padded = np.pad(occupied, [(0, each % 2) for each in occupied.shape])
        occupied, size = np.asarray(padded.reshape(len(padded) // 2, 2, -1, 2).any(axis=(1, 3))), 2 * size
    link = add_static_link(world, name)
    child(world[-1], "pose").text = written((grid.corner.real, grid.corner.imag, 0, 0, 0, grid.yaw))
    for x, y, width, height in rectangles:
        place = (round((x + width / 2) * size, 4), round((y + height / 2) * size, 4), _HEIGHT / 2)
        for visual in (False, True):
            add_shape(link, "box", place, visual, size=f"{width * size:.4f} {height * size:.4f} {_HEIGHT}")
    return len(rectangles), size


def write_world(path: Path, grid: Grid) -> tuple[int, float]:
    """With its contract beside it."""
    root = read_xml(share_directory() / "worlds" / "flat.sdf")
    world = root.findall("world")[0]
    world.set("name", "site")
    boxes = add_boxes(world, grid, "site")
    width, height = (grid.resolution * each for each in grid.occupied.shape)
    corners = grid.corner + np.array([0, width, 1j * height, width + 1j * height]) * np.exp(1j * grid.yaw)
    least = [round(float(axis.min()), 2) for axis in (corners.real, corners.imag)]
    most = [round(float(axis.max()), 2) for axis in (corners.real, corners.imag)]
    area = [least, np.minimum(most, np.add(least, 999)).tolist()]
    write_atomically(path, to_text(root) + "\n")
    write_atomically(contract_path(path), _CONTRACT.format(area=area))
    return boxes
