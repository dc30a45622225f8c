"""Runs a command so that nothing it started outlives it, however this process is asked to stop."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

POLL_SECONDS = 0.1
GRACE_SECONDS = 10.0


def exit_on_signals() -> None:
    """Turn the stop signals into SystemExit, so that `finally` blocks run."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup.
        numbers.append(signal.SIGHUP)

    def leave(received: int, _frame: object) -> None:
        # A second Ctrl-C must not cut the clean-up short.
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + received)

    for number in numbers:
        signal.signal(number, leave)


def run(command: Sequence[object], tick: Callable[[], None] = lambda: None, **options: Any) -> int:
    """Return the command's exit status, calling `tick` while it runs. `options` go to Popen."""
    child = subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.DEVNULL, start_new_session=True, **options
    )
    try:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(POLL_SECONDS)
            tick()
    finally:
        _end_group(child)


def _end_group(child: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    with contextlib.suppress(ProcessLookupError):
        # SIGINT, because pytest tears its fixtures down on that signal only.
        os.killpg(child.pid, signal.SIGINT)
        while time.monotonic() < deadline:
            child.poll()
            os.killpg(child.pid, 0)
            time.sleep(POLL_SECONDS)
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
