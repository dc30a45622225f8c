"""Meshes from the formats that hold a tree of placed parts: COLLADA (DAE) and glTF."""

import io
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.files.xml_tree import Element, parse_xml, remove_all, to_text
from sim2real_ros.robot.joints import Array

MAX_MESH_BYTES = 256 * 2**20
# An instance costs a few bytes of the file, however large its part is.
MAX_POINTS = 30_000_000
MAX_NODES = 200_000
# pycollada fails on many a fault in these, and none of them changes a shape.
_LOOKS = ("images", "effects", "materials", "animations", "animation_clips", "lights", "cameras")
_NO_SHAPE = (*(f"library_{each}" for each in _LOOKS), "instance_light", "instance_camera", "bind_material")
_NOT_DECODED = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_NOT_PLACED = ("KHR_mesh_quantization", "EXT_mesh_gpu_instancing")
_TRIANGLE_FAN = 6


class Part(NamedTuple):
    # Of its node. SDF's <submesh> selects by it.
    name: str
    points: Array
    faces: NDArray[np.intp]


def _placed(name: str, points: Array, faces: object, pose: Array) -> Part:
    return Part(name, points @ pose[:3, :3].T + pose[:3, 3], np.array(faces, np.intp).reshape(-1, 3))


def _limited(parts: Iterator[Part | None], path: Path) -> list[Part]:
    """None stands for a node that has no shape of its own."""
    found, points = [], 0
    for count, part in enumerate(parts):
        if part is not None:
            found.append(part)
            points += len(part.points)
        if points > MAX_POINTS or count > MAX_NODES:
            raise InputError(f"{path} has over {MAX_POINTS} points or {MAX_NODES} parts. Simplify it.")
    return found


def _only_shapes(root: Element) -> bytes:
    remove_all(root, *_NO_SHAPE, "extra", "contributor", "created", "modified")
    for primitive in root.iterfind("library_geometries/geometry/mesh/*"):
        if primitive.get("count") == "0":
            primitive.tag = "extra"
    remove_all(root, "extra", "lines", "linestrips")
    return to_text(root).encode()


def _collada_parts(node: Any, name: str, pose: Array) -> Iterator[Part | None]:
    yield None
    if hasattr(node, "children"):
        name = getattr(node, "node", node).xmlnode.get("name", name)
        for each in node.children:
            yield from _collada_parts(each, name, pose @ node.matrix)
        return
    owner = getattr(node, "controller", node)
    pose = pose @ getattr(owner, "bind_shape_matrix", np.eye(4))
    for primitive in (getattr(owner, "source_geometry", None) or owner.geometry).primitives:
        triangles = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
        if len(triangles):
            # The parts of one geometry share its points.
            used, faces = np.unique(triangles.vertex_index, return_inverse=True)
            yield _placed(name, triangles.vertex[used].astype(float), faces, pose)


def read_collada(path: Path, data: bytes) -> tuple[list[Part], str]:
    """The parts in metres, and the axis that the file calls up. They are not turned to it."""
    collada, root = library("collada", "meshes"), parse_xml(data.decode("utf-8-sig", "replace"), path)
    unit = root.find("asset/unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1"))
    if not 0 < metres < np.inf:
        raise InputError(f"{path} has <unit meter> {metres}. Write the length of its unit in metres.")
    up = (root.findtext("asset/up_axis") or "Y_UP").strip()[:1].lower()
    document = collada.Collada(io.BytesIO(_only_shapes(root)))
    scale, nodes = np.diag([metres, metres, metres, 1.0]), (document.scene or document.scenes[0]).nodes
    return _limited((part for node in nodes for part in _collada_parts(node, "", scale)), path), up


def _gltf_header(path: Path, data: bytes) -> Any:
    binary = data.startswith(b"glTF")
    header = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]] if binary else data)
    # trimesh would give zeros for these, or leave them out.
    unread = [each for each in header.get("extensionsUsed", ()) if each in (*_NOT_DECODED, *_NOT_PLACED)]
    for primitive in (each for mesh in header.get("meshes", ()) for each in mesh["primitives"]):
        if primitive.get("mode") == _TRIANGLE_FAN:
            unread.append("triangle fans")
        if "sparse" in header["accessors"][primitive["attributes"]["POSITION"]]:
            unread.append("sparse accessors")
    if unread:
        raise InputError(f"{path} uses {unread[0]}. Export it again as plain triangles, not compressed.")
    if any(each["count"] > MAX_POINTS for each in header.get("accessors", ())):
        raise InputError(f"{path} has over {MAX_POINTS} points. Simplify it.")
    return header


def read_gltf(path: Path, data: bytes) -> tuple[list[Part], str]:
    """The same. glTF is always in metres, with y up."""
    trimesh, header = library("trimesh", "meshes"), _gltf_header(path, data)
    uris = [each.get("uri", "data:") for each in header.get("buffers", ())]
    files = {e: read_bytes(path.parent / unquote(e), MAX_MESH_BYTES) for e in uris if e[:5] != "data:"}
    gltf, binary = trimesh.exchange.gltf, data.startswith(b"glTF")
    file = io.BytesIO(data if binary else json.dumps(header).encode())
    read = (gltf.load_glb if binary else gltf.load_gltf)(file, resolver=files, skip_materials=True)
    graph = trimesh.scene.transforms.SceneGraph(base_frame=read["base_frame"])
    for edge in read["graph"]:
        graph.update(**edge)

    def parts() -> Iterator[Part]:
        named = {node.get("name") for node in header.get("nodes", ())}
        for node in graph.nodes_geometry:
            pose, key = graph[node]
            shape = read["geometry"][key]
            # trimesh makes a node of its own for each material of a mesh.
            name = node if node in named else graph.transforms.parents[node]
            if "entities" not in shape:
                yield _placed(str(name), np.array(shape["vertices"], float), shape.get("faces", ()), pose)

    return _limited(parts(), path), "y"
