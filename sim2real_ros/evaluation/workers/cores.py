"""Keeps a simulation on one core. Gazebo wakes threads at each tick, and moves much slower between cores."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def _confine(cores: set[int]) -> None:
    for thread in os.scandir("/proc/self/task"):
        with suppress(OSError):
            os.sched_setaffinity(int(thread.name), cores)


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
