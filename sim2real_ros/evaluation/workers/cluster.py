"""Workers on a Dask cluster. Every file travels with its call, so they need no shared disk."""

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.evaluation.workers.processes import Answer, Call, Processes
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library

if TYPE_CHECKING:
    from distributed import Future

_CONNECT_SECONDS = 15
_WITHOUT_WORKERS_SECONDS = 120
# On a Dask worker too, simulations run in child processes. They end with it.
_children = Processes()


def _run_here(call: Call, *packs: Pack) -> Answer:
    return _children.run(call, packs)


def _kept(pack: Pack) -> Pack:
    return pack


class Cluster:
    def __init__(self, address: str) -> None:
        distributed = library("distributed", "dask")
        self._address, self._lock = address, threading.Lock()
        self._packs: dict[str, Future] = {}
        self._closed = False
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            fix = "Start `dask scheduler` there."
            raise InputError(f"--scheduler {address} does not answer ({error}). {fix}") from error
        self._killed = distributed.KilledWorker
        self.width = self._threads()

    def _threads(self) -> int:
        limit = time.monotonic() + _WITHOUT_WORKERS_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > limit or self._closed:
                self.close()
                raise InputError(f"{self._address} has no workers. Start some: dask worker {self._address}")
            time.sleep(0.5)
        return int(threads)

    def _placed(self, pack: Pack) -> "Future":
        """As a task and not as scattered data, which would be lost with a worker."""
        with self._lock:
            if pack.digest not in self._packs:
                self._packs[pack.digest] = self._client.submit(_kept, pack, key=f"pack-{pack.digest}")
            return self._packs[pack.digest]

    def run(self, call: Call, packs: Sequence[Pack]) -> Answer:
        future = self._client.submit(_run_here, call, *map(self._placed, packs), pure=False)
        while not self._closed:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                self._threads()
            except self._killed as error:
                return Answer(None, [f"lost its Dask worker {error.allowed_failures + 1} times"])
            except InputError:
                raise
            except Exception as error:
                fix = "Does all of it have this release?"
                raise InputError(f"The cluster at {self._address} failed: {error!r}. {fix}") from error
        raise InputError("The workers were shut down.")

    def close(self) -> None:
        self._closed = True
        self._client.close()
