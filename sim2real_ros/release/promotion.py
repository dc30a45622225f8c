"""Signing a stage's result, and approving a stage. Nothing is written until all has been accepted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from securesystemslib.signer import Signer

from sim2real_ros.files.times import Moment, utc_now
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release import statements
from sim2real_ros.release.claims import STAGE_OF, Run, alterations, another_twin, claim_in, mismatches
from sim2real_ros.release.history import clock_faults, note_evidence, status_of
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.statements import SIGNING_ROLES, STAGES, Approval, Result, Statement, is_failure
from sim2real_ros.release.trust import Trust


class Promoter:
    def __init__(
        self,
        bundle: Bundle,
        trust: Trust,
        signer: Signer,
        ledger: Path,
        clock: Callable[[], Moment] = utc_now,
    ) -> None:
        self._signer, self._ledger, self._clock, self._now = signer, ledger, clock, clock()
        self._keyid, self.status = signer.public_key.keyid, status_of(bundle, trust, self._now, ledger)

    def _signing_faults(self, kind: type[Result | Approval], grants: bool = True) -> Iterator[str]:
        if grants and self._ledger.exists():
            with Ledger(self._ledger) as ledger:
                yield from clock_faults(ledger, self.status.trust, self._now)
        yield from self.status.trust.key_faults(self._keyid, self._now, SIGNING_ROLES[kind])

    def _sign(self, claims: Sequence[Result | Approval]) -> list[Statement]:
        status, bundle = self.status, self.status.bundle
        envelopes = (statements.signed(claim, bundle, self._signer) for claim in claims)
        new = [statements.verified(each, status.trust, None) for each in envelopes]
        for statement in new:
            status.add(statement)
        # The ledger first, so that nothing counts that it has not recorded.
        with Ledger(self._ledger, clock=self._clock) as ledger:
            note_evidence(ledger, bundle, status.counted(new))
        for statement in new:
            statements.keep_beside(bundle.path, statement)
        return new

    def _is_signed(self, claim: Result) -> bool:
        """A second signature on a failure would suspend the bundle anew."""
        passes = (each for each in self.status.results.values() if each.signer.key.keyid == self._keyid)
        signed_before = [each.claim for each in (*passes, *self.status.failures)]
        return any(isinstance(e, Result) and e.result_sha256 == claim.result_sha256 for e in signed_before)

    def _judged(self, run: Run, signed_here: Sequence[Result]) -> tuple[Result | None, list[str]]:
        status = self.status
        causes = list(mismatches(run, status.bundle))
        if run.result.stage not in STAGE_OF:
            return None, causes
        earlier = [each.claim for each in status.results.values() if isinstance(each.claim, Result)]
        declared = [e.exercised.declared_link_delay or 0.0 for e in (*earlier, *signed_here) if e.exercised]
        claim = claim_in(run, status.bundle, status.trust.site, self._now, max(declared, default=0.0))
        if not is_failure(claim):
            skipped = status.missing_evidence(claim.stage, [*earlier, *signed_here])
            causes += [
                *alterations(run, status.trust.settings.accept_perturbations),
                *another_twin(claim, [*earlier, *signed_here]),
                *status.faults(claim),
                *["the bundle is revoked"] * status.revoked,
            ]
            causes += [f"the bundle lacks {each}. No stage may be skipped" for each in skipped]
        return claim, causes

    def sign_results(self, runs: Sequence[Run], other_causes: Iterable[str] = ()) -> list[Statement]:
        """In any order. Returns the statements that are new."""
        passes = any(run.result.verdict != FAIL for run in runs)
        claims, lines = list[Result](), [*self._signing_faults(Result, passes), *other_causes]
        for run in sorted(runs, key=lambda each: STAGES.index(STAGE_OF.get(each.result.stage, STAGES[0]))):
            claim, causes = self._judged(run, [each for each in claims if not is_failure(each)])
            lines += [f"{run.path}: {cause}." for cause in causes]
            claims += [claim] if claim and not causes else []
        if lines and passes and any(is_failure(each) and not self._is_signed(each) for each in claims):
            lines.append("The failed run has suspended nothing yet. Give it alone.")
        if lines:
            self.status.refuse("Nothing was signed", lines)
        return self._sign([claim for claim in claims if not self._is_signed(claim)])

    def approve(self, stage: str) -> Statement:
        status, ours = self.status, self._keyid
        lines = [*self._signing_faults(Approval), *status.obstacles(stage, authority=False)]
        for other in (each.signer for each in status.approvers(stage) if each.claim.stage == stage):
            if other.key.keyid == ours or other.person == status.trust.person_of(ours):
                first = f"{other.entry.person} has approved {stage} already, as {other.entry.role}"
                lines.append(f"{first}. The second approval must come from another person.")
        if lines:
            status.refuse(f"{status.bundle.name} cannot be approved for {stage}", lines)
        seen = sorted([*status.results, *(each.digest for each in status.failures)])
        return self._sign([Approval(stage=stage, site=status.trust.site, signed=self._now, evidence=seen)])[0]
