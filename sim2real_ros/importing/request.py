"""What `sim2real import` is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class ImportRequest:
    """The fields have the names of the flags."""

    policy: Path
    model: Path
    out: Path
    config: list[Path] = field(default_factory=list)
    base: Literal["fixed", "free"] | None = None
    joint_order: str | None = None
    xacro_arg: list[tuple[str, str]] = field(default_factory=list)
    motion: Path | None = None
    motion_rate: float | None = None
    standing: Path | None = None
    force: bool = False
