"""A background thread for writes that may be slow or fail, so that the control loop never waits."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable

from sim2real_ros.files.errors import InputError

_WAITING = 256


class Journal:
    """Jobs run in order on a thread of their own. When too many are waiting, new ones are dropped."""

    def __init__(self) -> None:
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue(_WAITING)
        self.error = ""
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            try:
                job()
            except (OSError, InputError) as error:
                self.error = str(error)

    def do(self, job: Callable[[], object]) -> None:
        with contextlib.suppress(queue.Full):
            self._jobs.put_nowait(job)

    def log(self, line: str) -> None:
        # Not rclpy's logger: it holds the interpreter's lock while a full pipe blocks it.
        self.do(lambda: os.write(2, f"{line}\n".encode(errors="replace")))

    def flush(self, timeout: float) -> None:
        done = threading.Event()
        self.do(done.set)
        done.wait(timeout)
