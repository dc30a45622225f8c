import math

import pytest

from sim2real_ros.drivers.unitree.messages import FAMILIES, HG_BATTERY, ODOMETRY
from sim2real_ros.drivers.unitree.params import setup_of
from sim2real_ros.drivers.unitree.readings import Readings
from support.unitree import MS, remote, robot, state_frame, state_message

GO, HG = FAMILIES.values()


@pytest.fixture
def go2(tmp_path):
    return setup_of(robot(tmp_path, "go2"))


@pytest.fixture
def g1(tmp_path):
    return setup_of(robot(tmp_path, "g1"))


def heard(setup, message):
    readings = Readings(setup)
    assert readings.hear(FAMILIES[setup.family].state.sealed(message), 0)
    return readings


def test_a_go2s_state_by_name(go2):
    message = state_message(go2, power_v=28)
    message["motor_state"]["q"], message["motor_state"]["temperature"] = range(20), [251, *range(31, 50)]
    message["imu_state"]["quaternion"], message["bms_state"]["soc"] = (1, 2, 3, 4), 55
    state = heard(go2, message).state(0, False)
    assert dict(zip(go2.joints, state.position, strict=True))["RL_thigh_joint"] == 10
    assert (state.temperatures["RL_thigh_joint"], state.temperatures["FR_hip_joint"]) == (40, -5)
    assert (state.orientation, state.battery) == ((2, 3, 4, 1), 0.55)


def test_what_the_makers_simulator_leaves_at_zero_is_unknown(go2):
    state = heard(go2, state_message(go2)).state(0, False)
    assert (state.temperatures, state.battery, state.operator, state.pose, state.linear_velocity) == (
        None,
    ) * 5


def test_a_g1s_hotter_sensor_counts_and_its_battery_expires(g1):
    message, battery = state_message(g1, mode_machine=11), HG_BATTERY.blank()
    message["motor_state"]["temperature"][3], message["motor_state"]["motorstate"][9] = (60, 95), 0x200
    readings, battery["soc"] = heard(g1, message), 30
    readings.hear_battery(HG_BATTERY.write(battery), 0)
    state = readings.state(0, False)
    assert (state.temperatures["left_knee_joint"], state.battery, readings.mode_machine) == (95, 0.3, 11)
    assert readings.motor_fault() == "right_knee_joint reports the error 0x200"
    assert readings.state(2001 * MS, False).battery is None


def test_odometry_is_turned_into_the_bases_frame_and_expires(go2):
    message, odometry = state_message(go2), ODOMETRY.blank()
    message["imu_state"]["quaternion"] = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))
    readings = heard(go2, message)
    readings.hear_odometry(ODOMETRY.write(odometry), 0)
    assert readings.state(0, False).pose is None
    odometry["position"], odometry["velocity"] = (2, 3, 0.3), (0, 0.5, 0)
    readings.hear_odometry(ODOMETRY.write(odometry), 0)
    state = readings.state(100 * MS, False)
    assert (*state.pose, *state.linear_velocity) == pytest.approx((2, 3, math.pi / 2, 0.5, 0, 0), abs=1e-6)
    assert readings.state(101 * MS, False).pose is None


def test_a_sender_is_held_to_the_crc_once_it_has_got_one_right(go2):
    readings, without = Readings(go2), GO.state.write(state_message(go2))
    assert [readings.hear(each, 0) for each in (without, state_frame(go2), without)] == [True, True, False]
    assert readings.corrupt == 1


def test_a_g1s_wrong_crc_is_never_believed(g1):
    assert not Readings(g1).hear(HG.state.write(state_message(g1, crc=1)), 0)


def test_a_state_whose_tick_stands_still_is_no_news(go2):
    readings = Readings(go2)
    assert [readings.hear(state_frame(go2, tick=tick), tick) for tick in (5, 5, 6, 1)] == [
        True,
        False,
        True,
        True,
    ]


def test_two_robots_on_one_network_are_both_ignored(go2):
    readings, timeline = Readings(go2), [(0, 1), (2, 2), (4, 1), (400, 1), (504, 1), (1004, 3)]
    believed = [readings.hear(state_frame(go2), time * MS, sender) for time, sender in timeline]
    assert believed == [True, False, False, False, True, True]


def sticks(setup, *timeline):
    readings, wishes = Readings(setup), []
    for milliseconds, data in timeline:
        readings.hear(state_frame(setup, remote=data), milliseconds * MS)
        wishes.append(readings.state(milliseconds * MS, False).operator)
    return wishes


@pytest.mark.parametrize(
    ("pushed", "wish"),
    [
        ({"left_y": 1}, (0.8, 0, 0)),
        ({"left_y": -0.55}, (-0.4, 0, 0)),
        ({"left_x": 1, "right_x": -1.02}, (0, -0.5, 1)),
        ({"left_y": 0.09}, (0, 0, 0)),
        ({"left_y": 1, "left_x": math.nan}, (0, 0, 0)),
        ({"left_y": 200}, (0, 0, 0)),
    ],
)
def test_sticks_in_ros_axes(go2, pushed, wish):
    assert sticks(go2, (0, remote(**pushed))) == [pytest.approx(wish)]


def test_a_remote_that_goes_blank_asks_for_nothing_at_once(go2):
    wishes = sticks(go2, (0, remote(left_y=1)), (2, bytes(40)), (3001, bytes(40)))
    assert wishes == [(0.8, 0, 0), (0, 0, 0), None]


def test_a_remote_whose_last_bytes_are_repeated_is_taken_for_lost(go2):
    full = remote(left_y=1)
    wishes = sticks(go2, (0, full), (3000, full), (3001, full), (3002, remote(left_y=1, left_x=0.01)))
    assert [vx for vx, _, _ in wishes] == [0.8, 0.8, 0, 0.8]


def test_one_frame_with_both_buttons_is_a_stop_that_lasts(go2):
    readings, stops = Readings(go2), []
    for milliseconds, buttons in ((0, ["L2"]), (2, ["B"]), (4, ["L2", "B", "A"]), (504, []), (505, [])):
        readings.hear(state_frame(go2, remote=remote(*buttons)), milliseconds * MS)
        stops.append(readings.state(milliseconds * MS, False).emergency_stop)
    assert stops == [False, False, True, True, False]


def test_a_required_remote_that_is_absent_is_a_stop(tmp_path):
    setup = setup_of(robot(tmp_path, "go2", {"require_remote": True}))
    assert heard(setup, state_message(setup)).state(0, False).emergency_stop
    assert not heard(setup, state_message(setup, remote=remote())).state(0, False).emergency_stop
