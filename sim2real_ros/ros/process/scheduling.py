"""A node's priority, its cores and its locked memory."""

import contextlib
import ctypes
import os
import re
import resource
from collections.abc import Collection
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.threads import for_each_thread

# MCL_CURRENT, MCL_FUTURE and MCL_ONFAULT: all that is in use, and not every thread's whole stack.
_LOCK_ALL = 1 | 2 | 4
_CORES = re.compile(r" *([0-9]{1,4})(?:-([0-9]{1,4}))? *")


def lower_priority(niceness: int) -> None:
    # Linux shares the processor between sessions first, and only then by the niceness within each.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
    with contextlib.suppress(OSError):
        for_each_thread(lambda thread: os.setpriority(os.PRIO_PROCESS, thread, niceness))


def cores_in(text: str) -> set[int]:
    """As taskset -c takes them."""
    cores: set[int] = set()
    for found in map(_CORES.fullmatch, text.split(",")):
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise InputError(f'The parameter `cpus` is `{text}`. Give cores such as "3", "2,3" or "0-3".')
        cores.update(span)
    return cores


def keep_on(cpus: str) -> str | None:
    """This and the next two return what the system refused, if anything."""
    cores = cores_in(cpus)
    with contextlib.suppress(OSError):
        for_each_thread(lambda thread: os.sched_setaffinity(thread, cores))
    if (allowed := os.sched_getaffinity(0)) == cores:
        return None
    running = ",".join(map(str, sorted(allowed)))
    return f"`cpus` is {cpus}, but it runs on {running}. Name cores that this computer lets it use"


def raise_priority(priority: int, but: Collection[int | None]) -> str | None:
    if not 1 <= priority <= 99:
        raise InputError(f"The parameter `priority` is {priority}. Give 1 to 99, or 0 for none.")
    try:
        for_each_thread(lambda e: os.sched_setscheduler(e, os.SCHED_FIFO, os.sched_param(priority)), but)
    except OSError as error:
        limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
        fix = "Raise `rtprio` in /etc/security/limits.conf, or give a container --cap-add=SYS_NICE"
        return f"`priority` {priority} was refused ({error.strerror}; the limit is {limit}). {fix}"
    return None


def lock_memory() -> str | None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mlockall(_LOCK_ALL) == 0:
        return None
    fix = "Set `memlock` to unlimited in /etc/security/limits.conf, or give a container --ulimit memlock=-1"
    return f"`lock_memory` was refused ({os.strerror(ctypes.get_errno())}). {fix}"
