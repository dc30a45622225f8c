"""`canary_supervisor/applied`, as our nodes and other people's programs read it."""

import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from sim2real_ros.robot.commands import CANDIDATE, ON_TRIAL, Applied
from sim2real_ros.robot.description import load_robot
from sim2real_ros.wire.commands import AppliedCodec
from support.bench import NEW, forward
from support.files import arm, rover_file


@pytest.mark.parametrize(
    "asked", [(1.0, False, False), (0.5, False, True), (1.0, True, False), (0.01, True, True)]
)
@pytest.mark.parametrize("on_base", [False, True])
def test_a_grade_and_a_request_leave_the_label_and_the_commands_entries_as_they_are(tmp_path, on_base, asked):
    robot, command = (load_robot(rover_file(tmp_path)), forward(0.3)) if on_base else (arm(tmp_path), NEW)
    codec = AppliedCodec(robot)
    data = codec.write_applied(Applied(7, command, CANDIDATE, ON_TRIAL, *asked))
    read = codec.read_applied(data)
    assert (read._replace(command=None), read.command.tolist()) == (
        (7, None, CANDIDATE, ON_TRIAL, *asked),
        command.tolist(),
    )
    message, plain = (deserialize_message(each, JointState) for each in (data, codec.write(7, command)))
    assert (message.header.frame_id, len(message.velocity)) == ("candidate canary", len(message.name))
    for field in ("name", "position", "velocity", "effort"):
        assert list(getattr(message, field))[: len(plain.name)] == list(getattr(plain, field))
