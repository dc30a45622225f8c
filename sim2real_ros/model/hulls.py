"""Small convex hulls for collision meshes, kept in the user's cache."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.meshes import MAX_MESH_BYTES, mesh_path, read_mesh
from sim2real_ros.model.notices import warn_once
from sim2real_ros.robot.joints import Array

Faces = NDArray[np.intp]
# A mesh with more triangles is replaced by its hull.
MOST_TRIANGLES = 2000
MOST_CORNERS = 200
# In bytes. A smaller STL file cannot be heavy, and a smaller file of another format hardly is.
_LIGHT_STL, _LIGHT = 84 + 50 * MOST_TRIANGLES, 30_000
# Corners are added until no point is farther outside than this share of the mesh's width.
_TOLERANCE = 1e-3
# A flat mesh has no hull, so it gets this share of its size as its thickness.
_THINNEST = 1e-3
# Part of each file's name. Raise it when the same points would give another hull.
_VERSION = b"2"


def hull_of(given: Array) -> tuple[Array, Faces]:
    """Its corners, and its triangles, which face outward."""
    # It takes a quarter of a second to import, and most runs need no hull.
    from scipy import spatial

    size, axes = float(np.ptp(given, axis=0).max()) or 1e-3, np.linalg.eigh(np.cov(given.T, bias=True))[1]
    axes[:, 0] *= np.linalg.det(axes)
    # Equally wide in each direction, so that a plate keeps its outline.
    middle, widths = given.mean(axis=0), np.ptp(given @ axes, axis=0)
    points = (given - middle) @ axes / np.maximum(widths, _THINNEST * size)
    for flat in np.eye(3)[widths < _THINNEST * size]:
        points = np.concatenate([points * (1 - flat) - flat / 2, points * (1 - flat) + flat / 2])
    first_few = np.unique(spatial.ConvexHull(points, qhull_options="Qt TA1").simplices)
    hull, outer = spatial.ConvexHull(points[first_few]), points[spatial.ConvexHull(points).vertices]
    while len(hull.points) < MOST_CORNERS:
        distances = outer @ hull.equations[:, :3].T
        distances += hull.equations[:, 3]
        outside, facing = distances.max(axis=1), distances.argmax(axis=1)
        order = np.argsort(-outside, kind="stable")[: np.count_nonzero(outside >= _TOLERANCE)]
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
    return corners * np.maximum(widths, _THINNEST * size) @ axes.T + middle, faces


def _as_stl(corners: Array, faces: Faces) -> bytes:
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


def _store(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except InputError as error:
        fix = "Set XDG_CACHE_HOME to a folder that can be written."
        raise InputError(f"The cache of convex hulls, {path.parent}, cannot be written. {fix}") from error


def hull_file(points: ArrayLike) -> Path:
    given = np.ascontiguousarray(points, dtype=float)
    if not _is_whole(path := _path_for(given.tobytes())):
        _store(path, _as_stl(*hull_of(given)))
    return path


@lru_cache(maxsize=512)
def _hull_if_heavy(path: Path, _changed: int, _cache: Path) -> Path | None:
    kind, content = path.suffix.lower(), read_bytes(path, MAX_MESH_BYTES)
    # A .gltf keeps its points in other files.
    whole = read_mesh(path) if kind == ".gltf" else None
    if not whole and len(content) <= (_LIGHT_STL if kind == ".stl" else _LIGHT):
        return None
    if not _is_whole(hull := _path_for(kind.encode() + (whole.points.tobytes() if whole else content))):
        if (mesh := whole or read_mesh(path)) is None or len(mesh.faces) <= MOST_TRIANGLES:
            return None
        _store(hull, _as_stl(*hull_of(np.unique(mesh.points, axis=0))))
    return hull


def lighten_meshes(model: Element, path: Path) -> None:
    """Puts hulls in the place of heavy collision meshes, on which Gazebo crawls."""
    heavy = []
    for mesh in model.findall(".//collision/geometry/mesh"):
        if mesh.find("submesh") is not None or not (file := mesh_path(mesh)).is_file():
            continue
        key = file, file.stat().st_mtime_ns, _path_for(b"")
        if (known := _hull_if_heavy(*key)) and not _is_whole(known):
            _hull_if_heavy.cache_clear()
        if hull := _hull_if_heavy(*key):
            heavy.append(file.name)
            if (uri := mesh.find("uri")) is None:
                mesh.set("filename", str(hull))
            else:
                uri.text = str(hull)
    problem = f"these meshes have over {MOST_TRIANGLES} triangles, and collide as their convex hulls"
    warn_once(path, problem, tuple(heavy))
