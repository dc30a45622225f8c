"""Reads PLY files with plyfile, PCD files with pypcd4, and XYZ files, within size limits."""

import io
import itertools
import re
import tempfile
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes, read_text
from sim2real_ros.model.meshes import Mesh
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.tables import COMMENT

MAX_BYTES = 2**31
_MAX_HEADER_BYTES = _MAX_POINT_BYTES = 2**16
_EXTRA = "scans"
# A line of an XYZ file with a comma between digits, in quotes or beside another separator.
_DECIMAL_COMMA = re.compile(
    r'.*"[-+]?\d+,\d|(?!\s*(?:[-+.\deE]+\s*,\s*){3})[ \t]*(?=[-+.\d])(?=.*\d,\d).*\d[ \t;]+[-+.\d]'
)
_PLY_NOTE = re.compile(rb"(?m)^(?:comment.*|obj_info.*|)\n")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_NUMBER = re.compile(r"[-+]?\.?\d")


def _header_and_body(path: Path, last_line: bytes) -> tuple[bytes, bytes]:
    data = read_bytes(path, MAX_BYTES)
    if not (end := re.search(rb"(?m)^" + last_line + rb"[^\n]*\n", data[:_MAX_HEADER_BYTES])):
        raise InputError(f"{path} has no {path.suffix[1:].upper()} header. Export it again.")
    # Both libraries reject other letters, even in a comment. plyfile also needs clean line ends.
    header = b"".join(line.rstrip() + b"\n" for line in data[: end.end()].splitlines())
    return re.sub(rb"[^\0-\x7f]", b"?", header), data[end.end() :]


def read_ply(path: Path) -> Mesh:
    """For a Gaussian splat, returns the centres of the splats that are more than half opaque."""
    plyfile, (header, body) = library("plyfile", _EXTRA), _header_and_body(path, b"end_header")
    if sum(map(int, re.findall(rb"(?m)^element\s+\S+\s+(\d+)", header))) > len(body):
        raise ValueError("its header counts more elements than it has bytes")
    # plyfile is only fast on a real file, which it maps into memory.
    with tempfile.TemporaryFile() as file:
        file.writelines((_PLY_NOTE.sub(b"", header).replace(b"ascii 1\n", b"ascii 1.0\n"), body))
        file.seek(0)
        try:
            ply = plyfile.PlyData.read(file)
        except plyfile.PlyParseError as error:
            raise ValueError(str(error)) from error
    if "vertex" not in ply or not all(axis in ply["vertex"] for axis in "xyz"):
        raise InputError(f"{path} has no vertices with x, y and z. Export it as an uncompressed PLY.")
    points = np.column_stack([ply["vertex"][axis] for axis in "xyz"]).astype(float)
    polygons = ply["face"][ply["face"].properties[0].name] if "face" in ply and ply["face"].count else []
    triangles = [(first, *pair) for first, *others in polygons for pair in itertools.pairwise(others)]
    if "opacity" in ply["vertex"] and not triangles:
        # Opacity is stored before the sigmoid, so 0 means half opaque.
        points = points[ply["vertex"]["opacity"] > 0]
    return Mesh(points, np.array(triangles, dtype=np.intp).reshape(-1, 3))


def read_pcd(path: Path) -> Array:
    pypcd4, (header, body) = library("pypcd4", _EXTRA), _header_and_body(path, b"DATA")
    given = {words[0]: words[1:] for line in header.splitlines() if (words := line.split())}
    # pypcd4 cuts FIELDS short at a character such as `(`, and knows one VERSION. It gets only what we use.
    names = [e if e in (b"x", b"y", b"z") else b"f%d" % n for n, e in enumerate(given.get(b"FIELDS", ()))]
    used = {b"COUNT": [b"1"] * len(names), b"WIDTH": [b"0"], b"POINTS": [b"%d" % body.count(b"\n")]}
    used |= {key: given[key] for key in (*used, b"SIZE", b"TYPE") if key in given}
    used |= {b"FIELDS": names, b"DATA": given[b"DATA"]}
    header = b"".join(b" ".join([key, *words]) + b"\n" for key, words in used.items())
    about = pypcd4.MetaData.parse_header(header.decode().splitlines())
    # It also requires exactly one space between values.
    if about.data == pypcd4.Encoding.ASCII:
        body = b"\n".join(b" ".join(line.split()) for line in body.splitlines())
    point_bytes = sum(size * count for size, count, _ in zip(about.size, about.count, names, strict=True))
    if point_bytes > _MAX_POINT_BYTES or point_bytes * about.points > MAX_BYTES:
        raise InputError(f"{path} would unpack to over {MAX_BYTES // 2**20} MiB. Export fewer points.")
    cloud = np.atleast_1d(pypcd4.PointCloud.from_fileobj(io.BytesIO(header + body)).pc_data)
    if len(cloud) < about.points:
        raise ValueError(f"it has {len(cloud)} of its {about.points} points")
    return np.column_stack([cloud[axis] for axis in "xyz"]).astype(float)


def read_xyz(path: Path) -> Array:
    """A heading may place x, y and z. A damaged point is an error, as it may be an obstacle."""
    points: list[tuple[float, float, float]] = []
    columns, heading = [0, 1, 2], list[str]()
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if "," in line and _DECIMAL_COMMA.match(line):
            raise InputError(f"{path}:{number} has a comma inside a number. Use a point for decimals.")
        text = line.replace('"', "").strip()
        row = _SEPARATOR.split(text, maxsplit=len(heading) or max(columns) + 1)
        if not points and {*"xyz"} <= {*(names := _SEPARATOR.split(text.lower().removeprefix("//")))}:
            heading = names if all(map(str.isidentifier, names)) else []
        elif heading and _NUMBER.match(text):
            # With another number of words, it was a sentence.
            columns = [heading.index(axis) for axis in "xyz"] if len(heading) == len(row) else columns
            heading = []
        cells = [row[each] for each in columns if each < len(row)] or row
        try:
            x, y, z = map(float, cells)
            points.append((x, y, z))
        except ValueError as error:
            is_comment = COMMENT.match(row[0]) or row[0].startswith("//")
            if not is_comment and sum(bool(_NUMBER.match(e)) for e in cells) > 1:
                raise InputError(f"{path}:{number} is `{line[:60]}`. Write x, y and z as numbers.") from error
    return np.reshape(points, (-1, 3))
