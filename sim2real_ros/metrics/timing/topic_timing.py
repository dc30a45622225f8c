"""Rate, jitter, age and loss of one topic."""

import statistics

import msgspec

from sim2real_ros.metrics.records.timing import TopicFigures
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.robot.time import SECOND

# A stamp this far from its arrival comes from another clock, not from a slow network.
OTHER_CLOCK = 3600 * SECOND
# A stamp this far behind the newest means the clock was set back, not that a message was overtaken.
CLOCK_JUMP = SECOND // 2
# Two synchronized clocks still differ by about this much.
_CLOCK_ERROR = SECOND // 1000
_GAPS_TO_LEARN_PERIOD = 9


class TopicTiming:
    def __init__(self, timeout: int | None = None) -> None:
        """`timeout` is the silence that counts as stopped; without one, five periods or a second."""
        self._timeout = timeout
        self.count = 0
        self.clock_jumps = 0
        self.longest_silence = 0
        self._fresh_at: int | None = None
        self._arrival = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._received = 0
        self._first_arrival = 0
        self._stamp = 0
        self._period = 0.0
        self._early_gaps: list[int] = []
        self._gaps, self._jitter, self._age = Histogram(), Histogram(), Histogram()
        self._overtaken = 0
        self._ahead = 0
        self._other_clock = False
        # The gaps that were the reader's own: how many, and how long together.
        self._own_gaps = self._own_time = 0

    def add(self, arrival: int, clock: int, stamp: int, overflowed: bool = False) -> None:
        """`arrival` is steady time, `clock` the same moment in ROS time, `stamp` 0 if there is none.

        If the reader's queue `overflowed` before this message, the gap says nothing about the topic.
        """
        if stamp and stamp < self._stamp - CLOCK_JUMP:
            self.clock_jumps += 1
            self._start_afresh()
        self.count += 1
        if stamp:
            self._add_age(clock - stamp)
        if stamp and stamp <= self._stamp:
            # A frozen stamp is no news, and a second publisher's share of a sample is no new sample.
            self._overtaken += stamp < self._stamp
            return
        if self._received and overflowed:
            self._own_gaps += 1
            self._own_time += arrival - self._arrival
        elif self._received:
            gap = arrival - self._arrival
            self._gaps.add(stamp - self._stamp if stamp and self._stamp else gap)
            self._add_jitter(gap)
            self.longest_silence = max(self.longest_silence, gap)
        else:
            self._first_arrival = arrival
        self._received += 1
        self._fresh_at = self._arrival = arrival
        self._stamp = stamp

    def _add_age(self, age: int) -> None:
        if abs(age) > OTHER_CLOCK:
            self._other_clock = True
        elif age < -_CLOCK_ERROR:
            self._ahead += 1
        else:
            self._age.add(max(age, 0))

    def _add_jitter(self, gap: int) -> None:
        if not self._period:
            self._early_gaps.append(max(gap, 1))
            if len(self._early_gaps) == _GAPS_TO_LEARN_PERIOD:
                self._period = statistics.median(self._early_gaps)
            return
        if self._gaps.count % 256 == 0 and not 0.8 < self._gaps.quantile(0.5) / self._period < 1.25:
            self._period = max(self._gaps.quantile(0.5), 1.0)
        # A lost message is loss, not jitter: measure from the nearest whole number of periods.
        periods = max(1, round(gap / self._period))
        self._jitter.add(abs(gap - periods * self._period))
        self._period = max(self._period + 0.01 * (gap / periods - self._period), 1.0)

    def silence(self, now: int) -> int | None:
        return None if self._fresh_at is None else now - self._fresh_at

    def stopped(self, now: int) -> bool:
        limit = self._timeout or max(5 * self._period, SECOND)
        return self._fresh_at is not None and now - self._fresh_at > limit

    def _loss(self) -> tuple[float | None, str]:
        if self._gaps.count < _GAPS_TO_LEARN_PERIOD:
            return None, "too few messages"
        period = max(self._gaps.quantile(0.5), 1.0)
        multiples = [(gap / period, count) for gap, count in self._gaps.bins()]
        regular = sum(count for multiple, count in multiples if abs(multiple - max(1, round(multiple))) < 0.3)
        if regular < 0.6 * self._gaps.count:
            return None, "the topic is not periodic"
        # A late message is followed by an early one; together they lose nothing.
        missing = sum((round(multiple) - 1) * count for multiple, count in multiples)
        lost = max(0, missing - self._overtaken)
        return lost / (lost + self._received + self._overtaken), ""

    def _why_no_age(self) -> str:
        if self._other_clock:
            return "two clocks: stamps and arrivals are over an hour apart, as sim time and wall time are"
        if self._ahead > self._age.count:
            return "two clocks: stamps are ahead of this computer's clock"
        return "" if self._age.count else "unstamped"

    def figures(self) -> TopicFigures:
        span = self._arrival - self._first_arrival - self._own_time
        loss, why_no_loss = self._loss()
        why_no_age = self._why_no_age()
        messages = self._received - 1 + self._overtaken - self._own_gaps
        figures = TopicFigures(
            count=self.count,
            rate=messages * SECOND / span if self._received > 1 and span else None,
            jitter=self._jitter.summary(),
            age=None if why_no_age else self._age.summary(),
            loss=loss,
            longest_silence=self.longest_silence / SECOND if self._received > 1 else None,
            clock_jumps=self.clock_jumps,
        )
        reasons = {"age": why_no_age, "loss": why_no_loss} if self.count else {}
        figures.unmeasured = {
            name: reasons.get(name) or ("too few messages" if self.count else "no messages")
            for name, value in msgspec.structs.asdict(figures).items()
            if value is None
        }
        return figures
