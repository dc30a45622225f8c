"""Where a bundle stands at a site, and what it lacks for each stage."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NoReturn

from sim2real_ros.files.times import Moment
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.minimums import lacks_in
from sim2real_ros.release.statements import (
    CANARY,
    HIL,
    ROLLOUT,
    SHADOW,
    SIGNING_ROLES,
    SIM,
    STAGES,
    Approval,
    Claim,
    Result,
    Statement,
    is_failure,
    verified,
)
from sim2real_ros.release.trust import ML_OWNER, OPERATIONS_OWNER, OWNERS, KeyEntry, RefusalError, Trust

CLOCK_TOLERANCE = datetime.timedelta(minutes=5)
_LISTED = 10


class Standing:
    def __init__(
        self,
        bundle: Bundle,
        envelopes: Mapping[str, str],
        trust: Trust,
        now: Moment | None,
        former_keys: Sequence[KeyEntry] = (),
    ) -> None:
        """With no `now`, what merely goes out of date is left aside: that is for a bundle to return to."""
        self.bundle, self.trust, self._now = bundle, trust, now
        # Signed by a known key and about this bundle, whether or not they count here.
        self.genuine: list[Statement] = []
        self._known: set[str] = set()
        self.results: dict[str, Statement] = {}
        self.approvals: list[Statement] = []
        # These never go out of date, and count whatever ran them.
        self.failures: list[Statement] = []
        # By file name, why each of the others does not count.
        self.rejected: dict[str, str] = {}
        for name, text in envelopes.items():
            try:
                statement = verified(text, trust, None, former_keys)
                if not is_failure(statement.claim):
                    trust.holder(statement.signer.key.keyid, now, SIGNING_ROLES[type(statement.claim)])
                self.add(statement)
            except RefusalError as error:
                self.rejected[name] = str(error)

    def add(self, statement: Statement) -> None:
        if statement.bundle != self.bundle.sha256:
            raise RefusalError(f"it is evidence for another bundle, {statement.bundle[:12]}")
        if statement.file_name in self._known:
            return
        self._known.add(statement.file_name)
        self.genuine.append(statement)
        if is_failure(statement.claim):
            self.failures.append(statement)
        elif faults := self.faults(statement.claim):
            raise RefusalError("; ".join(faults))
        elif isinstance(statement.claim, Result):
            self.results[statement.digest] = statement
        else:
            self.approvals.append(statement)

    def faults(self, claim: Claim) -> list[str]:
        """Every reason why it does not count here."""
        faults = [self._untimely(claim), *(self._unfit(claim) if isinstance(claim, Result) else ())]
        if claim.site != self.trust.site and (isinstance(claim, Approval) or claim.stage == SIM):
            faults.append(f"it is from the site {claim.site}, and {self.trust.site} needs its own")
        return [each for each in faults if each]

    def _untimely(self, claim: Result | Approval) -> str | None:
        if self._now is None:
            return None
        made = claim.ran if isinstance(claim, Result) else claim.signed
        if (latest := max(made, claim.signed)) > self._now + CLOCK_TOLERANCE:
            return f"it is dated {latest:%Y-%m-%d %H:%M} UTC, in the future: a clock is wrong"
        days = self.trust.settings.evidence_days
        return (
            f"it is stale: over {days:g} days old"
            if (self._now - made).total_seconds() > days * 86400
            else None
        )

    def _unfit(self, result: Result) -> Iterator[str]:
        settings, required = self.trust.settings, self.trust.suites.get(result.suite or "")
        faults = (
            (result.verdict != PASS, f"its verdict is {result.verdict}"),
            (result.bench, "it is from a --bench run, which cannot promote"),
            (result.robot != self.bundle.robot.get("name"), f"it is for another robot, {result.robot}"),
            (
                result.stage == HIL and result.emulated and not settings.accept_emulated_hil,
                "it is from an emulator, and the site has not set `accept_emulated_hil`",
            ),
            (
                result.stage in (SHADOW, CANARY) and result.simulated and not settings.accept_simulated_floor,
                "it is from a simulated plant, and the site has not set `accept_simulated_floor`",
            ),
            (
                result.stage == SIM and self._now and not required,
                f"the site does not require the suite {result.suite}",
            ),
            (
                result.stage == SIM and self._now and required not in (None, result.suite_sha256),
                f"it is for an outdated or altered version of the suite {result.suite}",
            ),
            (
                result.stage == SIM and self._now and result.suite_sha256 in settings.drifted_suites,
                "it is stale: the twin that it was run on has drifted from the site",
            ),
        )
        yield from (text for found, text in faults if found)
        if result.exercised and self._now and result.stage != ROLLOUT:
            lacks = lacks_in(
                result.exercised, settings.minimums, result.stage, result.simulated, result.emulated
            )
            yield from (f"it has {each}" for each in lacks)

    def _missing(self, stage: str, every: Iterable[Claim]) -> list[str]:
        """What of this stage's own evidence is not there."""
        claims = [each for each in every if each.stage == stage and isinstance(each, Result)]
        if stage != SIM or self._now is None:
            return [] if claims else [f"a passing, signed {stage} result"]
        if not self.trust.suites:
            return [f"a required suite: {self.trust.path.name} names none (`sim2real require` adds one)"]
        passed = {claim.suite for claim in claims}
        return [
            f"a passing, signed sim result on the suite {name}"
            for name in self.trust.suites
            if name not in passed
        ]

    def evidence_lacking(self, stage: str, results: Iterable[Claim] | None = None) -> list[str]:
        claims = [each.claim for each in self.results.values()] if results is None else list(results)
        return [lack for earlier in STAGES[: STAGES.index(stage)] for lack in self._missing(earlier, claims)]

    def _holds(self, approval: Approval) -> bool:
        seen = (self.results[each].claim for each in approval.evidence if each in self.results)
        return not (self.unseen_failures(approval) or self.evidence_lacking(approval.stage, seen))

    def unseen_failures(self, approval: Claim) -> list[Statement]:
        seen = approval.evidence if isinstance(approval, Approval) else ()
        return [each for each in self.failures if each.digest not in seen]

    def approvers(self, stage: str) -> list[Statement]:
        """An approval counts while it has seen enough, and every failure. It covers earlier stages too."""
        return [
            each
            for each in self.approvals
            if isinstance(each.claim, Approval)
            and STAGES.index(each.claim.stage) >= STAGES.index(stage)
            and self._holds(each.claim)
        ]

    def is_suspended(self, stage: str) -> bool:
        """A failure has been signed since it was approved for this stage."""
        earlier = (
            each.claim for each in self.approvals if STAGES.index(each.claim.stage) >= STAGES.index(stage)
        )
        return any(map(self.unseen_failures, earlier)) and bool(self._absent(stage))

    def _people(self, stage: str) -> dict[str, set[str]]:
        approvers = [each.signer for each in self.approvers(stage)]
        return {role: {each.person for each in approvers if each.entry.role == role} for role in OWNERS}

    def _absent(self, stage: str) -> list[str]:
        return [role for role, people in self._people(stage).items() if not people]

    def approvals_lacking(self, stage: str) -> list[str]:
        approvers, people = self.approvers(stage), self._people(stage)
        if absent := self._absent(stage):
            outdated = any(e.claim.stage == stage and e not in approvers for e in self.approvals)
            hint = (
                ", who has seen its failure"
                if self.is_suspended(stage)
                else ", on the present evidence" * outdated
            )
            return [f"the approval of an {role} for {stage} at {self.trust.site}{hint}" for role in absent]
        if len(people[ML_OWNER] | people[OPERATIONS_OWNER]) < 2:
            return [f"a second person's approval for {stage}: {approvers[0].signer.entry.person} gave both"]
        return []

    @property
    def revoked(self) -> bool:
        return self.bundle.sha256 in self.trust.revoked_bundles

    def lacks(self, stage: str, authority: bool | None = None) -> list[str]:
        """To enter the stage. `authority` on a real robot takes approvals, as canary and rollout do."""
        approved = stage in (CANARY, ROLLOUT) if authority is None else authority
        return self.evidence_lacking(stage) + (self.approvals_lacking(stage) if approved else [])

    def obstacles(self, stage: str, authority: bool | None = None) -> list[str]:
        """Each as a sentence."""
        lines = [f"It is revoked in {self.trust.path}. Use another bundle."] * self.revoked
        lines += [f"It lacks {each}." for each in self.lacks(stage, authority)]
        if lines and authority is not False and self.is_suspended(stage):
            runs = ", ".join(f"{e.claim.stage} ({e.claim.signed:%Y-%m-%d})" for e in self.failures)
            lines.insert(0, f"It is suspended, as a failure was signed: {runs}.")
        return lines + ["No stage may be skipped."] * bool(self.evidence_lacking(stage))

    def refuse(self, what: str, causes: list[str]) -> NoReturn:
        rejected = [f"{name} does not count: {why}." for name, why in self.rejected.items()]
        more = [f"Nor do {len(rejected) - _LISTED} more: see `sim2real verify`."] * (len(rejected) > _LISTED)
        raise RefusalError("\n  ".join([f"{what}.", *causes, *rejected[:_LISTED], *more]))

    def demand(self, stage: str, authority: bool | None = None, other_causes: Iterable[str] = ()) -> None:
        if causes := [*other_causes, *self.obstacles(stage, authority)]:
            self.refuse(f"{self.bundle.name} may not enter {stage}", causes)

    def relied_on(self, stage: str) -> list[Statement]:
        return [*self.results.values(), *self.failures, *self.approvers(stage)]
