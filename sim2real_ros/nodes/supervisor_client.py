"""Reaches a running supervisor through its services."""

import json
import time
from typing import Any

from std_srvs.srv import Trigger

from sim2real_ros.files.errors import InputError
from sim2real_ros.nodes.probe import Probe
from sim2real_ros.robot.time import SECOND

_SUPERVISOR = "canary_supervisor"
# A first answer can be lost while discovery completes. Every request is safe to repeat.
_ASK_AGAIN = 1.0


class SupervisorClient(Probe):
    def __init__(self, namespace: str, timeout: float) -> None:
        super().__init__(namespace)
        self._timeout = timeout
        self._clients = {
            verb: self.node.create_client(Trigger, f"{_SUPERVISOR}/{verb}")
            for verb in ("stop", "rollback", "arm", "status")
        }

    def ask(self, verb: str) -> dict[str, Any]:
        """The supervisor's status after the request, with `refusal` if it said no."""
        client, limit = self._clients[verb], time.monotonic() + self._timeout
        future, ask_at = None, 0.0
        while (now := time.monotonic()) < limit:
            if now >= ask_at and client.service_is_ready():
                future, ask_at = client.call_async(Trigger.Request()), now + _ASK_AGAIN
            self.loop.turn(SECOND // 100)
            if future is not None and future.done():
                return dict(json.loads(future.result().message))
        raise InputError(self._why_unanswered(verb))

    def _why_unanswered(self, verb: str) -> str:
        here = self.node.get_namespace()
        nodes = self.node.get_node_names_and_namespaces()
        others = sorted(namespace for name, namespace in nodes if name == _SUPERVISOR and namespace != here)
        hint = f"There is one in {', '.join(others)}: give --namespace." if others else "Check ROS_DOMAIN_ID."
        outcome = "" if verb == "status" else f" The {verb} is NOT confirmed."
        return f"No supervisor answered {self.where} within {self._timeout:g} s.{outcome} {hint}"
