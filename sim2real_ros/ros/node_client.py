"""Reaches a running supervisor, coordinator or agent through its services."""

import json
import time
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.probe import Probe

_SUPERVISOR = "canary_supervisor"
# A first answer can be lost while discovery completes.
_ASK_AGAIN = 1.0


class NodeClient(Probe):
    def __init__(
        self,
        namespace: str,
        timeout: float,
        name: str = _SUPERVISOR,
        verbs: tuple[str, ...] = ("stop", "rollback", "arm", "status"),
    ) -> None:
        super().__init__(namespace)
        self._timeout, self._name = timeout, name
        self._clients = {verb: self.node.create_client(Trigger, f"{name}/{verb}") for verb in verbs}
        self._publishers: dict[str, Any] = {}

    def tell(self, topic: str, text: str) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(String, f"{self._name}/{topic}", 1)
        self._publishers[topic].publish(String(data=text))

    def ask(self, verb: str, may_repeat: bool = True) -> Any:
        """Its status, as decoded JSON, after the request, with `refusal` if it said no."""
        client, limit = self._clients[verb], time.monotonic() + self._timeout
        future, ask_at = None, 0.0
        while (now := time.monotonic()) < limit:
            if now >= ask_at and (may_repeat or future is None) and client.service_is_ready():
                future, ask_at = client.call_async(Trigger.Request()), now + _ASK_AGAIN
            self.loop.turn(SECOND // 100)
            if future is not None and future.done():
                return json.loads(future.result().message)
        raise InputError(self._why_unanswered(verb))

    def _why_unanswered(self, verb: str) -> str:
        here = self.node.get_namespace()
        nodes = self.node.get_node_names_and_namespaces()
        others = sorted(namespace for name, namespace in nodes if name == self._name and namespace != here)
        hint = f"There is one in {', '.join(others)}: give --namespace." if others else "Check ROS_DOMAIN_ID."
        outcome = "" if verb == "status" else f" The {verb} is NOT confirmed."
        who = self._name.rpartition("_")[2]
        return f"No {who} answered {self.where} within {self._timeout:g} s.{outcome} {hint}"
