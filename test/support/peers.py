"""Nodes that are not ours: plain rclpy, with no import from sim2real_ros."""

import json
import threading
import uuid

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import get_rmw_implementation_identifier
from std_srvs.srv import Trigger

from support.commands import until

ON_CYCLONE = "cyclonedds" in get_rmw_implementation_identifier()


class Peer:
    def __init__(self, domain=None, namespace=None):
        self.namespace = namespace or f"/site/robot_{uuid.uuid4().hex[:8]}"
        self._context = rclpy.Context()
        rclpy.init(
            args=[], context=self._context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO
        )
        self.node = rclpy.create_node("peer", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._spin)
        self._clients, self._siblings = {}, []

    def _spin(self):
        while not self._over.is_set():
            self._executor.spin_once(0.05)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()
        for node in (self.node, *self._siblings):
            node.destroy_node()
        self._context.try_shutdown()

    def sibling(self, name):
        """Another node in the same process and namespace."""
        self._siblings.append(
            node := rclpy.create_node(name, namespace=self.namespace, context=self._context)
        )
        self._executor.add_node(node)
        return node

    def heard(self, kind, topic, qos=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def repeat(self, kind, topic, make, qos=10, rate=20):
        """Publish what `make` returns, unless that is None."""
        publisher = self.node.create_publisher(kind, topic, qos)

        def publish():
            if (message := make()) is not None:
                publisher.publish(message)

        return self.node.create_timer(1 / rate, publish)

    def call(self, kind, service, request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        client = self._clients[service]
        until(client.service_is_ready)

        def answered():
            done = threading.Event()
            future = client.call_async(request)
            future.add_done_callback(lambda _: done.set())
            return done.wait(2) and future.result()

        return until(answered)

    def ask(self, verb):
        return json.loads(self.call(Trigger, f"canary_supervisor/{verb}", Trigger.Request()).message)

    def arm(self):
        until(lambda: self.ask("arm")["refusal"] is None)

    def diagnostics(self):
        """The latest status of each node in this namespace, kept up to date."""
        latest = {}

        def note(array):
            for status in array.status:
                if status.name.startswith(self.namespace):
                    latest[status.name.rpartition("/")[2]] = status

        self.node.create_subscription(DiagnosticArray, "/diagnostics", note, 100)
        return latest


class Rover:
    """A driver that publishes odometry, best effort, and drives at the speed that it was last told."""

    def __init__(self, peer, kind=Twist):
        self._clock = peer.node.get_clock()
        self.commands = peer.heard(kind, "base/cmd_vel")
        self.publishing = True
        self.x = 0.0
        peer.repeat(Odometry, "odom", self._odometry, qos_profile_sensor_data)

    @property
    def speeds(self):
        return [getattr(command, "twist", command).linear.x for command in list(self.commands)]

    def stamp(self):
        return self._clock.now().to_msg()

    def _odometry(self):
        message = Odometry()
        message.header.stamp, message.header.frame_id = self.stamp(), "odom"
        message.twist.twist.linear.x = self.speeds[-1] if self.commands else 0.0
        self.x += message.twist.twist.linear.x / 20
        message.pose.pose.position.x = self.x
        return message if self.publishing else None


def twist(speed):
    message = Twist()
    message.linear.x = speed
    return message
