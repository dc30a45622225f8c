"""Hands jobs to the workers, and their outcomes back in the order in which they were asked for."""

import datetime
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from sim2real_ros.evaluation.cache import Cache
from sim2real_ros.evaluation.episodes import LOST, Job, Outcome, identify, run_job
from sim2real_ros.evaluation.identity import source_sha256
from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.evaluation.result import WorkerEvent
from sim2real_ros.evaluation.workers.processes import Answer, Call
from sim2real_ros.evaluation.workers.quiet_hours import QuietHours
from sim2real_ros.files.errors import InputError

Tag = TypeVar("Tag")
_START_SECONDS = 120.0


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
    ) -> None:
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

    def _compute(self, job: Job, key: str) -> Outcome | None:
        if not self._may_start():
            return None
        call = Call(run_job, job, self._timeout or _START_SECONDS + 20 * (job.scenario.duration or 0))
        outcome, failures = self._workers.run(call, [self.packs[each] for each in job.packs])
        with self._lock:
            self.retries += [WorkerEvent(scenario=job.scenario.name, seed=job.seed, text=e) for e in failures]
            if outcome is None:
                return Outcome(LOST, f"The simulator {failures[-1]}.")
            self._counts.update(computed_episodes=1, steps=outcome.steps)
            self._cpu_seconds += outcome.cpu_seconds
        # What does not repeat bit for bit is not kept.
        if self._cache and outcome.trace_sha256:
            self._cache.put(key, outcome)
        return outcome

    def _start(self, job: Job) -> "Future[Outcome | None] | Outcome":
        key = job.key
        if self._cache and (outcome := self._cache.get(key)):
            self._counts.update(cached_episodes=1)
            return outcome
        return self._threads.submit(self._compute, job, key)

    def outcomes(
        self, jobs: Iterable[tuple[Tag, Job]], may_stop: bool = False
    ) -> Generator[tuple[Tag, Job, Outcome], None, None]:
        """Ends early when the budget is spent. If the caller `may_stop`, little is begun ahead of need."""
        pending: deque[tuple[Tag, Job, Future[Outcome | None] | Outcome]] = deque()
        ahead, waiting = self.width * (1 if may_stop else 8), iter(jobs)
        try:
            while True:
                while len(pending) < ahead and (entry := next(waiting, None)):
                    pending.append((*entry, self._start(entry[1])))
                if not pending:
                    return
                tag, job, started = pending.popleft()
                if (outcome := started.result() if isinstance(started, Future) else started) is None:
                    self.cut_short = True
                    return
                yield tag, job, outcome
        finally:
            for _, _, started in pending:
                if isinstance(started, Future):
                    started.cancel()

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
