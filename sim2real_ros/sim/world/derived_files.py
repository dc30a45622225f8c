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
from sim2real_ros.files.xml_tree import Element, child
from sim2real_ros.sim.model.meshes import MAX_MESH_BYTES, MESH_SUFFIXES, joined, mesh_path, read_parts
from sim2real_ros.sim.model.scene_files import Part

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


@lru_cache(maxsize=256)
def _submesh(path: Path, name: str, centred: bool, _changed: int) -> bytes:
    points, faces = joined(_parts_named(path, name))
    corners = points[faces].reshape(-1, 3)
    corners -= centred * (corners.min(axis=0) + corners.max(axis=0)) / 2
    mesh = library("trimesh", "meshes").Trimesh(
        corners, np.arange(len(corners)).reshape(-1, 3), process=False
    )
    return bytes(mesh.export(file_type="stl"))


def cut_out_submeshes(root: Element) -> None:
    """Gazebo draws a <submesh> alone, but collides with the whole file. So each gets a file of its own."""
    for mesh in root.findall(".//collision/geometry/mesh"):
        path, submesh = mesh_path(mesh), mesh.find("submesh")
        name = (mesh.findtext("submesh/name") or "").strip()
        if submesh is None or name in ("", "__default__") or path.suffix.lower() not in MESH_SUFFIXES:
            continue
        centred = (submesh.findtext("center") or "").strip().lower() in ("true", "1")
        content = _submesh(path, name, centred, path.stat().st_mtime_ns)
        child(mesh, "uri").text = str(derived_file(f"{path.stem}.stl", content))
        mesh.remove(submesh)
