"""Point clouds as other programs write them."""

import numpy as np
import pypcd4
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.site.point_files import read_pcd, read_ply, read_xyz
from sim2real_ros.twin.site.surveys import survey_of_scan

POINTS = np.tile([[0.5, 1.0, 2.0], [3.0, -4.0, 5.0]], (50, 1))
PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nPOINTS 2\nDATA ascii\n0.5 1 2 \n3\t-4  5\n"
PLY = (
    "ply\nformat ascii 1.0\ncomment Zoë\nelement vertex 2\n"
    "property float x\nproperty float y\nproperty float z\nend_header\n0.5 1 2\n3 -4 5\n"
)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_each_encoding_of_pcd_gives_the_same_points(tmp_path, encoding):
    pypcd4.PointCloud.from_xyz_points(POINTS).save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    assert read_pcd(tmp_path / "a.pcd").tolist() == POINTS.tolist()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_files_are_read_with_any_spacing_and_comments(tmp_path, newline):
    (tmp_path / "a.pcd").write_text(PCD, newline=newline)
    (tmp_path / "a.ply").write_text(PLY, encoding="utf-8", newline=newline)
    assert read_pcd(tmp_path / "a.pcd").tolist() == POINTS[:2].tolist()
    assert read_ply(tmp_path / "a.ply").points.tolist() == POINTS[:2].tolist()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.pcd", PCD.replace("POINTS 2", "POINTS 3"), "has 2 of its 3 points"),
        ("a.pcd", PCD.replace("POINTS 2", f"POINTS {10**10}"), "2048 MiB"),
        ("a.pcd", PCD.replace("ascii", "binary_compressed"), "damaged"),
        ("a.pcd", "0 0 0\n", "no PCD header"),
        ("a.ply", PLY.replace("vertex 2", f"vertex {10**10}"), "cut off"),
        ("a.ply", PLY.replace("float z", "float w"), "no vertices with x, y and z"),
        ("a.xyz", "1,2,3\n4,5,\n6,7,8\n", "a.xyz:2 is `4,5,`. Write x, y and z"),
        ("a.xyz", "1,2,3\n#DIV/0!,5,6\n", "a.xyz:2 is `#DIV/0!,5,6`"),
        ("a.xyz", '"1,234","2","3"\n', "a.xyz:1 has a comma inside a number"),
        ("a.pcd", PCD.replace("x y z", "x y z i"), "damaged"),
        ("a.xyz", "# x y z\n1,234 0,5 2\n", "a.xyz:2 has a comma inside a number"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_a_bad_scan_is_refused_with_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        survey_of_scan(tmp_path / name, 0.05, "z", 1.0)


def test_an_xyz_file_may_have_a_count_a_heading_comments_quotes_and_colours(tmp_path):
    (tmp_path / "a.xyz").write_text('2\n//X;Y;Z\n# 7 8 9\n"1.5";"2";"3"\n\n4 5 -6 255 0 0\n')
    assert read_xyz(tmp_path / "a.xyz").tolist() == [[1.5, 2, 3], [4, 5, -6]]


def test_a_ply_header_may_have_trailing_spaces_and_mixed_line_ends(tmp_path):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    text = f"ply \r\nformat ascii 1.0\nelement vertex 1\r\n{properties}end_header\n1 2 3\n"
    (tmp_path / "a.ply").write_bytes(text.encode())
    assert read_ply(tmp_path / "a.ply").points.tolist() == [[1, 2, 3]]


def test_a_pcd_field_may_have_any_name(tmp_path):
    header = "VERSION .5\nFIELDS x y z Illuminance_(PCV) i\nSIZE 4 4 4 4 4\nTYPE F F F F F\nPOINTS 100\n"
    rows = np.column_stack([POINTS, POINTS[:, :2]]).astype("<f4")
    (tmp_path / "a.pcd").write_bytes(f"{header}DATA binary\n".encode() + rows.tobytes())
    assert read_pcd(tmp_path / "a.pcd").tolist() == POINTS.tolist()


def test_headers_that_are_not_quite_to_the_letter_are_read(tmp_path):
    (tmp_path / "a.pcd").write_text(PCD.replace("POINTS 2\n", ""))
    ply = PLY.replace("1.0", "1\n").replace("end_header", "obj_info late\nend_header")
    (tmp_path / "a.ply").write_text(ply, encoding="utf-8")
    (tmp_path / "a.xyz").write_text("0.5,1,2,2024-01-01 12:00:00\n3,-4,5,2024-01-01 12:00:01\n")
    found = read_pcd(tmp_path / "a.pcd"), read_ply(tmp_path / "a.ply").points, read_xyz(tmp_path / "a.xyz")
    assert [each.tolist() for each in found] == [POINTS[:2].tolist()] * 3


@pytest.mark.parametrize(
    "text", ["id,X,Y,Z\n7,1,2,3\n", "//z y x\n3 2 1\n", "# x y z\n1 2 3 9\n", "x y z\n1 2 3 9\n"]
)
def test_a_heading_places_the_axes_of_an_xyz_file(tmp_path, text):
    (tmp_path / "a.xyz").write_text(text)
    assert read_xyz(tmp_path / "a.xyz").tolist() == [[1, 2, 3]]
