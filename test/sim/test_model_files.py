"""Bases, limits of 0, xacro and heavy meshes."""

import numpy as np
import pytest
import trimesh

from sim2real_ros.evaluation.packs import ROBOT, robot_pack
from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import body_of_robot, read_body
from sim2real_ros.model.hulls import MOST_CORNERS, hull_of
from sim2real_ros.model.meshes import mesh_path, read_mesh
from sim2real_ros.model.model_file import simulated_model
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from support.physics import drive, joint, link, robot_of, urdf

each_engine = pytest.mark.parametrize("engine", engines.BUILT_IN)
ARM = link("arm"), joint("j", "base", "arm")
WORLD = '<link name="world"/><joint name="mount" type="{}"><parent link="world"/><child link="base"/></joint>'


@each_engine
@pytest.mark.parametrize(
    ("extra", "base", "falls"),
    [
        ("", "fixed", False),
        (WORLD.format("fixed"), "free", True),
        (WORLD.format("floating"), "fixed", False),
        ("<gazebo><static>true</static></gazebo>", None, False),
    ],
)
def test_the_robot_file_bolts_a_base_down_or_frees_it(tmp_path, engine, extra, base, falls):
    robot = robot_of(tmp_path, urdf(tmp_path, *ARM, extra), ["j"], base=base)
    last = drive(robot, engine, [0.5] * 15, 10.0, 0.6, height=2)[-1]
    assert last.position[2] == pytest.approx(2 - falls * 9.81 * 0.3**2 / 2, abs=0.02)
    assert last.joint_position == pytest.approx([0.5], abs=0.01)


def test_an_arm_that_nothing_bolts_down_is_warned_about(tmp_path, caplog):
    simulated_model(robot_of(tmp_path, urdf(tmp_path, *ARM), ["j"]))
    assert "simulation.base: fixed" in caplog.text


def test_a_base_on_a_rail_cannot_be_freed(tmp_path):
    path = urdf(tmp_path, '<link name="world"/>', joint("rail", "world", "base", "prismatic"))
    with pytest.raises(InputError, match="hangs from the world by `rail`"):
        read_body(path, "free")


@each_engine
def test_a_limit_of_zero_is_no_limit(tmp_path, caplog, engine):
    cases = {
        "weak": {"effort": 0},
        "slow": {"velocity": "0.0"},
        "stuck": {"lower": 0, "upper": 0},
        "unsaid": {"lower": None, "upper": None},
        "wheel": {"kind": "continuous", "effort": 0, "velocity": 0},
        "slide": {"kind": "prismatic", "lower": 0, "upper": 0, "effort": 0},
    }
    parts = [
        link(f"{name}_link", 0.01) + joint(name, "base", f"{name}_link", **cases[name]) for name in cases
    ]
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), list(cases), base="fixed")
    assert drive(robot, engine, [0.5] * 20, 10.0, 0.6)[-1].joint_position == pytest.approx(
        [0.5] * 6, abs=0.005
    )
    assert f"read as no limit: {', '.join(cases)}" in caplog.text
    joints = body_of_robot(robot).joints
    assert (joints["weak"].effort, joints["slow"].velocity, joints["stuck"].position) == (None, None, None)


@each_engine
def test_other_odd_limits_mean_the_same_in_both_engines(tmp_path, engine):
    cases = {
        "locked": {"lower": 0.2, "upper": 0.2},
        "swapped": {"lower": 0.3, "upper": -1},
        "half": {"lower": -1, "upper": None},
    }
    parts = [link(f"{name}_link") + joint(name, "base", f"{name}_link", **cases[name]) for name in cases]
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), list(cases), base="fixed")
    last = drive(robot, engine, [0.5] * 20, 3.0, 0.4, start=np.array([0.2, 0, -0.1]))[-1]
    assert last.joint_position == pytest.approx([0.2, 0.3, 0], abs=0.01)


@each_engine
def test_the_robot_files_effort_and_damping_replace_the_models(tmp_path, engine):
    parts = (
        link("arm", centre="0.5 0 0"),
        joint("j", "base", "arm", effort=1, inside='<dynamics damping="900"/>'),
    )
    robot = robot_of(
        tmp_path, urdf(tmp_path, *parts), {"j": {"effort": 30}}, base="fixed", passive_damping=0.0
    )
    last = drive(robot, engine, [0] * 30, 100.0, 10.0, height=1)[-1]
    assert last.joint_position == pytest.approx([0.049], abs=0.001)


@each_engine
def test_a_link_without_mass_between_two_joints(tmp_path, engine):
    parts = (
        link("ring", 0),
        link("arm"),
        joint("pan", "base", "ring", axis="0 0 1"),
        joint("tilt", "ring", "arm"),
    )
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), ["pan", "tilt"], base="fixed")
    assert drive(robot, engine, [0.5] * 20, 10.0, 0.6)[-1].joint_position == pytest.approx(
        [0.5] * 2, abs=0.005
    )


def test_welded_links_without_mass(tmp_path):
    nothing = link("mark", 1e-9).replace("1e-09", "0")
    parts = link("ring", 0), nothing, link("arm"), joint("j", "base", "ring")
    parts += joint("a", "ring", "mark", "fixed"), joint("b", "ring", "arm", "fixed")
    path = urdf(tmp_path, *parts)
    path.write_text(path.read_text().replace(link("base", 5, 0.1), link("base", 0)))
    robot = robot_of(tmp_path, path, ["j"], base="fixed")
    last = drive(robot, engines.REFERENCE_ENGINE, [0.5] * 20, 10.0, 0.6)[-1]
    assert last.joint_position == pytest.approx([0.5], abs=0.005)


@pytest.mark.parametrize(
    ("kind", "message"), [("planar", "planar joint `odd`"), ("fixed", "closed loop at the joint `odd`")]
)
def test_what_gazebo_would_weld_or_leave_out_is_refused(tmp_path, kind, message):
    with pytest.raises(InputError, match=message):
        simulated_model(robot_of(tmp_path, urdf(tmp_path, *ARM, joint("odd", "base", "arm", kind)), ["j"]))


def reach(body):
    return body.joints["j"].origin[0]


def test_xacro_that_uses_only_an_argument(tmp_path):
    path = urdf(tmp_path, link("arm"), joint("j", "base", "arm", xyz="$(arg reach) 0 0"))
    with pytest.raises(InputError, match=r"needs the xacro argument `reach`.*--xacro-arg reach:=VALUE"):
        read_body(path)
    with pytest.raises(InputError, match=r"no xacro argument `raech`.*`reach`"):
        read_body(path, None, {"reach": "1", "raech": "2"})
    robot = robot_of(tmp_path, path, ["j"], xacro_args={"reach": 0.25})
    assert reach(body_of_robot(robot)) == 0.25
    robot_pack(robot).unpack(tmp_path / "worker")
    assert reach(body_of_robot(load_robot(tmp_path / "worker" / ROBOT))) == 0.25


def test_a_plain_model_takes_no_argument_and_needs_no_package_for_its_plugins(tmp_path):
    path = urdf(
        tmp_path, *ARM, "<gazebo><plugin><parameters>$(find absent)/a.yaml</parameters></plugin></gazebo>"
    )
    assert list(read_body(path).joints) == ["j"]
    with pytest.raises(InputError, match="uses no xacro, so it has no argument `reach`"):
        read_body(path, None, {"reach": "1"})


def test_packages_are_found_by_their_manifests(tmp_path):
    head = '<xacro:arg name="long" default="false"/><xacro:include filename="$(find parts)/sizes.xacro"/>'
    path = urdf(
        tmp_path, head, link("arm"), joint("j", "base", "arm", xyz="${size} 0 0"), name="Bot/urdf/bot.xacro"
    )
    (tmp_path / "Bot" / "package.xml").write_text("<package><name>bot</name></package>")
    with pytest.raises(InputError, match="needs the package `parts`"):
        read_body(path)
    (parts := tmp_path / "Parts-main").mkdir()
    (parts / "package.xml").write_text("<package><name>parts</name></package>")
    sizes = '<xacro:property name="size" value="1"/>'
    sizes += '<xacro:if value="$(arg long)"><xacro:property name="size" value="2"/></xacro:if>'
    (parts / "sizes.xacro").write_text(f'<robot xmlns:xacro="http://www.ros.org/wiki/xacro">{sizes}</robot>')
    assert reach(read_body(path)) == 1
    assert reach(body_of_robot(robot_of(tmp_path, path, ["j"], xacro_args={"long": True}))) == 2


@pytest.mark.parametrize("seed", range(6))
def test_a_hull_is_small_closed_and_close(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True) ** (seed % 2)
    # The last ones are flat.
    points = points * random.uniform(0.01, 1, 3) * [1, 1, seed < 4] + random.uniform(-1, 1, 3)
    hull = trimesh.Trimesh(*hull_of(points), process=False)
    assert len(hull.vertices) <= MOST_CORNERS
    assert hull.is_watertight
    assert hull.volume > 0
    directions = random.normal(size=(3, 200))
    directions /= np.linalg.norm(directions, axis=0)
    gaps = (points @ directions).max(axis=0) - (hull.vertices @ directions).max(axis=0)
    assert abs(gaps).max() < 0.015 * np.ptp(points, axis=0).max()


def robot_on(folder, shape, name):
    shape.export(folder / name, **({"include_normals": False} if name.endswith(".obj") else {}))
    mesh = f'<collision><geometry><mesh filename="{name}" scale="0.1 0.1 0.1"/></geometry></collision>'
    return robot_of(
        folder, urdf(folder, link("foot", inside=mesh), joint("j", "base", "foot")), ["j"], base="free"
    )


@each_engine
@pytest.mark.parametrize("name", ["heavy.stl", "light.obj", "light.glb", "light.dae"])
def test_a_robot_stands_on_its_mesh(tmp_path, engine, name):
    shape = trimesh.creation.box((4, 4, 2))
    for _ in range(4 * ("heavy" in name)):
        shape = shape.subdivide()
    last = drive(robot_on(tmp_path, shape, name), engine, [0] * 10, 10.0, 0.6, height=0.11)[-1]
    assert last.position[2] == pytest.approx(0.1, abs=0.003)


def test_a_heavy_mesh_becomes_a_cached_hull_that_survives_damage(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    robot = robot_on(tmp_path, trimesh.creation.icosphere(4), "ball.stl")
    hull = mesh_path(simulated_model(robot).find(".//mesh"))
    assert hull.is_relative_to(tmp_path / "cache")
    assert len(read_mesh(hull).faces) < 2 * MOST_CORNERS
    assert "convex hulls: ball.stl" in caplog.text
    content = hull.read_bytes()
    hull.write_bytes(content[:100])
    simulated_model(robot)
    assert hull.read_bytes() == content
