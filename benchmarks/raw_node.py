"""The fastest nodes that rclpy allows: bytes in and out on a bare wait set, with no check at all.

    raw_node.py [MODEL]

With the Go2's robot_lab model it is the fastest peer. Without, it sends each message back: the floor.
"""

import struct
import sys

import numpy as np
import onnxruntime
import rclpy
from plain_node import POSE, SCALE
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu, JointState

# From the end of a message: an IMU's orientation and angular velocity, and 12 positions and velocities.
IMU, IMU_AT, POSITIONS, VELOCITIES = struct.Struct("<4d72x3d"), -296, slice(-304, -208), slice(-200, -104)


class Policy:
    def __init__(self, model: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options)
        self._observation = np.zeros((1, 45), np.float32)

    def answer(self, joints: bytes, imu: bytes) -> bytes:
        x, y, z, w, roll, pitch, yaw = IMU.unpack_from(imu, IMU_AT)
        values, gravity = (
            self._observation[0],
            (2 * (w * y - x * z), -2 * (w * x + y * z), 1 - 2 * (w**2 + z**2)),
        )
        values[:6] = roll / 4, pitch / 4, yaw / 4, *gravity
        values[9:21] = np.frombuffer(joints[POSITIONS]) - POSE
        values[21:33] = 0.05 * np.frombuffer(joints[VELOCITIES])
        values[33:] = action = self._session.run(None, {"obs": self._observation})[0][0]
        return joints[: POSITIONS.start] + (POSE + SCALE * action).tobytes() + joints[POSITIONS.stop :]


def main() -> None:
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"], signal_handler_options=SignalHandlerOptions.NO
    )
    node, policy, attitude = (
        rclpy.create_node("raw_node"),
        Policy(sys.argv[1]) if sys.argv[1:] else None,
        None,
    )
    publisher = node.create_publisher(JointState, "robot_command", 10)
    imu, joints = (
        node.create_subscription(kind, topic, print, qos_profile_sensor_data, raw=True).handle
        for kind, topic in ((Imu, "imu"), (JointState, "joint_states"))
    )
    wait_set = rclpy_implementation.WaitSet(2, 0, 0, 0, 0, 0, node.context.handle)
    while True:
        wait_set.clear_entities()
        wait_set.add_subscription(imu)
        wait_set.add_subscription(joints)
        wait_set.wait(10**9)
        attitude = imu.take_message(Imu, True) or attitude
        if (taken := joints.take_message(JointState, True)) and attitude:
            publisher.publish(policy.answer(taken[0], attitude[0]) if policy else taken[0])


if __name__ == "__main__":
    main()
