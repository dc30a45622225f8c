"""A site from a 3D scan: a mesh, a point cloud or a Gaussian splat."""

import struct
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sim2real_ros.files.errors import InputError
from sim2real_ros.model.meshes import MESH_SUFFIXES, Mesh, joined, read_parts
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site import floor as floors
from sim2real_ros.twin.site.occupancy import (
    HIGHEST,
    LOWEST,
    Cells,
    Grid,
    Survey,
    empty_grid,
    enclosed,
    largest_part,
    within,
    without_specks,
)
from sim2real_ros.twin.site.point_files import read_pcd, read_ply, read_xyz
from sim2real_ros.twin.site.scan_axes import MAX_TILT, TURNS, doubts_of_up, guessed_scale, guessed_up

SCAN_SUFFIXES = (".ply", ".pcd", ".xyz", *MESH_SUFFIXES)
_MAX_SAMPLES = 10_000_000
# A scan whose middle is farther than this from its origin is in a map's coordinates, such as UTM.
_FAR = 1000.0
# A point is joined to so many others at most, over no more than so many metres, which no door is.
_NEIGHBOURS, _WIDEST_GAP = 8, 0.5


def _surface(mesh: Mesh, spacing: float) -> Array:
    """A wall may be two triangles, so points are sampled on the faces."""
    corners, random = mesh.points[mesh.faces], np.random.default_rng(0)
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    wanted = areas / spacing**2
    # A small face may be a table's leg, and must not go without.
    if len(areas) < _MAX_SAMPLES / 100:
        wanted = np.maximum(wanted, np.linalg.norm(np.ptp(corners, axis=1), axis=1) * 2 / spacing)
    if not (count := int(min(wanted.sum(), _MAX_SAMPLES))):
        return mesh.points[np.isfinite(mesh.points).all(axis=1)]
    chosen = corners[random.choice(len(areas), count, p=wanted / wanted.sum())]
    return np.einsum("ij,ijk->ik", random.dirichlet(np.ones(3), count), chosen)


def _read_scan(path: Path) -> tuple[Mesh, str | None]:
    """With the axis that the file calls up."""
    suffix = path.suffix.lower()
    try:
        if suffix in MESH_SUFFIXES:
            parts, up = read_parts(path)
            return joined(parts), up
        if suffix != ".ply":
            return Mesh(
                read_pcd(path) if suffix == ".pcd" else read_xyz(path), np.zeros((0, 3), np.intp)
            ), None
        mesh = read_ply(path)
        if len(mesh.faces) and not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.points):
            raise ValueError("a face has a corner that does not exist")
    except (ValueError, LookupError, TypeError, RuntimeError, OverflowError, struct.error) as error:
        raise InputError(f"{path} is cut off or damaged ({str(error)[:200]!r}). Export it again.") from error
    return mesh, None


def _points_of(
    mesh: Mesh, stated: str | None, path: Path, resolution: float, up: str | None, scale: float | None
) -> tuple[Array, list[str]]:
    """In metres, with z up."""
    notes: list[str] = []
    mesh = mesh._replace(points=np.where(np.abs(mesh.points) < 1e12, mesh.points, np.nan))
    if not len(finite := mesh.points[np.isfinite(mesh.points).all(axis=1)]):
        raise InputError(f"{path} has no points, and so shows no obstacle. Export it again.")
    if scale is None:
        spread = _surface(mesh, (np.ptp(finite, axis=0).max() or 1.0) / 200)
        scale, notes = guessed_scale(np.unique(spread[:: len(spread) // 200_000 + 1], axis=0), path)
    points = _surface(mesh._replace(points=mesh.points * scale), resolution / 1.5)
    if np.linalg.norm(middle := np.median(points, axis=0).round()) > _FAR:
        points = points - middle
        notes.append(f"The world's origin is at {', '.join(f'{each:.0f}' for each in middle)} in the scan.")
    points = floors.without_strays(points, 1.0)
    if up is None:
        up, more = guessed_up(points, stated if stated in TURNS else "z")
        notes += more
    return points @ TURNS[up].T, notes


def _on_floor(points: Array) -> tuple[Array, bool, list[str]]:
    """With the floor at z = 0; and whether there is one, or that is only the level of the lowest points."""
    some = floors.thinned(points, 0.1)
    plane = floors.lowest_plane(some, MAX_TILT)
    notes = []
    if plane is None:
        return points - np.quantile(points[:, 2], 0.01) * floors.UP, False, []
    if np.ptp(some[:, :2] @ plane.normal[:2]) > 0.01:
        turn = floors.levelling(plane.normal)
        points, some = points @ turn.T, some @ turn.T
        notes = [f"The scan was tilted by {plane.tilt:.1f} degrees, and was levelled."] * (plane.tilt > 0.1)
    if not floors.is_at_bottom(plane._replace(normal=floors.UP), some):
        return points - np.quantile(points[:, 2], 0.01) * floors.UP, False, notes
    some = some - plane.offset * floors.UP
    above, below = floors.other_face(some), floors.other_face(some * (1, 1, -1))
    points = points - (plane.offset + above) * floors.UP
    if above or below:
        points = points[points[:, 2] > -floors.THICKNESS]
    floor = floors.Floor(points)
    return floor.flattened(points), True, notes + floor.notes()


def _sparse_surfaces(grid: Grid, points: Array, ground: Array) -> Cells:
    """In a thinned cloud, or far from the scanner, a surface has fewer points than cells.

    Its points are as near each other as those of the floor there, which strays are not. They are joined up.
    """
    joined_up = np.zeros_like(grid.occupied)
    # Merged scans repeat their points.
    ground = floors.thinned(ground, grid.resolution / 4, len(ground))
    if len(ground) <= _NEIGHBOURS or not len(points):
        return joined_up
    floor, some = (
        KDTree(ground, balanced_tree=False),
        floors.thinned(points, grid.resolution / 2, len(points)),
    )
    places = some[:, 0] + 1j * some[:, 1]
    _, firsts, which = np.unique(np.ravel_multi_index(grid.cells_of(places), joined_up.shape), True, True)
    nearest = floor.query(some[firsts] * (1, 1, 0))[1]
    spacing = floor.query(ground[nearest], [_NEIGHBOURS + 1])[0][which]
    sparse = spacing[:, 0] > 0.8 * grid.resolution
    gaps, others = KDTree(some).query(some[sparse], range(2, _NEIGHBOURS + 2))
    linked = gaps < np.minimum(1.5 * spacing[sparse], _WIDEST_GAP)
    linked &= linked.sum(axis=1, keepdims=True) >= 3
    starts, ends = places[sparse][np.nonzero(linked)[0]], places[others[linked]]
    for share in np.linspace(0, 1, int(2 * gaps[linked].max(initial=0) / grid.resolution) + 2):
        joined_up[grid.cells_of(starts + share * (ends - starts))] = True
    return joined_up | ndimage.binary_closing(joined_up, np.ones((3, 3)))


def _obstacles(grid: Grid, points: Array, ground: Array, on_faces: bool) -> Cells:
    cells, counts = grid.cells_of(points[:, 0] + 1j * points[:, 1]), np.zeros(grid.occupied.shape, np.int32)
    np.add.at(counts, cells, 1)
    if on_faces or not len(points):
        # Every point is real, and chance leaves a cell of a table's top without one.
        return ndimage.binary_closing(counts > 0) | (counts > 0)
    # A stray point is alone in its cell, where a wall has many.
    walls = without_specks(grid._replace(occupied=counts >= min(2, np.quantile(counts[cells], 0.5)))).occupied
    # A post is a speck too, but it has points at many heights.
    layers = np.unique(np.column_stack([*cells, points[:, 2] // 0.1])[~walls[cells]].astype(np.intp), axis=0)
    columns, heights = np.unique(layers[:, :2], axis=0, return_counts=True)
    walls[tuple(columns[heights >= 4].T)] = True
    return walls | _sparse_surfaces(grid, points, ground)


def _seen_floor(grid: Grid, points: Array, sunken: Cells) -> Cells:
    """The cells with a point of the floor, and the gaps between the rings of a lidar, but no pit."""
    seen = np.zeros_like(grid.occupied)
    seen[grid.cells_of(points[:, 0] + 1j * points[:, 1])] = True
    spots = np.argwhere(seen & ~grid.occupied) * grid.resolution
    if len(spots) < 2:
        return seen & ~grid.occupied
    spacing = np.median(KDTree(spots).query(spots[:: len(spots) // 5000 + 1], [2])[0])
    reach = float(np.clip(5 * spacing, 0.3, 1.0)) / grid.resolution
    margin = int(reach) + 2
    closed = ~within(~within(np.pad(seen | grid.occupied, margin), reach), reach)
    free = closed[margin:-margin, margin:-margin] & within(seen & ~grid.occupied, reach) & ~grid.occupied
    # What lies under seen floor is a reflection.
    return free & (~sunken | within(seen, spacing / grid.resolution))


def _is_a_floor(grid: Grid, free: Cells) -> bool:
    """A model of walls alone has faces at floor level too: those on which its walls stand."""
    wide = ndimage.binary_erosion(free, iterations=int(0.15 / grid.resolution) + 1)
    if largest_part(wide).sum() * grid.resolution**2 < 0.5:
        return False
    return bool(within(wide, 1.5 / grid.resolution)[grid.occupied].mean() > 0.3)


def survey_of_scan(
    path: Path,
    resolution: float,
    up: str | None = None,
    scale: float | None = None,
    blocked: bool | None = None,
) -> Survey:
    """What is None is worked out. `blocked` says whether unseen space is."""
    mesh, stated = _read_scan(path)
    points, notes = _points_of(mesh, stated, path, resolution, up, scale)
    points, has_floor, more = _on_floor(points)
    heights, notes = points[:, 2], notes + more + ([] if up else doubts_of_up(points))
    standing, ground = points[(heights > LOWEST) & (heights < HIGHEST)], points[np.abs(heights) <= LOWEST]
    shown = standing if blocked is False or not len(standing) else np.concatenate([standing, ground])
    grid = empty_grid(shown[:, 0] + 1j * shown[:, 1], resolution, path)
    grid = grid._replace(occupied=_obstacles(grid, standing, ground, bool(len(mesh.faces))))
    if not grid.occupied.any():
        raise InputError(f"{path} shows no obstacle, only scattered points. Raise --resolution.")
    if blocked is False:
        return Survey(grid, notes)
    below = points[(heights < -LOWEST) & (heights > -HIGHEST)]
    sunken = _obstacles(grid, below, ground, bool(len(mesh.faces)))
    if has_floor and _is_a_floor(grid, free := _seen_floor(grid, ground, sunken)):
        return Survey(enclosed(grid, free), notes)
    if blocked:
        raise InputError(f"{path} shows no floor, so all of it would be unseen. Check --up and --scale.")
    problem = "The scan shows no floor. Its lowest points were taken for it, and unseen space is NOT blocked"
    return Survey(grid, [*notes, f"{problem}. Check --up and --scale."])
