"""Sensors as they come in the field, through the runner."""

import math

import numpy as np
import pytest

from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.policy import terms
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.term_types import TermReader
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import STOP, Applied
from sim2real_ros.robot.samples import OdomSample, TwistSample
from support.files import arm, arm_policy, linear_model, write_policy
from support.samples import MS, PERIOD, imu, joints
from support.tracking import JOINTS, write_csv


@pytest.fixture
def robot(tmp_path):
    return arm(tmp_path)


@pytest.fixture
def runner(tmp_path, robot):
    return Runner(robot, arm_policy(tmp_path, robot), PERIOD)


def tick(runner, now, *samples):
    for sample in samples:
        runner.hub.add("joint_states", sample, now)
    return runner.tick(now, now)


@pytest.mark.parametrize(
    "samples",
    [
        [joints(1, (0.25, 0.5))],
        [joints(1, (0.5, 0.25), ("elbow", "shoulder"))],
        [joints(1, (9, 0.5, 0.25), ("gripper", "elbow", "shoulder"))],
        [joints(1, (0.5,), ("elbow",)), joints(1, (0.25,), ("shoulder",))],
        [joints(1, (0.25, 0.5), velocity=(math.nan, math.inf), effort=(math.nan, math.nan))],
        [joints(1, (0.25, 0.5), velocity=())],
        [joints(0, (0.25, 0.5))],
    ],
    ids=["clean", "reordered", "extra joint", "two publishers", "NaN unread", "empty velocity", "unstamped"],
)
def test_joint_states_give_the_same_command_however_they_come(runner, samples):
    assert tick(runner, PERIOD, *samples).command[0].tolist() == [0.25, 0.5]


def test_nothing_comes_of_a_non_finite_input(runner):
    proposal = tick(runner, PERIOD, joints(1, (0.0, math.nan)))
    assert (proposal.command, proposal.note) == (None, "no input: joint_position of elbow is nan")


def test_a_frozen_stamp_is_stale(runner):
    proposals = [tick(runner, n * PERIOD, joints(5)) for n in range(1, 9)]
    assert [proposal.command is not None for proposal in proposals] == [True] * 6 + [False] * 2
    assert "nothing new on joint_states" in proposals[-1].note


def test_one_of_two_publishers_going_silent_is_stale(runner):
    tick(runner, PERIOD, joints(1, (0.5,), ("elbow",)))
    assert "elbow is missing or stale" in tick(runner, 10 * PERIOD, joints(2, (0.5,), ("shoulder",))).note


def test_after_a_lost_message_the_policy_coasts_with_its_history(tmp_path, robot):
    oldest = np.vstack([np.zeros((4, 2)), np.eye(2)])
    policy = arm_policy(
        tmp_path, robot, oldest, history=3, history_order="newest_first", history_layout="frame"
    )
    runner = Runner(robot, policy, PERIOD)
    tick(runner, PERIOD, joints(PERIOD, (0.25, 0.5)))
    assert tick(runner, 2 * PERIOD).command is not None
    assert tick(runner, 3 * PERIOD, joints(3 * PERIOD, (1, 1))).command[0].tolist() == [0.25, 0.5]


def test_a_clock_set_back_is_followed(runner):
    tick(runner, PERIOD, joints(500 * PERIOD, (1, 1)))
    assert tick(runner, 2 * PERIOD, joints(PERIOD, (0.25, 0.5))).command[0].tolist() == [0.25, 0.5]


def test_a_policy_gathers_no_memory_while_the_robot_is_stopped(tmp_path, robot):
    runner = Runner(
        robot, arm_policy(tmp_path, robot, bias=0.25, observations=[{"term": "last_action"}]), PERIOD
    )
    runner.hear(Applied(0, None, STOP))
    assert [tick(runner, n, joints(n)).command[0, 0] for n in (1, 2, 3)] == [0.25] * 3


def test_a_silent_operator_asks_for_zero(robot):
    hub = SensorHub(robot, ["operator"])
    hub.add("operator", TwistSample(0, (1.0, 0.0, 0.0)), 0)
    assert [hub.current(now * MS).operator[0] for now in (400, 600)] == [1.0, 0.0]


@pytest.mark.parametrize("yaw", [0.0, math.pi])
def test_declared_conventions_give_the_base_frame(tmp_path, yaw):
    mount, spin, velocity = (math.pi, 0.0, math.pi / 2), (0.1, 0.2, 0.3), (1.0, 0.0, 0.0)
    robot = arm(
        tmp_path, imu={"rpy": list(mount), "quaternion_order": "wxyz"}, odom={"velocity_frame": "world"}
    )
    base, turn = rotations.from_rpy(0.0, 0.2, yaw), rotations.from_rpy(*mount)
    x, y, z, w = rotations.multiply(base, turn)
    hub = SensorHub(robot, ["imu", "odom"])
    hub.add("imu", imu(1, spin=rotations.unrotate(turn, spin))._replace(orientation=(w, x, y, z)), 1)
    hub.add("odom", OdomSample(1, (0, 0, 0), base, rotations.rotate(base, velocity), spin), 1)
    assert rotations.gravity(hub.state.orientation) == pytest.approx((math.sin(0.2), 0, -math.cos(0.2)))
    assert hub.state.angular_velocity == pytest.approx(spin)
    assert hub.state.linear_velocity == pytest.approx(velocity)


@pytest.mark.parametrize(
    ("sensor_rate", "rate", "ticks"), [(500, 50, 50), (50, 50, 50), (30, 50, 30), (1000, 200, 200)]
)
def test_ticks_follow_the_policys_rate_or_a_slower_sensor(robot, sensor_rate, rate, ticks):
    ticker = Ticker(SensorHub(robot, ["joint_states"]), "joint_states", 10**9 // rate)
    count = 0
    for n in range(sensor_rate):
        now = 10**9 + n * 10**9 // sensor_rate
        ticker.add("joint_states", joints(now), now)
        count += ticker.due(now) is not None
    assert count == ticks


def test_the_cache_is_warmed_only_for_a_tick_that_runs_the_model_and_changes_no_command(tmp_path, robot):
    commands, warmed = [], []
    for warms in (False, True):
        runner = Runner(robot, arm_policy(tmp_path, robot, rate=25), PERIOD)
        model, real = runner.policy.network.model, runner.policy.network.model.warm_cache
        for number in range(1, 7):
            model.warm_cache = lambda number=number, real=real: warmed.append(number) or real()
            if warms:
                runner.warm_cache()
            commands.append(tick(runner, number * PERIOD, joints(number * PERIOD, (number / 99, 0))).command)
            assert runner.policy.inference_time() > 0
    assert (warmed, np.array_equal(commands[:6], commands[6:])) == ([1, 3, 5], True)


def test_an_installed_term_is_read_once_in_a_tick_as_it_may_have_a_state(tmp_path, robot, monkeypatch):
    reads = []
    counting = TermReader(2, (), lambda *_: reads.append(1) or (0.0, 0.0))
    monkeypatch.setattr(terms, "_build_installed_term", lambda _: counting)
    runner = Runner(robot, arm_policy(tmp_path, robot, observations=[{"term": "filtered"}]), PERIOD)
    for number in range(1, 4):
        runner.warm_cache()
        tick(runner, number * PERIOD, joints(number * PERIOD))
    assert len(reads) == 3


def test_a_network_that_waits_behind_a_standing_policy_is_not_warmed_to_death(tmp_path, robot):
    write_csv(tmp_path / "clip.csv")
    arm_policy(tmp_path, robot, np.zeros((2, 2)), 0, "stand")
    linear_model(tmp_path / "encoder.onnx", np.eye(4, 2))
    motion = {"file": "clip.csv", "rate": 25, "joints": JOINTS, "quaternion_order": "xyzw"}
    path = write_policy(
        tmp_path,
        "tracker",
        np.eye(4, 2),
        joints=JOINTS,
        actions=[{"type": "position", "kp": 10, "kd": 1}],
        observations=[{"term": "encoder"}, {"term": "joint_position"}],
        encoder={"model": "encoder.onnx", "observations": [{"term": "motion_command"}]},
        motion=motion | {"standing": "stand.yaml"},
    )
    runner = Runner(robot, load_policy(path, robot), PERIOD)
    for stamp in range(PERIOD, 100 * PERIOD, PERIOD):
        runner.hub.add("imu", imu(stamp), stamp)
        tick(runner, stamp, joints(stamp))
        runner.warm_cache()
    assert runner.proposals == 99
