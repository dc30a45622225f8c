"""A shadow run's figures so far, as a file."""

import json
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, sha256_of, write_atomically
from sim2real_ros.files.times import read_moment
from sim2real_ros.loop.comparator import UNVERIFIED, Comparator

_LARGEST = 16 * 2**20


def checkpoint_of(comparator: Comparator, since: str | None = None) -> dict[str, Any]:
    """`since` is when the first of the runs in it started."""
    figures = {key: value for key, value in comparator.record().items() if key != "series"}
    return {"format": 1, "since": since} | figures


def resume(comparator: Comparator, path: Path) -> dict[str, Any]:
    """Returns what it went on from."""
    try:
        comparator.absorb(saved := json.loads(read_text(path, _LARGEST)))
        since = saved.get("since") and read_moment(saved["since"], f"{path}: `since`").isoformat()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Move it away to start the shadow run afresh."
        ) from error
    seconds = {name: comparator.tally[name] for name in ("compared_seconds", UNVERIFIED)}
    return {
        "file": str(path),
        "sha256": sha256_of(path),
        "since": since,
        "simulated_time": comparator.simulated_time,
    } | seconds


def carry_over(earlier: Path, path: Path) -> None:
    """The first release had one checkpoint for all clocks and options. Any run may go on from that."""
    if earlier.is_file() and not path.exists() and UNVERIFIED not in (text := read_text(earlier, _LARGEST)):
        write_atomically(path, text)
