"""A shadow run's figures so far, as a file."""

import json
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.loop.comparator import Comparator

_LARGEST = 16 * 2**20


def checkpoint_of(comparator: Comparator) -> dict[str, Any]:
    return {"format": 1} | {key: value for key, value in comparator.record().items() if key != "series"}


def resume(comparator: Comparator, path: Path) -> None:
    try:
        comparator.absorb(json.loads(read_text(path, _LARGEST)))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Move it away to start the shadow run afresh."
        ) from error
