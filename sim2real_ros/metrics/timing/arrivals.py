"""When a message arrived, which is earlier than when a node that reads in batches takes it.

Fast DDS notes the arrival. Cyclone DDS does not: its RMW gives the time of the take, or 0 on Humble. There
the arrival is worked out from the time of sending, which is on the sender's clock. All times are system time.
"""

import math

from sim2real_ros.robot.time import SECOND

# Clocks drift and are set, so what is known of the sender's is kept for one to two of these.
_WINDOW = 5 * SECOND
# The quickest of many messages on one computer, or on a cable, wakes its reader within this.
_NEARBY = SECOND // 2000


def noted_arrival(received: int, looked: int, taken: int) -> int:
    """`looked` is when the queue was last found empty. A time outside that span is from a clock that was set.

    DDS may have held the message for a while before then, until it was whole and its turn had come.
    """
    return received if looked - SECOND < received < taken else taken


class ArrivalEstimate:
    """For the messages of one subscription."""

    def __init__(self) -> None:
        # In this window and the last: the least time from sending to the take, and to the earliest arrival.
        self._to_take, self._to_earliest = [math.inf] * 2, [math.inf] * 2
        self._began = 0

    def of(self, sent: int, looked: int, taken: int, woke: bool) -> int:
        """`woke`: this message woke the reader, so it came just now, unless the reader lagged."""
        if not sent:
            return taken
        to_take, to_earliest = self._to_take, self._to_earliest
        if not 0 <= taken - self._began < _WINDOW:
            follows = 0 <= taken - self._began < 2 * _WINDOW
            for least in (to_take, to_earliest):
                least[:] = math.inf, least[0] if follows else math.inf
            self._began = taken
        to_take[0] = min(to_take[0], taken - sent)
        to_earliest[0] = min(to_earliest[0], (taken if woke else looked) - _NEARBY - sent)
        quickest = min(to_take)
        if min(to_earliest) <= 0 <= quickest:
            # The sender's clock agrees with ours, and the way is short.
            arrival = sent
        elif woke:
            arrival = taken
        else:
            # The quickest message shows the clocks' difference. It cannot show a delay on the way.
            arrival = sent + int(quickest)
        return min(max(arrival, looked), taken)
