"""Reaches a running supervisor through its services."""

import json
import os
import time
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from sim2real_ros.files.errors import InputError

_SUPERVISOR = "canary_supervisor"
# A first answer can be lost while discovery completes. Every request is safe to repeat.
_ASK_AGAIN = 1.0


class SupervisorClient:
    def __init__(self, namespace: str, timeout: float) -> None:
        self._timeout = timeout
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(
            f"sim2real_{os.getpid()}",
            namespace=namespace,
            context=self._context,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._clients = {
            verb: self._node.create_client(Trigger, f"{_SUPERVISOR}/{verb}")
            for verb in ("stop", "rollback", "arm", "status")
        }

    def ask(self, verb: str) -> dict[str, Any]:
        """The supervisor's status after the request, with `refusal` if it said no."""
        client, limit = self._clients[verb], time.monotonic() + self._timeout
        while time.monotonic() < limit:
            if not client.service_is_ready():
                time.sleep(0.01)
                continue
            future = client.call_async(Trigger.Request())
            self._executor.spin_until_future_complete(future, _ASK_AGAIN)
            if future.done():
                return dict(json.loads(future.result().message))
        raise InputError(self._why_unanswered(verb))

    def _why_unanswered(self, verb: str) -> str:
        here = self._node.get_namespace()
        where = f"in the namespace {here} of ROS domain {self._context.get_domain_id()}"
        nodes = self._node.get_node_names_and_namespaces()
        others = sorted(namespace for name, namespace in nodes if name == _SUPERVISOR and namespace != here)
        hint = f"There is one in {', '.join(others)}: give --namespace." if others else "Check ROS_DOMAIN_ID."
        outcome = "" if verb == "status" else f" The {verb} is NOT confirmed."
        return f"No supervisor answered {where} within {self._timeout:g} s.{outcome} {hint}"

    def close(self) -> None:
        self._node.destroy_node()
        self._context.try_shutdown()
