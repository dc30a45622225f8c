"""Objects and goals as a cell's cameras and programs send them."""

import math

import pytest

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import PoseSample, TransformsSample
from sim2real_ros.robot.transforms import Link, Transform
from sim2real_ros.robot.wiring import in_namespace
from support.cell import picker_file, pose
from support.samples import MS, joints

NOW = 5000 * MS
CAMERA = Link(NOW, "base_link", "camera", pose(0.3, 0, 1, (math.pi, 0, 0)))


def hub_of(folder, **changes):
    robot = load_robot(picker_file(folder, **changes)).wired(in_namespace("", True))
    hub = SensorHub(robot, {"joint_states", "object/block", "task_goal"})
    hub.add("joint_states", joints(NOW, robot.start_pose, robot.joints), NOW)
    return hub


def test_an_object_goes_out_of_date_but_a_goal_lasts(tmp_path):
    hub = hub_of(tmp_path)
    assert "no message on objects/block" in hub.current(NOW).poses["block"]
    for sensor in ("object/block", "task_goal"):
        hub.add(sensor, PoseSample(NOW, "base_link", pose(0.3, 0, 0)), NOW)
    assert hub.current(NOW + 400 * MS).poses["block"].translation == (0.3, 0, 0)
    # A tracker that has lost it repeats its last message.
    hub.add("object/block", PoseSample(NOW, "base_link", pose(0.3, 0, 0)), NOW + 500 * MS)
    poses = hub.current(NOW + 600 * MS).poses
    assert ("over 0.5 s old" in poses["block"], poses["goal"].translation) == (True, (0.3, 0, 0))


@pytest.mark.parametrize(
    ("frame", "given", "problem"),
    [
        ("", pose(300, 0, 15), "not in metres"),
        ("", pose(math.nan, 0, 0), "not in metres"),
        ("", Transform((0.3, 0, 0), (0, 0, 0, 0)), "no unit quaternion"),
        ("camera", pose(0, 0, 1), "add `tf: {}`"),
    ],
)
def test_a_pose_that_cannot_be_right_is_unknown(tmp_path, frame, given, problem):
    hub = hub_of(tmp_path)
    hub.add("object/block", PoseSample(NOW, frame, given), NOW)
    assert problem in hub.current(NOW).poses["block"]


def test_a_pose_in_the_cameras_frame_goes_through_tf(tmp_path):
    hub = hub_of(tmp_path, tf={})
    hub.add("object/block", PoseSample(NOW, "camera", pose(0.1, 0.2, 0.9)), NOW)
    assert "camera" in hub.current(NOW).poses["block"]
    hub.add("tf_static", TransformsSample(NOW, [CAMERA]), NOW)
    assert hub.current(NOW).poses["block"].translation == pytest.approx((0.4, -0.2, 0.1))


def test_an_object_may_be_a_frame_of_tf(tmp_path):
    hub = hub_of(tmp_path, objects={"block": {"frame": "tag36h11_0"}})
    hub.add("tf_static", TransformsSample(NOW, [CAMERA]), NOW)
    hub.add("tf", TransformsSample(NOW, [Link(NOW, "camera", "tag36h11_0", pose(0.1, 0.2, 0.9))]), NOW)
    assert hub.current(NOW).poses["block"].translation == pytest.approx((0.4, -0.2, 0.1))
    assert isinstance(hub.current(NOW + 5000 * MS).poses["block"], str)


def test_what_a_camera_on_the_wrist_saw_stays_where_it_is_when_the_wrist_moves(tmp_path):
    hub = hub_of(tmp_path, tf={})
    for sensor in ("object/block", "task_goal"):
        hub.add(sensor, PoseSample(NOW, "camera", pose(0.1, 0, -0.3)), NOW)
    for now, x in ((NOW, 0.2), (NOW + 200 * MS, 0.35)):
        hub.add("tf", TransformsSample(now, [Link(now, "base_link", "camera", pose(x, 0, 0.3))]), now)
        for each in hub.current(now).poses.values():
            assert each.translation == pytest.approx((0.3, 0, 0))
