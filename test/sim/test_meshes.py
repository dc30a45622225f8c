import struct

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.model.meshes import read_mesh

A, B, C, D = (0, 0, 0), (1, 0, 0), (1, 2, 0), (0, 2, 0.5)
POINTS = "".join(f"v {x} {y} {z}\n" for x, y, z in (A, B, C, D))
FACETS = "".join(
    " facet normal 0 0 1\n  outer loop\n"
    + "".join(f"   vertex {x} {y} {z}\n" for x, y, z in corners)
    + "  endloop\n endfacet\n"
    for corners in ((A, B, C), (A, C, D))
)
BINARY = b"solid \xe9".ljust(80) + struct.pack("<I" + "12x9f2x" * 2, 2, *A, *B, *C, *A, *C, *D)
FILES = {
    "binary.STL": BINARY,
    "text.stl": f"solid pi\xe8ce\n{FACETS}endsolid\n".encode("latin-1"),
    "normals.stl": f"solid\n{FACETS}endsolid\n".replace("0 0 1\n", "-1.#IND -1.#IND 0\n").encode(),
    "comments.obj": f"# C:\\\n{POINTS}f 1 2 3 4\n".replace("0\n", "0 # a corner\n").encode(),
    "quad.obj": f"{POINTS}f 1 2 3 4\n".encode(),
    "backwards.obj": f"{POINTS}f -4 -3 -2\nf -4 -2 -1\n".encode(),
    "indented.obj": f"# \xe9\n{POINTS}f 1 2 3\nf 1 3 4\n".replace(" ", "\t")
    .replace("\n", "\r\n ")
    .encode("cp1252"),
    "materials.obj": (
        f"mtllib absent.mtl\n{POINTS}vt 0 0\nvn 0 0 1\n"
        "usemtl a\nf 1/1/1 2/1/1 3/1/1\nusemtl b\nf 1//1 3//1 4//1\n"
    ).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_triangles(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    points, faces = read_mesh(tmp_path / name)
    assert len(points) == (6 if name.lower().endswith("stl") else 4)
    assert {frozenset(map(tuple, each)) for each in points[faces].tolist()} == {
        frozenset((A, B, C)),
        frozenset((A, C, D)),
    }


@pytest.mark.parametrize("triangles", [0, 1])
def test_points_that_are_in_no_face_are_kept(tmp_path, triangles):
    (tmp_path / "cloud.obj").write_text(POINTS + "f 1 2 3\n" * triangles)
    points, faces = read_mesh(tmp_path / "cloud.obj")
    assert np.array_equal(points, [A, B, C, D])
    assert faces.shape == (triangles, 3)


@pytest.mark.parametrize("name", ["empty.obj", "empty.stl", "other.fbx"])
def test_a_file_with_nothing_to_read_is_no_mesh(tmp_path, name):
    (tmp_path / name).write_text("# nothing\n")
    assert read_mesh(tmp_path / name) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.stl", BINARY[:-9]),
        ("endless.stl", f"solid\n{FACETS}".encode()),
        ("index.obj", f"{POINTS}f 1 2 9\n".encode()),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is cut off or damaged"):
        read_mesh(tmp_path / name)
