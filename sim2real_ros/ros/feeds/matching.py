"""Which subscriptions a topic needs, from what its publishers offer."""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from sim2real_ros.robot.time import SECOND

# A message of more bytes than this travels in fragments, and best effort loses it with any one of them.
LARGE = 60_000
_SMALL_AGAIN = 100
# Only a keep-all publisher waits for a reliable reader: when that reader is frozen or cut off, and too much
# is unacknowledged before DDS gives it up. On Fast DDS, whose graph does not show the history, that is 5000
# messages in 20 s. On Cyclone DDS, whose graph does, it is 500 kB. These are messages a second.
_BUSY, _BUSY_IF_IT_KEEPS_ALL = 200.0, 2.0


class Wants(Enum):
    FRESH = "fresh"
    LATEST = "latest"
    ALL = "all"


class Match(NamedTuple):
    """The QoS of one subscription. It hears each publisher that offers at least as much."""

    reliable: bool
    durable: bool


PLAIN, RELIABLE = Match(False, False), Match(True, False)


class Offer(NamedTuple):
    reliable: bool
    durable: bool
    keeps_all: bool = False


class Traffic:
    """How large and how frequent a topic's messages are."""

    def __init__(self) -> None:
        # Both fall slowly, so that subscriptions do not come and go. The rate is in messages a second.
        self.large, self.rate = False, 0.0
        self._count = self._small_in_a_row = 0
        self._since: int | None = None

    @property
    def is_busy(self) -> bool:
        return self.rate > _BUSY

    def add(self, size: int, count: int = 1) -> None:
        self._count += count
        self._small_in_a_row = 0 if size > LARGE else self._small_in_a_row + 1
        self.large = size > LARGE or (self.large and self._small_in_a_row < _SMALL_AGAIN)

    def update(self, now: int) -> None:
        if self._since is None:
            self._since = now
        elif now - self._since >= 2 * SECOND:
            self.rate = max(self._count * SECOND / (now - self._since), 0.8 * self.rate)
            self._count, self._since = 0, now


def matches_for(offers: Collection[Offer], stored: bool) -> set[Match]:
    """One for each kind of publisher, and the plain one, which hears a newcomer of any kind at once."""
    return {PLAIN, *(Match(each.reliable, each.durable and stored) for each in offers)}


def needed(
    wants: Wants, offers: Collection[Offer], traffic: Traffic, working: Collection[Match]
) -> set[Match]:
    """`working` are the present subscriptions that have brought a message."""
    found = matches_for(offers, stored=wants is not Wants.FRESH)
    if wants is Wants.LATEST and not offers:
        # What is sent once, by a publisher that has only just come, cannot wait for us to see its QoS.
        found.add(RELIABLE)
    keeps_all = any(each.reliable and each.keeps_all for each in offers)
    if (keeps_all and wants is Wants.FRESH) or traffic.rate > (_BUSY_IF_IT_KEEPS_ALL if keeps_all else _BUSY):
        return {each for each in found if not each.reliable}
    if traffic.large and offers and all(each.reliable for each in offers) and found - {PLAIN} <= {*working}:
        # Its copies would be dear, and few of them whole.
        found.remove(PLAIN)
    return found
