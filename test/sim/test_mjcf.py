"""MJCF models, against what MuJoCo itself makes of the same file."""

import mujoco
import numpy as np
import pytest

from sim2real_ros.evaluation.packs import ROBOT, robot_pack
from sim2real_ros.files.errors import InputError
from sim2real_ros.importing import yaml_text
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.mechanics import mobility, standing_height
from sim2real_ros.importing.robot_file import robot_tree
from sim2real_ros.model.frames import number
from sim2real_ros.model.model_file import read_model_file
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from support.physics import STEP, STEPS_PER_TICK, drive, positions, robot_of

CUBE = "".join(f"v {x} {y} {z}\n" for x in (0, 1) for y in (0, 1) for z in (0, 1)) + "".join(
    f"f {face}\n" for face in ("1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4")
)
# In degrees, with classes, masses from geoms, two joints in one body, a `ref`, and a name used twice.
LIMB = """<mujoco model="limb">
<compiler meshdir="meshes"/>
<default><joint damping="0.2" armature="0.02" range="-80 80"/><geom density="600"/>
  <default class="skin"><geom type="mesh" contype="0" conaffinity="0" density="0"/></default></default>
<asset><mesh file="cube.obj" scale="0.06 0.04 0.05"/>{assets}</asset>
<worldbody><body name="trunk" pos="0 0 1">{root}<geom type="box" size="0.1 0.1 0.05"/>{trunk}
  <site name="imu" pos="0.01 0.02 0.03" euler="0 0 90"/>
  <body name="hip" pos="0.1 0 0" euler="10 20 30">
    <joint name="hip" axis="0 1 0" ref="15" pos="0 0 0.02"/>
    <joint name="roll" axis="1 0 0" frictionloss="0.02"/>
    <geom type="capsule" fromto="0 0 0 0.1 0 -0.2" size="0.03"/>
    <body name="shin" pos="0.1 0 -0.2" {shin}>
      <joint name="knee" type="slide" axis="0 1 1" range="-0.5 0.5" armature="0.3"
        stiffness="20" springref="0.1"/>
      <geom type="mesh" mesh="cube"/>
      <body name="toe" pos="0 0 -0.1"><geom type="ellipsoid" size=".04 .02 .03"/></body>
    </body></body></body></worldbody>
<actuator><position joint="roll" kp="30" kv="2" forcerange="-5 5" gear="2" ctrlrange="-1 1"/>
  <motor joint="hip" gear="40" ctrlrange="-0.5 0.5"/><velocity joint="knee" kv="3"/></actuator>
<sensor><gyro name="gyro" site="imu"/></sensor>{extra}
</mujoco>"""
JOINTS = ["hip", "roll", "knee"]


def limb(folder, **parts):
    (folder / "meshes").mkdir(exist_ok=True)
    (folder / "meshes" / "cube.obj").write_text(CUBE)
    empty = dict.fromkeys(("assets", "root", "trunk", "shin", "extra"), "")
    (path := folder / "limb.xml").write_text(LIMB.format(**empty | parts))
    return path


def scene(folder, world, rest=""):
    (path := folder / "scene.xml").write_text(
        f'<mujoco><include file="limb.xml"/><worldbody>{world}</worldbody>{rest}</mujoco>'
    )
    return path


def in_plain_mujoco(path, targets, kp, kd):
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep = STEP
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION | mujoco.mjtDisableBit.mjDSBL_CONTACT
    data, reached = mujoco.MjData(model), []
    data.qpos[-3:] = 0
    for target in targets:
        for _ in range(STEPS_PER_TICK):
            data.qfrc_applied[-3:] = kp * (target - data.qpos[-3:]) - kd * data.qvel[-3:]
            mujoco.mj_step(model, data)
        reached.append(data.qpos[-3:].copy())
    return np.array(reached)


@pytest.mark.parametrize("engine", engines.BUILT_IN)
@pytest.mark.parametrize("parts", [{}, {"root": "<freejoint/>"}, {"shin": 'gravcomp="1"'}], ids=str)
def test_it_moves_as_in_mujoco_itself(tmp_path, engine, parts):
    path, targets = limb(tmp_path, **parts), 0.3 * np.sin(np.outer(np.arange(30) * 0.3, [1, -1.3, 0.7]))
    expected = in_plain_mujoco(path, targets, 8.0, 0.2)
    assert np.ptp(expected, axis=0).min() > 0.1
    reached = positions(drive(robot_of(tmp_path, path, JOINTS), engine, targets, 8.0, 0.2, height=5))
    assert reached == pytest.approx(expected, abs=0.01)


@pytest.mark.skipif(not hasattr(mujoco.MjModel, "actuator_armature"), reason="this MuJoCo is too old for it")
def test_an_actuators_armature_and_damping_reach_its_joint(tmp_path):
    motor = '<actuator><motor joint="hip" gear="10" armature="0.001" damping="0.003"/></actuator>'
    hip = read_body(limb(tmp_path, extra=motor)).joints["hip"]
    assert (hip.armature, hip.damping) == pytest.approx((0.02 + 0.1, 0.2 + 0.3))
    with pytest.raises(InputError, match="polynomial stiffness or damping on `ear`"):
        read_model_file(
            limb(tmp_path, trunk='<body><joint name="ear" damping="1 2"/><geom size="1"/></body>')
        )


def test_a_flag_that_disables_limits_is_named(tmp_path, caplog):
    read_model_file(limb(tmp_path, extra='<option><flag limit="disable"/></option>'))
    assert "a <flag> disables them: limit" in caplog.text


def test_its_mass_matrix_is_mujocos(tmp_path):
    path, pose = limb(tmp_path, root="<freejoint/>"), [0.4, -0.7, 0.2]
    model = mujoco.MjModel.from_xml_path(str(path))
    data, inverse = mujoco.MjData(model), np.zeros((model.nv, model.nv))
    data.qpos[-3:] = pose
    mujoco.mj_forward(model, data)
    mujoco.mj_solveM(model, data, inverse, np.eye(model.nv))
    assert mobility(read_body(path), dict(zip(JOINTS, pose, strict=True))) == pytest.approx(
        inverse[6:, 6:], abs=1e-3
    )


def test_what_it_says_about_its_controller_is_read(tmp_path):
    keys = (
        '<keyframe><key name="home" qpos="0 0 0.4 1 0 0 0 0.1 0.2 0.3"/></keyframe><option timestep="0.004"/>'
    )
    body = read_body(limb(tmp_path, root="<freejoint/>", extra=keys))
    assert (body.stated_base, body.mjcf.timestep, list(body.mjcf.actuators)) == (
        "free",
        0.004,
        ["roll", "hip", "knee"],
    )
    assert body.mjcf.actuators["roll"] == (120, 8, 10, 0.5, (-1, 1))
    assert body.mjcf.actuators["hip"][:4] == (0, 0, 20, 40)
    assert [joint.effort for joint in body.joints.values()] == [20, 10, None]
    assert body.joints["hip"].position == pytest.approx(np.radians([-80, 80]))
    assert body.mjcf.keyframes == {"home": ({"hip": 0.1, "roll": 0.2, "knee": 0.3}, 0.4)}
    assert body.mjcf.bodies == {"trunk": "trunk", "hip": "hip_body", "shin": "shin", "toe": "toe"}
    kind, (link, pose) = body.mjcf.sensors["gyro"]
    assert (kind, link) == ("gyro", "trunk")
    assert pose @ [1, 0, 0, 1] == pytest.approx([0.01, 1.02, 0.03, 1])


@pytest.mark.parametrize("engine", engines.BUILT_IN)
def test_it_stands_on_its_shapes(tmp_path, engine):
    table = '<geom type="cylinder" size="0.5 0.05" pos="0 0 -0.5"/>'
    path = limb(
        tmp_path, root="<freejoint/>", trunk=table + '<geom size="0.9" contype="0" conaffinity="0" mass="0"/>'
    )
    assert standing_height(read_body(path), {}) == pytest.approx(0.55)
    states = drive(robot_of(tmp_path, path, JOINTS), engine, [0] * 15, 50.0, 1.0, height=0.56)
    assert states[-1].position[2] == pytest.approx(0.55, abs=0.003)


@pytest.mark.parametrize(
    ("floor", "rest", "frictions"),
    [
        ('friction="0.6" priority="1"', "", [0.6] * 4),
        ('friction="1.4"', "", [1.4] * 4),
        ('priority="1" condim="1"', "", [0.0] * 4),
        (
            'contype="2" conaffinity="2"',
            '<contact><pair geom1="floor" geom2="pad" friction="0.3 0.3"/></contact>',
            [0.3],
        ),
    ],
)
def test_the_scenes_floor_decides_what_collides_and_how(tmp_path, caplog, floor, rest, frictions):
    limb(tmp_path, root="<freejoint/>", trunk='<geom name="pad" size="0.01" contype="0" conaffinity="0"/>')
    world = f'<geom name="floor" type="plane" size="0 0 1" {floor}/>'
    world += '<body name="ball"><freejoint/><geom size="1"/></body>'
    root = read_model_file(scene(tmp_path, world, rest)).root
    assert [number(each, "mu") for each in root.iter("ode")] == frictions
    assert "ball" not in [link.get("name") for link in root.iter("link")]
    assert "left out: ball" in caplog.text


def test_files_that_only_show_may_be_missing(tmp_path, caplog):
    assets = (
        '<mesh file="skin.stl"/><texture name="t" type="2d" file="t.png"/><material name="m" texture="t"/>'
    )
    limb(tmp_path, assets=assets, trunk='<geom class="skin" mesh="skin" material="m"/><!-- a -- b -->')
    path = scene(tmp_path, "", '<include file="sensors.xml"/>')
    path.write_text(f"\ufeff{path.read_text()}\r\n</mujoco>")
    assert list(read_body(path).joints) == JOINTS
    assert "skin" not in caplog.text
    assert "sensors.xml" in caplog.text


def test_two_attached_arms_are_one_robot(tmp_path):
    limb(tmp_path)
    attach = '<frame pos="0 {} 0"><attach model="limb" body="trunk" prefix="{}"/></frame>'
    arms = attach.format(1, "left/") + attach.format(-1, "right/")
    (path := tmp_path / "pair.xml").write_text(
        f'<mujoco><asset><model name="limb" file="limb.xml"/></asset><worldbody>{arms}</worldbody></mujoco>'
    )
    names = [f"{side}/{name}" for side in ("left", "right") for name in JOINTS]
    assert list(read_body(path).joints) == names
    reached = positions(
        drive(robot_of(tmp_path, path, names), engines.REFERENCE_ENGINE, [0.2] * 10, 8.0, 0.2)
    )
    assert reached[:, :3] == pytest.approx(reached[:, 3:], abs=1e-3)
    assert reached[-1, 1] > 0.1


def test_a_file_that_changes_is_read_again(tmp_path):
    limb(tmp_path)
    before = read_body(path := scene(tmp_path, "")).links["shin"].mass
    (tmp_path / "meshes" / "cube.obj").write_text(CUBE.replace("v 1 ", "v 2.0 "))
    assert read_body(path).links["shin"].mass == pytest.approx(2 * before)


def test_a_workers_copy_moves_the_same_without_the_original(tmp_path):
    robot = robot_of(tmp_path, limb(tmp_path), JOINTS)
    expected = positions(drive(robot, engines.FAST_ENGINE, [0.2] * 5, 8.0, 0.2))
    robot_pack(robot).unpack(tmp_path / "worker")
    robot.model_path().unlink()
    copy = load_robot(tmp_path / "worker" / ROBOT)
    assert positions(drive(copy, engines.FAST_ENGINE, [0.2] * 5, 8.0, 0.2)).tolist() == expected.tolist()


def test_the_joint_with_a_motor_leads_an_equality(tmp_path):
    finger = '<body><joint name="finger" ref="30"/><geom size="0.02"/></body>'
    tie = '<equality><joint joint1="roll" joint2="finger" polycoef="0.1 2"/></equality>'
    body = read_body(limb(tmp_path, trunk=finger, extra=tie))
    assert list(body.joints) == JOINTS
    assert body.passive_joints["finger"].mimic == ("roll", 0.5, pytest.approx(np.radians(30) - 0.05))


TENDON = """<tendon><fixed name="cord" {}>
<joint joint="hip" coef="1"/><joint joint="roll" coef="1"/></fixed></tendon>"""


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            {"trunk": '<body><joint name="neck" type="ball" range="0 9"/><geom size="0.1"/></body>'},
            "ball joint `neck`",
        ),
        (
            {"extra": '<equality><connect body1="toe" body2="trunk" anchor="0 0 0"/></equality>'},
            "closed loop.*`toe`",
        ),
        (
            {"extra": '<equality><joint joint1="hip" joint2="roll" polycoef="0 1 1"/></equality>'},
            "`hip`.*polynomial",
        ),
        ({"extra": TENDON.format('stiffness="3"')}, "tendon `cord`"),
        (
            {"extra": TENDON.format("") + '<actuator><motor name="m" tendon="cord"/></actuator>'},
            "`m`.*several joints",
        ),
        ({"extra": '<actuator><motor name="jet" site="imu"/></actuator>'}, "`jet`.*other than a joint"),
        ({"trunk": '<replicate count="999999"><geom size="1"/></replicate>'}, "over 100000 elements"),
        ({"shin": 'gravcomp="0.5"'}, "`gravcomp` on `shin`"),
        (
            {"assets": '<mesh file="a.stl"/>', "trunk": '<geom type="mesh" mesh="a"/>'},
            "mass of `trunk`.*a.stl",
        ),
        ({"extra": '<include file="arm.xml"/>'}, "`arm.xml`, which was not found"),
        ({"extra": '<include file="limb.xml"/>'}, "a second time"),
        ({"trunk": '<geom size="wide"/>'}, "MuJoCo cannot read it.*size"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        read_model_file(limb(tmp_path, **parts))


def test_a_model_that_cannot_be_simulated_still_imports_for_shadow(tmp_path, caplog):
    path = limb(tmp_path, root="<freejoint/>", extra=TENDON.format('stiffness="3"'))
    gains = dict.fromkeys(JOINTS, 1.0)
    tree = robot_tree(read_body(path), Draft("a test", {}, gains, gains, gains), path.name)
    assert "tendon `cord`" in caplog.text
    (tmp_path / "robot.yaml").write_text(yaml_text.render([], tree))
    robot = load_robot(tmp_path / "robot.yaml")
    assert list(robot.joints) == JOINTS
    with pytest.raises(InputError, match="tendon `cord`"):
        drive(robot, engines.FAST_ENGINE, [0], 1.0, 0.0)


@pytest.mark.parametrize(
    ("name", "joints", "mass", "base"),
    [
        ("go1/scene_mjx_feetonly_flat_terrain.xml", 12, 12.743, "free"),
        ("upkie/robot.xml", 6, 5.460, "free"),
        ("leap/scene_mjx_cube.xml", 16, 0.749, "fixed"),
    ],
)
def test_published_models_without_their_visual_meshes(data, name, joints, mass, base):
    body = read_body(data / "policies" / name)
    assert (len(body.joints), body.stated_base) == (joints, base)
    assert sum(link.mass for link in body.links.values()) == pytest.approx(mass, abs=1e-3)
