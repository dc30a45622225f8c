"""Joints that are reported within one turn, through the runner and the supervisor."""

import math
import random

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.commands import INCUMBENT, KD, KP, POSITION, STOP
from sim2real_ros.robot.samples import TwistSample
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.supervisor import Supervisor
from support.files import arm, arm_policy
from support.samples import PERIOD, imu, joints

ENDLESS = {"velocity": 10, "effort": 20}
WINDOWS = {
    "±pi": lambda angle: math.remainder(angle, math.tau),
    "0 to 2 pi": lambda angle: angle % math.tau,
    "±2 pi": lambda angle: math.remainder(angle, 2 * math.tau),
}


def wrist(folder, shoulder, home=0.0):
    return arm(
        folder, joints={"shoulder": shoulder, "elbow": ENDLESS}, start={"pose": [home, 0], "kp": 10, "kd": 1}
    )


def believed(robot, readings, strict=True):
    """`readings` are positions and velocities, or None for a lost message."""
    hub, found = SensorHub(robot, ["joint_states"], strict=strict), []
    for tick, reading in enumerate(readings, 1):
        if reading:
            sample = joints(tick * PERIOD, (reading[0], 0), velocity=(reading[1], 0))
            hub.add("joint_states", sample, tick * PERIOD)
        found.append(hub.current(tick * PERIOD).joint_position[0])
    return np.array(found)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("has_velocity", [True, False])
def test_any_wandering_is_unwrapped_despite_lost_and_wild_samples(tmp_path, window, has_velocity):
    robot = wrist(tmp_path, ENDLESS)
    for seed in range(5):
        draw, angle, truth, readings, is_good = random.Random(seed), 0.5, [], [], []
        for tick in range(400):
            speed = 4 * math.sin(tick / 70 + seed)
            truth.append(angle := angle + speed * 0.02)
            is_good.append(tick < 5 or tick % 2 or draw.random() > 0.1)
            bad = draw.choice([None, (math.nan, 0), (WINDOWS[window](angle + 3), speed), (1e12, 0)])
            readings.append(
                (WINDOWS[window](angle), speed if has_velocity else math.nan) if is_good[-1] else bad
            )
        is_good = np.array(is_good, dtype=bool)
        assert believed(robot, readings, strict=False)[is_good] == pytest.approx(np.array(truth)[is_good])


def test_a_fast_wheel_that_does_not_wrap_is_left_alone(tmp_path):
    readings = [(-6.0 + 5.9 * tick, 295.0) for tick in range(4)]
    assert believed(wrist(tmp_path, {"velocity": 300}), readings) == pytest.approx([e for e, _ in readings])


def test_a_limited_joints_jump_is_a_fault_unless_the_robot_file_says_that_it_wraps(tmp_path):
    angles, limited = 3 + np.arange(20) / 50, ENDLESS | {"position": [2, 4]}
    readings = [(WINDOWS["±pi"](each), 1.0) for each in angles]
    assert math.isnan(believed(wrist(tmp_path, limited, 3), readings)[-1])
    declared = wrist(tmp_path, limited | {"wraps": True}, 3)
    assert believed(declared, readings) == pytest.approx(angles)
    assert believed(declared, readings[15:]) == pytest.approx(angles[15:])
    assert believed(declared, [*readings, (-4.2, 1.0)])[-1] == pytest.approx(angles[-1])
    with pytest.raises(InputError, match="could mean two places"):
        wrist(tmp_path, {"position": [-6.2, 6.2], "wraps": True})


def test_a_runner_that_starts_beyond_the_seam_sees_the_turn_of_its_default_pose(tmp_path):
    robot = wrist(tmp_path, ENDLESS | {"wraps": True})
    policy = arm_policy(tmp_path, robot, np.eye(2) / 2, default_pose=[3, 0])
    (runner := Runner(robot, policy, PERIOD)).hub.add("joint_states", joints(1, (3.4 - math.tau, 0)), 1)
    assert runner.tick(1, 1).command[POSITION, 0] == pytest.approx(3.2 - math.tau)


def driven(folder, shoulder, report, stop_at=math.inf):
    """The driver knows only its own readings. A load swings the joint about the policy's 3 rad."""
    robot = wrist(folder, shoulder, 3.0)
    nodes = DirectNodes(
        robot, {INCUMBENT: arm_policy(folder, robot, np.eye(2) / 2, default_pose=[3, 0])}, PERIOD
    )
    angle, speed, rows = 3.0, 0.0, []
    for tick in range(1, 200):
        stamp, reading = tick * PERIOD, report(angle)
        sensed = {"joint_states": joints(stamp, (reading, 0), velocity=(speed, 0)), "imu": imu(stamp)}
        applied = nodes.tick(stamp, sensed | {"operator": TwistSample(stamp, (0, 0, 0))}, {})
        if tick == 1:
            assert nodes.guard.arm(stamp) is None
        if tick == stop_at:
            nodes.guard.stop(Event("operator_stop"), stamp)
        if applied.command is None:
            continue
        target, kp, kd = applied.command[[POSITION, KP, KD], 0]
        speed += 0.02 * (kp * (target - reading) - kd * speed + 3 * math.sin(tick / 12)) / 0.2
        angle += 0.02 * speed
        rows.append((angle, target - reading, applied.source == STOP))
    return np.array(rows)


@pytest.mark.parametrize("shoulder", [ENDLESS, ENDLESS | {"position": [1.5, 4.5], "wraps": True}])
@pytest.mark.parametrize("stop_at", [math.inf, 28])
def test_the_driver_gets_targets_in_its_own_terms_and_moves_as_if_nothing_wrapped(
    tmp_path, shoulder, stop_at
):
    plain, wrapped = (driven(tmp_path, shoulder, report, stop_at) for report in (float, WINDOWS["±pi"]))
    assert plain[:, 0].min() < math.pi < plain[:, 0].max()
    assert plain[-1, 2] == (stop_at < 200)
    assert wrapped == pytest.approx(plain)


@pytest.mark.parametrize("window", ["±pi", "0 to 2 pi"])
@pytest.mark.parametrize(("angle", "target"), [(-2.5, 2.5), (2.8, -2.8), (0.1, 3.6), (-0.1, 0.2), (1.0, 7.0)])
def test_a_joint_with_a_range_is_never_sent_the_short_way_through_its_stops(tmp_path, window, angle, target):
    robot = wrist(tmp_path, ENDLESS | {"position": [-2.9, 2.9], "wraps": True})
    (hub := SensorHub(robot, ["joint_states"])).add("joint_states", joints(1, (WINDOWS[window](angle), 0)), 1)
    command = robot.kind.holding(np.array([target, 0.0]))
    assert hub.turns.near(hub.turns.for_driver(command))[POSITION, 0] == pytest.approx(target)


def test_a_target_for_the_reading_before_the_seam_is_understood_after_it(tmp_path):
    robot = wrist(tmp_path, ENDLESS | {"position": [-2.9, 2.9], "wraps": True})
    (hub := SensorHub(robot, ["joint_states"])).add("joint_states", joints(1, (math.tau - 0.05, 0)), 1)
    assert hub.turns.near(robot.kind.holding(np.array([-0.3, 0.0])))[POSITION, 0] == pytest.approx(-0.3)


def test_an_outside_incumbents_target_reaches_the_driver_unchanged_beyond_the_seam(tmp_path):
    robot, sent, angle = wrist(tmp_path, ENDLESS, 3.0), [], 3.0
    guard = Guard(robot, PERIOD, Supervisor(robot, PERIOD, False, True), sent.append)
    for tick in range(1, 200):
        stamp, speed = tick * PERIOD, 0.5 * (tick > 170)
        reading = WINDOWS["±pi"](angle := angle + 0.02 * speed)
        guard.hub.add("joint_states", joints(stamp, (reading, 0), velocity=(speed, 0)), stamp)
        guard.hub.add("imu", imu(stamp), stamp)
        guard.on_outside_command(robot.kind.holding(np.array([reading + 0.02, 0.0])), stamp)
        guard.lockstep_tick(stamp, {}, {})
        if tick == 1:
            assert guard.arm(stamp) is None
    assert reading < 0
    last = [each for each in sent if each.command is not None][-1]
    assert (last.source, last.command[POSITION, 0]) == (INCUMBENT, pytest.approx(reading + 0.02))
