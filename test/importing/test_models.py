"""Models as they come."""

import math

import numpy as np
import pytest

from sim2real_ros.files.schema import UNANSWERED
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.mechanics import mobility, standing_height
from sim2real_ros.importing.robot_file import robot_tree
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.files import ROOT, write_yaml
from support.models import INERTIAL, two_legs
from support.physics import joint, link
from support.samples import PERIOD

PYRAMID = (
    "v 0 0 -2\nv 1 0 0\nv 0 1 0\nv -1 -1 0\nvn 0 0 1\nf 1//1 2//1 3//1\nf 1//1 3//1 4//1\nf 1//1 4//1 "
    "2//1\nf 2//1 4//1 3//1\n"
)


def mesh(tag, uri):
    return f'<{tag}><geometry><mesh filename="{uri}" scale="0.5 0.5 0.5"/></geometry></{tag}>'


def settled_height(model, spawn):
    settings = {"format": 1, "name": "bot", "model": str(model), "joints": {"r_hip": {}, "l_hip": {}}}
    settings |= {
        "start": {"pose": 0, "kp": 20, "kd": 0.5},
        "simulation": {"spawn_height": spawn, "start_spread": 0},
    }
    robot = load_robot(write_yaml(model.parent / "robot.yaml", settings))
    plant = Plant(robot, scenario_for(robot), 0, PERIOD)
    plant.release()
    for _ in range(8):
        plant.advance()
    height = plant.sense(1)["odom"].position[2]
    plant.close()
    return height


def test_the_standing_height_follows_the_pose(tmp_path):
    body = read_body(two_legs(tmp_path))
    assert standing_height(body, {}) == pytest.approx(0.5)
    assert standing_height(body, {"r_hip": 1.0, "l_hip": -1.0}) == pytest.approx(0.1 + 0.4 * math.cos(1))
    assert standing_height(read_body(ROOT / "worlds/models/balancer.sdf"), {}) == pytest.approx(0.1, abs=1e-3)


def test_the_mass_matrix_is_that_of_a_pendulum(tmp_path):
    anchor = """<link name="world"/>
    <joint name="bolt" type="fixed"><parent link="world"/><child link="base"/></joint>"""
    mass = np.linalg.inv(mobility(read_body(two_legs(tmp_path, extra=anchor)), {"r_hip": 0.7}))
    assert mass[:2, :2] == pytest.approx(np.array([[0.02 + 0.4**2, 0.01], [0.01, 0.01]]), abs=1e-6)


@pytest.mark.parametrize(
    "uri",
    [
        "package://bot_description/meshes/keel.obj",
        "model://bot_description/meshes/keel.obj",
        "../meshes/keel.obj",
    ],
)
def test_meshes_are_found_however_they_are_named(tmp_path, uri):
    (tmp_path / "bot_description" / "meshes").mkdir(parents=True)
    (tmp_path / "bot_description" / "meshes" / "keel.obj").write_text(PYRAMID)
    model = two_legs(tmp_path, base=mesh("collision", uri), name="bot_description/urdf/bot.urdf")
    assert standing_height(read_body(model), {}) == pytest.approx(1.0)
    assert settled_height(model, 1.01) == pytest.approx(1.0, abs=0.02)


def test_gazebo_runs_a_model_with_everything_that_other_tools_let_pass(tmp_path, caplog):
    base = mesh("visual", "package://absent/skin.dae") + mesh("collision", "package://absent/hull.stl")
    base += '<collision><geometry><cylinder radius="0" length="0"/></geometry></collision>'
    impossible = INERTIAL.format(0.1, 0.001).replace('ixz="0"', 'ixz="0.001"')
    extra = f"""
    <xacro:property name="lamp" value="lamp"/>
    <link name="${{lamp}}">{impossible}</link>
    <joint name="lamp" type="continuous"><parent link="base"/><child link="lamp"/></joint>
    <link name="world"/><joint name="free" type="floating"><parent link="world"/><child link="base"/></joint>
    <gazebo><plugin name="control" filename="libgazebo_ros_control.so"/></gazebo>
    <mujoco><compiler/></mujoco>"""
    assert settled_height(
        two_legs(tmp_path, base=base, extra=extra, name="bot.xacro"), 0.52
    ) == pytest.approx(0.5, abs=0.005)
    assert "hull.stl" in caplog.text
    assert "skin.dae" not in caplog.text
    assert "impossible inertia" in caplog.text


def imported(model, *terms, base=None, **draft):
    gains = {
        key: dict.fromkeys(("r_hip", "l_hip"), value) for key, value in (("pose", 0), ("kp", 20), ("kd", 30))
    }
    contract = {"observations": [{"term": name} for name in terms]}
    body = read_body(model, base)
    body.require(draft.pop("reads", []), "the config")
    return robot_tree(body, Draft("a test", contract, **gains | draft), model.name)


BOLT = (
    '<link name="world"/><joint name="bolt" type="fixed"><parent link="world"/><child link="base"/></joint>'
)


@pytest.mark.parametrize(
    ("extra", "terms", "flag", "key", "can_fall"),
    [
        ("", ["gravity"], None, "free", True),
        ("", ["joint_position", "goal"], None, "fixed", False),
        ("", ["joint_position"], None, UNANSWERED, True),
        ("", ["joint_position"], "fixed", "fixed", False),
        (BOLT, ["joint_position"], None, None, False),
        (BOLT, ["gravity"], None, UNANSWERED, True),
        (BOLT, ["gravity"], "free", "free", True),
        (BOLT.replace("fixed", "floating"), ["joint_position"], None, None, True),
    ],
)
def test_the_base_is_read_inferred_or_asked_for(tmp_path, extra, terms, flag, key, can_fall):
    tree = imported(two_legs(tmp_path, extra=extra), *terms, base=flag)
    written = tree["simulation"].get("base")
    assert (getattr(written, "value", written), "fall" in tree) == (key, can_fall)


def test_trainings_armature_and_effort_reach_the_robot_file_and_the_choice_of_damping(tmp_path):
    model = two_legs(tmp_path)
    assert imported(model, "gravity")["simulation"]["joint_damping"].value == 30
    tree = imported(
        model, "gravity", armature=dict.fromkeys(read_body(model).joints, 0.1), effort={"r_hip": 33}
    )
    assert (tree["simulation"]["armature"].value, tree["simulation"]["joint_damping"].value) == (0.1, 0)
    assert (tree["joints"]["r_hip"]["effort"], tree["joints"]["l_hip"]["effort"]) == (33, 20)


def test_a_mimic_joint_is_listed_only_if_the_policy_reads_it_and_gets_no_motor(tmp_path):
    model = two_legs(
        tmp_path, extra=link("flap") + joint("flap", "base", "flap", inside='<mimic joint="r_hip"/>')
    )
    assert "flap" not in imported(model, "gravity")["joints"]
    tree = imported(model, "gravity", reads=["flap"])
    start = tree["start"].value
    assert ("flap" in tree["joints"], "flap" in start["pose"], start["kp"]["flap"]) == (True, False, 0)


def test_a_bolted_robot_is_mounted_clear_of_the_floor(tmp_path):
    assert imported(two_legs(tmp_path), "goal")["simulation"]["spawn_height"].value == pytest.approx(0.6)
