"""Occupied cells from a Nav2 map, or from a 3D scan: a mesh, a point cloud or a Gaussian splat."""

import io
import struct
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from PIL import Image

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import Fraction, Section, Vector
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.meshes import Mesh, read_mesh
from sim2real_ros.twin.site.occupancy import MAX_CELLS, Grid, empty_grid, without_specks
from sim2real_ros.twin.site.point_files import MAX_BYTES, read_pcd, read_ply, read_xyz

SCAN_SUFFIXES = (".ply", ".pcd", ".stl", ".obj", ".xyz")
# What stands between these heights above the floor is in a robot's way.
_LOWEST, _HIGHEST = 0.1, 1.5
_MAX_SAMPLES = 10_000_000


class Nav2Map(Section, frozen=True, kw_only=True):
    image: str
    resolution: Annotated[float, msgspec.Meta(ge=1e-3, le=10)]
    origin: Vector
    negate: Literal["0", "1", "false", "true", "False", "True"] = "0"
    occupied_thresh: Fraction = 0.65
    free_thresh: Fraction = 0.25
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def grid_of_map(path: Path) -> Grid:
    settings = schema.load(path, Nav2Map)
    file = beside(path, "image", settings.image)
    try:
        image = Image.open(io.BytesIO(read_bytes(file, MAX_BYTES)))
        if image.width * image.height > MAX_CELLS:
            raise InputError(f"{file} has over {MAX_CELLS} pixels. Give a coarser map.")
        pixels = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} is no image that can be read ({error}). Save the map again.") from error
    shade = pixels[:, :, :3].mean(axis=2, dtype=np.float32) / 255
    occupancy = shade if settings.negate.lower() in ("1", "true") else 1 - shade
    if settings.mode == "raw":
        occupancy = np.where(shade * 255 <= 100.5, shade * 2.55, 0)
    occupied = (occupancy > settings.occupied_thresh) & (pixels[:, :, 3] == 255)
    if not occupied.any():
        raise InputError(f"{file} has no occupied pixel. Check the map's `negate` and `occupied_thresh`.")
    return Grid(complex(*settings.origin[:2]), settings.resolution, occupied[::-1].T, settings.origin[2])


def _surface(mesh: Mesh, spacing: float) -> Array:
    """A wall may be two triangles, so points are sampled on the faces."""
    if not len(mesh.faces):
        return mesh.points
    corners, random = mesh.points[mesh.faces], np.random.default_rng(0)
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    count = int(min(areas.sum() / spacing**2, _MAX_SAMPLES))
    if not count:
        return mesh.points
    chosen = corners[random.choice(len(areas), count, p=areas / areas.sum())]
    return np.einsum("ij,ijk->ik", random.dirichlet(np.ones(3), count), chosen)


def _read_scan(path: Path) -> Mesh:
    suffix, no_faces = path.suffix.lower(), np.zeros((0, 3), dtype=np.intp)
    if suffix == ".ply":
        return read_ply(path)
    if suffix in (".pcd", ".xyz"):
        return Mesh(read_pcd(path) if suffix == ".pcd" else read_xyz(path), no_faces)
    return read_mesh(path) or Mesh(np.zeros((0, 3)), no_faces)


def grid_of_scan(path: Path, resolution: float, up: str, scale: float) -> Grid:
    try:
        mesh = _read_scan(path)
        points = _surface(mesh._replace(points=mesh.points * scale), resolution)
    except (ValueError, LookupError, TypeError, RuntimeError, OverflowError, struct.error) as error:
        raise InputError(f"{path} is cut off or damaged ({str(error)[:200]!r}). Export it again.") from error
    x, y, z = points[np.isfinite(points).all(axis=1)].T
    x, y, z = {"z": (x, y, z), "y": (x, -z, y), "-y": (x, z, -y), "-z": (x, -y, -z)}[up]
    floor = 0.0
    if len(z):
        # The floor is the most crowded level near the bottom. Without one, it is the bottom itself.
        bottom = np.quantile(z, 0.01)
        counts, levels = np.histogram(z, bottom + np.arange(-0.025, 0.5, 0.05))
        floor = levels[counts.argmax()] + 0.025 if counts.max() > 2 * np.median(counts) else bottom
    obstacles = (x + 1j * y)[(z > floor + _LOWEST) & (z < floor + _HIGHEST)]
    grid = empty_grid(obstacles, resolution, path)
    counts = np.zeros(grid.occupied.shape, dtype=np.int32)
    np.add.at(counts, grid.cells_of(obstacles), 1)
    # A stray point is alone in its cell, where a wall has many.
    least = min(2, np.quantile(counts[grid.cells_of(obstacles)], 0.5))
    return without_specks(grid._replace(occupied=counts >= least))
