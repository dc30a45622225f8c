"""Files that Gazebo gets in the place of a world's own. They are kept in the user's cache."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.xml_tree import Element, child, parse_xml, remove_all
from sim2real_ros.model.meshes import MAX_MESH_BYTES, MESH_SUFFIXES, joined, mesh_path, read_parts
from sim2real_ros.model.scene_files import Part

_FACE_WITHOUT_NORMALS = re.compile(rb"(?m)^[ \t]*f[ \t]+-?\d+(?:/-?\d*)?[ \t]")
_OBJ_GROUP = re.compile(rb"(?m)^[ \t]*[og][ \t]+(.*?)\s*$")


def derived_file(name: str, content: bytes) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
    path = home / "sim2real_ros" / "worlds" / hashlib.sha256(content).hexdigest()[:32] / name
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
    return path


def _parts_named(path: Path, name: str) -> list[Part]:
    if path.suffix.lower() == ".obj":
        # Its groups share one list of points, so only the faces of the others are taken out.
        head, *rest = _OBJ_GROUP.split(read_bytes(path, MAX_MESH_BYTES))
        groups = [("", head), *zip((e.decode(errors="replace") for e in rest[::2]), rest[1::2], strict=True)]
        kept = (text if e == name else re.sub(rb"(?m)^[ \t]*f[ \t].*", b"", text) for e, text in groups)
        names, parts = [e for e, _ in groups], read_parts(derived_file(path.name, b"\n".join(kept)))[0]
    else:
        every = read_parts(path)[0]
        names, parts = [e.name for e in every], [each for each in every if each.name == name]
    if not any(len(each.faces) for each in parts):
        raise InputError(
            f"{path} has no <submesh> `{name}`. {suggest(name, filter(None, dict.fromkeys(names)))}"
        )
    return parts


def _gazebo_misreads(path: Path) -> bool:
    """It crashes on a mesh with no normals, and leaves out some of COLLADA's faces and instances."""
    if path.suffix.lower() == ".obj":
        return bool(_FACE_WITHOUT_NORMALS.search(read_bytes(path, MAX_MESH_BYTES)))
    if path.suffix.lower() != ".dae":
        return False
    root = parse_xml(read_bytes(path, MAX_MESH_BYTES).decode("utf-8-sig", "replace"), path)
    for mesh in root.iter("mesh"):
        for faces in (each for each in mesh if each.find("p") is not None and each.tag != "lines"):
            inputs = [each.get("semantic") for each in (*faces, *mesh.findall("vertices/input"))]
            if faces.tag not in ("triangles", "polylist") or "NORMAL" not in inputs:
                return True
    return any(len(node.findall("instance_node")) > 1 for node in root.iter("node"))


@lru_cache(maxsize=256)
def _as_stl(path: Path, submesh: str, centred: bool, _changed: int) -> bytes | None:
    """None if the file can stay as it is."""
    if not submesh and not _gazebo_misreads(path):
        return None
    points, faces = joined(_parts_named(path, submesh) if submesh else read_parts(path)[0])
    if not len(corners := points[faces].reshape(-1, 3)):
        raise InputError(f"{path} has no triangles to collide with. Export it again.")
    corners -= centred * (corners.min(axis=0) + corners.max(axis=0)) / 2
    numbers = np.arange(len(corners)).reshape(-1, 3)
    return bytes(
        library("trimesh", "meshes").Trimesh(corners, numbers, process=False).export(file_type="stl")
    )


def repair_meshes(root: Element) -> None:
    """Makes Gazebo collide with what we read. For a <submesh>, it would take the whole file."""
    for mesh in root.findall(".//collision/geometry/mesh"):
        path, name = mesh_path(mesh), (mesh.findtext("submesh/name") or "").strip()
        if path.suffix.lower() not in MESH_SUFFIXES or not path.is_file():
            continue
        name = "" if name == "__default__" else name
        centred = bool(name) and (mesh.findtext("submesh/center") or "").strip().lower() in ("true", "1")
        if content := _as_stl(path, name, centred, path.stat().st_mtime_ns):
            child(mesh, "uri").text = str(derived_file(f"{path.stem}.stl", content))
            remove_all(mesh, "submesh")
