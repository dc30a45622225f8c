"""Keeps a rollback across restarts. It can only take authority away."""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_json
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.supervision.events import Event

_UNFINISHED = "its last canary did not end cleanly"


def _cause_in(path: Path) -> str:
    try:
        return str(json.loads(read_text(path, 2**20))["cause"])
    except (InputError, ValueError, TypeError, KeyError):
        return _UNFINISHED


class Latch:
    """The file is made before the candidate may drive, and removed only by a clean end with no rollback.

    So a crash, a power cut or a disk that has filled up meanwhile all leave it in place.
    """

    def __init__(self, *paths: Path) -> None:
        """It holds while any of `paths` exists."""
        self._paths = paths

    def claim(self) -> Event | None:
        """The rollback that holds from the start, if one does."""
        existing = [path for path in self._paths if os.path.exists(path)]
        cause = _cause_in(existing[0]) if existing else _UNFINISHED
        try:
            self._write(cause, [path for path in self._paths if path not in existing])
        except InputError as error:
            if not existing:
                self.release()
                return Event("latched", f"a rollback could not be kept: {error}")
        files = " and ".join(map(str, self._paths))
        return Event("latched", f"{cause}; to try this policy again, delete {files}") if existing else None

    @staticmethod
    def _write(cause: str, paths: Iterable[Path]) -> None:
        for path in paths:
            write_json(path, {"format": 1, "cause": cause})

    def explain(self, rollback: EventRecord) -> None:
        if rollback.trigger != "latched":
            self._write(f"it was rolled back on {rollback.describe()}", self._paths)

    def release(self) -> None:
        for path in self._paths:
            with contextlib.suppress(OSError):
                path.unlink()
