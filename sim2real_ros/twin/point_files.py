"""PLY and PCD files, as text or binary."""

import itertools
import re
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.meshes import Mesh

MAX_BYTES = 2**31
_NAMES = (
    "char int8",
    "uchar uint8",
    "short int16",
    "ushort uint16",
    "int int32",
    "uint uint32",
    "float float32",
    "double float64",
)
_TYPES = {name: code for names, code in zip(_NAMES, "bBhHiIfd", strict=True) for name in names.split()}


def _split(path: Path, last_line: bytes) -> tuple[list[list[str]], bytes]:
    data = read_bytes(path, MAX_BYTES)
    if not (end := re.search(rb"(?m)^" + last_line + rb"[^\n]*\n", data[: 2**16])):
        raise InputError(f"{path} has no header of its format. Export it again.")
    return [
        line.split() for line in data[: end.end()].decode(errors="replace").splitlines() if line.split()
    ], data[end.end() :]


def _faces(body: bytes, count: int, properties: list[list[str]], order: str) -> list[list[int]]:
    if not order:
        return [
            [int(e) for e in words[1 : 1 + int(words[0])]]
            for words in map(bytes.split, body.splitlines()[:count])
        ]
    faces, offset = [], 0
    for _ in range(count):
        for index, words in enumerate(properties):
            kind, length = np.dtype(order + _TYPES[words[-2]]), 1
            if words[1] == "list":
                counter = np.dtype(order + _TYPES[words[2]])
                length, offset = int(np.frombuffer(body, counter, 1, offset)[0]), offset + counter.itemsize
            if index == 0:
                faces.append(np.frombuffer(body, kind, length, offset).tolist())
            offset += length * kind.itemsize
    return faces


def read_ply(path: Path) -> Mesh:
    """Of a Gaussian splat, the centres of those that are more than half opaque."""
    header, body = _split(path, b"end_header")
    elements: dict[str, tuple[int, list[list[str]]]] = {}
    for words in header:
        if words[0] == "element":
            elements[words[1]] = int(words[2]), []
        elif words[0] == "property":
            elements[list(elements)[-1]][1].append(words)
    form = next((words[1] for words in header if words[0] == "format"), "")
    if next(iter(elements), "") != "vertex":
        raise InputError(f"{path} does not begin with plain vertices. Export it as an uncompressed PLY.")
    order, (count, properties) = (
        {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}[form],
        elements["vertex"],
    )
    kind = np.dtype([(words[2], (order or "=") + _TYPES[words[1]]) for words in properties])
    if order:
        vertices, body = np.frombuffer(body, kind, count), body[count * kind.itemsize :]
    else:
        *lines, body = (body + b"\n").split(b"\n", count)
        vertices = np.loadtxt(lines, kind, ndmin=1)
    points = np.column_stack([vertices[axis] for axis in "xyz"]).astype(float)
    polygons = _faces(body, *elements["face"], order) if list(elements)[1:2] == ["face"] else []
    triangles = [(first, *pair) for first, *others in polygons for pair in itertools.pairwise(others)]
    if "opacity" in (kind.names or ()) and not triangles:
        # It is stored before the sigmoid.
        points = points[vertices["opacity"] > 0]
    return Mesh(points, np.array(triangles, dtype=np.intp).reshape(-1, 3))


def read_pcd(path: Path) -> Array:
    lines, body = _split(path, b"DATA")
    header = {words[0]: words[1:] for words in lines}
    if header["DATA"] not in (["ascii"], ["binary"]):
        raise InputError(f"{path} is compressed. Save it as ascii or binary.")
    counts = header.get("COUNT") or ["1"] * len(header["FIELDS"])
    fields = zip(header["FIELDS"], header["TYPE"], header["SIZE"], counts, strict=True)
    kind = np.dtype(
        [
            (f"{name}{i}" if name == "_" else name, f"<{t.lower()}{size}", (int(n),))
            for i, (name, t, size, n) in enumerate(fields)
        ]
    )
    text = header["DATA"] == ["ascii"]
    cloud = (
        np.loadtxt(body.splitlines(), kind, ndmin=1)
        if text
        else np.frombuffer(body, kind, int(header["POINTS"][0]))
    )
    return np.column_stack([cloud[axis] for axis in "xyz"]).astype(float)
