"""Small convex hulls for collision meshes, kept in the user's cache."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.meshes import MAX_MESH_BYTES, mesh_path, read_mesh
from sim2real_ros.sim.model.notices import warn_once

# A mesh with more triangles is replaced by its hull.
MOST_TRIANGLES = 2000
MOST_CORNERS = 200
# In bytes. A smaller file is not even read.
_SURELY_LIGHT = 30_000
# Corners are added until no point is farther outside than this share of the mesh's size.
_TOLERANCE = 1e-3
# Part of each file's name. Raise it when the same points would give another hull.
_VERSION = b"1"


def hull_of(points: Array) -> tuple[Array, Array]:
    """Its corners, and its triangles, which face outward."""
    # It takes a quarter of a second to import, and most runs need no hull.
    from scipy import spatial

    size = float(np.ptp(points, axis=0).max()) or 1e-3
    for axis in np.linalg.eigh(np.cov(points.T, bias=True))[1].T:
        # A flat mesh has no hull.
        if np.ptp(points @ axis) < 1e-4 * size:
            points = np.concatenate([points - 1e-4 * size * axis, points + 1e-4 * size * axis])
    first_few = np.unique(spatial.ConvexHull(points, qhull_options="Qt TA1").simplices)
    hull, outer = spatial.ConvexHull(points[first_few]), points[spatial.ConvexHull(points).vertices]
    while len(hull.points) < MOST_CORNERS:
        distances = outer @ hull.equations[:, :3].T
        distances += hull.equations[:, 3]
        outside, facing = distances.max(axis=1), distances.argmax(axis=1)
        order = np.argsort(-outside, kind="stable")[: np.count_nonzero(outside >= _TOLERANCE * size)]
        if not len(order):
            break
        # The farthest point of each face, and a few faces at a time.
        farthest = order[np.sort(np.unique(facing[order], return_index=True)[1])]
        count = min(1 + len(hull.points) // 10, MOST_CORNERS - len(hull.points))
        hull, outer = spatial.ConvexHull([*hull.points, *outer[farthest[:count]]]), outer[order]
    corners, faces = hull.points, hull.simplices.copy()
    first, second, third = corners[faces].transpose(1, 0, 2)
    inward = (np.cross(second - first, third - first) * hull.equations[:, :3]).sum(axis=1) < 0
    faces[inward] = faces[inward, ::-1]
    return corners, faces


def _as_stl(points: Array) -> bytes:
    corners, faces = hull_of(points)
    triangles = corners[faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    rows = np.zeros(len(faces), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
    rows["normal"], rows["corners"] = (
        normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30),
        triangles,
    )
    return bytes(80) + len(faces).to_bytes(4, "little") + rows.tobytes()


def _is_whole(path: Path) -> bool:
    data = path.read_bytes() if os.path.isfile(path) else b""
    return len(data) > 84 and len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")


def _path_for(content: bytes) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    name = hashlib.sha256(_VERSION + content).hexdigest()[:32]
    return Path(home).absolute() / "sim2real_ros" / "hulls" / f"{name}.stl"


def hull_file(points: ArrayLike) -> Path:
    given = np.ascontiguousarray(points, dtype=float)
    if not _is_whole(path := _path_for(given.tobytes())):
        write_atomically(path, _as_stl(given))
    return path


@lru_cache(maxsize=512)
def _hull_if_heavy(path: Path, _changed: int) -> Path | None:
    hull = _path_for(path.suffix.lower().encode() + read_bytes(path, MAX_MESH_BYTES))
    if _is_whole(hull):
        return hull
    if (mesh := read_mesh(path)) is None or len(mesh.faces) <= MOST_TRIANGLES:
        return None
    write_atomically(hull, _as_stl(np.unique(mesh.points, axis=0)))
    return hull


def lighten_meshes(model: Element, path: Path) -> None:
    """Puts hulls in the place of heavy collision meshes, on which Gazebo crawls."""
    heavy = []
    for mesh in model.findall(".//collision/geometry/mesh"):
        file = mesh_path(mesh)
        if mesh.find("submesh") is not None or (stat := file.stat()).st_size < _SURELY_LIGHT:
            continue
        if (hull := _hull_if_heavy(file, stat.st_mtime_ns)) and not hull.is_file():
            hull = _hull_if_heavy.__wrapped__(file, 0)
        if hull:
            heavy.append(file.name)
            if (uri := mesh.find("uri")) is None:
                mesh.set("filename", str(hull))
            else:
                uri.text = str(hull)
    problem = f"these meshes have over {MOST_TRIANGLES} triangles, and collide as their convex hulls"
    warn_once(path, problem, tuple(heavy))
