"""Ticks, where several publishers share the joints."""

import itertools

import pytest

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.robot.description import load_robot
from support.samples import MS, joints

PERIOD = 10**9 // 30


@pytest.mark.parametrize("offset", [0, 100 * MS, -1000 * MS])
@pytest.mark.parametrize(("arm", "gripper"), [(2, 20), (2, 33), (2, 67), (2, 100), (100, 2)])
def test_a_gripper_with_its_own_rate_and_clock_does_not_change_the_policys_rate(arm, gripper, offset):
    robot = load_robot("picker")
    ticker, ticks = Ticker(SensorHub(robot, {"joint_states"}), "joint_states", PERIOD), 0
    for ms in range(5000, 16000):
        now = ms * MS
        if ms % arm == 0:
            ticker.add("joint_states", joints(now, [0] * 5, robot.joints[:5]), now)
        if ms % gripper == 1:
            ticker.add("joint_states", joints(now + offset, [0] * 2, robot.joints[5:]), now)
        ticks += ticker.due(now) is not None and ms >= 6000
    assert ticks == pytest.approx(300, abs=1)


@pytest.mark.parametrize(("gap", "joins_at"), [(25, 0), (28, 0), (100, 0), (100, 3000), (1000, 3000)])
def test_a_slow_publisher_of_the_first_joint_takes_no_tick_away(gap, joins_at):
    robot = load_robot("balancer")
    ticker, ticks = Ticker(SensorHub(robot, {"joint_states"}), "joint_states", 20 * MS), []
    for ms in range(1000, 9000):
        if ms >= 1000 + joins_at and ms % gap == 0:
            ticker.add("joint_states", joints(ms * MS, [0], robot.joints[:1]), ms * MS)
        if ms % 2:
            ticker.add("joint_states", joints(ms * MS, [0], robot.joints[1:]), ms * MS)
        ticks += [ms] * (ticker.due(ms * MS) is not None)
    assert max(after - before for before, after in itertools.pairwise(ticks)) <= 25
