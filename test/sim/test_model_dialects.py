"""What SDF's defaults and versions, and a URDF's <gazebo> tags, say about a robot."""

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.model.model_file import simulated_model
from sim2real_ros.sim import engines
from sim2real_ros.sim.engines.bodies import links_of
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.world.scene import Scene, Spawn
from support.physics import drive, joint, link, robot_of, urdf

BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
ARM = link("arm", inside=BALL), joint("j", "base", "arm")


def links(model, **simulation):
    robot = robot_of(model.parent, model, ["j"], **simulation)
    scene = Scene(robot, scenario_for(robot), 0, "physics", 0.02)
    return {each.name: each for each in links_of(scene, Spawn((0, 0, 0), (0, 0, 0)))}


def sdf(folder, arm="", axis="<xyz>1 0 0</xyz>", version="1.9"):
    """The arm is 1 m up, and turned by a quarter."""
    parts = f'<link name="base"/><link name="arm"><pose degrees="1">0 0 1 0 0 90</pose>{arm}</link>'
    parts += (
        f'<joint name="j" type="revolute"><parent>base</parent><child>arm</child><axis>{axis}</axis></joint>'
    )
    (path := folder / "bot.sdf").write_text(f'<sdf version="{version}"><model name="b">{parts}</model></sdf>')
    return path


@pytest.mark.parametrize(
    ("version", "axis", "expected"),
    [
        ("1.6", "<xyz>1 0 0</xyz>", [1, 0, 0]),
        ("1.4", "<xyz>1 0 0</xyz>", [0, -1, 0]),
        ("1.6", "<xyz>1 0 0</xyz><use_parent_model_frame>1</use_parent_model_frame>", [0, -1, 0]),
        ("1.9", '<xyz expressed_in="base">1 0 0</xyz>', [0, -1, 0]),
    ],
)
def test_an_axis_is_in_the_frame_that_the_file_means(tmp_path, version, axis, expected):
    assert links(sdf(tmp_path, "", axis, version))["arm"].joint.axis == pytest.approx(expected)


def test_sdfs_defaults_and_frames_hold_in_every_engine(tmp_path, caplog):
    inside = "<inertial><mass>2</mass></inertial>" + BALL.replace("<geo", '<pose relative_to="base"/><geo')
    base, arm = links(sdf(tmp_path, inside, "<limit><upper>0.2</upper></limit>")).values()
    assert (base.mass, arm.mass, arm.inertia.tolist()) == (1, 2, np.eye(3).tolist())
    assert "1 kg m²: base, arm" in caplog.text
    assert arm.shapes[0].pose[:3, 3] == pytest.approx([0, 0, -1])
    assert arm.joint.limits == (-1e6, 0.2)
    with pytest.raises(InputError, match="automatic <inertial> in `arm`"):
        links(sdf(tmp_path, '<inertial auto="true"/>'))


@pytest.mark.parametrize(
    "inside",
    [
        '<mu1 value="0.4"/>',
        '<mu1>0.9</mu1></gazebo><gazebo reference="arm"><mu1>0.4</mu1>',
        "<collision><surface><friction><ode><mu>0.4</mu></ode></friction></surface></collision>",
    ],
)
def test_friction_in_each_form_that_gazebo_reads(tmp_path, inside):
    path = urdf(tmp_path, *ARM, f'<gazebo reference="arm">{inside}</gazebo>')
    assert links(path)["arm"].shapes[0].friction == 0.4


def gazebo_joint(parent, child):
    ends = f"<parent>{parent}</parent><child>{child}</child>"
    return f'<gazebo><joint name="x" type="fixed">{ends}</joint></gazebo>'


def test_springs_bolts_and_gravity_in_gazebo_tags(tmp_path, caplog):
    spring = "<springStiffness>30</springStiffness><springReference>-0.5</springReference>"
    tags = f'<gazebo reference="j">{spring}</gazebo><gazebo reference="arm"><gravity>0</gravity></gazebo>'
    base, arm = links(urdf(tmp_path, *ARM, tags, gazebo_joint("world", "base"))).values()
    assert (base.joint.kind, arm.joint.stiffness, arm.joint.spring_reference) == ("fixed", 30, -0.5)
    assert "switches it off: arm" in caplog.text


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (gazebo_joint("base", "arm"), "closed loop at the joint `x`"),
        (link("root") + joint("x", "root", "base", "floating"), "floating joint `x` below a link with mass"),
    ],
)
def test_joints_that_no_engine_simulates_are_refused(tmp_path, extra, message):
    with pytest.raises(InputError, match=message):
        simulated_model(robot_of(tmp_path, urdf(tmp_path, *ARM, extra), ["j"]))


def test_a_mimic_joint_that_only_ros2_control_knows(tmp_path):
    given = '<param name="mimic">j</param><param name="multiplier">-2</param>'
    control = f'<ros2_control><joint name="k">{given}</joint></ros2_control>'
    body = read_body(urdf(tmp_path, *ARM, link("finger"), joint("k", "base", "finger"), control))
    assert body.passive_joints["k"].mimic == ("j", -2, 0)


def test_two_arms_that_are_each_bolted_to_the_world(tmp_path):
    mounts = joint("b", "world", "other", "fixed", "0 1 0"), joint("a", "world", "base", "fixed", "0 -1 0")
    found = links(urdf(tmp_path, *ARM, link("world", 0), link("other"), *mounts))
    assert (found["base"].pose @ found["other"].pose)[:3, 3] == pytest.approx([0, 1, 0])


@pytest.mark.parametrize("engine", engines.BUILT_IN)
def test_a_passive_joint_starts_inside_its_range(tmp_path, engine):
    flap = link("flap", centre="0.3 0 0"), joint("k", "arm", "flap", lower=np.pi / 2, upper=3)
    robot = robot_of(tmp_path, urdf(tmp_path, *ARM, *flap), ["j"], base="fixed")
    # It hangs straight down, so nothing moves.
    assert drive(robot, engine, [0] * 3, 1.0, 0.0, height=2)[-1].joint_position == pytest.approx(
        [0], abs=1e-3
    )
