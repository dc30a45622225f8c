"""How far a rollout has come. Each change goes into the ledger first, and is read back from there."""

import secrets

from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.records import Counts, RolloutBegun, RolloutStep

UNDER_WAY, PAUSED, COMPLETE, REVERTED = "under_way", "paused", "complete", "reverted"


class Progress:
    def __init__(self, ledger: Ledger, rollout: str, bundle: str) -> None:
        self._ledger, self.rollout, self.bundle = ledger, rollout, bundle
        self.state, self.why, self.wave = UNDER_WAY, "", 0
        # The robots that were told to try the bundle, and have not been through a soak.
        self.at_risk: set[str] = set()
        self.proven: set[str] = set()
        self.counts: dict[str, Counts] = {}
        for _, step in ledger.entries(RolloutStep, rollout):
            self._apply(step)

    @classmethod
    def begin(cls, ledger: Ledger, fleet: str, bundle: str) -> "Progress":
        ledger.append(fleet, RolloutBegun(rollout := secrets.token_hex(8), bundle))
        return cls(ledger, rollout, bundle)

    def _apply(self, step: RolloutStep) -> None:
        if step.state:
            self.state, self.why = step.state, step.why or ""
        self.wave = step.wave or self.wave
        self.at_risk.update(step.instructed)
        self.at_risk.difference_update(step.proven or ())
        self.proven.update(step.proven or ())
        self.counts.update(step.counts)

    def record(self, step: RolloutStep) -> None:
        # Taking authority away does not wait for the disk.
        if step.state in (PAUSED, REVERTED):
            self._apply(step)
        self._ledger.append(self.rollout, step)
        self._apply(step)


def rollouts_of(ledger: Ledger, fleet: str) -> list[Progress]:
    return [Progress(ledger, each.id, each.bundle) for _, each in ledger.entries(RolloutBegun, fleet)]
