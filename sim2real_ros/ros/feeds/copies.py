"""One stream of messages from a topic's several subscriptions, which may each bring a copy.

rclpy does not say who sent a message. The sender's time stamp and sequence number name it well enough.
"""

from collections import OrderedDict
from typing import NamedTuple

from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.feeds.matching import LARGE, PLAIN, Match, Wants

_REMEMBERED = 2048
# A message that had to be sent again is too old to act on if it took this much longer than usual.
_LATE = SECOND // 10
# Longer than discovery. After that, an older stamp more likely comes from another clock.
_OVERTAKING = 5 * SECOND


class Route(NamedTuple):
    """One subscription. One that takes another's place has another number."""

    number: int
    match: Match
    # When it began, in system time.
    opened: int = 0


class Copy(NamedTuple):
    route: Route
    # In system time: on the sender's clock, and on ours.
    sent: int
    received: int
    sequence: int | None = None
    size: int = 0


class Copies:
    def __init__(self, wants: Wants) -> None:
        self._wants = wants
        # The route that first brought each recent message.
        self._seen: OrderedDict[tuple[int, int | None, int], int] = OrderedDict()
        self._newest: Copy | None = None
        # Of the last best-effort copy, which is never sent again. It includes the clocks' difference.
        self._transit = 0
        # Without a best-effort subscription, that goes out of date.
        self.knows_transit = True

    def admit(self, copy: Copy) -> bool:
        """Whether to hand this copy on."""
        key, plain = (copy.sent, copy.sequence, copy.size), copy.route.match == PLAIN
        if plain:
            self._transit = copy.received - copy.sent
        if self._seen.get(key, copy.route.number) != copy.route.number:
            return False
        # One that is refused is not remembered: a best-effort copy would prove that it is live after all.
        if not plain and self._outdated(copy):
            return False
        self._seen[key], self._newest = copy.route.number, copy
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        return True

    def _outdated(self, copy: Copy) -> bool:
        if self._wants is Wants.ALL:
            return False
        newest = self._newest
        # One route keeps a publisher's messages in order, but not what several have stored.
        if newest and copy.sent < newest.sent:
            # A stored one can turn up at any time. A live one from a slower clock comes by best effort too.
            just_behind = newest.route != copy.route and abs(copy.received - newest.received) < _OVERTAKING
            if copy.route.match.durable or just_behind:
                return True
        # Best effort may never bring a large message, so nothing is known of its usual time.
        timed = self._wants is Wants.FRESH and self.knows_transit and copy.size <= LARGE
        return timed and copy.received - copy.sent - self._transit > _LATE

    def stored(self, copy: Copy) -> bool:
        """Whether it was published before its subscription began, as far as the clocks can tell."""
        return copy.route.match.durable and copy.sent + self._transit < copy.route.opened
