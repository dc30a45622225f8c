"""A shadow run's figures so far, as a file."""

from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, sha256_of, write_atomically
from sim2real_ros.files.times import read_moment
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.shadow import Resumed, ShadowFigures

_LARGEST = 16 * 2**20


class Checkpoint(ShadowFigures):
    format: int = 1
    # When the first of the runs in it started.
    since: str | None = None


def checkpoint_of(comparator: Comparator, since: str | None = None) -> Checkpoint:
    return recast(comparator.record(), Checkpoint, since=since)


def resume(comparator: Comparator, path: Path) -> Resumed:
    try:
        comparator.absorb(saved := msgspec.json.decode(read_text(path, _LARGEST), type=Checkpoint))
        since = saved.since and read_moment(saved.since, f"{path}: `since`").isoformat()
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Move it away to start afresh.") from error
    tally = comparator.tally
    tally.resumed = recast(tally, Resumed, file=str(path), sha256=sha256_of(path), since=since)
    return tally.resumed


def carry_over(earlier: Path, path: Path) -> None:
    """The first release had one checkpoint for all clocks and options. Any run may go on from that."""
    if earlier.is_file() and not path.exists():
        text = read_text(earlier, _LARGEST)
        if "unverified_seconds" not in text:
            write_atomically(path, text)
