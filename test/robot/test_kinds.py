"""What each kind of robot says for itself. The supervisor's tests cover how a kind stops and blends."""

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.commands import COMPARED, KP, POSITION, VELOCITY
from sim2real_ros.robot.description import load_robot
from support.files import arm, rover_file


def base(folder, **keys):
    return load_robot(rover_file(folder, **keys))


def test_the_robot_file_decides_the_kind(tmp_path):
    robots = base(tmp_path), arm(tmp_path), arm(tmp_path, fall={}, envelope={})
    assert [type(each.kind).__name__ for each in robots] == ["MobileBase", "Legged", "Arm"]
    assert [each.kind.required_sensors() for each in robots] == [
        set(),
        {"joint_states", "imu"},
        {"joint_states"},
    ]


def test_each_kind_names_what_its_robot_file_lacks(tmp_path):
    with pytest.raises(InputError, match="`joints` has 0 joints"):
        arm(tmp_path, joints={}, start={})
    with pytest.raises(InputError, match=r"`limits\.base_velocity` is missing"):
        base(tmp_path, limits={})


def test_a_base_is_measured_in_velocities(tmp_path):
    kind, nothing = base(tmp_path).kind, np.zeros(0)
    slow, turning = np.array([0.2, 0.0, 0.0]), np.array([0.3, 0.0, -0.5])
    quantities, given, proposed = kind.compare(slow, turning, nothing, nothing)
    assert [COMPARED[each] for each in quantities] == ["velocity"] * 3
    assert (proposed - given).tolist() == pytest.approx([0.1, 0, -0.5])
    assert [kind.unit(quantities[axis], axis) for axis in range(3)] == ["m/s", "m/s", "rad/s"]
    assert kind.change(turning, slow) == 0.5
    assert kind.as_driven(turning).tolist() == turning.tolist()
    assert [kind.is_idle(each, nothing) for each in (kind.holding(nothing), slow)] == [True, False]


def test_joints_are_compared_in_targets_or_else_in_torque(tmp_path):
    robot, rest = arm(tmp_path, shadow={}), np.zeros(2)
    given, proposed = robot.kind.holding(np.array([0.5, 0.5])), robot.kind.holding(np.array([0.6, 0.5]))
    proposed[KP, 1] *= 2
    quantities, first, second = robot.kind.compare(given, proposed, rest, rest)
    assert quantities.tolist() == [POSITION, COMPARED.index("implied torque")]
    assert (second - first).tolist() == pytest.approx([0.1, 5.0])
    assert [robot.kind.unit(each, joint) for joint, each in enumerate(quantities)] == ["rad", "N m"]
    assert [robot.kind.is_idle(given, np.array([speed, 0])) for speed in (0.05, 0.5)] == [True, False]


def test_a_simulated_drive_turns_a_twist_into_wheel_speeds(tmp_path):
    amr = load_robot("amr")
    # 0.1 m wheels, 0.4 m apart.
    assert amr.kind.on_joints(np.array([1.0, 0.0, 1.0]))[VELOCITY].tolist() == pytest.approx([8, 12])
    worn = amr.kind.on_joints(np.array([1.0, 0.0, 1.0]), (2.0, 0.5, 1.0))
    assert worn[VELOCITY].tolist() == pytest.approx([4.5, 11])
    with pytest.raises(InputError, match=r"`simulation\.drive` is missing"):
        base(tmp_path).kind.on_joints(np.zeros(3))
    joints = arm(tmp_path).kind
    assert joints.on_joints(held := joints.holding(np.ones(2))) is held


def test_only_a_joint_message_without_gains_leaves_gains_unsent(tmp_path):
    plain = arm(tmp_path, command={"type": "joint_state"}).kind
    assert plain.unsent_gains(held := plain.holding(np.ones(2))) == [10, 10, 1, 1]
    assert arm(tmp_path).kind.unsent_gains(held) == base(tmp_path).kind.unsent_gains(np.ones(3)) == []
