"""A shadow run's figures so far, as a file."""

import json
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, sha256_of, write_atomically
from sim2real_ros.loop.comparator import UNVERIFIED, Comparator

_LARGEST = 16 * 2**20


def checkpoint_of(comparator: Comparator) -> dict[str, Any]:
    return {"format": 1} | {key: value for key, value in comparator.record().items() if key != "series"}


def resume(comparator: Comparator, path: Path) -> dict[str, Any]:
    """Returns what it went on from."""
    try:
        comparator.absorb(json.loads(read_text(path, _LARGEST)))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Move it away to start the shadow run afresh."
        ) from error
    seconds = {name: comparator.tally[name] for name in ("compared_seconds", UNVERIFIED)}
    return {
        "file": str(path),
        "sha256": sha256_of(path),
        "simulated_time": comparator.simulated_time,
    } | seconds


def carry_over(earlier: Path, path: Path) -> None:
    """The first release had one checkpoint for all clocks and options. Any run may go on from that."""
    if earlier.is_file() and not path.exists() and UNVERIFIED not in (text := read_text(earlier, _LARGEST)):
        write_atomically(path, text)
