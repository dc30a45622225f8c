"""One thing to fix."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    problem: str
    fix: str
