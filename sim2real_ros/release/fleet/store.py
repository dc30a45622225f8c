"""What a robot keeps on its disk: bundles by their hash, and a ledger that says which is which."""

import shutil
from pathlib import Path
from typing import Any, Self

import msgspec

from sim2real_ros.policy.bundle import SUFFIX
from sim2real_ros.release.ledger import Ledger

LEDGER, _BUNDLES, _HOLDING = "ledger.db", "bundles", "holding"


class Holding(msgspec.Struct, frozen=True, kw_only=True):
    last_good: str | None = None
    # The one before it, for a revert that comes after a rollout has ended.
    previous: str | None = None
    # The rest is about the latest rollout that reached this robot.
    rollout: str = ""
    bundle: str | None = None
    on_trial: bool = False
    # Why the bundle was given up, and whether that was the robot's own finding.
    given_up: str = ""
    rollbacks: int = 0
    candidate_seconds: float = 0.0
    intervened_episodes: int = 0
    stopped_episodes: int = 0


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.ledger = folder, Ledger(folder / LEDGER)
        entry = self.ledger.latest(_HOLDING, "")
        self.holding = msgspec.convert(entry.body, Holding) if entry else Holding()

    @staticmethod
    def holds(bundle: Path) -> bool:
        return bundle.parent.name == _BUNDLES and (bundle.parents[1] / LEDGER).is_file()

    def path_of(self, digest: str) -> Path:
        return self.folder / _BUNDLES / f"{digest}{SUFFIX}"

    def change(self, **changes: Any) -> None:
        """One entry, so a crash leaves either the old state or the new."""
        holding = msgspec.structs.replace(self.holding, **changes)
        if holding != self.holding:
            self.ledger.append(_HOLDING, "", **msgspec.structs.asdict(holding))
            self.holding = holding

    def tidy(self) -> None:
        """Removes the bundles that are no way back any more, and what a crash left unfinished."""
        kept = (self.holding.last_good, self.holding.previous, self.holding.bundle)
        for path in sorted((self.folder / _BUNDLES).glob("*")):
            if path.name.partition(".")[0] not in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()
