"""Stairs, steps and height fields: what the engines stand on is what the height map shows."""

import math

import mujoco
import numpy as np
import pytest
from PIL import Image

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.engines import BUILT_IN, find
from sim2real_ros.sim.engines.interface import Setup
from sim2real_ros.sim.engines.mjcf import mjcf_of
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import PHYSICS, scenario_for, with_settings
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.twin.recorded_ground import uneven_ground, views_in
from support.files import write_policy, write_yaml
from support.recordings import recorded, stage_result
from support.samples import PERIOD

BALL = """<robot name="ball">
  <link name="base">
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.05"/></geometry></collision>
  </link>
  <link name="rotor">
    <inertial><mass value="0.1"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="rotor" type="continuous"><parent link="base"/><child link="rotor"/><axis xyz="0 0 1"/></joint>
</robot>"""
FLOOR = "<plane><normal>0 0 1</normal><size>50 50</size></plane>"
RAMP = [[0.0, 0.1, 0.2], [0.3, 0.4, 0.5]]


def ball(folder, **simulation):
    (folder / "ball.urdf").write_text(BALL)
    simulation = {"spawn_height": 0.06, "start_spread": 0, "height_map": {"noise": 0}} | simulation
    robot = {"format": 1, "name": "ball", "model": "ball.urdf", "joints": {"rotor": {}}}
    return load_robot(
        write_yaml(folder / "ball.yaml", robot | {"fall": {"height": 0.02}, "simulation": simulation})
    )


def scenario(robot, *settings, **keys):
    path = write_yaml(robot.path.parent / "scenario.yaml", {"format": 1, "name": "rough"} | keys)
    return with_settings(scenario_for(robot, str(path)), settings)


def scene(robot, *settings, seed=0, **keys):
    return Scene(robot, scenario(robot, *settings, **keys), seed, PHYSICS, 0.02)


def world(folder, *solids):
    models = (
        f'<model name="m{index}"><static>true</static><pose>{pose}</pose><link name="l">'
        f'<collision name="c"><geometry>{shape}</geometry></collision></link></model>'
        for index, (pose, shape) in enumerate(solids)
    )
    (folder / "w.sdf").write_text(f'<sdf version="1.9"><world name="w">{"".join(models)}</world></sdf>')
    return "w.sdf"


def box(size):
    return f"<box><size>{size}</size></box>"


def along_x(ground, *xs, y=0.0, seen_from=9.0):
    return ground.heights(np.array(xs), np.array([y]), seen_from)[:, 0].tolist()


def field(**keys):
    return {"resolution": 1.0, "scale": 1.0} | keys


@pytest.fixture
def robot(tmp_path):
    return ball(tmp_path)


@pytest.mark.parametrize(
    ("settings", "heights"),
    [
        (["stair_height=0.1"], [0, 0.1, 0.2, 0.2, 0.2]),
        (["stair_drop=0.1"], [0.2, 0.1, 0, 0, 0]),
        (["stair_height=0.1", "stair_drop=0.15"], [0.1, 0.2, 0.3, 0.15, 0]),
    ],
)
def test_stairs_surround_the_start(robot, settings, heights):
    ground, away = scene(robot, *settings, "stair_count=2", "start_x=2").ground, [0.9, 1.1, 1.4, 3.4, 9]
    for east, north in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)):
        found = [ground.under((2 + east * each, north * each, 1)) for each in away]
        assert found == pytest.approx(heights)


@pytest.mark.parametrize("setting", ["stair_height=0.17", "step_height=0.1", "roughness=0.4"])
def test_the_ground_is_where_mujocos_own_rays_find_it(robot, setting):
    made = scene(robot, setting, "step_size=1", seed=3)
    setup = Setup(made, Spawn((99, 99, 9), (0, 0, 0)), 0.002, np.zeros(1), find("mujoco"))
    model = mujoco.MjModel.from_xml_string(mjcf_of(setup, setup.links()))
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    xs, ys = np.sort(np.random.default_rng(0).uniform(-5, 5, (2, 15)))
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    rays = [[5 - mujoco.mj_ray(model, data, (x, y, 5), down, None, 1, -1, hit) for y in ys] for x in xs]
    assert made.ground.heights(xs, ys, 0.3) == pytest.approx(np.array(rays), abs=1e-6)
    assert np.ptp(rays) > 0.05


def test_hills_are_seeded_and_nearly_smooth_and_leave_the_start_level(robot):
    xs = np.arange(-5, 5, 0.01)
    first, again, other = (
        np.array(along_x(scene(robot, "roughness=0.3", seed=e).ground, *xs)) for e in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()
    assert 0.1 < first.max() < 0.33
    assert np.abs(np.diff(first)).max() < 0.04
    assert not first[np.abs(xs) < 1].any()


@pytest.mark.parametrize("engine", BUILT_IN)
@pytest.mark.parametrize(
    ("settings", "keys", "level"),
    [
        (["stair_drop=0.15"], {}, 0.9),
        (["start_x=1", "start_y=-0.5", "height_field_scale=2"], {"height_field": field(heights=RAMP)}, 1.0),
    ],
)
def test_the_robot_starts_and_rests_on_the_ground_that_its_map_shows(robot, engine, settings, keys, level):
    plant = Plant(robot, scenario(robot, *settings, **keys), 0, PERIOD, engine=engine)
    plant.release()
    for _ in range(15):
        plant.advance()
    points = plant.sense(PERIOD)["height_map"].points
    plant.close()
    nearest = np.hypot(*(points[:, :2] - plant.truth.position[:2]).T).argmin()
    assert (plant.truth.position[2], plant.state.height) == pytest.approx((level + 0.05, 0.05), abs=0.002)
    assert (points[nearest, 2], plant.motion.falls) == (pytest.approx(level), [])


def test_a_fall_by_height_counts_from_the_ground_under_the_robot(tmp_path):
    robot = ball(tmp_path, height_map=None)
    stairs = scene(robot, "stair_height=0.1")
    assert stairs.height_of((5, 0, 0.61)) == pytest.approx(0.01)
    # In a world whose floor is raised, `spawn_height` and `fall.height` have always included that.
    raised = world(tmp_path, ("0 0 0 0 0 0", box("9 9 0.2")), ("3 0 0.3 0 0 0", box("1 1 0.4")))
    own = scene(robot, world=raised)
    assert (own.spawn_lift, own.height_of((0, 0, 0.3)), own.height_of((3, 0, 0.7))) == pytest.approx(
        (0, 0.3, 0.3)
    )


def test_a_robot_that_stays_before_the_stairs_has_not_passed_them(robot):
    ahead = [{"time": 0, "velocity": [0.5, 0, 0]}]
    plant = Plant(robot, scenario(robot, "stair_height=0.1", commands=ahead), 0, PERIOD, engine="mujoco")
    plant.release()
    plant.sense(PERIOD)
    assert "never got onto the terrain" in plant.record().task.shortfall
    plant.referee.add(0.1, 2 * PERIOD, plant.state, (1.2, 0.0, 0.3))
    assert plant.record().task.shortfall is None


def test_maps_come_at_their_own_rate_before_the_start_too(robot):
    plant = Plant(robot, scenario(robot), 0, PERIOD, engine="mujoco")
    assert [tick for tick in range(12) if len(plant.sense(PERIOD)["height_map"]) > 1] == [0, 1, 6, 11]


def test_a_slope_shows_in_the_map_and_in_odometry(robot):
    plant = Plant(robot, scenario(robot, "slope=0.2", "start_x=3"), 0, PERIOD, engine="mujoco")
    samples = plant.sense(PERIOD)
    gradient, level = np.polyfit(*samples["height_map"].points[:, ::2].T, 1)
    above = samples["odom"].position[2] - (level + 3 * gradient)
    assert (gradient, above) == pytest.approx((math.tan(0.2), 0.06 / math.cos(0.2)), abs=1e-4)


def test_in_a_users_world_walls_and_meshes_are_ground_and_a_ceiling_is_not(tmp_path, robot):
    (tmp_path / "wedge.obj").write_text("v 0 -1 0\nv 1 -1 0.2\nv 1 1 0.2\nv 0 1 0\nf 1 2 3\nf 1 3 4\n")
    solids = [
        ("0 0 -0.5 0 0 0", box("10 10 1")),
        ("0 0 2.5 0 0 0", box("10 10 0.1")),
        ("1 0 1 0 0 0.3", box("0.2 4 2")),
        ("2 0 0 0 0 0", "<mesh><uri>wedge.obj</uri></mesh>"),
    ]
    ground = scene(robot, world=world(tmp_path, *solids)).ground
    assert along_x(ground, 0, 1, 2.5, 7, seen_from=0.4) == pytest.approx([0, 2, 0.1, math.nan], nan_ok=True)


def test_ground_that_cannot_be_read_is_refused_by_name(tmp_path, robot):
    odd = world(tmp_path, ("0 0 0 0 0 0", FLOOR), ("1 0 0 0 0 0", "<polyline><height>1</height></polyline>"))
    with pytest.raises(InputError, match="has polyline, which the simulated height map"):
        Plant(robot, scenario(robot, world=odd), 0, PERIOD)


def _save(path):
    values = np.array(RAMP)
    if path.suffix == ".npy":
        np.save(path, np.asfortranarray(values.astype(">f4")))
    elif path.suffix == ".png":
        deep = "16" in path.stem
        picture = Image.fromarray(np.rint(values * (65535 if deep else 255)).astype("u2" if deep else "u1"))
        (picture if deep else picture.convert(path.stem)).save(path)
    elif path.suffix == ".csv":
        path.write_bytes("0;0,1;0,2\r\n0,3;4e-1;0,5\r\n\r\n".encode("utf-8-sig"))
    elif path.stem == "commas":
        path.write_text("0 0,1 0,2\n0,3 0,4 0,5\n")
    else:
        np.savetxt(path, values, header="metres")


@pytest.mark.parametrize(
    "name", ["a.npy", "L.png", "P.png", "RGBA.png", "16.png", "a.csv", "a.txt", "commas.txt"]
)
def test_a_height_field_lies_as_it_is_seen_from_above(tmp_path, robot, name):
    _save(tmp_path / name)
    made = scene(robot, height_field=field(file=name, centre=[10, 0]))
    rows = [along_x(made.ground, 9, 10, 11, y=y) for y in (0.5, -0.5)]
    assert np.array(rows) == pytest.approx(np.array(RAMP), abs=0.003)
    assert made.scenario.height_field.file is None


def test_any_height_field_is_covered_exactly(robot):
    random = np.random.default_rng(0)
    for _ in range(8):
        heights = random.integers(-1, 2, random.integers(1, 7, 2)) / 4
        ground = scene(robot, height_field=field(heights=heights.tolist())).ground
        ys, xs = (np.arange(count) - (count - 1) / 2 for count in heights.shape)
        assert ground.heights(xs, ys, 9).T[::-1] == pytest.approx(heights - min(heights.min(), 0))


@pytest.mark.parametrize(
    ("settings", "keys", "message"),
    [
        (["stair_height=0.1", "roughness=0.1"], {}, "`stair_height` and `roughness`"),
        (["step_height=0.1", "bump_height=0.01"], {}, "bury"),
        (["step_height=0.1", "step_size=0.1"], {}, "over 4096 squares"),
        (["height_field_scale=2"], {}, "Add `height_field`"),
        ([], {"height_field": field()}, "either `file` or `heights`"),
        ([], {"height_field": field(heights=[[1, 2], [3]])}, "differ in length"),
        ([], {"height_field": field(heights=[[255]])}, "reaches 255 m"),
        ([], {"height_field": field(file="holes.npy")}, "NaN"),
        ([], {"height_field": field(file="objects.npy")}, "cannot use"),
        ([], {"height_field": field(file="pandas.csv")}, "numbers the columns"),
        ([], {"height_field": field(file="red.png")}, "colours"),
        ([], {"height_field": field(file="large.png")}, "40000 cells"),
        ([], {"height_field": field(file="ball.urdf")}, "cannot use"),
    ],
)
def test_terrain_that_would_be_wrong_is_refused(tmp_path, robot, settings, keys, message):
    np.save(tmp_path / "holes.npy", [[0, np.nan]])
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    (tmp_path / "pandas.csv").write_text("0,1,2\n0.0,0.1,0.2\n")
    Image.new("RGB", (2, 2), "red").save(tmp_path / "red.png")
    Image.new("L", (200, 200)).save(tmp_path / "large.png")
    with pytest.raises(InputError, match=message):
        scene(robot, *settings, **keys)


def scanning_policy(folder):
    """Its effort depends on every height."""
    terms = [{"term": "height_scan", "grid": {"size": [2, 1], "resolution": 0.5, "ordering": "xy"}}]
    keys = {"joints": ["rotor"], "observations": terms, "actions": [{"type": "effort"}]}
    return str(write_policy(folder, "scanning", np.linspace(-0.01, 0.02, 15)[:, None], **keys))


def test_a_bag_gives_back_the_ground_that_it_was_recorded_on(tmp_path):
    robot, settings = ball(tmp_path, height_map={}), ["stair_drop=0.1", "level_start=0.3", "start_x=4"]
    bag = recorded(tmp_path / "run", robot.path, scanning_policy(tmp_path), set=settings, duration=0.5)
    stamp = list(views_in(bag, robot, ""))[-1].stamp
    again = uneven_ground(bag, robot, "", stamp).under(scenario(robot, "start_x=4"), robot, stamp)
    made = Scene(robot, again, 0, PHYSICS, 0.02)
    assert along_x(made.ground, 4, 4.45, 4.75, 5.05) == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.011)
    assert again.start.height == pytest.approx(0.06, abs=0.012)
    flat = recorded(tmp_path / "flat", robot.path, scanning_policy(tmp_path), duration=0.5)
    assert uneven_ground(flat, robot, "", stamp) is None


@pytest.mark.thorough
def test_the_map_is_the_same_over_topics_as_by_direct_calls(tmp_path):
    robot, policy = ball(tmp_path, height_map={}), scanning_policy(tmp_path)
    options = {"set": ["step_height=0.1", "level_start=0.3", "odometry_bias=0.1"], "duration": 1.0}
    direct, topics = (
        stage_result(tmp_path / e, "sim", robot.path, policy, **options, transport=e)
        for e in ("direct", "topics")
    )
    assert direct["trace_sha256"] == topics["trace_sha256"] is not None


def test_a_map_that_is_smaller_than_the_grid_is_refused_before_the_run(tmp_path):
    with pytest.raises(InputError, match=r"reaches 1.12 m from the base. Raise it to 2.7"):
        stage_result(
            tmp_path / "out", "sim", ball(tmp_path, height_map={"size": 2}).path, scanning_policy(tmp_path)
        )


def test_a_level_lidar_is_not_run_on_stairs(tmp_path):
    with pytest.raises(InputError, match="lidar stays level"):
        scene(ball(tmp_path, lidar={}), "stair_height=0.1")
