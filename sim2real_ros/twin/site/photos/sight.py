"""What the cameras saw from above: obstacles, floor, and space that they only looked through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.world.outline import Points
from sim2real_ros.twin.site.floor import Floor
from sim2real_ros.twin.site.occupancy import HIGHEST, Cells, Grid, empty_grid, within
from sim2real_ros.twin.site.photos.floor_sweep import REACH, Sweep
from sim2real_ros.twin.site.photos.reconstruction import Reconstruction

# All in metres. A point under this height is floor: photos are less exact than a lidar.
_LOWEST = 0.12
_FARTHEST, _MAX_ERROR = 25.0, 0.3
# Two lines of sight clear the space between them if they are no farther apart, or within this angle.
_GAP, _GAP_ANGLE = 0.6, np.radians(8)
# Half the width of whoever held the camera.
_PERSON = 0.3
_NEIGHBOURS = 20


class Sight(NamedTuple):
    grid: Grid
    free: Cells
    # The part of that in which two pictures agree on the floor's pattern.
    floor: Cells


def _flat(points: Array) -> Points:
    return points[..., 0] + 1j * points[..., 1]


def _errors(model: Reconstruction) -> Array:
    """Of each point's place, from how far away it was and how much the lines of sight differ."""
    views, points = model.sightings.T
    rays = model.points[points] - model.centres[views]
    ranges = np.linalg.norm(rays, axis=1)
    rays /= ranges[:, None]
    weights = (model.lenses[views, 0] / ranges) ** 2
    information = np.zeros((len(model.points), 3, 3))
    np.add.at(information, points, weights[:, None, None] * (np.eye(3) - rays[:, :, None] * rays[:, None]))
    return 0.5 / np.sqrt(np.maximum(np.linalg.eigvalsh(information)[:, 0], 1e-9))


def _smoothed(points: Array, errors: Array) -> Array:
    """Noise thickens a wall, so each point goes onto its neighbours' surface, as far as its error allows."""
    around = points[KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(points)) + 1))[1]]
    middles = around.mean(axis=1)
    offsets = around - middles[:, None]
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
    shifts = ((middles - points) * normals).sum(axis=1)
    return points + normals * shifts.clip(-2 * errors, 2 * errors)[:, None]


def _trusted(model: Reconstruction, heights: Array, errors: Array) -> NDArray[np.bool_]:
    """A false match makes a point that hangs alone in the air."""
    views = np.bincount(model.sightings[:, 1], minlength=len(heights))
    trusted = errors < _MAX_ERROR
    # One that may as well be on the floor is no obstacle.
    raised = trusted & (heights > _LOWEST + 0.5 * errors)
    if raised.sum() > 4:
        spots = model.points[raised] * (1, 1, 0.25)
        gaps = KDTree(spots).query(spots, [4])[0][:, 0]
        raised[raised] = gaps < np.where(views[raised] > 2, 8, 4) * np.median(gaps)
    if raised.sum() > _NEIGHBOURS:
        # A vague point says nothing new if a much better one is within its error, as seen from above.
        indices = np.flatnonzero(raised)
        spots, own = model.points[indices, :2], errors[indices]
        for limit in np.quantile(own, [0.1, 0.25, 0.5]):
            gaps = KDTree(spots[own <= limit]).query(spots)[0]
            raised[indices[(own > 2 * limit) & (gaps < np.minimum(3 * own, 0.25))]] = False
    return raised | (trusted & (np.abs(heights) < _LOWEST))


def _fan(centre: complex, ends: Points, standing: NDArray[np.bool_]) -> list[tuple[complex, ...]]:
    """Triangles that reach to the nearest obstacle in each direction, or else to the farthest floor."""
    offsets = ends - centre
    bearings = np.round(np.degrees(np.angle(offsets))).astype(int) % 360
    order = np.lexsort((np.where(standing, 1, -1) * np.abs(offsets), ~standing, bearings))
    offsets = offsets[order[np.unique(bearings[order], return_index=True)[1]]]
    ranges = np.abs(offsets)
    # One line of sight that goes farther than both beside it proves nothing.
    offsets *= np.minimum(1, np.maximum(np.roll(ranges, 1), np.roll(ranges, -1)) / ranges)
    following = np.roll(offsets, -1)
    angles = np.angle(following / offsets) % (2 * np.pi)
    close = (angles * np.minimum(np.abs(offsets), np.abs(following)) < _GAP) | (angles < _GAP_ANGLE)
    return [(centre, centre + a, centre + b) for a, b in zip(offsets[close], following[close], strict=True)]


def _drawn(grid: Grid, polygons: Sequence[Sequence[complex]]) -> Cells:
    image = Image.new("1", grid.occupied.shape[::-1])
    pen = ImageDraw.Draw(image)
    for polygon in polygons:
        cells = (np.array(polygon) - grid.corner) / grid.resolution
        pen.polygon(list(zip(cells.imag.tolist(), cells.real.tolist(), strict=True)), fill=1)
    return np.array(image)


def _walked(model: Reconstruction, grid: Grid) -> Cells:
    places, shared = _flat(model.centres), model.shared_points()
    steps = [(each, each) for each in places]
    for view in np.flatnonzero((np.diff(model.pictures) == 1) & (np.diagonal(shared, 1) >= 20)):
        steps.append((places[view], places[view + 1]))
    return within(_drawn(grid, steps), _PERSON / grid.resolution)


def _floor_votes(grid: Grid, sweeps: Sequence[Sweep], floor: Floor) -> tuple[Array, Array]:
    """For each cell, the views that found floor there, and those that had a good look."""
    found, looked = np.zeros((2, *grid.occupied.shape), np.float32)
    for view, drops, compared in sweeps:
        height = view.centre[2] - floor.levels(view.centre[None])[0]
        ends = complex(*view.centre[:2]) + np.array([-1, 1]) * (1 + 1j) * REACH * height
        box = tuple(slice(low, high + 1) for low, high in grid.cells_of(ends))
        x, y = (np.mgrid[box].reshape(2, -1) + 0.5) * grid.resolution
        spots = np.column_stack([x + grid.corner.real, y + grid.corner.imag, np.zeros(len(x))])
        spots[:, 2] = floor.levels(spots)
        offsets = spots - view.centre
        u, v, ahead = view.projection @ offsets.T
        inside = (u > 0) & (v > 0) & (u < ahead * drops.shape[1]) & (v < ahead * len(drops))
        pixels = (v[inside] / ahead[inside]).astype(int), (u[inside] / ahead[inside]).astype(int)
        votes = np.zeros((2, len(x)))
        votes[0, inside] = np.abs(drops[pixels] + offsets[inside, 2]) < 0.04 * height
        votes[1, inside] = compared[pixels] & (np.abs(_flat(offsets[inside])) < 4 * height)
        found[box] += votes[0].reshape(found[box].shape)
        looked[box] += votes[1].reshape(found[box].shape)
    return found, looked


def _opened(cells: Cells, radius: float) -> Cells:
    return within(~within(~cells, radius), radius) & cells


def sight_of(
    model: Reconstruction, sweeps: Sequence[Sweep], floor: Floor, resolution: float, source: object
) -> Sight:
    """All is in metres, with z up."""
    errors = _errors(model)
    model = model._replace(points=_smoothed(model.points, np.minimum(errors, 0.05)))
    heights, places, cameras = floor.flattened(model.points)[:, 2], _flat(model.points), _flat(model.centres)
    near = KDTree(model.centres).query(model.points)[0] < _FARTHEST
    usable = near & _trusted(model, heights, errors) & (heights < HIGHEST + 0.3)
    standing, metre = usable & (heights > _LOWEST), 1 / resolution
    around = np.add.outer(cameras, [2 + 2j, -2 - 2j]).ravel()
    grid = empty_grid(np.concatenate([places[usable], around]), resolution, source)
    grid.occupied[grid.cells_of(places[standing & (heights < HIGHEST)])] = True
    fans, eyes = [], floor.flattened(model.centres)[:, 2]
    for view, camera in enumerate(cameras):
        seen = model.seen_by(view)
        offsets, rises = places[seen] - camera, heights[seen] - eyes[view]
        ranges = np.maximum(np.abs(offsets), 1e-6)
        # The line to a far, high or doubtful point is clear as far as it is surely low and in front of it.
        low = (HIGHEST + 0.3 - eyes[view]) / np.maximum(rises, 1e-6)
        sure = np.minimum(np.where(usable[seen], 1, 0.8 - 3 * errors[seen] / ranges), _FARTHEST / ranges)
        shares = np.where(usable[seen], sure, np.minimum(sure, low))
        kept = (shares * ranges > 1) | usable[seen]
        fans += _fan(camera, (camera + offsets * shares)[kept], standing[seen][kept])
    through = _drawn(grid, fans)
    found, looked = _floor_votes(grid, sweeps, floor)
    ground = _opened(found > 0, 0.1 * metre)
    # Where a floor with a pattern was in view and not found, something without one stands.
    if (well_seen := through & (looked >= 2)).any() and ground[well_seen].mean() > 0.6:
        hidden = _opened((looked >= 2) & (found < np.minimum(2, 0.25 * looked)), 0.15 * metre)
    else:
        hidden = np.zeros_like(ground)
    # Points on one wall, with gaps between them that no robot fits through.
    walls = ~within(~within(grid.occupied, 0.15 * metre), 0.15 * metre) | grid.occupied
    free = (through | ground | _walked(model, grid)) & ~hidden
    free = ~within(~within(free, 0.1 * metre), 0.1 * metre) | free
    free = _opened(free & ~walls & ~hidden, 0.15 * metre)
    labels, _ = ndimage.label(free)
    free &= np.isin(labels, labels[within(_drawn(grid, [(each, each) for each in cameras]), _PERSON * metre)])
    return Sight(grid._replace(occupied=walls & within(free, 0.5 * metre)), free, ground & free)
