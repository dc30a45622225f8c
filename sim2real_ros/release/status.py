"""A bundle's release status at a site: the evidence that counts, and what each stage still needs."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NoReturn

from sim2real_ros.files.times import Moment
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.policy.operating_limits import tightest
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.release.minimums import missed_minimums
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


class ReleaseStatus:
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
        self.authentic: list[Statement] = []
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
        self.authentic.append(statement)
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
        faults = [self._date_fault(claim), *(self._result_faults(claim) if isinstance(claim, Result) else ())]
        if claim.site != self.trust.site and (isinstance(claim, Approval) or claim.stage == SIM):
            faults.append(f"it is from the site {claim.site}, and {self.trust.site} needs its own")
        return [each for each in faults if each]

    def _date_fault(self, claim: Result | Approval) -> str | None:
        if self._now is None:
            return None
        made = claim.ran if isinstance(claim, Result) else claim.signed
        if (latest := max(made, claim.signed)) > self._now + CLOCK_TOLERANCE:
            return f"it is dated {latest:%Y-%m-%d %H:%M} UTC, in the future: a clock is wrong"
        days = self.trust.settings.evidence_days
        is_stale = (self._now - made).total_seconds() > days * 86400
        return f"it is stale: over {days:g} days old" if is_stale else None

    def _result_faults(self, result: Result) -> Iterator[str]:
        settings, required = self.trust.settings, self.trust.suites.get(result.suite or "")
        if result.verdict != PASS:
            yield f"its verdict is {result.verdict}"
        if result.bench:
            yield "it is from a --bench run, which cannot promote"
        if result.robot != self.bundle.robot.get("name"):
            yield f"it is for another robot, {result.robot}"
        if result.stage == HIL and result.emulated and not settings.accept_emulated_hil:
            yield "it is from an emulator, and the site has not set `accept_emulated_hil`"
        if result.stage in (SHADOW, CANARY) and result.simulated and not settings.accept_simulated_floor:
            yield "it is from a simulated plant, and the site has not set `accept_simulated_floor`"
        if self._now is None:
            return
        if result.stage == SIM and not required:
            yield f"the site does not require the suite {result.suite}"
        if result.stage == SIM and required not in (None, result.suite_sha256):
            yield f"it is for an outdated or altered version of the suite {result.suite}"
        if result.stage == SIM and result.suite_sha256 in settings.drifted_suites:
            yield "it is stale: the twin that it was run on has drifted from the site"
        if (facts := result.exercised) and result.stage != ROLLOUT:
            short = missed_minimums(facts, settings.minimums, result.stage, result.simulated, result.emulated)
            yield from (f"it has {each}" for each in short)

    def _missing_results(self, stage: str, every: Iterable[Claim]) -> list[str]:
        """What of this stage's own evidence is not there."""
        claims = [each for each in every if each.stage == stage and isinstance(each, Result)]
        if stage != SIM or self._now is None:
            return [] if claims else [f"a passing, signed {stage} result"]
        if not self.trust.suites:
            return [f"a required suite: {self.trust.path.name} names none (`sim2real require` adds one)"]
        left = (name for name in self.trust.suites if all(claim.suite != name for claim in claims))
        return [f"a passing, signed sim result on the suite {name}" for name in left]

    def missing_evidence(self, stage: str, results: Iterable[Claim] | None = None) -> list[str]:
        claims = [each.claim for each in self.results.values()] if results is None else list(results)
        return [
            lack
            for earlier in STAGES[: STAGES.index(stage)]
            for lack in self._missing_results(earlier, claims)
        ]

    def _is_valid(self, approval: Approval) -> bool:
        seen = (self.results[each].claim for each in approval.evidence if each in self.results)
        return not (self._missed_a_failure(approval) or self.missing_evidence(approval.stage, seen))

    def _missed_a_failure(self, approval: Approval) -> bool:
        return any(each.digest not in approval.evidence for each in self.failures)

    def _covering(self, stage: str) -> Iterator[tuple[Statement, Approval]]:
        """An approval covers earlier stages too."""
        for each in self.approvals:
            if isinstance(each.claim, Approval) and STAGES.index(each.claim.stage) >= STAGES.index(stage):
                yield each, each.claim

    def approvers(self, stage: str) -> list[Statement]:
        """An approval counts while it has seen enough evidence, and every failure."""
        return [statement for statement, approval in self._covering(stage) if self._is_valid(approval)]

    def is_suspended(self, stage: str) -> bool:
        """A failure has been signed since it was approved for this stage."""
        overtaken = any(self._missed_a_failure(approval) for _, approval in self._covering(stage))
        return overtaken and bool(self._missing_roles(stage))

    def _people(self, stage: str) -> dict[str, set[str]]:
        approvers = [each.signer for each in self.approvers(stage)]
        return {role: {each.person for each in approvers if each.entry.role == role} for role in OWNERS}

    def _missing_roles(self, stage: str) -> list[str]:
        return [role for role, people in self._people(stage).items() if not people]

    def missing_approvals(self, stage: str) -> list[str]:
        approvers, people = self.approvers(stage), self._people(stage)
        if absent := self._missing_roles(stage):
            outdated = any(e.claim.stage == stage and e not in approvers for e in self.approvals)
            hint = ", on the present evidence" if outdated else ""
            if self.is_suspended(stage):
                hint = ", who has seen its failure"
            return [f"the approval of an {role} for {stage} at {self.trust.site}{hint}" for role in absent]
        if len(people[ML_OWNER] | people[OPERATIONS_OWNER]) < 2:
            return [f"a second person's approval for {stage}: {approvers[0].signer.entry.person} gave both"]
        return []

    @property
    def operating_limits(self) -> OperatingLimits:
        """The tightest of the gate's results that count here. The contract may state others."""
        claims = (each.claim for each in self.results.values())
        return tightest(*(e.operating_limits for e in claims if isinstance(e, Result) and e.stage == SIM))

    @property
    def revoked(self) -> bool:
        return self.bundle.sha256 in self.trust.revoked_bundles

    def missing(self, stage: str, authority: bool | None = None) -> list[str]:
        """To enter the stage. `authority` on a real robot takes approvals, as canary and rollout do."""
        approved = stage in (CANARY, ROLLOUT) if authority is None else authority
        return self.missing_evidence(stage) + (self.missing_approvals(stage) if approved else [])

    def obstacles(self, stage: str, authority: bool | None = None) -> list[str]:
        """Each as a sentence."""
        lines = [f"It is revoked in {self.trust.path}. Use another bundle."] * self.revoked
        lines += [f"It lacks {each}." for each in self.missing(stage, authority)]
        if lines and authority is not False and self.is_suspended(stage):
            runs = ", ".join(f"{e.claim.stage} ({e.claim.signed:%Y-%m-%d})" for e in self.failures)
            lines.insert(0, f"It is suspended, as a failure was signed: {runs}.")
        return lines + ["No stage may be skipped."] * bool(self.missing_evidence(stage))

    def refuse(self, what: str, causes: list[str]) -> NoReturn:
        rejected = [f"{name} does not count: {why}." for name, why in self.rejected.items()]
        more = [f"Nor do {len(rejected) - _LISTED} more: see `sim2real verify`."] * (len(rejected) > _LISTED)
        raise RefusalError("\n  ".join([f"{what}.", *causes, *rejected[:_LISTED], *more]))

    def require(self, stage: str, authority: bool | None = None, other_causes: Iterable[str] = ()) -> None:
        if causes := [*other_causes, *self.obstacles(stage, authority)]:
            self.refuse(f"{self.bundle.name} may not enter {stage}", causes)

    def counted(self, approvals: Iterable[Statement] | None = None) -> list[Statement]:
        """The results and failures, followed by these approvals or else by all that count."""
        return [*self.results.values(), *self.failures, *(self.approvals if approvals is None else approvals)]
