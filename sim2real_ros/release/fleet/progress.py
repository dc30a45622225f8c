"""How far a rollout has come. Each change goes into the ledger first, and is read back from there."""

import secrets
from typing import Any

from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.trust import RefusalError

UNDER_WAY, PAUSED, COMPLETE, REVERTED = "under_way", "paused", "complete", "reverted"
_BEGUN, _STEP = "rollout", "rollout_step"
COUNTS = ("rollbacks", "intervened_episodes", "stopped_episodes", "candidate_seconds")


class Progress:
    def __init__(self, ledger: Ledger, rollout: str, bundle: str) -> None:
        self._ledger, self.rollout, self.bundle = ledger, rollout, bundle
        self.state, self.why, self.wave = UNDER_WAY, "", 0
        # The robots that were ordered to try the bundle, and have not been through a soak.
        self.at_risk: set[str] = set()
        self.proven: set[str] = set()
        self.counts: dict[str, dict[str, float]] = {}
        for entry in ledger.entries(_STEP, rollout):
            self._apply(entry.body)

    def _apply(self, step: dict[str, Any]) -> None:
        self.state, self.why = step.get("state", self.state), step.get("why", self.why)
        self.wave = step.get("wave", self.wave)
        self.at_risk.update(step.get("ordered", ()))
        self.at_risk.difference_update(step.get("proven", ()))
        self.proven.update(step.get("proven", ()))
        self.counts.update(step.get("counts", {}))

    def step(self, **step: Any) -> None:
        # Taking authority away does not wait for the disk.
        if step.get("state") in (PAUSED, REVERTED):
            self._apply(step)
        self._ledger.append(_STEP, self.rollout, **step)
        self._apply(step)


def rollouts_of(ledger: Ledger, fleet: str) -> list[Progress]:
    return [Progress(ledger, each.body["id"], each.body["bundle"]) for each in ledger.entries(_BEGUN, fleet)]


def resumes(rollouts: list[Progress], bundle: str, again: bool) -> bool:
    last = rollouts[-1] if rollouts else None
    if last and last.bundle != bundle and last.state in (UNDER_WAY, PAUSED):
        raise RefusalError(
            f"The rollout of {last.bundle[:12]} has not ended. Finish or revert that one first."
        )
    if (
        not again
        and last
        and last.bundle != bundle
        and any(e.bundle == bundle and e.state == REVERTED for e in rollouts)
    ):
        raise RefusalError(f"A rollout of {bundle[:12]} was reverted before. To try once more, add --again.")
    return bool(last and last.bundle == bundle and not (again and last.state == REVERTED))


def begin(ledger: Ledger, fleet: str, bundle: str) -> Progress:
    rollout = secrets.token_hex(8)
    ledger.append(_BEGUN, fleet, id=rollout, bundle=bundle)
    return Progress(ledger, rollout, bundle)
