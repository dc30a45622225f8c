"""For a process that has loaded its files, and will now run for long."""

import contextlib
import ctypes
import gc


def release_unused() -> None:
    gc.collect()
    # Only glibc has it, and only glibc keeps so much.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
