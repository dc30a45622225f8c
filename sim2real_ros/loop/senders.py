"""Restarts and second publishers, from the numbers that DDS gives each publisher's messages."""

from collections import defaultdict, deque

from sim2real_ros.robot.time import SECOND

_RECENT = 3 * SECOND


class Senders:
    def __init__(self) -> None:
        self._last: dict[str, int] = {}
        self._setbacks: defaultdict[str, deque[int]] = defaultdict(lambda: deque(maxlen=2))

    def changed(self, topic: str, sequence: int | None, now: int) -> bool:
        """Whether this message is from another publisher than the last. Some RMWs have no numbers."""
        if sequence is None:
            return False
        before, self._last[topic] = self._last.get(topic, -1), sequence
        if sequence <= before:
            self._setbacks[topic].append(now)
        return sequence <= before

    def several(self, topic: str, now: int) -> bool:
        """A restart sets the numbers back once. Two publishers do so again and again."""
        setbacks = self._setbacks[topic]
        return len(setbacks) == 2 and now - setbacks[0] < _RECENT
