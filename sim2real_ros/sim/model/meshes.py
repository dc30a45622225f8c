"""Triangles from STL and OBJ files, and of the simple shapes."""

import io
import itertools
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.frames import number, numbers

MAX_MESH_BYTES = 256 * 2**20
# In a text file, trimesh skips an indented line, guesses the encoding of names, misreads some comments,
# copies the points for each material, and renumbers them by their textures and normals (`f 1/2/3`).
_UNUSED = re.compile(rb"(?m)^[ \t]+|[\x80-\xff]|/\S*|#.*|usemtl.*")
# Every point is kept, and no other file is opened.
_AS_IT_IS = {"process": False, "maintain_order": True, "skip_materials": True}
_SIDES = 16


class Mesh(NamedTuple):
    points: Array
    # Rows of three indices into `points`.
    faces: NDArray[np.intp]


def read_mesh(path: Path) -> Mesh | None:
    """None for a format other than STL and OBJ, or for a file with no point."""
    if (kind := path.suffix.lower()[1:]) not in ("stl", "obj"):
        return None
    trimesh, data = library("trimesh", "meshes"), read_bytes(path, MAX_MESH_BYTES)
    if b"\0" not in data:
        data = _UNUSED.sub(b"", data).replace(b"\t", b" ")
        data = re.sub(rb"facet +normal.*", b"facet normal 0 0 0", data)
    try:
        parts = trimesh.load_scene(io.BytesIO(data), kind, **_AS_IT_IS).geometry.values()
        # A point cloud has no faces.
        faces = [getattr(each, "faces", []) for each in parts]
        points, faces = trimesh.util.append_faces([each.vertices for each in parts], faces)
        if not len(points) and b"vertex" in data:
            raise ValueError("its solid has no end")
    except Exception as error:
        raise InputError(f"{path} is cut off or damaged. Export it again as {kind.upper()}.") from error
    return Mesh(np.array(points), np.array(faces, np.intp).reshape(-1, 3)) if len(points) else None


def mesh_path(geometry: Element) -> Path:
    return Path(geometry.get("filename") or geometry.findtext("uri") or geometry.tag)


def _lathed(radii: list[float], heights: list[float], sides: int = _SIDES, turn: float = 0.0) -> Array:
    angles = turn + math.tau * np.arange(sides) / sides
    rings = [
        np.column_stack([radius * np.cos(angles), radius * np.sin(angles), np.full(sides, height)])
        for radius, height in zip([0.0, *radii, 0.0], [heights[0], *heights, heights[-1]], strict=True)
    ]
    triangles = []
    for lower, upper in itertools.pairwise(rings):
        lower_next, upper_next = np.roll(lower, -1, axis=0), np.roll(upper, -1, axis=0)
        triangles += [np.stack([lower, lower_next, upper], 1), np.stack([lower_next, upper_next, upper], 1)]
    return np.concatenate(triangles)


def triangles_of(geometry: Element) -> Array | None:
    """Triangles x corners x coordinates; None for a shape that cannot be read."""
    radius, half = number(geometry, "radius"), number(geometry, "length") / 2
    if geometry.tag == "box":
        return _lathed([0.5**0.5] * 2, [-0.5, 0.5], 4, math.pi / 4) * numbers(geometry, "size", "1 1 1")
    if geometry.tag == "cylinder":
        return _lathed([radius] * 2, [-half, half])
    if geometry.tag in ("sphere", "capsule"):
        latitudes = np.linspace(-math.pi / 2, math.pi / 2, 8)
        heights = radius * np.sin(latitudes) + half * np.sign(latitudes)
        return _lathed((radius * np.cos(latitudes)).tolist(), heights.tolist())
    if geometry.tag == "mesh" and (mesh := read_mesh(mesh_path(geometry))):
        return mesh.points[mesh.faces] * numbers(geometry, "scale", "1 1 1")
    return None
