"""A training run's state, as an archive of JSON and arrays. Nothing in it is pickled."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.archives import archive_of, read_archive
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically

CHECKPOINT = "checkpoint.zip"
_NOTES = "checkpoint.json"
_MAX_BYTES = 2**30
_FIX = "Give --restart, or another --out."


class Checkpoint(NamedTuple):
    # Hashes of what the run depends on, by name.
    run: dict[str, str]
    # One entry for each round.
    curve: list[dict[str, float]]
    arrays: dict[str, Any]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    files = {_NOTES: json.dumps({"format": 1, "run": checkpoint.run, "curve": checkpoint.curve}).encode()}
    for name, array in checkpoint.arrays.items():
        np.save(stream := io.BytesIO(), array, allow_pickle=False)
        files[f"{name}.npy"] = stream.getvalue()
    write_atomically(path, archive_of(files))


def read_checkpoint(path: Path, run: dict[str, str] | None = None) -> Checkpoint:
    """Refuses one that is not of `run`."""
    try:
        files = read_archive(path, _MAX_BYTES)
        notes = json.loads(files.pop(_NOTES))
        if notes["format"] != 1:
            raise InputError(f"{path} has `format: {notes['format']}`, which is newer than this release.")
        arrays = {name.removesuffix(".npy"): np.load(io.BytesIO(each)) for name, each in files.items()}
        found = Checkpoint(dict(notes["run"]), list(notes["curve"]), arrays)
    except InputError as error:
        raise InputError(f"{error} {_FIX}") from error
    except (KeyError, TypeError, ValueError, EOFError, RecursionError) as error:
        raise InputError(f"{path} is no checkpoint ({error!r}). {_FIX}") from error
    if differing := [name for name, each in (run or {}).items() if found.run.get(name) != each]:
        raise InputError(f"{path} is of a run with another {' and '.join(differing)}. {_FIX}")
    return found
