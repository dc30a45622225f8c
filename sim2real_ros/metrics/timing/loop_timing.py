"""How long an observation takes to become a command."""

from collections import OrderedDict, deque

from sim2real_ros.metrics.records.timing import LoopRecord
from sim2real_ros.metrics.series import Series
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND

_REMEMBERED = 2048
_OBSERVATION = "observation"
RECENT_TICKS = 100


class LoopTiming:
    """Messages may be reported in any order; `settle` pairs them up once all had time to come."""

    def __init__(self, deadline: int) -> None:
        self._deadline = deadline
        self._arrivals = {kind: OrderedDict[int, int]() for kind in (_OBSERVATION, INCUMBENT, CANDIDATE)}
        self._waiting: deque[tuple[int, int, str, bool | None]] = deque(maxlen=_REMEMBERED)
        self.latency, self.queue_delay = Histogram(), Histogram()
        self.proposal_latency = {INCUMBENT: Histogram(), CANDIDATE: Histogram()}
        self.recent: deque[int] = deque(maxlen=RECENT_TICKS)
        self.ticks = 0
        self.missed = 0
        self._series = Series("latency")

    def _remember(self, kind: str, stamp: int, arrival: int) -> None:
        arrivals = self._arrivals[kind]
        arrivals[stamp] = arrival
        if len(arrivals) > _REMEMBERED:
            arrivals.popitem(last=False)

    def observation(self, stamp: int, arrival: int) -> None:
        self._remember(_OBSERVATION, stamp, arrival)

    def proposal(self, role: str, stamp: int, arrival: int) -> None:
        self._remember(role, stamp, arrival)
        self._waiting.append((arrival, stamp, role, None))

    def applied(self, source: str, stamp: int, arrival: int, sent: bool) -> None:
        if source in (INCUMBENT, CANDIDATE):
            self._waiting.append((arrival, stamp, source, sent))

    def settle(self, before: float, unstamped_offset: int | None = None) -> None:
        """With an unstamped sensor a tick's stamp is its arrival in ROS time, less `unstamped_offset`."""
        while self._waiting and self._waiting[0][0] <= before:
            arrival, stamp, source, sent = self._waiting.popleft()
            observed = self._arrivals[_OBSERVATION].get(stamp)
            if observed is None and unstamped_offset is not None:
                observed = stamp - unstamped_offset
            if sent is None:
                if observed is not None:
                    self.proposal_latency[source].add(arrival - observed)
                continue
            self.ticks += 1
            if not sent:
                self.missed += 1
            elif observed is not None:
                self._add_command(stamp, arrival, observed, self._arrivals[source].get(stamp))

    def _add_command(self, stamp: int, arrival: int, observed: int, proposed: int | None) -> None:
        latency = max(arrival - observed, 0)
        self.missed += latency > self._deadline
        self.latency.add(latency)
        self.recent.append(latency)
        self._series.add(stamp, latency / SECOND)
        if proposed is not None:
            self.queue_delay.add(arrival - proposed)

    def record(self) -> LoopRecord:
        proposals = {role: each.summary() for role, each in self.proposal_latency.items()}
        latency, queue_delay = self.latency.summary(), self.queue_delay.summary()
        return LoopRecord(self.ticks, self.missed, latency, queue_delay, proposals, self._series.record())
