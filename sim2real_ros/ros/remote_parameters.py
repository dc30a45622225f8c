"""Reads other nodes' parameters without waiting for them."""

import os
import time
from collections.abc import Collection
from fnmatch import fnmatch
from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python

from sim2real_ros.robot.controllers import Value

# A first answer can be lost while discovery completes.
_ASK_AGAIN = 1.0


class _Question:
    """rclcpp answers with nothing if one name is unknown to it, so the names are listed first."""

    def __init__(self, node: Node, other: str, names: Collection[str]) -> None:
        self._names = names
        self._list = node.create_client(ListParameters, f"{other}/list_parameters")
        self._get = node.create_client(GetParameters, f"{other}/get_parameters")
        self.clients = self._list, self._get
        self._ask_at = 0.0
        self.answer: dict[str, Value] | None = None

    def pursue(self) -> None:
        ready = all(client.service_is_ready() for client in self.clients)
        if self.answer is None and ready and time.monotonic() >= self._ask_at:
            self._ask_at = time.monotonic() + _ASK_AGAIN
            self._list.call_async(ListParameters.Request()).add_done_callback(self._on_names)

    def _on_names(self, future: Any) -> None:
        names = [name for name in future.result().result.names if any(fnmatch(name, e) for e in self._names)]

        def on_values(future: Any) -> None:
            values = map(parameter_value_to_python, future.result().values)
            found = {name: value for name, value in zip(names, values, strict=False) if value is not None}
            self.answer = found if len(future.result().values) == len(names) else None

        self._get.call_async(GetParameters.Request(names=names)).add_done_callback(on_values)


class RemoteParameters:
    """It asks from a hidden node of its own, so that a control loop never waits on these clients.

    `names` may hold `*`.
    """

    def __init__(self, node: Node, names: Collection[str]) -> None:
        self._context, self._names = node.context, names
        self._node: Any = None
        self._executor = SingleThreadedExecutor(context=node.context)
        self._questions: dict[tuple[str, bytes], _Question] = {}

    def of(self, other: str, life: bytes = b"") -> dict[str, Value] | None:
        """Of the node with that full name, or None until it has answered. A new `life` asks anew."""
        if (other, life) not in self._questions:
            if self._node is None:
                quiet = {
                    "use_global_arguments": False,
                    "enable_rosout": False,
                    "start_parameter_services": False,
                }
                self._node = rclpy.create_node(f"_sim2real_{os.getpid()}", context=self._context, **quiet)
                self._executor.add_node(self._node)
            self._questions[other, life] = _Question(self._node, other, self._names)
        return self._questions[other, life].answer

    def pursue(self) -> None:
        for question in [each for each in self._questions.values() if each.answer is None]:
            question.pursue()
            # One turn takes an answer, and the next runs its callback.
            for _ in range(4):
                self._executor.spin_once(0)

    def keep_only(self, wanted: Collection[tuple[str, bytes]]) -> None:
        for key in self._questions.keys() - set(wanted):
            for client in self._questions.pop(key).clients:
                self._node.destroy_client(client)
