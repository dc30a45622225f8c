"""Readings of ordinary drivers must be believed, and dead ones must not."""

import math
import random

import pytest

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.samples import OdomSample
from support.files import arm
from support.samples import PERIOD, imu, joints


def unknown_ticks(robot, reading, ticks=3000, strict=True):
    hub, unknown = SensorHub(robot, ["joint_states"], strict=strict), []
    for tick in range(1, ticks):
        position, velocity, *effort = reading(tick)
        sample = joints(tick * PERIOD, (position, 0), velocity=(velocity, 0), effort=(*effort, 0))
        hub.add("joint_states", sample, tick * PERIOD)
        unknown += [tick] * math.isnan(hub.current(tick * PERIOD).joint_position[0])
    return unknown


NOISE = random.Random(0)


@pytest.mark.parametrize(
    "reading",
    [
        lambda tick: (0.5, NOISE.gauss(0, 0.15)),
        lambda tick: (min(tick / 100, 0.5), 0.5),
        lambda tick: (math.sin(tick / 6), math.cos(tick / 6) / 0.12),
        lambda tick: (math.sin(tick / 6), math.nan),
        lambda tick: (round(math.sin(tick / 60) / 0.07) * 0.07, math.cos(tick / 60) / 1.2),
    ],
    ids=["still, with a noisy velocity", "a stalled gripper", "fast", "no velocity", "a coarse encoder"],
)
def test_an_ordinary_joint_is_believed(tmp_path, reading):
    assert unknown_ticks(arm(tmp_path), reading) == []


@pytest.mark.parametrize(
    "reading",
    [
        lambda tick: (0.0, 3 + math.sin(tick)),
        lambda tick: (math.sin(min(tick, 50) / 20), math.cos(min(tick, 50) / 20) / 0.4, 1.0),
    ],
    ids=["the position was never filled in", "a cached copy"],
)
def test_a_dead_one_becomes_unknown_and_stays_so(tmp_path, reading):
    assert unknown_ticks(arm(tmp_path), reading, 200)[-140:] == list(range(60, 200))


@pytest.mark.parametrize(
    "reading",
    [lambda tick: ((tick / 10 + math.pi) % math.tau - math.pi, 5.0), lambda tick: (0.0, 3 + math.sin(tick))],
    ids=["wrapped", "no position"],
)
def test_a_wheel_is_believed(tmp_path, reading):
    assert unknown_ticks(arm(tmp_path, joints={"shoulder": {"velocity": 10}, "elbow": {}}), reading) == []


def test_an_encoder_that_was_reset_is_missed_and_then_believed(tmp_path):
    robot = arm(tmp_path, joints={"shoulder": {"velocity": 10}, "elbow": {}})
    unknown = unknown_ticks(robot, lambda tick: (500 * (tick < 50) + tick / 100, 0.5), 100)
    assert unknown == list(range(55, 66))


@pytest.mark.parametrize(("accelerometer_noise", "believed"), [(0.0, True), (0.01, False)])
def test_an_imu_that_repeats_its_bias_is_dead_only_if_its_accelerometer_had_noise(
    tmp_path, accelerometer_noise, believed
):
    hub = SensorHub(arm(tmp_path), ["imu"])
    for tick in range(1, 100):
        noise = math.sin(min(tick, 50))
        sample = imu(tick * PERIOD, spin=(0.002 * noise, 0.001, 0.0))
        hub.add(
            "imu", sample._replace(linear_acceleration=(accelerometer_noise * noise, 0, 9.81)), tick * PERIOD
        )
    assert math.isfinite(hub.state.orientation[3]) == believed


def test_efforts_and_a_twist_that_stay_zero_in_motion_become_unknown(tmp_path):
    hub = SensorHub(arm(tmp_path), ["joint_states", "odom"])

    def after(ticks, effort, twist):
        for tick in ticks:
            now = tick * PERIOD
            hub.add("joint_states", joints(now, (tick / 100, 0), velocity=(0.5, 0), effort=(effort, 0)), now)
            hub.add("odom", OdomSample(now, (tick / 100, 0, 0), (0, 0, 0, 1), (twist, 0, 0), (0, 0, 0)), now)
        state = hub.current(now)
        return [*state.joint_effort, state.linear_velocity[0]]

    assert after(range(1, 20), 0, 0) == [0, 0, 0]
    assert all(map(math.isnan, after(range(20, 70), 0, 0)))
    assert after(range(70, 72), 1, 0.5) == [1, 0, 0.5]
