"""The node that a user would write for the Go2's robot_lab policy. control_loop.py measures against it."""

import contextlib
import sys

import numpy as np
import onnxruntime
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState

JOINTS = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
POSE, SCALE = np.array([0.0, 0.8, -1.5] * 4), np.array([0.125, 0.25, 0.25] * 4)


class PlainNode(Node):
    def __init__(self, model: str) -> None:
        super().__init__("plain_node")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model, options)
        self.imu, self.order, self.action = Imu(), Twist(), np.zeros(12)
        self.publisher = self.create_publisher(JointState, "robot_command", 10)
        self.create_subscription(
            Imu, "imu", lambda message: setattr(self, "imu", message), qos_profile_sensor_data
        )
        self.create_subscription(Twist, "cmd_vel", lambda message: setattr(self, "order", message), 10)
        self.create_subscription(JointState, "joint_states", self.on_joints, qos_profile_sensor_data)

    def on_joints(self, message: JointState) -> None:
        index = [message.name.index(joint) for joint in JOINTS]
        q, spin = self.imu.orientation, self.imu.angular_velocity
        gravity = [2 * (q.w * q.y - q.x * q.z), -2 * (q.w * q.x + q.y * q.z), 1 - 2 * (q.w**2 + q.z**2)]
        observation = np.concatenate(
            [
                0.25 * np.array([spin.x, spin.y, spin.z]),
                gravity,
                [self.order.linear.x, self.order.linear.y, self.order.angular.z],
                np.array(message.position)[index] - POSE,
                0.05 * np.array(message.velocity)[index],
                self.action,
            ]
        )
        self.action = self.session.run(None, {"obs": observation.astype(np.float32)[None]})[0][0]
        self.publisher.publish(
            JointState(header=message.header, name=JOINTS, position=(POSE + SCALE * self.action).tolist())
        )


if __name__ == "__main__":
    rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PlainNode(sys.argv[1]))
