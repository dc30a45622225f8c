"""Worker processes on this computer. A call that crashes or hangs is tried again in a new one."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from sim2real_ros.evaluation.packs import Pack
from sim2real_ros.evaluation.workers import worker
from sim2real_ros.evaluation.workers.worker import ALIVE, DONE, REFUSED
from sim2real_ros.files.errors import InputError

ATTEMPTS = 3
# A simulator keeps a little of every world that it has loaded.
_CALLS_PER_PROCESS = 100
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Call(NamedTuple):
    """`function` gets the argument, and a folder that holds each pack under its digest."""

    function: Callable[[Any, Path], Any]
    argument: Any
    timeout: float
    attempts: int = ATTEMPTS


class Answer(NamedTuple):
    # None if every attempt went wrong.
    value: Any
    failures: list[str]


class _CrashError(Exception):
    pass


class _Child:
    def __init__(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="sim2real_worker_")
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if name != "GZ_PARTITION"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__, str(theirs.fileno()), self._folder],
            pass_fds=[theirs.fileno()],
            env=environment | _ONE_THREAD,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            # Ctrl-C is the coordinator's to handle.
            process_group=0,
        )
        theirs.close()
        self._has: set[str] = set()
        self.calls = 0

    def ask(self, call: Call, packs: Sequence[Pack]) -> Any:
        self.calls += 1
        new = [pack for pack in packs if pack.digest not in self._has]
        try:
            self._connection.send((call.function, call.argument, new))
            self._has |= {pack.digest for pack in packs}
            kind, value = ALIVE, None
            while kind == ALIVE:
                if not self._connection.poll(call.timeout):
                    raise _CrashError(f"hung for {call.timeout:g} s")
                kind, value = self._connection.recv()
        except (EOFError, OSError) as error:
            status = self._process.wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise _CrashError(f"crashed ({how})") from error
        if kind == REFUSED:
            raise InputError(value)
        if kind != DONE:
            raise _CrashError(f"raised {value}")
        return value

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)


class Processes:
    """As many as there are calls at once."""

    def __init__(self, width: int = 1) -> None:
        self.width = width
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()
        self._closed = False

    def _take(self) -> _Child:
        with self._lock:
            if self._closed:
                raise InputError("The workers were shut down.")
            self._all.add(child := self._idle.pop() if self._idle else _Child())
            return child

    def _give_back(self, child: _Child, healthy: bool) -> None:
        with self._lock:
            if healthy and child.calls < _CALLS_PER_PROCESS:
                self._idle.append(child)
                return
            self._all.discard(child)
        child.kill()

    def run(self, call: Call, packs: Sequence[Pack]) -> Answer:
        failures: list[str] = []
        while len(failures) < call.attempts:
            child, healthy = self._take(), False
            try:
                value, healthy = child.ask(call, packs), True
                return Answer(value, failures)
            except _CrashError as error:
                failures.append(str(error))
            finally:
                self._give_back(child, healthy)
        return Answer(None, failures)

    def close(self) -> None:
        with self._lock:
            self._closed, children = True, list(self._all)
        for child in children:
            child.kill()
