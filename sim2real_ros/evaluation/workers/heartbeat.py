"""A worker's sign that its simulation advances, so that a slow computer is not taken for a hang."""

import time
from collections.abc import Callable

_EVERY = 0.5


class _Heartbeat:
    send: Callable[[], None] | None = None
    _due = 0.0

    def beat(self) -> None:
        if self.send and (now := time.monotonic()) >= self._due:
            self._due = now + _EVERY
            self.send()


heartbeat = _Heartbeat()
