"""Armature and mimic joints, in every built-in engine."""

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.body_files import read_body
from sim2real_ros.sim import engines
from sim2real_ros.sim.engines import gazebo_transmission
from support.physics import drive, joint, link, positions, robot_of, urdf

each_engine = pytest.mark.parametrize("engine", engines.BUILT_IN)
BALL = '<collision><origin xyz="{}"/><geometry><sphere radius="0.01"/></geometry></collision>'


def mimic(leader, multiplier=1, offset=0):
    return f'<mimic joint="{leader}" multiplier="{multiplier}" offset="{offset}"/>'


@each_engine
def test_armature_slows_its_own_joint_and_no_other(tmp_path, engine):
    wheels = [
        link("a"),
        link("b"),
        joint("inner", "base", "a", "continuous"),
        joint("outer", "a", "b", "continuous"),
    ]
    robot = robot_of(
        tmp_path, urdf(tmp_path, *wheels), ["inner", "outer"], base="fixed", armature={"outer": 0.2}
    )
    # So far a target, with so low a gain, is a constant torque.
    speeds = drive(robot, engine, [[1e5, 2e5]] * 10, 1e-6, 0.0)[-1].joint_velocity
    assert speeds == pytest.approx(0.2 * np.linalg.solve([[0.02, 0.01], [0.01, 0.21]], [0.1, 0.2]), rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_with_armature_move_alike_in_both_engines(tmp_path, seed):
    random, parts, armature = np.random.default_rng(seed), [], {}

    def vector(size):
        return " ".join(map(str, random.uniform(-size, size, 3)))

    for index in range(6):
        parent = random.choice(["base", *(f"l{each}" for each in range(index))][-2:])
        kind = random.choice(["revolute", "prismatic"], p=[0.8, 0.2])
        parts += [link(f"l{index}", random.uniform(0.05, 1), 10 ** random.uniform(-5, -2), vector(0.05))]
        parts += [joint(f"j{index}", parent, f"l{index}", kind, vector(0.15), vector(1))]
        armature[f"j{index}"] = random.uniform(0.01, 0.05) * (10 if kind == "prismatic" else 1)
    base = "free" if seed % 2 else "fixed"
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), list(armature), base=base, armature=armature)
    targets = 0.2 * np.sin(np.outer(np.arange(25) * 0.3, random.uniform(-1.5, 1.5, 6)))
    ours, exact = (positions(drive(robot, each, targets, 40.0, 2.0, height=5)) for each in engines.BUILT_IN)
    assert np.ptp(exact) > 0.3
    assert ours == pytest.approx(exact, abs=0.01)


@each_engine
@pytest.mark.parametrize("stop", ["range", "floor"])
def test_a_light_arm_with_much_armature_does_not_bounce(tmp_path, engine, stop):
    parts, names = [], ["j0", "j1", "j2"]
    for index, parent in enumerate(["base", "l0", "l1"]):
        tip = BALL.format("0.1 0 0") * (index == 2 and stop == "floor")
        parts += [link(f"l{index}", 0.05, 1e-5, "0.05 0 0", tip)]
        upper = 0.3 if stop == "range" else 2
        parts += [joint(names[index], parent, f"l{index}", xyz=f"{0.1 * bool(index)} 0 0", upper=upper)]
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), names, base="fixed", armature=0.03)
    states = drive(
        robot, engine, [[1e5, 0, 0]] * 25, np.array([2e-6, 20, 20]), np.array([0, 1, 1]), height=0.1
    )
    angles, speeds = positions(states).sum(axis=1), np.array([each.joint_velocity[0] for each in states])
    assert angles.max() > 0.25
    assert speeds.min() > -0.15 * speeds.max()


def test_armature_repeats_bit_for_bit_and_leaves_the_weight_alone(tmp_path):
    leg = [
        link("foot", 0.1, 1e-4, inside=BALL.format("0 0 0")),
        joint("leg", "base", "foot", "prismatic", "0 0 -0.2", "0 0 1"),
    ]
    robot = robot_of(tmp_path, urdf(tmp_path, *leg), ["leg"], base="free", armature=3.0)
    first, second = (
        drive(robot, engines.REFERENCE_ENGINE, [0] * 40, 2000.0, 200.0, height=0.21) for _ in "ab"
    )
    assert first[-1].joint_effort == pytest.approx([-5 * 9.81], rel=0.01)
    assert positions(first).tolist() == positions(second).tolist()


@each_engine
def test_a_chain_of_mimic_joints_follows_and_loads_its_leader(tmp_path, engine):
    parts = [link("a", 0.01, 1e-6), link("b", 0.02, 1e-5, "0.03 0 0"), link("c", 2.0)]
    parts += [
        joint("lead", "base", "a"),
        joint("back", "base", "b", axis="0 0 1", inside=mimic("lead", -2, 0.3)),
    ]
    parts += [joint("lift", "base", "c", "prismatic", axis="0 0 1", inside=mimic("back", 0.05, 0.1))]
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), ["lead", "back", "lift"], base="fixed")
    states = drive(
        robot, engine, [0.5] * 40, np.array([20.0, 0, 0]), np.array([1.0, 0, 0]), height=1, start=0.1
    )
    lead, back, lift = positions(states).T
    assert back == pytest.approx(0.3 - 2 * lead, abs=0.01)
    assert lift == pytest.approx(0.1 + 0.05 * back, abs=0.001)
    assert lead[-1] == pytest.approx(0.5 + 0.1 * 2 * 9.81 / 20, abs=0.002)


def gripper(folder):
    """The floor stops its second finger after 1 cm."""
    parts = [link("a", 0.015, 1e-5), link("b", 0.015, 1e-5, inside=BALL.format("0 0 0"))]
    parts += [joint("lead", "base", "a", "prismatic", "0 0 0.5", "0 0 1")]
    parts += [joint("follow", "base", "b", "prismatic", "0 0 0.02", "0 0 1", mimic("lead", -1))]
    return robot_of(folder, urdf(folder, *parts), ["lead"], base="fixed", joint_damping=100.0)


@each_engine
def test_a_blocked_finger_stops_the_other(tmp_path, engine):
    last = drive(gripper(tmp_path), engine, [0.04] * 30, 500.0, 100.0)[-1]
    assert last.joint_position == pytest.approx([0.01], abs=0.0015)


def test_a_mimic_joint_that_gazebo_cannot_hold_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(gazebo_transmission, "_SLIDING_TOLERANCE", 1e-9)
    monkeypatch.setattr(gazebo_transmission, "_PATIENCE", 0.02)
    with pytest.raises(InputError, match="cannot hold the mimic joint `follow`"):
        drive(gripper(tmp_path), engines.REFERENCE_ENGINE, [0.04] * 30, 500.0, 100.0)


@each_engine
@pytest.mark.parametrize(("lower", "upper", "end"), [(0, 1, 0.8), (-0.6, 0, 0.6)])
def test_a_followers_range_counts_unless_it_has_the_wrong_sign(tmp_path, engine, lower, upper, end):
    parts = [link("a"), link("b"), joint("lead", "base", "a", lower=0, upper=1)]
    parts += [joint("follow", "base", "b", inside=mimic("lead", -1), lower=lower, upper=upper)]
    robot = robot_of(tmp_path, urdf(tmp_path, *parts), ["lead"], base="fixed")
    assert drive(robot, engine, [0.8] * 30, 10.0, 1.0)[-1].joint_position == pytest.approx([end], abs=0.01)


@each_engine
def test_sdfs_form_of_a_mimic_joint(tmp_path, engine):
    relation = "<multiplier>2</multiplier><offset>0.1</offset><reference>0.3</reference>"
    joints = "".join(
        f'<link name="{name}_link"><inertial><mass>1</mass><inertia><ixx>0.01</ixx><iyy>0.01</iyy>'
        f'<izz>0.01</izz></inertia></inertial></link><joint name="{name}" type="revolute">'
        f"<parent>base</parent><child>{name}_link</child><axis><xyz>0 0 1</xyz>{inside}</axis></joint>"
        for name, inside in (("lead", ""), ("follow", f'<mimic joint="lead">{relation}</mimic>'))
    )
    (path := tmp_path / "bot.sdf").write_text(
        f'<sdf version="1.10"><model name="bot"><static>1</static><link name="base"/>{joints}</model></sdf>'
    )
    assert (list(read_body(path).joints), read_body(path).stated_base) == (["lead"], "fixed")
    states = drive(
        robot_of(tmp_path, path, ["lead", "follow"]),
        engine,
        [0.5] * 30,
        np.array([20.0, 0]),
        np.array([2.0, 0]),
    )
    assert states[-1].joint_position == pytest.approx([0.5, 0.5], abs=0.005)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("", mimic("leed"), "`follow` follows `leed`.*`lead`"),
        (mimic("follow"), mimic("lead"), "circle"),
        ("", mimic("lead", "nan"), "`follow` has a bad number"),
    ],
)
def test_a_wrong_mimic_joint_is_named(tmp_path, first, second, message):
    parts = [
        link("a"),
        link("b"),
        joint("lead", "base", "a", inside=first),
        joint("follow", "base", "b", inside=second),
    ]
    with pytest.raises(InputError, match=message):
        read_body(urdf(tmp_path, *parts))


def test_an_engine_refuses_by_name_what_it_does_not_declare(tmp_path, monkeypatch):
    monkeypatch.setattr(engines.find(engines.FAST_ENGINE), "features", ("armature",))
    with pytest.raises(InputError, match="the mimic joint `follow`, which MuJoCo cannot simulate"):
        drive(gripper(tmp_path), engines.FAST_ENGINE, [0], 1.0, 0.0)


@each_engine
def test_much_damping_does_not_make_a_light_joint_stick(tmp_path, engine):
    finger = link("a", 0.01, 1e-6), joint("j", "base", "a", inside='<dynamics friction="0.01"/>')
    robot = robot_of(tmp_path, urdf(tmp_path, *finger), ["j"], base="fixed", joint_damping=0.1)
    last = drive(robot, engine, [0.2] * 25, 2.0, 0.1)[-1]
    assert last.joint_position == pytest.approx([0.2], abs=1.1 * 0.01 / 2.0)


def test_gazebo_names_a_ball_joint_beside_armature(tmp_path):
    ends = "<parent>{}</parent><child>{}</child><axis><xyz>0 0 1</xyz></axis>"
    joints = f'<joint name="j" type="revolute">{ends.format("a", "b")}</joint>'
    joints += f'<joint name="neck" type="ball">{ends.format("b", "c")}</joint>'
    links = "".join(f'<link name="{name}"/>' for name in "abc")
    (path := tmp_path / "bot.sdf").write_text(
        f'<sdf version="1.10"><model name="m">{links}{joints}</model></sdf>'
    )
    assert len(drive(robot_of(tmp_path, path, ["j"]), engines.REFERENCE_ENGINE, [0], 1.0, 0.0)) == 1
    with pytest.raises(
        InputError, match="ball joint `neck`, which cannot be simulated together with armature"
    ):
        drive(robot_of(tmp_path, path, ["j"], armature=0.1), engines.REFERENCE_ENGINE, [0], 1.0, 0.0)


def test_a_negative_armature_is_refused(tmp_path):
    robot = robot_of(tmp_path, urdf(tmp_path, link("a"), joint("j", "base", "a")), ["j"], armature=-1.0)
    with pytest.raises(InputError, match=r"`simulation\.armature` is negative"):
        drive(robot, engines.FAST_ENGINE, [0], 1.0, 0.0)
