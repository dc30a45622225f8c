"""Controllers with the topics, parameters and checks of ros2_controllers 4.42 (Jazzy), on ideal joints.

Written from their source. They import nothing of ours.
"""

import time

import numpy as np
from rclpy.duration import Duration
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

JOINTS = ["shoulder", "elbow"]


class _Controller:
    def __init__(self, peer, name, **parameters):
        self.node = peer.sibling(name)
        self.parameters = {"update_rate": 100, "is_async": False, "joints": JOINTS} | parameters
        for key, value in self.parameters.items():
            self.node.declare_parameter(key, value)
        self.position, self.velocity, self.taken = np.zeros(2), np.zeros(2), 0
        self._updated, self.lag = time.monotonic(), 0.0
        peer.repeat(JointState, "joint_states", self._state, rate=50)

    def _state(self):
        now = time.monotonic()
        self._update(now)
        self.position, self._updated = self.position + self.velocity * (now - self._updated), now
        message = JointState(name=JOINTS, position=self.position.tolist(), velocity=self.velocity.tolist())
        message.header.stamp = (self.node.get_clock().now() - Duration(seconds=self.lag)).to_msg()
        return message

    def _update(self, now):
        pass


class ForwardController(_Controller):
    """It keeps its last command for good."""

    def __init__(self, peer, interface):
        super().__init__(peer, f"forward_{interface}_controller", interface_name=interface)
        self.node.create_subscription(Float64MultiArray, "~/commands", self._take, 1)

    def _take(self, message):
        self.taken += 1
        setattr(self, self.parameters["interface_name"], np.array(message.data))


class TrajectoryController(_Controller):
    def __init__(self, peer, **parameters):
        defaults = {
            "command_interfaces": ["position"],
            "cmd_timeout": 0.0,
            "interpolation_method": "splines",
            **{f"gains.{joint}.{gain}": 0.0 for joint in JOINTS for gain in ("p", "ff_velocity_scale")},
            "constraints.goal_time": 0.0,
            "allow_partial_joints_goal": False,
            "allow_integration_in_goal_trajectories": False,
            "allow_nonzero_velocity_at_trajectory_end": False,
        }
        self.refusals, self._ends = [], 0.0
        super().__init__(peer, "arm_controller", **(defaults | parameters))
        self.node.create_subscription(JointTrajectory, "~/joint_trajectory", self._take, 1)

    def _refusal(self, trajectory):
        if sorted(trajectory.joint_names) != sorted(JOINTS) or not trajectory.points:
            return "joints or points"
        point, start = trajectory.points[-1], Time.from_msg(trajectory.header.stamp).nanoseconds
        lasts = point.time_from_start.sec * 10**9 + point.time_from_start.nanosec
        if any(point.velocities) and not self.parameters["allow_nonzero_velocity_at_trajectory_end"]:
            return "it ends at speed"
        if start and start + lasts < self.node.get_clock().now().nanoseconds:
            return "it ends in the past"
        integrates = self.parameters["allow_integration_in_goal_trajectories"]
        if {len(point.positions), len(point.velocities), len(point.accelerations)} - {0, 2}:
            return "sizes"
        if not (point.positions or (integrates and point.velocities)):
            return "no positions"
        return "efforts" if point.effort and "effort" not in self.parameters["command_interfaces"] else None

    def _take(self, trajectory):
        if refusal := self._refusal(trajectory):
            self.refusals.append(refusal)
            return
        point, order = trajectory.points[-1], [trajectory.joint_names.index(joint) for joint in JOINTS]
        self.taken, self._ends = self.taken + 1, time.monotonic() + point.time_from_start.nanosec / 1e9
        self.position = np.array(point.positions)[order] if point.positions else self.position
        forward = [self.parameters[f"gains.{joint}.ff_velocity_scale"] for joint in JOINTS]
        self.velocity = np.array(point.velocities)[order] * forward if point.velocities else np.zeros(2)

    def _update(self, now):
        timeout = self.parameters["cmd_timeout"]
        if timeout > self.parameters["constraints.goal_time"] and now - self._ends > timeout:
            self.velocity = np.zeros(2)
