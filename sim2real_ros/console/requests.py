"""The buttons' requests to one node. However many come, the node gets a few a second."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from std_srvs.srv import Trigger

from sim2real_ros.robot.signals import EPISODE_WORDS

ARM, STATUS = "arm", "status"
EPISODE_VERBS = START_EPISODE, _, _, ABORT_EPISODE = tuple(f"episode_{word}" for word in EPISODE_WORDS)
# These make the robot move. If one is not answered, it is taken back by the other.
UNDONE_BY = {ARM: "stop", START_EPISODE: ABORT_EPISODE}
_LEAST_GAP, _BETWEEN_ARMINGS = 0.2, 1.0
# What takes authority away is repeated until it is answered. A late arming would surprise someone.
_ASK_AGAIN, _GIVE_UP = 0.5, 3.0


@dataclass
class _Pending:
    future: Any
    first_at: float
    sent_at: float


class Requests:
    """`send` is for the web server's thread, and `answers` for the one that reads DDS."""

    def __init__(self, node: Any, name: str, verbs: tuple[str, ...]) -> None:
        self._node, self._name, self._clients = node, name, dict[str, Any]()
        self.offer(verbs)
        self._pending: dict[str, _Pending] = {}
        self._sent_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def offer(self, verbs: tuple[str, ...]) -> bool:
        """Whether any of them is new."""
        new = {
            e: self._node.create_client(Trigger, f"{self._name}/{e}") for e in verbs if e not in self._clients
        }
        self._clients = self._clients | new
        return bool(new)

    def _forget(self, verb: str) -> None:
        if pending := self._pending.pop(verb, None):
            self._clients[verb].remove_pending_request(pending.future)

    def _call(self, verb: str, first_at: float, now: float) -> None:
        self._forget(verb)
        self._pending[verb] = _Pending(self._clients[verb].call_async(Trigger.Request()), first_at, now)

    def send(self, verb: str, now: float) -> bool:
        """False if nobody is there to hear it. Nothing is kept for a node that comes later."""
        with self._lock:
            is_there = verb in self._clients and self._clients[verb].service_is_ready()
            if not is_there or UNDONE_BY.get(verb) in self._pending:
                return False
            if verb == STATUS and verb in self._pending:
                return True
            if now - self._sent_at.get(verb, -_GIVE_UP) < (_BETWEEN_ARMINGS if verb == ARM else _LEAST_GAP):
                return True
            if verb == ARM:
                self._sent_at.pop("stop", None)
            self._call(verb, now, now)
            self._sent_at[verb] = now
            return True

    def answers(self, now: float) -> Iterator[tuple[str, Any]]:
        """Each verb that has been answered, with the decoded JSON."""
        answered = []
        with self._lock:
            for verb, each in list(self._pending.items()):
                if each.future.done():
                    answered.append((verb, self._pending.pop(verb).future.result().message))
                elif now - each.first_at > _GIVE_UP:
                    self._forget(verb)
                    if verb in UNDONE_BY:
                        # DDS may still deliver it, when nobody expects that any more.
                        self._call(UNDONE_BY[verb], now, now)
                # An outcome that came again could end the next episode.
                elif verb not in (ARM, STATUS, *EPISODE_VERBS) and now - each.sent_at > _ASK_AGAIN:
                    self._call(verb, each.first_at, now)
        return ((verb, decoded(text)) for verb, text in answered)


def decoded(text: str) -> Any:
    """None if it is no JSON, as anyone can publish."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
