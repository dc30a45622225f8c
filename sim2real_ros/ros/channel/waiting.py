"""What the supervisor waits for in each part of a tick, and when it calls the runners."""

from time import monotonic_ns

from sim2real_ros.loop.guard import Guard
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.channel.supervisor_end import Proposals
from sim2real_ros.ros.event_loop import EventLoop

# The longest that an emergency stop or a request goes unread, while a proposal is awaited on a socket.
_DEAF = SECOND // 500
_REST = SECOND // 1000


class Waiting:
    def __init__(self, loop: EventLoop, guard: Guard, proposals: Proposals) -> None:
        self._loop, self._guard, self._proposals = loop, guard, proposals
        self._rest_until, self._on_sockets = 0, False

    def rest(self) -> None:
        """After a command, the driver gets the processor first. The standby and the tick's sums can wait."""
        self._rest_until = min(monotonic_ns() + _REST, self._guard.last_call)

    def step(self, now: int) -> int:
        """In wall time. Does what is due, and returns when to be called at the latest."""
        guard, proposals, loop = self._guard, self._proposals, self._loop
        supervisor, ticker, self._on_sockets = guard.supervisor, guard.ticker, False
        if now < self._rest_until and ticker.wake_at() is None:
            return self._rest_until
        wake_at = guard.poll(now)
        if supervisor.is_open:
            roles, next_call = guard.to_call(now)
            for role in roles:
                proposals.call(role, supervisor.stamp)
            self._on_sockets = all(map(proposals.is_local, roles or supervisor.missing()))
            loop.attentive, loop.dozing = not self._on_sockets, wake_at < ticker.quiet_until
            return min(wake_at, next_call or wake_at)
        loop.attentive = ticker.wake_at() is not None
        loop.dozing = now < ticker.quiet_until and not loop.attentive
        return min(wake_at, ticker.quiet_until) if loop.dozing else wake_at

    def wait(self, timeout: int) -> None:
        """No wait covers both DDS and a socket. While a proposal is awaited there, they take turns."""
        if not self._on_sockets:
            self._loop.turn(timeout)
            self._proposals.wait(0)
        elif not self._proposals.wait(min(timeout, _DEAF)) or monotonic_ns() - self._loop.looked_at > _DEAF:
            self._loop.turn(0)
