"""Five published policies against a computation of their own, written from their makers' descriptions."""

from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from scipy.spatial.transform import Rotation

from sim2real_ros.evaluation.trial import try_out
from sim2real_ros.loop.runner import Runner
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImuSample, JointSample, OdomSample, TwistSample
from support.published import SOURCES, published, run_import
from support.samples import PERIOD


def legs(*order):
    return [f"{leg}_{part}_joint" for leg in order for part in ("hip", "thigh", "calf")]


def sides(*parts):
    return [f"{side}_{part}_joint" for side in ("left", "right") for part in parts]


G1_LEGS = sides("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
G1_WAIST = ["waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint"]
G1_ARMS = sides(
    "shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw"
)
G1_MOTORS = [
    0,
    6,
    12,
    1,
    7,
    13,
    2,
    8,
    14,
    3,
    9,
    15,
    22,
    4,
    10,
    16,
    23,
    5,
    11,
    17,
    24,
    18,
    25,
    19,
    26,
    20,
    27,
    21,
    28,
]
G1_POSE = np.array(
    [-0.1, 0, 0, 0.3, -0.2, 0] * 2
    + [0] * 3
    + [0.3, 0.25, 0, 0.97, 0.15, 0, 0]
    + [0.3, -0.25, 0, 0.97, -0.15, 0, 0]
)
G1_KP = np.array([100, 100, 100, 150, 40, 40] * 2 + [200] * 3 + [40] * 14)
G1_KD = np.array([2, 2, 2, 4, 2, 2] * 2 + [5] * 3 + [10] * 14)
GO2_SCALE = [0.125, 0.25, 0.25] * 4


class Seen(NamedTuple):
    spin: np.ndarray
    gravity: np.ndarray
    velocity: np.ndarray
    order: np.ndarray
    offset: np.ndarray
    speed: np.ndarray
    action: np.ndarray
    seconds: float


def himloco(past):
    frames = [
        np.r_[s.order * (2, 2, 0.25), 0.25 * s.spin, s.gravity, s.offset, 0.05 * s.speed, s.action]
        for s in past
    ]
    return np.concatenate((frames[::-1] + [np.zeros(45)] * 5)[:6])


def robot_lab(past):
    s = past[-1]
    return np.r_[0.25 * s.spin, s.gravity, s.order, s.offset, 0.05 * s.speed, s.action]


def go1(past):
    s = past[-1]
    at_imu = s.velocity + np.cross(s.spin, (-0.01592, -0.06659, -0.00617))
    return np.r_[at_imu, s.spin, s.gravity, s.offset, s.speed, s.action, s.order]


def g1_lstm(past):
    s = past[-1]
    phase = 2 * np.pi * s.seconds / 0.8
    return np.r_[
        0.25 * s.spin,
        s.gravity,
        s.order * (2, 2, 0.25),
        s.offset,
        0.05 * s.speed,
        s.action,
        np.sin(phase),
        np.cos(phase),
    ]


def g1_29dof(past):
    frames = [
        (0.2 * s.spin, s.gravity, s.order, s.offset, 0.05 * s.speed, s.action)
        for s in ([past[0]] * 4 + past)[-5:]
    ]
    return np.concatenate([np.concatenate(term) for term in zip(*frames, strict=True)])


# The observation, joints, default pose, action scale, kp and kd.
POLICIES = {
    "himloco": (
        himloco,
        legs("FL", "FR", "RL", "RR"),
        [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1, -1.5, -0.1, 1, -1.5],
        GO2_SCALE,
        40,
        1,
    ),
    "robot_lab": (robot_lab, legs("FR", "FL", "RR", "RL"), [0, 0.8, -1.5] * 4, GO2_SCALE, 20, 0.5),
    "go1": (go1, legs("FR", "FL", "RR", "RL"), [0.1, 0.9, -1.8, -0.1, 0.9, -1.8] * 2, 0.5, 35, 0.5),
    "g1_lstm": (g1_lstm, G1_LEGS, G1_POSE[:12], 0.25, G1_KP[:12], G1_KD[:12]),
    "g1_29dof": (
        g1_29dof,
        [(G1_LEGS + G1_WAIST + G1_ARMS)[motor] for motor in G1_MOTORS],
        G1_POSE[G1_MOTORS],
        0.25,
        G1_KP[G1_MOTORS],
        G1_KD[G1_MOTORS],
    ),
}


def loaded(name, data, out):
    folder = published(name, data, out)
    robot = load_robot(folder / "robot.yaml")
    return robot, load_policy(folder / "policy.yaml", robot)


@pytest.mark.parametrize("name", POLICIES)
def test_observations_and_targets_match(data, tmp_path, name):
    observe, joints, pose, scale, kp, kd = POLICIES[name]
    robot, policy = loaded(name, data, tmp_path)
    runner, fed, infer = Runner(robot, policy, PERIOD), [], policy.network.model.run
    policy.network.model.run = lambda inputs: fed.append(inputs[0].copy()) or infer(inputs)
    session = onnxruntime.InferenceSession(data / "policies" / SOURCES.get(name, ["go1/policy.onnx"])[0])
    memory = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()[1:]}
    random, past, action = np.random.default_rng(0), [], np.zeros(len(joints))
    for tick in range(1, 21):
        turn = Rotation.from_euler("xyz", [*random.uniform(-0.2, 0.2, 2), np.pi if tick % 2 else 0.3])
        spin, velocity, order = random.uniform(-0.5, 0.5, (3, 3))
        offset, speed = random.uniform(-0.2, 0.2, (2, len(joints)))
        past.append(
            Seen(spin, turn.inv().apply((0, 0, -1)), velocity, order, offset, speed, action, tick * 0.02)
        )
        expected = observe(past).astype(np.float32)
        actions, *states = session.run(None, {"obs": expected[None]} | memory)
        action, memory = actions[0], dict(zip(memory, states, strict=True))

        stamp, shuffle = tick * PERIOD, random.permutation(len(joints))
        names = tuple(joints[index] for index in shuffle)
        runner.hub.add(
            "joint_states",
            JointSample(stamp, names, (pose + offset)[shuffle], speed[shuffle], np.zeros(0)),
            stamp,
        )
        runner.hub.add("imu", ImuSample(stamp, tuple(turn.as_quat()), tuple(spin), (0, 0, 0)), stamp)
        runner.hub.add(
            "odom", OdomSample(stamp, (0, 0, 0), tuple(turn.as_quat()), tuple(velocity), tuple(spin)), stamp
        )
        runner.hub.add("operator", TwistSample(stamp, tuple(order)), stamp)
        command = runner.tick(stamp, stamp).command[:, [robot.joints.index(joint) for joint in joints]]

        assert fed[-1] == pytest.approx(expected, abs=1e-5)
        assert command[0] == pytest.approx(pose + np.multiply(scale, action), abs=1e-5)
        assert (command[3] == kp).all()
        assert (command[4] == kd).all()


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.thorough(but_one_in=3)
def test_it_walks_facing_either_way(data, tmp_path, name):
    trial = try_out(*loaded(name, data, tmp_path))
    assert trial.passed, trial.reasons


def test_incomplete_mjlab_metadata_is_asked_about_not_believed(data, tmp_path):
    assert run_import(tmp_path, data / "policies/upkie/policy.onnx", data / "policies/upkie/robot.xml") == 0
    text = (tmp_path / "policy.yaml").read_text()
    for asked in ("joints: NEEDS_ANSWER", "scale: NEEDS_ANSWER", "which term is `trunk_imu`"):
        assert asked in text
