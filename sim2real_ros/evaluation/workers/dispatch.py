"""Hands jobs to the workers, and their outcomes back in the order in which they were asked for."""

import datetime
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, Protocol, TypeVar

from sim2real_ros.evaluation.batching import BATCH_SIZE
from sim2real_ros.evaluation.cache import Cache
from sim2real_ros.evaluation.episodes import LOST, Job, Outcome, identify, run_jobs
from sim2real_ros.evaluation.identity import source_sha256
from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.evaluation.result import WorkerEvent
from sim2real_ros.evaluation.workers.processes import ATTEMPTS, Answer, Call
from sim2real_ros.evaluation.workers.quiet_hours import QuietHours
from sim2real_ros.files.errors import InputError

Tag = TypeVar("Tag")
_START_SECONDS = 120.0
# From the cache, or else a batch and the job's place in it.
_Started = Outcome | tuple[Future[Sequence[Outcome | None]], int]


class Workers(Protocol):
    width: int

    def run(self, call: Call, packs: Sequence[Pack]) -> Answer: ...

    def close(self) -> None: ...


def _local_time() -> datetime.datetime:
    return datetime.datetime.now().astimezone()


class Dispatcher:
    def __init__(
        self,
        workers: Workers,
        cache: Cache | None = None,
        quiet: QuietHours | None = None,
        budget: float | None = None,
        timeout: float | None = None,
        say: Callable[[str], None] = lambda text: None,
        clock: Callable[[], datetime.datetime] = _local_time,
        batch_size: int = 1,
    ) -> None:
        self._batch_size = batch_size
        self._workers, self._cache, self._quiet = workers, cache, quiet or QuietHours()
        self._timeout, self._say, self._clock = timeout, say, clock
        self._began = time.monotonic()
        self._deadline = self._began + (budget or math.inf)
        self._threads = ThreadPoolExecutor(workers.width)
        self._closed, self._lock = threading.Event(), threading.Lock()
        self._identities: dict[str, Future[Answer]] = {}
        self._announced: datetime.datetime | None = None
        self._counts: Counter[str] = Counter()
        self._cpu_seconds = 0.0
        self.packs: dict[str, Pack] = {}
        self.retries: list[WorkerEvent] = []
        self.cut_short = False

    @property
    def width(self) -> int:
        return self._workers.width

    def add(self, pack: Pack) -> str:
        self.packs[pack.digest] = pack
        return pack.digest

    def warm_up(self, engine: str) -> None:
        if engine not in self._identities:
            call = Call(identify, engine, _START_SECONDS)
            self._identities[engine] = self._threads.submit(self._workers.run, call, ())

    def identity(self, engine: str) -> dict[str, str]:
        self.warm_up(engine)
        identity, failures = self._identities[engine].result()
        if identity is None:
            raise InputError(f"No worker could load {engine}: it {failures[-1]}. Reinstall it.")
        if identity["source_sha256"] != source_sha256():
            raise InputError("The workers have another sim2real_ros than this one. Install the same on all.")
        return identity

    def _may_start(self) -> bool:
        while not self._closed.is_set() and time.monotonic() < self._deadline:
            if (end := self._quiet.end(self._clock())) is None:
                return True
            with self._lock:
                if end != self._announced:
                    self._announced = end
                    self._say(f"Quiet hours: waiting until {end:%a %H:%M}.")
            self._closed.wait(0.25)
        return False

    def _compute(self, jobs: Sequence[Job]) -> Sequence[Outcome | None]:
        if not self._may_start():
            return [None] * len(jobs)
        seconds = self._timeout or _START_SECONDS + 20 * max(job.scenario.duration or 0 for job in jobs)
        # A batch is not tried again as a whole: one bad episode must not lose the others.
        call = Call(run_jobs, jobs, seconds, ATTEMPTS if len(jobs) == 1 else 1)
        digests = dict.fromkeys(digest for job in jobs for digest in job.packs)
        outcomes, failures = self._workers.run(call, [self.packs[each] for each in digests])
        # A report names an episode for each event. For a batch that is its first.
        name, seed = jobs[0].scenario.name, jobs[0].seed
        among = f", in a batch of {len(jobs)}" if len(jobs) > 1 else ""
        with self._lock:
            self.retries += [WorkerEvent(scenario=name, seed=seed, text=each + among) for each in failures]
            for outcome in outcomes or ():
                self._counts.update(computed_episodes=1, steps=outcome.steps)
                self._cpu_seconds += outcome.cpu_seconds
        if outcomes is None and len(jobs) > 1:
            return [self._compute([job])[0] for job in jobs]
        if outcomes is None:
            return [Outcome(LOST, f"The simulator {failures[-1]}.")]
        for job, outcome in zip(jobs, outcomes, strict=True):
            # What does not repeat bit for bit is not kept.
            if self._cache and outcome.trace_sha256:
                self._cache.put(job.key, outcome)
        return outcomes

    def _start(self, jobs: Sequence[Job], largest: int) -> list[_Started]:
        """What the cache lacks is sent in batches, which are small enough to give every worker one."""
        started: dict[int, _Started] = {}
        groups: dict[object, list[int]] = {}
        for index, job in enumerate(jobs):
            if self._cache and (outcome := self._cache.get(job.key)):
                self._counts.update(cached_episodes=1)
                started[index] = outcome
            else:
                groups.setdefault(job.batch or index, []).append(index)
        size = min(largest, math.ceil((len(jobs) - len(started)) / self.width))
        batches = (
            each[first : first + size] for each in groups.values() for first in range(0, len(each), size)
        )
        for batch in sorted(batches):
            future = self._threads.submit(self._compute, [jobs[index] for index in batch])
            started |= {index: (future, place) for place, index in enumerate(batch)}
        return [started[index] for index in range(len(jobs))]

    def outcomes(
        self, jobs: Iterable[tuple[Tag, Job]], may_stop: bool = False
    ) -> Generator[tuple[Tag, Job, Outcome], None, None]:
        """Ends early when the budget is spent. If the caller `may_stop`, little is begun ahead of need."""
        pending: deque[tuple[tuple[Tag, Job], _Started]] = deque()
        largest = 1 if may_stop or self._deadline < math.inf else self._batch_size
        ahead, at_once = (self.width, 1) if may_stop else (self.width * BATCH_SIZE, self.width * largest)
        waiting = iter(jobs)
        try:
            while True:
                while len(pending) < ahead + at_once - 1 and (new := list(islice(waiting, at_once))):
                    pending.extend(zip(new, self._start([job for _, job in new], largest), strict=True))
                if not pending:
                    return
                (tag, job), started = pending.popleft()
                outcome = started if isinstance(started, Outcome) else started[0].result()[started[1]]
                if outcome is None:
                    self.cut_short = True
                    return
                yield tag, job, outcome
        finally:
            for _, started in pending:
                if not isinstance(started, Outcome):
                    started[0].cancel()

    def values(self, calls: Sequence[Call]) -> list[Any]:
        """For work that cannot go on without every answer, and is not cached."""

        def value_of(call: Call) -> Any:
            self._may_start()
            value, failures = self._workers.run(call, list(self.packs.values()))
            with self._lock:
                self.retries += [WorkerEvent(text=each) for each in failures]
            if value is None:
                raise InputError(f"The simulator {failures[-1]} on every attempt. Try `sim2real check`.")
            return value

        return list(self._threads.map(value_of, calls))

    def timing(self) -> dict[str, float]:
        counts = {name: self._counts[name] for name in ("computed_episodes", "cached_episodes", "steps")}
        return counts | {
            "wall_seconds": time.monotonic() - self._began,
            "cpu_seconds": self._cpu_seconds,
            "workers": self.width,
            "retries": len(self.retries),
            "damaged_cache_entries": self._cache.damaged if self._cache else 0,
        }

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()
        self._threads.shutdown()
