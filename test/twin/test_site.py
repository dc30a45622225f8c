"""Worlds from what there is of a site, and drift from them."""

import struct

import numpy as np
import pytest
from PIL import Image

from sim2real_ros.cli.main import main
from sim2real_ros.files.errors import InputError
from sim2real_ros.release.trust import RefusalError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.site.mapping import outline_of
from sim2real_ros.twin.site.site_world import build_world
from sim2real_ros.workflows.identify import check_drift
from support.files import ROOT, write_yaml
from support.recordings import recorded, shipped_robot, stage_result
from support.releases import Site

AMR = load_robot("amr")
AROUND = np.array([1, 1j, -1, -1j])
# A room from -1 to 4 in x and from -2 to 1 in y.
CORNERS = [(-1, -2), (4, -2), (4, 1), (-1, 1)]


def ranges_in(world):
    return outline_of(world, AMR).ranges(0j, AROUND, 10.0)


def room_points():
    random, walls = np.random.default_rng(0), np.array([*CORNERS, CORNERS[0]], dtype=float)
    along = random.uniform(0, 4, 40_000)
    standing = np.column_stack(
        [*(np.interp(along, range(5), axis) for axis in walls.T), random.uniform(0, 2, len(along))]
    )
    level = np.column_stack(
        [random.uniform((-1, -2), (4, 1), (20_000, 2)), random.choice([0.0, 2.0], 20_000)]
    )
    strays = np.column_stack([random.uniform((-1, -2), (4, 1), (30, 2)), np.ones(30)])
    return np.concatenate([standing, level, strays]) + np.array([0, 0, 0.7])


def as_ply(path, names, rows):
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(rows)}\n"
    path.write_bytes(
        (header + "".join(f"property float {name}\n" for name in names) + "end_header\n").encode()
        + rows.astype("<f4").tobytes()
    )


def test_a_nav2_map_becomes_a_world_that_simulates(tmp_path):
    pixels = np.zeros((64, 104), np.uint8)
    pixels[2:-2, 2:-2] = 254
    Image.fromarray(pixels).save(tmp_path / "map.pgm")
    keys = {
        "image": "map.pgm",
        "resolution": 0.05,
        "origin": [-1.1, -2.1, 0],
        "negate": 0,
        "occupied_thresh": 0.65,
    }
    assert (
        main(["world", str(write_yaml(tmp_path / "map.yaml", keys)), "--out", str(tmp_path / "site.sdf")])
        == 0
    )
    assert ranges_in(tmp_path / "site.sdf") == pytest.approx([4, 1, 1, 2], abs=0.001)
    result = stage_result(
        tmp_path / "out",
        "sim",
        "amr",
        "amr/v1",
        plant="gazebo",
        world=str(tmp_path / "site.sdf"),
        duration=2.0,
    )
    assert (result["verdict"], result["metrics"]["collisions"]) == ("pass", 0)


@pytest.mark.parametrize("kind", ["cloud.ply", "splat.ply", "cloud.pcd", "cloud.xyz", "mesh.ply", "mesh.obj"])
def test_a_3d_scan_becomes_a_few_boxes(tmp_path, kind):
    points, path, up = room_points(), tmp_path / kind, "z"
    corners = [(x, y, z) for x, y in CORNERS for z in (0, 2)]
    quads = [(2 * i, (2 * i + 2) % 8, (2 * i + 3) % 8, 2 * i + 1) for i in range(4)] + [(0, 2, 4, 6)]
    if kind == "cloud.ply":
        as_ply(path, "xyz", points)
    elif kind == "splat.ply":
        haze = np.random.default_rng(1).uniform((0.5, -0.3, 1), (1, 0.3, 2), (3000, 3))
        x, y, z = np.concatenate([points, haze]).T
        as_ply(
            path,
            [*"xyz", "opacity"],
            np.column_stack([x, -z, y, np.where(np.arange(len(x)) < len(points), 3, -3)]),
        )
        up = "-y"
    elif kind == "cloud.pcd":
        path.write_bytes(
            f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {len(points)}\nDATA binary\n".encode()
            + points.astype("<f4").tobytes()
        )
    elif kind == "cloud.xyz":
        np.savetxt(path, points, "%.3f")
    elif kind == "mesh.ply":
        as_ply(path, "xyz", np.array(corners))
        faces = b"element face 5\nproperty list uchar int vertex_indices\nend_header"
        path.write_bytes(
            path.read_bytes().replace(b"end_header", faces)
            + b"".join(struct.pack("<B4i", 4, *each) for each in quads)
        )
    else:
        lines = [f"v {x} {y} {z}" for x, y, z in corners] + [
            f"f {' '.join(str(i + 1) for i in each)}" for each in quads
        ]
        path.write_text("\n".join(lines))
    assert build_world(path, tmp_path / "site.sdf", None, 0.05, up).boxes < 40
    assert ranges_in(tmp_path / "site.sdf") == pytest.approx([4, 1, 1, 2], abs=0.06)


def test_a_scan_that_is_cut_off_is_refused(tmp_path):
    as_ply(path := tmp_path / "cloud.ply", "xyz", room_points())
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut off"):
        build_world(path, tmp_path / "site.sdf", None, 0.05)


def test_a_neato_bags_scans_become_a_world_that_gives_them_back(data, tmp_path):
    robot = load_robot(ROOT / "examples/neato/robot.yaml")
    figures = build_world(data / "bags" / "neato_drive_square", tmp_path / "site.sdf", robot, 0.04)
    assert (figures.scans.median_error < 0.06, figures.scans.share_within_10_cm > 0.7) == (True, True), (
        figures
    )


def drift_of(folder, trust=None, against=ROOT / "worlds/warehouse.sdf", **options):
    bag = recorded(folder / "run", shipped_robot(folder, "amr"), "amr/v1", duration=25.0, **options)
    return check_drift(AMR, [bag], against, trust, folder / "drift"), bag


def test_an_unchanged_site_with_people_in_it_has_not_drifted(tmp_path):
    result, _ = drift_of(tmp_path, set=["people=3"], seed=3)
    assert result.verdict == "pass", result.reasons


def test_a_worn_wheel_is_drift_and_makes_the_evidence_stale(tmp_path):
    site = Site(tmp_path / "site")
    site.approved("new")
    result, _ = drift_of(tmp_path, site.trust, set=["left_wheel_scale=0.96"])
    assert [each.what for each in result.events] == ["left_wheel_scale"]
    assert result.parameters["left_wheel_scale"].value == pytest.approx(0.96, abs=0.01)
    with pytest.raises(RefusalError, match="has drifted"):
        site.status("new").require("canary")


@pytest.mark.thorough
def test_a_moved_rack_is_drift_and_the_proposed_world_has_none(tmp_path):
    text = (ROOT / "worlds/warehouse.sdf").read_text().replace("models/", f"{ROOT}/worlds/models/")
    (tmp_path / "moved.sdf").write_text(text.replace("6.75 -2.7 0", "6.75 -2.2 0"))
    result, bag = drift_of(tmp_path, world=str(tmp_path / "moved.sdf"))
    assert [(each.kind, each.x, each.y) for each in result.events] == [
        ("layout", pytest.approx(6.75, abs=0.4), pytest.approx(-1.7, abs=0.2))
    ]
    assert (
        check_drift(AMR, [bag], tmp_path / "drift" / "world.sdf", None, tmp_path / "again").verdict == "pass"
    )
    (tmp_path / "moved.sdf").write_text(text.replace("6.75 -2.7 0", "6.75 -3.4 0"))
    assert "rack_right_3" in [
        each.what for each in drift_of(tmp_path, world=str(tmp_path / "moved.sdf"))[0].events
    ]
