"""Saves a training run's state as an archive of JSON and arrays. Nothing in it is pickled."""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.archives import archive_of, read_archive
from sim2real_ros.files.errors import InputError, check_format
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.training.records import Round

CHECKPOINT = "checkpoint.zip"
_HEADER = "checkpoint.json"
_MAX_BYTES = 2**30
_FIX = "Give --restart, or another --out."
# By name. Each optimizer chooses its own names and number types.
Arrays = dict[str, NDArray[Any]]


class _Header(msgspec.Struct):
    format: int
    run: dict[str, str]
    curve: list[Round]


class Checkpoint(NamedTuple):
    # Hashes of what the run depends on, by name.
    run: dict[str, str]
    curve: list[Round]
    arrays: Arrays


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    files = {_HEADER: json.dumps(msgspec.to_builtins(_Header(1, checkpoint.run, checkpoint.curve))).encode()}
    for name, array in checkpoint.arrays.items():
        np.save(stream := io.BytesIO(), array, allow_pickle=False)
        files[f"{name}.npy"] = stream.getvalue()
    write_atomically(path, archive_of(files))


def read_checkpoint(path: Path, run: dict[str, str] | None = None) -> Checkpoint:
    """Refuses a checkpoint whose hashes differ from those in `run`."""
    try:
        files = read_archive(path, _MAX_BYTES)
        tree = json.loads(files.pop(_HEADER))
        check_format(path, tree["format"])
        header = msgspec.convert(tree, _Header)
        arrays = {name.removesuffix(".npy"): np.load(io.BytesIO(each)) for name, each in files.items()}
    except InputError as error:
        raise InputError(f"{error} {_FIX}") from error
    except (KeyError, TypeError, ValueError, EOFError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a checkpoint ({error!r}). {_FIX}") from error
    if differing := [name for name, each in (run or {}).items() if header.run.get(name) != each]:
        raise InputError(f"{path} is from a run with another {' and '.join(differing)}. {_FIX}")
    return Checkpoint(header.run, header.curve, arrays)
