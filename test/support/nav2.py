"""A base under a stack with the nodes, topics, QoS, frames and stop behaviour of Nav2 1.3.13 (Jazzy).

Written from Nav2's source and its default parameters. On Jazzy it imports nothing of ours, and TF is sent by
Cyclone DDS, as the ROS wheels have no tf2_msgs.
The planner draws a straight line, and the controller pursues its end.
"""

import cmath
import math
import os
import queue
import threading
import time
import uuid
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus, GoalStatusArray
from cyclonedds.core import Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.pub import DataWriter
from cyclonedds.topic import Topic
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_action_status_default, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan

# Where `odom` is in `map`.
MAP_OFFSET, MAP_TURN = complex(12.0, -7.0), 2.1
BRAKING, DRIVER_TIMEOUT = 2.5, 0.5
# The lidar is upside down, looks to the left and sits ahead of the middle.
LIDAR_AHEAD, LIDAR_YAW = 0.15, math.pi / 2
_ON_JAZZY = os.environ.get("ROS_DISTRO", "jazzy") == "jazzy"
_STEP, _BEAMS = 0.05, 180
_LOOPBACK = """<CycloneDDS><Domain><General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General><Discovery><ParticipantIndex>auto</ParticipantIndex>
<MaxAutoParticipantIndex>60</MaxAutoParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""


@dataclass
class TransformStamped(IdlStruct, typename="geometry_msgs::msg::dds_::TransformStamped_"):
    sec: types.int32
    nanosec: types.uint32
    frame_id: str
    child_frame_id: str
    transform: types.array[types.float64, 7]


@dataclass
class TFMessage(IdlStruct, typename="tf2_msgs::msg::dds_::TFMessage_"):
    transforms: types.sequence[TransformStamped]


def _link(parent, child, place, yaw, ahead=0.0, upside_down=False):
    sin, cos = math.sin(yaw / 2), math.cos(yaw / 2)
    rotation = (cos, sin, 0.0, 0.0) if upside_down else (0.0, 0.0, sin, cos)
    stamp = divmod(time.time_ns() + int(ahead * 1e9), 10**9)
    return TFMessage([TransformStamped(*stamp, parent, child, [place.real, place.imag, 0.0, *rotation])])


def in_map(place):
    return MAP_OFFSET + place * cmath.exp(1j * MAP_TURN)


def _wrapped(angle):
    return (angle + math.pi) % math.tau - math.pi


class _Action:
    """An action server's status: it lists ended goals too, and is sent only when one changes."""

    def __init__(self, node, name):
        topic = f"{name}/_action/status"
        self._publisher = node.create_publisher(GoalStatusArray, topic, qos_profile_action_status_default)
        self._clock, self._goals, self.running = node.get_clock(), [], None

    def _set(self, goal, status):
        goal.status = status
        self._publisher.publish(GoalStatusArray(status_list=self._goals))

    def start(self):
        """A new goal executes before the one that it preempts is aborted."""
        goal, before = GoalStatus(), self.running
        goal.goal_info.goal_id.uuid = list(uuid.uuid4().bytes)
        goal.goal_info.stamp = self._clock.now().to_msg()
        self._goals, self.running = [*self._goals[-9:], goal], goal
        self._set(goal, GoalStatus.STATUS_ACCEPTED)
        self._set(goal, GoalStatus.STATUS_EXECUTING)
        if before:
            self._set(before, GoalStatus.STATUS_ABORTED)

    def end(self, *statuses):
        goal, self.running = self.running, None
        for status in statuses if goal else ():
            self._set(goal, status)


class Nav2:
    """Places are complex numbers in `odom`. `monitor_input` is the collision monitor's `cmd_vel_in_topic`."""

    def __init__(self, monitor_input="cmd_vel_smoothed", stamped=False, posts=()):
        self.namespace = f"/site/robot_{uuid.uuid4().hex[:8]}"
        self._kind, self._posts = TwistStamped if stamped else Twist, posts
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._executor, self._nodes = SingleThreadedExecutor(context=self._context), []
        self._orders, self._over = queue.SimpleQueue(), threading.Event()
        self._thread = threading.Thread(target=self._spin)
        self.place, self.heading, self.velocity, self.travelled = 0j, 0.0, np.zeros(2), 0.0
        self.localized, self.nearest_post, self.reached = True, math.inf, 0
        self._goal = self._at_goal = None
        self._start_tf()
        self._start_base()
        self._start_navigation()
        self._start_smoother()
        self._start_monitor(monitor_input)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        for node in self._nodes:
            node.destroy_node()
        self._context.try_shutdown()
        # Cyclone DDS allows one domain of a number in a process.
        del self._tf, self._static, self._participant
        if _ON_JAZZY:
            self._domain.__del__()

    def _spin(self):
        while not self._over.is_set():
            while not self._orders.empty():
                self._orders.get()()
            self._executor.spin_once(0.01)

    def _do(self, order):
        done = threading.Event()
        self._orders.put(lambda: (order(), done.set()))
        assert done.wait(30)

    def _node(self, name):
        self._nodes.append(node := rclpy.create_node(name, namespace=self.namespace, context=self._context))
        self._executor.add_node(node)
        return node

    def _stamped(self, message, frame):
        message.header.stamp, message.header.frame_id = self._nodes[0].get_clock().now().to_msg(), frame
        return message

    def _output(self, node, topic):
        publisher = node.create_publisher(self._kind, topic, 1)

        def publish(velocity):
            message = Twist() if self._kind is Twist else self._stamped(TwistStamped(), "base_link")
            twist = getattr(message, "twist", message)
            twist.linear.x, twist.angular.z = map(float, velocity)
            publisher.publish(message)

        return publish

    def _input(self, node, topic, then):
        def hear(message):
            twist = getattr(message, "twist", message)
            then(np.array([twist.linear.x, twist.angular.z]))

        node.create_subscription(self._kind, topic, hear, 1)

    def _latest(self, node, topic):
        heard = SimpleNamespace(velocity=np.zeros(2), at=-math.inf)
        self._input(node, topic, lambda velocity: vars(heard).update(velocity=velocity, at=time.monotonic()))
        return heard

    def _tf_writer(self, name, latched):
        if not _ON_JAZZY:
            # From Kilted on, Fast DDS refuses the type object that the library announces. The bytes are
            # still the library's, but the class that sends them is ours.
            from sim2real_ros.ros.tf_message import tf_message

            profile = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL) if latched else 100
            node = self._node(f"tf_broadcaster_{len(self._nodes)}")
            publisher = node.create_publisher(tf_message(), name, profile)
            return SimpleNamespace(
                write=lambda message: publisher.publish(message.serialize(use_version_2=False))
            )
        plain = Policy.Reliability.Reliable(10**8), Policy.DataRepresentation(use_cdrv0_representation=True)
        kept = Policy.Durability.TransientLocal if latched else Policy.History.KeepLast(100)
        topic = Topic(self._participant, f"rt{self.namespace}/{name}", TFMessage)
        return DataWriter(self._participant, topic, Qos(*plain, kept))

    def _start_tf(self):
        """A stack in a namespace remaps /tf into it."""
        number = int(os.environ["ROS_DOMAIN_ID"])
        self._domain = Domain(number, _LOOPBACK) if _ON_JAZZY else None
        self._participant = DomainParticipant(number) if _ON_JAZZY else None
        self._tf = self._tf_writer("tf", latched=False)
        # Two publishers, each of which latches its own.
        links = (
            _link("base_link", "mast", complex(LIDAR_AHEAD), 0.0),
            _link("mast", "laser", 0j, LIDAR_YAW, upside_down=True),
        )
        self._static = [self._tf_writer("tf_static", latched=True) for _ in links]
        for writer, link in zip(self._static, links, strict=True):
            writer.write(link)

    def _start_base(self):
        node, last = self._node("base_driver"), [time.monotonic()]
        told = self._latest(node, "cmd_vel")
        odometry = node.create_publisher(Odometry, "odom", 10)
        scans = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)

        def move():
            now = time.monotonic()
            seconds, last[0] = now - last[0], now
            wanted = told.velocity * (now - told.at < DRIVER_TIMEOUT)
            most = np.array([BRAKING, 6.0]) * seconds
            before, self.velocity = self.velocity, self.velocity + (wanted - self.velocity).clip(-most, most)
            metres, turn = (before + self.velocity) / 2 * seconds
            self.place += metres * cmath.exp(1j * (self.heading + turn / 2))
            self.heading, self.travelled = self.heading + turn, self.travelled + abs(metres)
            self.nearest_post = min([self.nearest_post, *(abs(self.place - at) - r for at, r in self._posts)])
            message = self._stamped(Odometry(child_frame_id="base_link"), "odom")
            pose, twist = message.pose.pose, message.twist.twist
            pose.position.x, pose.position.y = self.place.real, self.place.imag
            pose.orientation.z, pose.orientation.w = math.sin(self.heading / 2), math.cos(self.heading / 2)
            twist.linear.x, twist.angular.z = self.velocity.tolist()
            self._tf.write(_link("odom", "base_link", self.place, self.heading))
            odometry.publish(message)

        def scan():
            scans.publish(self._scan())
            if self.localized:
                # AMCL dates it ahead by its `transform_tolerance`.
                self._tf.write(_link("map", "odom", MAP_OFFSET, MAP_TURN, ahead=1.0))

        node.create_timer(0.02, move)
        node.create_timer(0.1, scan)

    def _scan(self):
        angles = -math.pi + math.tau / _BEAMS * np.arange(_BEAMS)
        rays = np.exp(1j * (self.heading + LIDAR_YAW - angles))
        origin, ranges = self.place + LIDAR_AHEAD * cmath.exp(1j * self.heading), np.full(_BEAMS, np.inf)
        for at, radius in self._posts:
            seen = (at - origin) / rays
            hit = (seen.real > 0) & (np.abs(seen.imag) < radius)
            ranges[hit] = np.minimum(ranges[hit], seen.real[hit] - np.sqrt(radius**2 - seen.imag[hit] ** 2))
        geometry = {"angle_min": -math.pi, "angle_max": angles[-1], "angle_increment": math.tau / _BEAMS}
        return self._stamped(
            LaserScan(range_min=0.05, range_max=12.0, ranges=ranges.tolist(), **geometry), "laser"
        )

    def _start_navigation(self):
        navigator, planner, controller = map(
            self._node, ("bt_navigator", "planner_server", "controller_server")
        )
        navigator.declare_parameter("robot_base_frame", "base_link")
        self._navigate, self._follow = (
            _Action(navigator, "navigate_to_pose"),
            _Action(controller, "follow_path"),
        )
        self._plans, self._command = (
            planner.create_publisher(Path, "plan", 1),
            self._output(controller, "cmd_vel_nav"),
        )
        planner.create_timer(1.0, lambda: self._follow.running and self._plan())
        controller.create_timer(_STEP, self._control)

    def _plan(self):
        path = self._stamped(Path(), "map")
        for place in np.linspace(in_map(self.place), in_map(self._goal[0]), 40):
            path.poses.append(pose := PoseStamped())
            pose.pose.position.x, pose.pose.position.y = place.real, place.imag
        turn, yaw = path.poses[-1].pose.orientation, self._goal[1] + MAP_TURN
        turn.z, turn.w = math.sin(yaw / 2), math.cos(yaw / 2)
        self._plans.publish(path)
        self._follow.start()

    def _control(self):
        if not self._follow.running:
            return
        (goal, yaw), way = self._goal, self._goal[0] - self.place
        # The goal checker is stateful: once the place is right, only the heading counts.
        self._at_goal = self._at_goal or abs(goal - self.place) < 0.25
        error = _wrapped((yaw if self._at_goal else cmath.phase(way)) - self.heading)
        if self._at_goal and abs(error) < 0.25:
            self._end(GoalStatus.STATUS_SUCCEEDED)
            self.reached += 1
        else:
            speed = 0.0 if self._at_goal or abs(error) > 0.8 else min(0.5, 0.1 + abs(way))
            self._command((speed, min(max(2 * error, -1.9), 1.9)))

    def _end(self, *statuses):
        self._navigate.end(*statuses)
        self._follow.end(*statuses)
        self._command((0.0, 0.0))

    def _start_smoother(self):
        node, sent = self._node("velocity_smoother"), np.zeros(2)
        publish, most = self._output(node, "cmd_vel_smoothed"), np.array([2.5, 3.2]) * _STEP
        wanted = self._latest(node, "cmd_vel_nav")

        def smooth():
            # After its `velocity_timeout` it ramps to zero, and then falls silent.
            timed_out = time.monotonic() - wanted.at > 1.0
            if not (timed_out and not sent.any()):
                sent[:] += ((np.zeros(2) if timed_out else wanted.velocity) - sent).clip(-most, most)
                publish(sent)

        node.create_timer(_STEP, smooth)

    def _start_monitor(self, topic):
        node, moved = self._node("collision_monitor"), [0.0]
        publish = self._output(node, "cmd_vel")

        def forward(velocity):
            moved[0] = time.monotonic() if velocity.any() else moved[0]
            # Its `stop_pub_timeout`.
            if time.monotonic() - moved[0] < 2.0:
                publish(velocity)

        self._input(node, topic, forward)

    def go(self, place, yaw=0.0):
        def accept():
            self._goal, self._at_goal = (place, yaw), False
            self._navigate.start()
            self._plan()

        self._do(accept)

    def cancel(self):
        """Returns the speed and the metres travelled at that moment."""
        at = []

        def cancel():
            at.extend((self.velocity[0], self.travelled))
            self._end(GoalStatus.STATUS_CANCELING, GoalStatus.STATUS_CANCELED)

        self._do(cancel)
        return at


def robot_file_lines(stamped=False):
    """What docs/nav2.md adds to a robot file."""
    return {
        "topics": {
            "command": "cmd_vel_supervised",
            "incumbent": "cmd_vel_smoothed",
            "operator": "cmd_vel_teleop",
        },
        "command": {"type": "twist_stamped" if stamped else "twist", "timeout": DRIVER_TIMEOUT},
        "tf": {"topic": "tf"},
        "navigation": {},
    }
