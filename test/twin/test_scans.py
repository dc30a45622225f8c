"""Clouds, meshes and maps as they come give the same world as the plain one."""

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation

from sim2real_ros.cli.main import main
from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.site.floor import thinned
from sim2real_ros.twin.site.free_space import largest_rectangle
from sim2real_ros.twin.site.nav2_map import survey_of_map
from sim2real_ros.twin.site.occupancy import Grid
from sim2real_ros.twin.site.scan_axes import doubts_of_up
from sim2real_ros.twin.site.surveys import survey_of_scan
from sim2real_ros.twin.site.world_files import write_world
from support.files import write_yaml
from support.recordings import stage_result
from support.rendered_sites import blocked_in

CELL = 0.05
Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
# In a room from (-1, -2) to (5, 2): a crate 0.25 m high, a table, and a post 4 cm thick.
FREE = [(0, 0), (-0.8, -1.8), (4.8, 1.8), (4.8, -1.8), (-0.8, 1.8), (2, 0), (1.3, 1.25)]
BLOCKED = [(-1, 0), (5, 0), (2, -2), (2, 2), (1.75, 1.25), (3.5, -1), (0.5, -1)]


def face(random, low, high, density=500):
    sides = np.subtract(high, low)
    return random.uniform(low, high, (int(density * np.prod(sides[sides > 0])), 3))


def room(floor=True, ceiling=True):
    random = np.random.default_rng(0)
    faces = [((x, -2, 0), (x, 2, 2.5)) for x in (-1, 5)] + [((-1, y, 0), (5, y, 2.5)) for y in (-2, 2)]
    parts = [face(random, *each) for each in faces + [((-1, -2, 0), (5, 2, 0))] * floor]
    parts += [face(random, (-1, -2, 2.5), (5, 2, 2.5), 1500)] * ceiling
    parts += [
        face(random, (1.5, 1, 0.25), (2, 1.5, 0.25), 3000),
        face(random, (3, -1.5, 0.75), (4, -0.5, 0.75), 3000),
    ]
    parts.append(random.uniform((0.48, -1.02, 0), (0.52, -0.98, 2), (200, 3)))
    points = np.concatenate(parts)
    return points + random.normal(0, 0.004, points.shape)


def as_pcd(path, points):
    header = f"FIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nPOINTS {len(points)}\nDATA binary\n"
    path.write_bytes(header.encode() + points.astype("<f8").tobytes())
    return path


def is_blocked(grid, places):
    near = np.add.outer(np.array(places) @ [1, 1j], CELL * np.array([0, 1, -1, 1j, -1j]))
    return grid.blocked[grid.cells_of(near)].any(axis=1).tolist()


def tilted(points, degrees):
    return Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0.8, 0])).apply(points)


def with_strays(points):
    random = np.random.default_rng(1)
    strays = [random.uniform(-400, 400, (300, 3)), random.uniform((-1, -2, -2), (5, 2, 2), (300, 3))]
    return np.concatenate([points, *strays, np.full((500, 3), np.nan), [[np.inf, 0, 0], [1e30, 0, 0]]])


CLOUDS = {
    "plain": (room, None),
    "tilted": (lambda: tilted(room(), 2), "tilted by 2.0 degrees"),
    "steep, and not at zero": (lambda: tilted(room() - (0, 0, 7), 25), "tilted by 25.0 degrees"),
    "y up": (lambda: room() @ Y_UP.T, "with y up"),
    "y down": (lambda: room(ceiling=False) @ Y_UP, "with -y up"),
    "millimetres": (lambda: room() * 1000, "millimetres"),
    "centimetres, tilted, y up": (lambda: tilted(room(ceiling=False), 5) @ Y_UP.T * 100, "centimetres"),
    "strays": (lambda: with_strays(room()), None),
    "sagging": (
        lambda: (points := room()) + np.outer((points[:, 0] - 2) ** 2, (0, 0, 0.02)),
        "rises and falls",
    ),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_gives_the_same_site_however_it_lies(tmp_path, name):
    points, said = CLOUDS[name]
    grid, notes, *_ = survey_of_scan(as_pcd(tmp_path / "a.pcd", points()), CELL)
    assert is_blocked(grid, FREE + BLOCKED) == [False] * len(FREE) + [True] * len(BLOCKED)
    assert (~grid.blocked).sum() * CELL**2 == pytest.approx(22.1, abs=0.6)
    assert said in " ".join(notes) if said else not notes


@pytest.mark.parametrize(("voxel", "copies"), [(0.05, 1), (0.2, 10)])
def test_a_thinned_cloud_keeps_its_furniture_and_has_no_gaps_in_its_walls(tmp_path, voxel, copies):
    path = as_pcd(tmp_path / "a.pcd", np.tile(thinned(room(), voxel, 10**6), (copies, 1)))
    grid = survey_of_scan(path, 0.04, "z", 1.0).grid
    assert is_blocked(grid, [(1.75, 1.25), (3.5, -1), (0, 0), (2, 0)]) == [True, True, False, False]
    across = np.add.outer(1j * np.linspace(-1.5, 1.5, 100), np.linspace(4.9, 5.1, 9))
    assert grid.occupied[grid.cells_of(across)].any(axis=1).all()


def test_a_narrow_pit_is_not_floor(tmp_path):
    points = room(ceiling=False)
    points[(np.abs(points - (2.5, 0, 0)) < (0.25, 1, 0.05)).all(axis=1), 2] -= 0.5
    grid = survey_of_scan(as_pcd(tmp_path / "a.pcd", points), CELL, "z", 1.0).grid
    assert is_blocked(grid, [(2.5, 0), (2, 0)]) == [True, False]


def test_a_room_that_stands_on_its_ceiling_is_doubted():
    assert "upside down" in doubts_of_up(room() * (1, -1, -1) + (0, 0, 2.5))[0]
    roof = face(np.random.default_rng(0), (-1, -2, 2.8), (5, 2, 2.8))
    assert not doubts_of_up(np.concatenate([room(), roof]))


def test_a_corridor_is_not_laid_on_its_side(tmp_path):
    grid, *_ = survey_of_scan(as_pcd(tmp_path / "a.pcd", room() * (2.5, 0.5, 1.2)), CELL)
    assert np.ptp(grid.bounds(), axis=0) == pytest.approx([15, 2], abs=0.25)


def test_a_cloud_with_no_floor_says_that_nothing_is_blocked(tmp_path):
    path = as_pcd(tmp_path / "a.pcd", tilted(room(floor=False), 3))
    grid, notes, *_ = survey_of_scan(path, CELL)
    assert grid.unseen is None
    assert "NOT blocked" in notes[-1]
    assert is_blocked(grid, FREE + BLOCKED) == [False] * len(FREE) + [True] * len(BLOCKED)
    with pytest.raises(InputError, match="shows no floor"):
        survey_of_scan(path, CELL, blocked=True)


def test_a_unit_that_cannot_be_told_is_asked_for(tmp_path):
    path = as_pcd(tmp_path / "inches.pcd", room() / 0.0254)
    with pytest.raises(InputError, match="Give its unit with --scale"):
        survey_of_scan(path, CELL)
    assert all(is_blocked(survey_of_scan(path, CELL, scale=0.0254).grid, BLOCKED))


@pytest.mark.parametrize(
    ("suffix", "turn"), [("glb", Y_UP), ("glb", np.eye(3)), ("dae", Y_UP), ("dae", np.eye(3))]
)
def test_a_mesh_is_stood_up_whatever_its_file_calls_up(tmp_path, suffix, turn):
    corners = [((x - 0.05, -2, 0), (x + 0.05, 2, 2.5)) for x in (-1, 5)] + [((-1, -2, -0.1), (5, 2, 0))]
    corners += [((-1, y - 0.05, 0), (5, y + 0.05, 2.5)) for y in (-2, 2)] + [((1.5, 1, 0), (2, 1.5, 0.25))]
    corners += [((3, -1.5, 0.72), (4, -0.5, 0.75)), ((0.49, -1.01, 0), (0.51, -0.99, 2))]
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(each)) for each in corners])
    trimesh.Trimesh(mesh.vertices @ turn.T, mesh.faces).export(tmp_path / f"a.{suffix}")
    grid = survey_of_scan(tmp_path / f"a.{suffix}", CELL).grid
    assert is_blocked(grid, FREE + BLOCKED) == [False] * len(FREE) + [True] * len(BLOCKED)
    assert grid.unseen is not None


def test_a_robot_neither_starts_nor_has_goals_where_a_scan_never_looked(tmp_path, capsys):
    points, world = room(), tmp_path / "site.sdf"
    # The scanner was blind around itself, and never faced the east end.
    points = points[(np.hypot(*points[:, :2].T) > 0.6) & (points[:, 0] < 4.2)] * (1.5, 1.5, 1)
    assert main(["world", str(as_pcd(tmp_path / "a.pcd", points)), "--out", str(world)]) == 0
    assert "ends without a wall near (6.3" in capsys.readouterr().out
    assert Image.open(tmp_path / "site.seen.png").width > 500
    assert blocked_in(world, [0, 6.33, 3], [0, 1, 0]).tolist() == [True, True, False]
    result = stage_result(tmp_path / "out", "sim", "amr", "amr/v1", world=str(world), duration=12.0)
    assert (result["verdict"], result["metrics"]["collisions"]) == ("pass", 0)
    assert "The last goal was reached" in " ".join(result["reasons"])
    for keys in (
        {"goals": [{"position": [0, 0]}]},
        {"goals": [{"position": [7, 0]}]},
        {"perturbations": {"start_y": 9}},
    ):
        scenario = write_yaml(
            tmp_path / "task.yaml", {"format": 1, "name": "task", "goals": [{"position": [3, 0]}]} | keys
        )
        with pytest.raises(InputError, match="was never seen"):
            stage_result(
                tmp_path / "refused", "sim", "amr", "amr/v1", world=str(world), scenario=str(scenario)
            )
    assert main(["world", str(tmp_path / "a.pcd"), "--out", str(world), "--unseen", "free"]) == 0
    assert not blocked_in(world, 0, 0)
    assert not (tmp_path / "site.seen.png").exists()


@pytest.mark.parametrize("seed", range(10))
def test_the_area_for_people_is_the_largest_free_rectangle(seed):
    occupied = np.pad(np.random.default_rng(seed).random((7, 6)) < 0.25, 1, constant_values=True)
    (left, near), (right, far) = largest_rectangle(Grid(0j, 1.0, occupied)).round().astype(int)
    spans = [(a, b) for a in range(9) for b in range(a + 1, 9)]
    areas = [(b - a) * (d - c) for a, b in spans for c, d in spans if not occupied[a:b, c:d].any()]
    assert not occupied[left:right, near:far].any()
    assert (right - left) * (far - near) == max(areas)


def test_the_start_and_the_area_stay_in_the_room_around_the_origin(tmp_path):
    occupied = np.zeros((200, 200), bool)
    occupied[[70, 130], 70:131] = occupied[70:131, [70, 130]] = True
    write_world(tmp_path / "site.sdf", Grid(-10 - 10j, 0.1, occupied, 0.0, np.zeros_like(occupied)))
    contract = yaml.safe_load((tmp_path / "site.contract.yaml").read_text())
    assert contract["start"] == [0, 0, 0]
    assert np.abs([*contract["area"], *contract["goals"]]).max() <= 3


@pytest.mark.thorough
def test_the_amr_drives_in_a_real_lidar_scan(data, tmp_path):
    assert main(["world", str(data / "scans/room/room_scan1.pcd"), "--out", str(tmp_path / "site.sdf")]) == 0
    result = stage_result(tmp_path / "out", "sim", "amr", "amr/v1", world=str(tmp_path / "site.sdf"))
    assert result["verdict"] == "pass"
    assert "The last goal was reached" in " ".join(result["reasons"])


# Black is occupied, white is free and grey is unknown.
MAP = np.full((30, 40), 254, np.uint8)
MAP[[0, -1]] = MAP[:, [0, -1]] = MAP[5:10, 8:12] = 10
MAP[20:29, 25:39] = 128


def pgm(path, maxval, plain=False):
    values = np.rint(MAP / 255 * maxval).astype(">u2" if maxval > 255 else "u1")
    body = " ".join(map(str, values.ravel())).encode() if plain else values.tobytes()
    path.write_bytes(f"P{2 if plain else 5}\n# CREATOR: map_saver\n40 30\n{maxval}\n".encode() + body)


def with_palette(path):
    image = Image.fromarray(np.searchsorted([10, 128, 254], MAP).astype(np.uint8) ^ 1)
    image.putpalette([128] * 3 + [10] * 3 + [0] * 3 + [254] * 3)
    image.save(path, bits=2)


def saved(pixels):
    return lambda path: Image.fromarray(pixels).save(path)


PICTURES = {
    "16.png": (saved(MAP.astype(np.uint16) * 257), {}),
    "16.tif": (saved(MAP.astype(np.uint16) * 257), {}),
    "float.tif": (saved(MAP / np.float32(255)), {}),
    "1.png": (saved(MAP > 100), {}),
    "1.bmp": (saved(MAP > 100), {}),
    "map_saver.pgm": (saved(np.where(MAP == 128, 205, MAP).astype(np.uint8)), {"free_thresh": 0.25}),
    "black.png": (saved(MAP * (MAP != 10)), {"occupied_thresh": 1.0}),
    "rgb.png": (saved(np.dstack([MAP] * 3)), {}),
    "alpha.png": (saved(np.dstack([MAP * (MAP != 128), np.uint8(255) * (MAP != 128)])), {"mode": "scale"}),
    "palette.png": (with_palette, {}),
    "15.pgm": (lambda path: pgm(path, 15), {}),
    "1023.pgm": (lambda path: pgm(path, 1023), {}),
    "65535.pgm": (lambda path: pgm(path, 65535), {}),
    "text.pgm": (lambda path: pgm(path, 4095, plain=True), {}),
    "negated.png": (saved((255 - MAP).astype(np.uint16) * 257), {"negate": True}),
    "raw.png": (
        saved(np.select([MAP == 10, MAP == 128], [100, 255]).astype(np.uint8)),
        {"mode": "raw", "negate": 1},
    ),
}


def map_file(folder, image, **keys):
    return write_yaml(folder / "map.yaml", {"image": image, "resolution": 0.1, "origin": [0, 0, 0]} | keys)


@pytest.mark.parametrize("name", PICTURES)
def test_a_map_of_any_depth_or_palette_has_the_same_cells(tmp_path, name):
    save, keys = PICTURES[name]
    save(tmp_path / name)
    grid, notes, *_ = survey_of_map(map_file(tmp_path, name, **keys))
    assert np.array_equal(grid.occupied.T[::-1], MAP == 10)
    assert [note[:6] for note in notes] == ([] if name.startswith("1.") else ["1.3 m²"])


def test_a_turned_maps_unknown_pixels_can_be_blocked(tmp_path):
    saved(MAP)(tmp_path / "a.png")
    path, world = map_file(tmp_path, "a.png", origin=[1, 2, np.pi / 2]), tmp_path / "site.sdf"
    # The block, the unknown corner and free floor, each turned by a quarter about the origin's corner.
    places = [1 - 2.25, 1 - 0.5, 1 - 1.5], [2 + 1.0, 2 + 3.2, 2 + 2.0]
    for blocked in (False, True):
        write_world(world, survey_of_map(path, blocked).grid)
        assert blocked_in(world, *places).tolist() == [True, blocked, False]
    contract = yaml.safe_load((tmp_path / "site.contract.yaml").read_text())
    chosen = np.array([contract["start"][:2], *contract["goals"], np.mean(contract["area"], axis=0)])
    assert not blocked_in(world, *chosen.T).any()
    assert (abs(chosen - (-0.5, 4)) < (1.5, 2)).all()
