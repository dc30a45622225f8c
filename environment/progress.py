"""Shows how far an install step has got, from the end of its log."""

from __future__ import annotations

import os
import shutil
import sys
import time
from pathlib import Path


def say(message: str) -> None:
    # Standard output belongs to the command that runs after the install.
    clear = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{clear}run: {message}", file=sys.stderr, flush=True)


def last_lines(log: Path, count: int) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 8192))
        lines = file.read().decode(errors="replace").splitlines()
    return [line.rstrip() for line in lines if line.strip()][-count:]


class Progress:
    """One line that is redrawn on a terminal, or a line every ten seconds elsewhere."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._terminal = sys.stderr.isatty()
        self._start = self._shown = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._shown < (0.25 if self._terminal else 10.0):
            return
        self._shown = now
        latest = "".join(last_lines(self._log, 1)).strip()
        line = f"  {now - self._start:4.0f} s  {latest}"[: shutil.get_terminal_size().columns - 1]
        sys.stderr.write(f"\r\033[K{line}" if self._terminal else f"{line}\n")
        sys.stderr.flush()
