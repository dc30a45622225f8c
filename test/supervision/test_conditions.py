"""Each condition on its limit and just past it, with what it then says."""

import math

import numpy as np
import pytest

from sim2real_ros.robot import rotations
from sim2real_ros.supervision import conditions
from sim2real_ros.supervision.events import Event
from support.bench import ALWAYS, SIGNALS, arm_bench, base_bench, scan

NAN = math.nan
TILT = rotations.tilt(rotations.from_rpy(0, 0.5, 0))
ROBOT = {
    "fall": {"tilt": TILT},
    "envelope": {"speed": 1, "command_rate": 1e6},
    "progress": {},
    "canary": ALWAYS | {"speed_cap": 0.5},
    "limits": {"position_tolerance": 0.125},
    "topics": SIGNALS,
}


def found(bench, name, **state):
    it = bench.supervisor.situation
    for key, value in state.items():
        setattr(it.state, key, np.array(value, dtype=float) if key.startswith("joint") else value)
    return getattr(conditions, name)(it)


@pytest.mark.parametrize(
    ("name", "key", "on_the_limit", "past_it", "event"),
    [
        ("fallen", "orientation", rotations.from_rpy(0, 0.5, 0), (1, 0, 0, 0), ("tilt", math.pi, TILT)),
        ("joint_limit", "joint_position", (2.125, -2.125), (0, -2.13), ("elbow", -2.13, -2)),
        ("joint_limit", "joint_velocity", (15, -15), (0, -15.5), ("elbow velocity", 15.5, 10)),
        ("joint_overtravel", "joint_position", (2.375, -2.375), (2.38, 0), ("shoulder", 2.38, 2)),
        ("left_envelope", "linear_velocity", (1, 0, 9), (0, 1.5, 0), ("speed", 1.5, 1)),
        ("speed_cap", "operator", (0.5, 0, 9), (0, 0.6, 0), ("m/s", 0.6, 0.5)),
        ("sensors_stale", "orientation", (0, 0, 0, 1), (NAN,) * 4, ("the IMU gives no valid orientation",)),
        ("sensor_unknown", "linear_velocity", (0, 0, NAN), (NAN, 0, 0), ("speed from odom",)),
    ],
)
def test_a_condition_holds_past_its_limit_and_not_on_it(tmp_path, name, key, on_the_limit, past_it, event):
    bench = arm_bench(tmp_path, **ROBOT)
    assert found(bench, name, **{key: on_the_limit}) is None
    assert found(bench, name, **{key: past_it}) == Event(name, *event)


@pytest.mark.parametrize(
    ("world", "robot", "event"),
    [
        ({"emergency_stop": 1}, {"topics": SIGNALS}, ("emergency_stop", "pressed")),
        ({"tilt": None}, {}, ("sensors_stale", "no message on imu")),
        ({"speed": None}, {"progress": {}}, ("sensor_unknown", "speed from odom")),
        ({"candidate": "no input: no goal yet"}, {}, ("sensor_unknown", "no input: no goal yet")),
        ({"candidate": "unsure"}, {}, ("candidate_not_ready", "unsure")),
    ],
)
def test_it_says_what_is_wrong(tmp_path, world, robot, event):
    bench = arm_bench(tmp_path, world, {"armed": False}, **robot)
    bench.tick(10, position=(0.0, 0.0))
    assert found(bench, event[0]) == Event(*event)


def test_lockstep_has_no_monitor_to_miss(tmp_path):
    bench = arm_bench(tmp_path)
    bench.supervisor.situation.monitor = None
    assert (found(bench, "monitor_alarm"), found(bench, "sensor_unknown")) == (None, None)


def test_one_missed_tick_of_the_incumbent_does_not_bar_arming_and_two_do(tmp_path):
    bench = arm_bench(tmp_path, options={"armed": False})
    assert [bench.tick(incumbent=None) and bool(found(bench, "incumbent_not_ready")) for _ in range(2)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("turning", "bearing", "hit"), [(1.5, 60, True), (0, 60, False), (NAN, 60, False), (NAN, 0, True)]
)
def test_clearance_follows_the_measured_turn_and_with_no_gyro_a_straight_line(
    tmp_path, turning, bearing, hit
):
    bench = base_bench(tmp_path, clearance={"radius": 0.3, "deceleration": 0.5})
    seen = {"linear_velocity": (0.5, 0, 0), "angular_velocity": (0, 0, turning)}
    event = found(bench, "no_clearance", scan=scan({bearing: 0.7 if bearing == 0 else 0.5}), **seen)
    assert (event and event.trigger) == ("no_clearance" if hit else None)
