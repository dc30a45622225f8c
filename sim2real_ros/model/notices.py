"""What was left out of a model or changed in it. A model is read many times, and each is said once."""

import logging
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)
_MOST_NAMES = 12


@cache
def warn_once(path: Path, problem: str, names: tuple[str, ...]) -> None:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _MOST_NAMES} more" if len(unique) > _MOST_NAMES else ""
    if unique:
        log.warning("%s: %s: %s%s", path.name, problem, ", ".join(unique[:_MOST_NAMES]), more)
