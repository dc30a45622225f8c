"""Subscribes to somebody else's topic, whatever QoS its publishers offer. It takes one call:

    Feed(node.loop, Odometry, "odom", handler)                        # a sensor, or a command
    Feed(node.loop, TFMessage, "/tf", handler, Wants.ALL, wakes=False)
    Feed(node.loop, TFMessage, "/tf_static", handler, Wants.ALL)      # every publisher's latched message
    Feed(node.loop, GoalStatusArray, "navigate_to_pose/_action/status", handler, Wants.LATEST)

`handler(data, arrival)` gets each message once, as CDR bytes with its arrival in steady time. The loop keeps
the feed, and looks for new publishers ten times a second. Nothing else needs calling.

| Wants  | Latched messages | A message that is sent again, after a newer one or late             |
| FRESH  | never            | is dropped. For all that moves the robot, or proves something alive |
| LATEST | arrive           | is dropped if a newer one has come. For a goal, a path or a status  |
| ALL    | arrive           | arrives, out of order. For recordings, timing and transforms        |

With LATEST and ALL, an arrival says nothing of a message's age. Use its stamp, or read `feed.stored` in the
handler. In place of the class, give a function from a type's name to a class or None, and the feed follows
the type that is published. `feed.kind` is then the class of the message in hand. In lockstep our own plant
publishes, so use `loop.listen` with `qos.LOCKSTEP` there.

One subscription cannot fit every publisher, so there is one for each kind (matching.py), and their copies
are merged (copies.py). A best-effort one stays beside the reliable ones. It hears a new publisher at once,
and its messages never wait behind a lost one. No queue makes a publisher wait, and a topic that is busy
enough to stall its publisher if we froze is read with best effort alone.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from sim2real_ros.ros.event_loop import EventLoop, Handler, Thin
from sim2real_ros.ros.feeds.copies import Copies, Copy, Route
from sim2real_ros.ros.feeds.matching import PLAIN, Match, Offer, Traffic, Wants, needed
from sim2real_ros.ros.feeds.routes import Kind, Routes

__all__ = ["Feed", "Wants"]


class Feed:
    def __init__(
        self,
        loop: EventLoop,
        kind: Kind,
        topic: str,
        handler: Handler,
        wants: Wants = Wants.FRESH,
        wakes: bool | None = True,
        newest: bool = False,
        timed: bool = False,
        thin: Thin | None = None,
    ) -> None:
        """`wakes`, `newest`, `timed` and `thin` are as for `EventLoop.listen`."""
        self._loop, self._handler, self._wants = loop, handler, wants
        self._copies, self._traffic = Copies(wants), Traffic()
        self._working: set[Match] = set()
        self._has_no_copies = False
        # Of the message in hand: it was latched before we subscribed; our queue dropped some before it.
        self.stored = self.overflowed = False
        options = {
            "wakes": wakes,
            "newest": newest,
            "timed": timed,
            "thin": thin and partial(self._thinned, thin),
        }
        self._routes = Routes(loop, kind, topic, self._choose, self._on_copy, **options)
        loop.chores.append(self._follow)

    @property
    def kind(self) -> Any:
        return self._routes.kind

    @property
    def offers(self) -> list[Offer]:
        """One for each publisher."""
        return self._routes.offers

    @property
    def latched(self) -> int:
        """How many publishers are transient local."""
        return max(self.stored, sum(each.durable for each in self.offers))

    @property
    def publishers(self) -> int:
        return self._routes.publishers(PLAIN) or len(self.offers)

    def _choose(self, offers: Collection[Offer]) -> set[Match]:
        return needed(self._wants, offers, self._traffic, self._working)

    def _follow(self, now: int) -> None:
        self._traffic.update(now)
        self._has_no_copies = False
        self._routes.follow(now, self._traffic.large)
        self._copies.knows_transit = PLAIN in self._routes.subscriptions
        # Otherwise a latched publisher that has just come would be heard again, on the route that it gets.
        is_alone = self._routes.subscriptions.keys() == {PLAIN}
        self._has_no_copies = is_alone and (self._wants is Wants.FRESH or self._traffic.is_busy)
        self._working.intersection_update(self._routes.subscriptions)

    def _thinned(self, thin: Thin, batch: Sequence[tuple[bytes, int | None]]) -> dict[int, int]:
        """What one route leaves out, another would bring later, as if from a second publisher."""
        return thin(batch) if self._has_no_copies else dict.fromkeys(range(len(batch)), 1)

    def _on_copy(self, route: Route, data: bytes, arrival: int) -> None:
        loop = self._loop
        if self._has_no_copies:
            self._traffic.add(len(data), loop.stands_for)
            self.stored, self.overflowed = False, loop.overflowed
            self._handler(data, arrival)
            return
        copy = Copy(route, loop.sent, arrival + loop.system_offset, loop.sequence, len(data))
        self._working.add(route.match)
        self.overflowed |= loop.overflowed
        if self._copies.admit(copy):
            self.stored = self._copies.stored(copy)
            if not self.stored:
                self._traffic.add(len(data), loop.stands_for)
            try:
                self._handler(data, arrival)
            finally:
                self.overflowed = False

    def close(self) -> None:
        """Not from a handler."""
        self._loop.chores.remove(self._follow)
        self._routes.close()
