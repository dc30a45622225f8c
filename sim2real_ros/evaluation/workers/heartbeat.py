"""A worker's sign that its simulation advances, so that a slow computer is not taken for a hang."""

import time
from collections.abc import Callable

_EVERY = 0.5


class _Heartbeat:
    def __init__(self) -> None:
        self.send: Callable[[], None] = lambda: None
        self.due = 0.0


_heartbeat = _Heartbeat()


def send_with(send: Callable[[], None]) -> None:
    _heartbeat.send = send


def beat() -> None:
    if (now := time.monotonic()) >= _heartbeat.due:
        _heartbeat.due = now + _EVERY
        _heartbeat.send()
