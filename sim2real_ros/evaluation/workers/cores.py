"""Keeps a simulation on one core. Gazebo wakes threads at each tick, and moves much slower between cores."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sim2real_ros.files.threads import for_each_thread


def _confine(cores: set[int]) -> None:
    with suppress(OSError):
        for_each_thread(lambda thread: os.sched_setaffinity(thread, cores))


def run_as_batch() -> None:
    """A thread that is woken then waits for its waker to sleep, which halves Gazebo's switches in a step."""
    if os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):
            for_each_thread(lambda thread: os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0)))


@contextmanager
def on_a_free_core() -> Iterator[None]:
    """One that no other worker on this computer has. With none free, it runs where it likes."""
    allowed = os.sched_getaffinity(0)
    with socket.socket(socket.AF_UNIX) as claim:
        for core in sorted(allowed):
            with suppress(OSError):
                claim.bind(f"\0sim2real_ros.core.{core}")
                _confine({core})
                break
        try:
            yield
        finally:
            _confine(allowed)
