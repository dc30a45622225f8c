"""Kinematics and clearances, against formulas and against MuJoCo's own reading of a model."""

import numpy as np
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.clearances import Clearances
from sim2real_ros.robot.description import load_robot
from support.cell import gantry_file, picker_file, picker_tool
from support.files import ROOT


def poses_of(robot, count):
    low, high = robot.joint_ranges.clip(-3, 3)
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


def test_the_tool_and_its_jacobian_follow_from_the_pickers_lengths():
    arm = arm_of(robot := load_robot("picker"))
    for each in poses_of(robot, 20):
        assert arm.tool(each)[:3, 3] == pytest.approx(picker_tool(each), abs=1e-9)
        slopes = [(picker_tool(each + 1e-6 * step) - picker_tool(each)) / 1e-6 for step in np.eye(7)[:5]]
        assert arm.jacobian(each)[:3] == pytest.approx(np.transpose(slopes), abs=1e-5)


def test_inverse_kinematics_reaches_what_it_can_and_stays_in_range_for_the_rest():
    arm, start = arm_of(robot := load_robot("picker")), robot.start_pose
    for step in np.random.default_rng(0).uniform(-0.3, 0.3, (20, 7)):
        target = arm.tool(start + step)
        assert arm.tool(arm.solve(target, start, 0.3)) == pytest.approx(target, abs=1e-3)
    target[:3, 3] = 5, -5, 5
    low, high = robot.joint_ranges
    assert ((low <= (far := arm.solve(target, start, 0.3))) & (far <= high)).all()


def test_a_force_on_the_tool_is_found_from_the_efforts(tmp_path):
    arm, still = arm_of(load_robot(gantry_file(tmp_path))), np.zeros(4)
    assert arm.weight(still) == pytest.approx([0, 0, 2 * 9.8, 0])
    assert arm.wrench(still, still, still, np.array([-3, 0, 2 * 9.8 + 5, 0]))[:3] == pytest.approx(
        [3, 0, -5], abs=1e-3
    )


def test_the_so101s_tool_and_weight_are_mujocos(data):
    mujoco = pytest.importorskip("mujoco")
    arm = arm_of(robot := load_robot(ROOT / "examples/so101/robot.yaml"))
    model = mujoco.MjModel.from_xml_path(str(data / "policies/so101/so101_new_calib.xml"))
    theirs = mujoco.MjData(model)
    for each in poses_of(robot, 10):
        theirs.qpos[:] = each
        mujoco.mj_forward(model, theirs)
        assert arm.tool(each)[:3, 3] == pytest.approx(theirs.site("gripperframe").xpos, abs=1e-4)
        assert arm.weight(each) == pytest.approx(theirs.qfrc_bias, abs=5e-3)


def test_a_way_is_called_clear_only_if_no_pose_on_it_touches():
    clearances, outcomes = Clearances(robot := load_robot("picker")), set()
    allowed = np.full(len(clearances.pairs), robot.settings.arm.margin)
    free = [each for each in poses_of(robot, 500) if clearances.distances(each).min() > 0.01][:40]
    for start, end in zip(free[::2], free[1::2], strict=False):
        breach = clearances.breach(start, end, clearances.distances(start), allowed)
        least = min(clearances.distances(each).min() for each in np.linspace(start, end, 150))
        assert least < 0.006 if breach else least > 0
        outcomes.add(breach is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arm": {"tool": {"link": "hnd"}}}, r"arm.tool.link.*hand"),
        ({"arm": {"tool": {"link": "base_link"}}}, "none of `joints` moves"),
        ({"arm": {"compensates_gravity": None}}, "compensates_gravity"),
        ({"arm": {"workspace": {"min": [0, 0, 0], "max": [1, 0, 1]}}}, "arm.workspace.*empty"),
        ({"arm": {"keep_out": {"table": {"min": [0, 0, 0], "max": [1, 1, 1]}}}}, "none named `table`"),
        ({"arm": {"gripper": {"joints": ["left_grip"], "open": 0, "closed": 0}}}, "same as `open`"),
        ({"arm": {"gripper": {"joints": ["grip"], "open": 1, "closed": 0}}}, "arm.gripper.joints.*grip"),
        ({"arm": {"gripper": None}}, "arm.gripper.*missing"),
        ({"topics": {"wrench": None}}, "topics.wrench"),
        ({"topics": {"gripper": "robot_command"}}, "topics.gripper"),
        ({"safe_command": {"mode": "damp"}}, "safe_command"),
        ({"fall": {"tilt": 1}}, "bolted down"),
        ({"objects": {"goal": {}}}, "objects.goal"),
        ({"objects": {"block": {"topic": "a", "frame": "b"}}}, "both `topic` and `frame`"),
        ({"canary": {"compare": [{"cost": "effort"}]}}, "success or cycle_time"),
        ({"episodes": None}, "Add `episodes`"),
        ({"base_link": "hand"}, "base_link.*moves"),
    ],
)
def test_a_mistake_in_the_robot_file_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        arm_of(load_robot(picker_file(tmp_path, **changes)))
