"""A node for the command line's own use, which only looks and asks."""

import os
import re

import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from sim2real_ros.files.errors import InputError
from sim2real_ros.ros.event_loop import EventLoop


class Probe:
    def __init__(self, namespace: str, use_sim_time: bool = False) -> None:
        domain = os.environ.get("ROS_DOMAIN_ID") or "0"
        if not re.fullmatch("[0-9]{1,3}", domain) or int(domain) > 232:
            raise InputError(f"ROS_DOMAIN_ID is `{domain}`. Set it to a number from 0 to 232.")
        self._context = rclpy.Context()
        arguments = ["--ros-args", "--disable-external-lib-logs"]
        rclpy.init(args=arguments, context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(
            f"sim2real_{os.getpid()}",
            namespace=namespace or "/",
            context=self._context,
            start_parameter_services=False,
            enable_rosout=False,
            parameter_overrides=[Parameter("use_sim_time", value=use_sim_time)],
        )
        self.loop = EventLoop(self.node)
        self.ros_time = self.loop.ros_time

    @property
    def where(self) -> str:
        return f"in the namespace {self.node.get_namespace()} of ROS domain {self._context.get_domain_id()}"

    def close(self) -> None:
        self.node.destroy_node()
        self._context.try_shutdown()
