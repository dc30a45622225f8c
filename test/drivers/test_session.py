"""What the bridge makes of any adapter's readings, with injected time."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from sim2real_ros.api import DriverState
from sim2real_ros.drivers.session import Driver
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import load_robot

MS = 1_000_000
ROBOT = load_robot("balancer")


class Bridge:
    def __init__(self, **methods):
        self.states, self.written = [], []
        adapter = SimpleNamespace(
            read=lambda: self.states.pop(0) if self.states else None, write=self.written.append, **methods
        )
        self.driver = Driver(ROBOT, adapter)

    def poll(self, milliseconds, *readings):
        still = [0.0] * len(ROBOT.joints)
        self.states += [DriverState(still, still, True, **each) for each in readings]
        return dict(self.driver.poll(milliseconds * MS, 1))


def state_after(**reading):
    hub = SensorHub(ROBOT, ["odom"])
    hub.add("odom", Bridge().poll(0, reading)["odom"], 0)
    return hub.current(0)


def test_a_pose_is_published_with_its_own_yaw():
    state = state_after(pose=(2, -3, 1.0), orientation=rotations.from_rpy(0.1, 0.2, -2.0))
    assert (state.pose, state.pose_frame) == (pytest.approx((2, -3, 1.0)), "odom")
    assert math.isnan(state.linear_velocity[0])


def test_a_pose_needs_no_imu():
    assert state_after(pose=(2, -3, 1.0)).pose == pytest.approx((2, -3, 1.0))


def test_no_pose_is_not_the_origin():
    state = state_after(linear_velocity=(0.5, 0, 0), orientation=(0, 0, 0, 1))
    assert (np.isnan(state.pose[:2]).all(), state.linear_velocity) == (True, (0.5, 0, 0))


def test_an_adapter_that_tells_nothing_more_publishes_nothing_more():
    bridge = Bridge()
    assert (list(bridge.poll(0, {})), bridge.driver.signals) == (["joint_states"], [])


def test_signals_are_repeated_only_from_fresh_readings():
    bridge, told = Bridge(), []
    reading = {"emergency_stop": False, "battery": 0.5, "temperatures": {"a": 40, "b": 50}}
    for milliseconds in range(0, 3000, 10):
        bridge.poll(milliseconds, *[reading] * (milliseconds < 1000))
        told += bridge.driver.signals
    gauges = [("battery", 0.5, ""), ("temperature", 40, "a"), ("temperature", 50, "b")]
    assert told == [("emergency_stop", False, ""), *gauges, *[("emergency_stop", False, "")] * 19]


def test_a_press_is_told_at_once_even_if_it_is_already_over():
    bridge = Bridge()
    bridge.poll(0, {"emergency_stop": False})
    bridge.poll(1, {"emergency_stop": True}, {"emergency_stop": False})
    assert bridge.driver.signals == [("emergency_stop", True, "")]


@pytest.mark.parametrize("then", [None, (0, 0, 0)])
def test_a_remote_that_is_lost_or_let_go_says_zero_and_then_leaves_the_topic_alone(then):
    bridge = Bridge()
    assert bridge.poll(0, {"operator": (0.5, 0, 0)})["operator"].velocity == (0.5, 0, 0)
    assert bridge.poll(1, {"operator": then})["operator"].velocity == (0, 0, 0)
    assert "operator" not in bridge.poll(600, {"operator": then})


@pytest.mark.parametrize(("methods", "writes"), [({}, 2), ({"let_lapse": lambda: None}, 1)])
def test_silence_brings_the_safe_command_unless_the_adapter_times_out_itself(methods, writes):
    bridge = Bridge(**methods)
    bridge.poll(0, {})
    bridge.driver.command(ROBOT.resting_command(), 0)
    bridge.poll(ROBOT.command_timeout // MS)
    assert (len(bridge.written), bridge.driver.timeouts) == (writes, 1)
