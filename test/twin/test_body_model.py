import numpy as np

from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.body_model import BodyModel
from sim2real_ros.twin.recording import Recording, Track


def test_odometry_with_velocities_and_no_position_is_enough_for_a_fit():
    robot, times, nothing = load_robot("balancer"), np.arange(100) * 0.02, Track(np.zeros(0), np.zeros(0))

    def segments(place):
        rows = np.zeros(4), np.zeros(6), [place, place, 0, 0.3, 0, 0], robot.resting_command()
        joints, imu, odom, commands = (Track(times, np.array([row] * len(times))) for row in rows)
        recording = Recording("bag", 0, joints, imu, odom, nothing, nothing, commands, [], [])
        return len(BodyModel(robot, [recording], 0.1, (0, 2)).segments)

    assert segments(np.nan) == segments(0.0) > 10
