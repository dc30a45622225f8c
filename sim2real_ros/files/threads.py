"""Linux schedules each thread by itself, and DDS and Gazebo have several."""

import contextlib
from collections.abc import Callable, Collection
from pathlib import Path


def for_each_thread(change: Callable[[int], None], but: Collection[int | None] = ()) -> None:
    for thread in (int(each.name) for each in Path("/proc/self/task").iterdir()):
        if thread not in but:
            with contextlib.suppress(ProcessLookupError):
                change(thread)
