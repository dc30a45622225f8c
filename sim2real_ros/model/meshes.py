"""Triangles from mesh files, and of the simple shapes."""

import io
import itertools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.files.xml_tree import Element
from sim2real_ros.model.frames import number, numbers
from sim2real_ros.model.scene_files import MAX_MESH_BYTES as MAX_MESH_BYTES
from sim2real_ros.model.scene_files import Part, read_collada, read_gltf
from sim2real_ros.robot.joints import Array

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


def _counted_from_start(obj: bytes) -> bytes:
    """A negative index counts back from its own line, where trimesh would count from the end of the file."""
    lines, points = obj.split(b"\n"), 0
    for index, line in enumerate(lines):
        points += line.startswith(b"v ")
        if line.startswith(b"f "):
            corners = map(int, line.split()[1:])
            lines[index] = b"f " + b" ".join(b"%d" % (e if e > 0 else points + 1 + e) for e in corners)
    return b"\n".join(lines)


def _read_plain(path: Path, data: bytes) -> tuple[list[Part], None]:
    trimesh = library("trimesh", "meshes")
    if b"\0" not in data:
        data = _UNUSED.sub(b"", data).replace(b"\t", b" ")
        data = re.sub(rb"facet +normal.*", b"facet normal 0 0 0", data)
        data = _counted_from_start(data) if re.search(rb"(?m)^f .*-", data) else data
    shapes = trimesh.load_scene(io.BytesIO(data), path.suffix.lower()[1:], **_AS_IT_IS).geometry.values()
    # A point cloud has no faces.
    parts = [Part("", each.vertices, getattr(each, "faces", np.zeros((0, 3), np.intp))) for each in shapes]
    if not any(len(each.points) for each in parts) and b"vertex" in data:
        raise ValueError("its solid has no end")
    return parts, None


_READERS: dict[str, Callable[[Path, bytes], tuple[list[Part], str | None]]] = {
    ".stl": _read_plain,
    ".obj": _read_plain,
    ".dae": read_collada,
    ".glb": read_gltf,
    ".gltf": read_gltf,
}
MESH_SUFFIXES = tuple(_READERS)


def read_parts(path: Path) -> tuple[list[Part], str | None]:
    """The parts, and the axis that the file calls up, if its format has one."""
    data, kind = read_bytes(path, MAX_MESH_BYTES), path.suffix.upper()[1:]
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is only a Git LFS pointer. Run `git lfs pull` in its repository.")
    try:
        parts, up = _READERS[path.suffix.lower()](path, data)
        if any(len(e.faces) and not 0 <= e.faces.min() <= e.faces.max() < len(e.points) for e in parts):
            raise ValueError("a face has a corner that does not exist")
    except InputError:
        raise
    except Exception as error:
        problem = f"is cut off or damaged ({str(error)[:200]!r})"
        raise InputError(f"{path} {problem}. Export it again as {kind}.") from error
    return [each for each in parts if len(each.points)], up


def joined(parts: Sequence[Part]) -> Mesh:
    starts = np.cumsum([0, *(len(each.points) for each in parts)])
    points = [np.zeros((0, 3)), *(each.points for each in parts)]
    faces = [each.faces.reshape(-1, 3) + start for each, start in zip(parts, starts, strict=False)]
    return Mesh(np.concatenate(points), np.concatenate([np.zeros((0, 3)), *faces]).astype(np.intp))


def read_mesh(path: Path) -> Mesh | None:
    """As Gazebo places it: in metres if the file states its unit, and never turned to the file's up axis.

    None for a format that is not in `MESH_SUFFIXES`, or for a file with no point.
    """
    parts = read_parts(path)[0] if path.suffix.lower() in _READERS else []
    return joined(parts) if parts else None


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
    if geometry.tag == "cone":
        return _lathed([radius, 0.0], [-half, half])
    if geometry.tag == "ellipsoid":
        latitudes = np.linspace(-math.pi / 2, math.pi / 2, 8)
        ball = _lathed(np.cos(latitudes).tolist(), np.sin(latitudes).tolist())
        return ball * numbers(geometry, "radii", "1 1 1")
    if geometry.tag in ("sphere", "capsule"):
        latitudes = np.linspace(-math.pi / 2, math.pi / 2, 8)
        heights = radius * np.sin(latitudes) + half * np.sign(latitudes)
        return _lathed((radius * np.cos(latitudes)).tolist(), heights.tolist())
    if geometry.tag == "mesh" and (mesh := read_mesh(mesh_path(geometry))):
        return mesh.points[mesh.faces] * numbers(geometry, "scale", "1 1 1")
    return None
