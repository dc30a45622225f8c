"""Which messages of a sensor that is much faster than the ticks are worth decoding."""

from collections.abc import Callable, Hashable, Sequence

from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire import cdr

# The tests of plausibility, and the count of a wheel's turns, need a sample at least this often.
_LONGEST_GAP = SECOND // 50
_MOST_PARTS = 64


class Thinning:
    """It keeps the newest, and the first of each slot of the clock, which may start a tick (ticker.py).

    `part_of` tells apart the messages of publishers that share a sensor. Of a sensor that `follows` the
    pacing one, the last before each slot is kept too. Whatever is out of order is kept, to be seen as such.
    """

    def __init__(
        self, period: int, follows: bool, part_of: Callable[[bytes], Hashable] | None = None
    ) -> None:
        self._period, self._follows, self._part_of = period, follows, part_of
        # For each part: the last stamp, the last that was kept, and the last sequence number.
        self._last: dict[Hashable, tuple[int, int, int]] = {}

    def __call__(self, messages: Sequence[tuple[bytes, int | None]]) -> dict[int, int]:
        """From their bytes and sequence numbers: those to keep, and how many of its part each stands for."""
        parts: dict[Hashable, list[int]] = {}
        try:
            stamps = [cdr.read_stamp(data) for data, _ in messages]
            for index, (data, _) in enumerate(messages):
                parts.setdefault(self._part_of and self._part_of(data), []).append(index)
        except cdr.Malformed:
            return dict.fromkeys(range(len(messages)), 1)
        if len(self._last) > _MOST_PARTS:
            self._last.clear()
        counts, period = {}, self._period
        for part, indices in parts.items():
            (before, kept, numbered), count = self._last.get(part, (0, 0, -1)), 0
            for index, later in zip(indices, [*indices[1:], None], strict=True):
                stamp, number, count = stamps[index], messages[index][1], count + 1
                if (
                    later is None
                    or not 0 < stamp - before < period // 4
                    or stamp // period != before // period
                    or stamp - kept >= _LONGEST_GAP
                    or (number is not None and not numbered < number < (messages[later][1] or 0))
                    or (self._follows and stamps[later] // period != stamp // period)
                ):
                    counts[index], kept, count = count, stamp, 0
                before, numbered = stamp, -1 if number is None else number
            self._last[part] = before, kept, numbered
        return counts
