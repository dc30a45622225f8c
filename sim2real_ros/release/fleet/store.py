"""What a robot keeps on its disk: bundles by their hash, and a ledger that says which is which."""

import shutil
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.policy.bundle import SUFFIX
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.records import StoreState

LEDGER, _BUNDLES = "ledger.db", "bundles"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.ledger = folder, Ledger(folder / LEDGER)
        found = self.ledger.latest(StoreState, "")
        self.state = found[1] if found else StoreState()

    @staticmethod
    def holds(bundle: Path) -> bool:
        return bundle.parent.name == _BUNDLES and (bundle.parents[1] / LEDGER).is_file()

    def path_of(self, digest: str) -> Path:
        return self.folder / _BUNDLES / f"{digest}{SUFFIX}"

    def change(self, **changes: Any) -> None:
        """One entry, so a crash leaves either the old state or the new."""
        stored = msgspec.structs.replace(self.state, **changes)
        if stored != self.state:
            self.ledger.append("", stored)
            self.state = stored

    def remove_unused(self) -> None:
        """Removes the bundles that no revert can need, and what a crash left unfinished."""
        kept = (self.state.last_good, self.state.previous, self.state.bundle)
        for path in sorted((self.folder / _BUNDLES).glob("*")):
            if path.name.partition(".")[0] not in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
