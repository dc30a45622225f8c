"""Keeps a rollback across restarts. It can only take authority away."""

import contextlib
import json
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_json
from sim2real_ros.metrics.wording import describe
from sim2real_ros.supervision.events import Event

_UNFINISHED = "its last canary did not end cleanly"


class Latch:
    """The file is made before the candidate may drive, and removed only by a clean end with no rollback.

    So a crash, a power cut or a disk that has filled up meanwhile all leave it standing.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def claim(self) -> Event | None:
        """The rollback that holds from the start, if one does."""
        if self._path.exists():
            return Event("latched", f"{self._cause()}; to try this policy again, delete {self._path}")
        try:
            write_json(self._path, {"format": 1, "cause": _UNFINISHED})
        except InputError as error:
            return Event("latched", f"a rollback could not be kept: {error}")
        return None

    def _cause(self) -> str:
        try:
            return str(json.loads(read_text(self._path, 2**20))["cause"])
        except (InputError, ValueError, TypeError, KeyError):
            return _UNFINISHED

    def explain(self, rollback: dict[str, Any]) -> None:
        if rollback["trigger"] != "latched":
            write_json(self._path, {"format": 1, "cause": f"it was rolled back on {describe(rollback)}"})

    def release(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
