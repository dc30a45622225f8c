"""A worker's sign that its simulation advances, so that a slow computer is not taken for a hang."""

import time
from collections.abc import Callable

_EVERY = 0.5


class _Pulse:
    def __init__(self) -> None:
        self.send: Callable[[], None] = lambda: None
        self.due = 0.0


_pulse = _Pulse()


def send_with(send: Callable[[], None]) -> None:
    _pulse.send = send


def beat() -> None:
    if (now := time.monotonic()) >= _pulse.due:
        _pulse.due = now + _EVERY
        _pulse.send()
