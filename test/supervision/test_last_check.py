import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, START, STOP, implied_effort
from sim2real_ros.robot.description import load_robot
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.last_check import last_check
from support.bench import forward
from support.files import ARM, arm, rover_file
from support.samples import state, targets

SOURCES = (CANDIDATE, INCUMBENT, OPERATOR, START, STOP)
SERVOS = {"type": "float_array", "interface": "position"}
AT_REST = targets(0, 0)


def check(robot, command, source=INCUMBENT, position=(0, 0), velocity=(0, 0), before=None, **options):
    seen = state(() if robot.kind.takes_twist else position)
    seen.joint_velocity = np.array(velocity, dtype=float)
    before = (forward(0) if robot.kind.takes_twist else AT_REST) if before is None else before
    untouched = command.copy()
    result = last_check(command, source, robot, seen, before, 0.02, **options)
    np.testing.assert_array_equal(command, untouched)
    return result


def with_row(row, *values, **gains):
    command = targets(0, 0, **gains)
    command[row] = values
    return command


@pytest.fixture
def robot(tmp_path):
    return arm(tmp_path)


@pytest.fixture
def base(tmp_path):
    return load_robot(rover_file(tmp_path))


@pytest.mark.parametrize("source", SOURCES)
def test_a_sound_command_goes_out_as_it_is(robot, base, source):
    for each, command in ((robot, targets(2, -2)), (robot, targets(2.5, -2.5, kp=0)), (base, forward(1, -2))):
        assert check(each, command, source) is command


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("source", SOURCES)
def test_nothing_that_is_not_finite_goes_out(robot, base, source, value):
    trigger = f"{source}_non_finite" if source in (CANDIDATE, INCUMBENT) else "unsafe_command"
    command = with_row(4, 1, value)
    command[0, 0] = 99
    assert check(robot, command, source) == Event(trigger, f"elbow kd is {value}")
    assert check(base, forward(0, value), source) == Event(trigger, f"wz is {value}")


@pytest.mark.parametrize("source", [CANDIDATE, INCUMBENT])
def test_a_policy_over_a_limit_is_at_fault(robot, base, source):
    trigger = f"{source}_out_of_limit"
    assert check(robot, targets(0, -3), source) == Event(trigger, "elbow position", -3, -2.5)
    assert check(robot, with_row(1, 11, 12), source) == Event(trigger, "shoulder velocity", 11, 10)
    assert check(base, forward(0, 2.0001), source) == Event(trigger, "wz", 2.0001, 2)
    assert check(base, np.array([0, 1.5e-5, 0]), source) == Event(trigger, "vy", 1.5e-5, 0)


def test_what_is_over_by_rounding_alone_is_clipped(robot, base):
    tanh = float(np.float32(1) + 2 * np.finfo(np.float32).eps)
    assert check(robot, with_row(2, 20 * tanh, -20.0001), CANDIDATE)[2].tolist() == [20, -20]
    assert check(base, np.array([tanh, 1e-5, -2 * tanh]), CANDIDATE).tolist() == [1, 0, -2]


@pytest.mark.parametrize("source", [OPERATOR, START, STOP])
def test_anyone_elses_command_is_clipped(robot, base, source):
    assert check(base, forward(-5, 9), source).tolist() == [-1, 0, 2]
    assert check(robot, targets(6553.5, 0, kp=0), source)[0].tolist() == [2.5, 0]


@pytest.mark.parametrize("source", SOURCES)
def test_a_target_is_drawn_in_until_its_torque_is_allowed(robot, source):
    sent = check(robot, targets(1.5, 0.6, kp=100), source, position=(0.5, 0.5), velocity=(-5, 0))
    assert sent == pytest.approx(targets(0.65, 0.6, kp=100))
    sent = check(robot, targets(0.5, -0.5, kp=100), source, position=(0.5, 0.5))
    assert sent == pytest.approx(targets(0.5, 0.3, kp=100))


@pytest.mark.parametrize("sign", [1, -1])
def test_every_term_of_the_torque_counts(robot, sign):
    command = sign * np.array([[0.5, 0], [5, 0], [10, 0], [0, 0], [0, 0]])
    command[3:] = [[10], [1]]
    assert check(robot, command, position=(0, 0)) is command
    for position, velocity in ((-0.1 * sign, 0), (0, -sign)):
        sent = check(robot, command, position=(position, 0), velocity=(velocity, 0))
        assert implied_effort(sent, np.array([position, 0]), np.array([velocity, 0]))[0] == pytest.approx(
            20 * sign
        )


def test_a_velocity_target_is_bounded_too(robot):
    sent = check(robot, with_row(1, 10, 0, kp=0, kd=8), position=(1, 1))
    assert sent.tolist() == with_row(1, 2.5, 0, kp=0, kd=8).tolist()


def test_where_damping_alone_is_too_much_the_gains_are_lowered_and_no_pull_is_reversed(robot):
    sent = check(robot, targets(0.1, 0.1, kp=0.5, kd=8), velocity=(-10, 0))
    assert sent.tolist() == [[0, 0.1], [0, 0], [0, 0], [0.125, 0.5], [2, 8]]
    braking = with_row(1, 2, 0, kp=0, kd=8)
    braking[2, 0] = 16
    assert check(robot, braking, velocity=(9, 0))[1:].tolist() == [[2, 0], [8, 0], [0, 0], [4, 8]]
    assert check(robot, targets(0, 0, kd=3), velocity=(10, 0))[4].tolist() == [2, 3]


def test_a_drivers_own_damping_is_not_ours_to_lower(tmp_path):
    command = targets(0, 0)
    assert check(arm(tmp_path, command=SERVOS | {"kp": 1, "kd": 8}), command, velocity=(10, 0)) is command


def test_a_candidate_that_asks_for_many_times_the_torque_is_at_fault(robot):
    wild = targets(0, -2.4, kp=1000)
    assert check(robot, wild, CANDIDATE) == Event("candidate_out_of_limit", "elbow torque", -2400, 200)
    assert check(robot, wild, INCUMBENT)[0] == pytest.approx([0, -0.02])
    assert check(robot, targets(2, 0, kp=100), CANDIDATE)[0] == pytest.approx([0.2, 0])
    # Neither damping, nor a pull that damping takes back, is asked of the motor by the candidate.
    assert check(robot, targets(0, 0, kd=100), CANDIDATE, velocity=(9, 0))[0].tolist() == [0, 0]
    assert check(robot, targets(1, 0, kp=400, kd=30), CANDIDATE, velocity=(10, 0))[0] == pytest.approx(
        [0.8, 0]
    )


def test_the_drivers_own_gains_count_where_the_message_has_none(tmp_path):
    robot = arm(tmp_path, command=SERVOS | {"kp": 200, "kd": 1})
    assert check(robot, targets(1, 0.05, kp=1))[0] == pytest.approx([0.1, 0.05])
    sent = check(robot, targets(1, 1, kp=1), before=targets(0.05, 0, kp=1), rate=100)
    assert sent[0] == pytest.approx([0.06, 0.01])


@pytest.mark.parametrize("source", SOURCES)
def test_only_the_stop_pulls_on_a_joint_whose_position_is_unknown(robot, source):
    command = targets(1, 1, kp=0.5)
    sent = check(robot, command, source, position=(0, math.nan))
    if source == STOP:
        assert sent is command
    else:
        assert sent == Event("sensors_stale", "the position of elbow is unknown")
    wheels = with_row(2, 5, 5, kp=0)
    assert check(robot, wheels, source, position=(math.nan, math.nan)) is wheels


def test_an_unknown_velocity_does_not_switch_the_bound_off(robot):
    assert check(robot, targets(1, 0, kp=100), velocity=(math.nan, math.nan))[0] == pytest.approx([0.2, 0])


def test_with_no_gains_known_a_target_moves_no_faster_than_its_joint(tmp_path):
    joints = ARM["joints"] | {"elbow": {"position": [-2, 2], "velocity": 1000}}
    robot, before = arm(tmp_path, command=SERVOS, joints=joints), targets(1, 1)
    assert check(robot, targets(2, 2), before=before, position=(1, 1))[0] == pytest.approx([1.2, 2])
    assert check(robot, targets(-2, -2), before=before, position=(1, 1))[0] == pytest.approx([0.8, -2])
    assert check(robot, targets(-2, 0), before=before, position=(math.nan, 0))[0] == pytest.approx([0.8, 0])
    # Back to where the joint is, it may go at once.
    assert check(robot, targets(-2, 0), before=before, position=(-0.5, 0))[0] == pytest.approx([-0.5, 0])
    for side in (1, -1):
        sent = check(robot, targets(0, 0), before=targets(side * 2.9, 0), position=(side * 2.9, 0))
        assert sent[0].tolist() == [side * 2.5, 0]


@pytest.mark.parametrize(("joint", "step"), [({}, 1.0), ({"velocity": 0.5}, 0.01)])
def test_a_joint_with_no_effort_limit_has_its_step_bounded_beside_one_that_has(tmp_path, joint, step):
    robot = arm(tmp_path, joints=ARM["joints"] | {"elbow": joint})
    assert check(robot, targets(1.9, 1.9))[0] == pytest.approx([1.9, step])


def test_a_bounded_target_stays_within_its_limits(robot):
    for side in (1, -1):
        assert check(robot, targets(0, 0, kp=100), position=(side * 2.9, 0))[0].tolist() == [side * 2.5, 0]


def test_the_torques_step_is_bounded_but_letting_go_is_not(tmp_path):
    robot = arm(tmp_path, limits={"command_rate": 100})
    assert check(robot, targets(1, -1), before=targets(0.5, 0))[0] == pytest.approx([0.7, -0.2])
    assert check(robot, targets(0, -1), before=targets(1.5, 1.5))[0] == pytest.approx([0, 0])
    assert check(robot, targets(0, 0), before=targets(-1.5, 1.5))[0].tolist() == [0, 0]
    assert check(robot, targets(1, 1), before=targets(-1.5, -1.5))[0] == pytest.approx([0, 0])
    assert check(robot, targets(1, 1), rate=50)[0] == pytest.approx([0.1, 0.1])
    assert check(robot, targets(1, 1), rate=500)[0] == pytest.approx([0.2, 0.2])


def test_a_base_speeds_up_by_steps_and_slows_down_at_once(base):
    assert check(base, forward(1, -1), before=forward(0.5), rate=5) == pytest.approx(forward(0.6, -0.1))
    assert check(base, forward(0.1, 1), before=forward(1, -2), rate=5).tolist() == [0.1, 0, 0]


def test_no_time_since_the_last_command_is_no_bound_where_none_is_set(base):
    command = forward(1)
    assert last_check(command, INCUMBENT, base, state(()), forward(0), 0.0) is command


pairs = st.tuples(st.floats(-2, 2), st.floats(-2, 2))


@given(pairs, pairs, pairs, pairs, st.floats(0, 1000), st.floats(0, 1))
def test_whatever_is_asked_the_torque_is_within_the_limit(
    tmp_path, target, speed, position, velocity, kp, kd
):
    command = targets(*target, kp=kp, kd=kd)
    command[1], command[2] = np.multiply(speed, 5), np.multiply(speed, -10)
    sent = check(arm(tmp_path), command, position=position, velocity=velocity)
    asked, given = (implied_effort(each, np.array(position), np.array(velocity)) for each in (command, sent))
    assert given == pytest.approx(asked.clip(-20, 20), abs=1e-6)


def test_rounding_in_the_bound_does_not_change_the_gains(robot):
    for position in np.linspace(-1, 1, 101).tolist():
        sent = check(robot, targets(2, -2, kp=97.3), position=(position, position), velocity=(0.3, 0.7))
        assert sent[3:].tolist() == [[97.3, 97.3], [1, 1]]
