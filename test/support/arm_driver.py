"""A gantry's driver and its cell's program, in plain rclpy with no import from sim2real_ros."""

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray, String

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The robot file's keys for it.
KEYS = {
    "command": {"type": "float_array", "interface": "position", "timeout": 0.5},
    "start": {"kp": None, "kd": None},
    "safe_command": {"kd": None},
    "topics": {"gripper": "jaw"},
    "episodes": {"timeout": 60},
    "timing": {"deadline": 1, "missed_deadlines": 40, "incumbent_missed_deadlines": 40, "sensor_timeout": 2},
    "canary": {"steps": [{"share": 1, "seconds": 1e5}]},
}
ARM = {
    "gripper": {"joints": ["grip"], "open": 0.04, "closed": 0, "type": "float64"},
    "force": 30,
    "tool_speed": 0.3,
}


class GantryDriver:
    """Its joints go half of the way to their targets between two messages, which have no velocities."""

    def __init__(self, peer):
        self.arm, self.jaw = peer.heard(Float64MultiArray, "robot_command"), peer.heard(Float64, "jaw")
        self.position, self.force, self.path = np.array([0, 0, 0.3, 0.04]), 0.0, []
        self._node = peer.node
        self._goals = peer.node.create_publisher(PoseStamped, "task_goal", LATCHED)
        self._words = peer.node.create_publisher(String, "episode", LATCHED)
        peer.repeat(JointState, "joint_states", self._joints, qos_profile_sensor_data)
        peer.repeat(WrenchStamped, "wrench", self._wrench, qos_profile_sensor_data)

    def _joints(self):
        if self.arm:
            jaw = self.jaw[-1].data if self.jaw else self.position[-1]
            self.position = (self.position + np.append(self.arm[-1].data, jaw)) / 2
        self.path.append(self.position)
        message = JointState(name=["x", "y", "z", "grip"], position=self.position.tolist())
        message.header.stamp = self._node.get_clock().now().to_msg()
        return message

    def _wrench(self):
        message = WrenchStamped()
        message.header.stamp, message.wrench.force.y = self._node.get_clock().now().to_msg(), self.force
        return message

    def aim(self, x, y, z, frame="base_link"):
        goal = PoseStamped()
        goal.header.frame_id = frame
        goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = float(x), float(y), float(z)
        self._goals.publish(goal)

    def say(self, word):
        self._words.publish(String(data=word))

    def is_at(self, *place):
        return np.abs(self.position[: len(place)] - place).max() < 0.003
