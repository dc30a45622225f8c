"""Where a bundle stands at a site, and what it lacks for each stage."""

import datetime
from collections.abc import Iterable, Mapping

from sim2real_ros.files.times import Moment
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.statements import (
    CANARY,
    HIL,
    ROLLOUT,
    SHADOW,
    SIM,
    STAGES,
    Approval,
    Result,
    Statement,
    verified,
)
from sim2real_ros.release.trust import ML_OWNER, OPERATIONS_OWNER, OWNERS, RefusalError, Trust

CLOCK_TOLERANCE = datetime.timedelta(minutes=5)


class Standing:
    def __init__(
        self, bundle: Bundle, envelopes: Mapping[str, str], trust: Trust, now: Moment | None
    ) -> None:
        """With no `now`, what merely goes out of date is left aside: that is for a bundle to return to."""
        self.bundle, self.trust, self._now = bundle, trust, now
        # Signed by a known key and about this bundle, whether or not they count here.
        self.genuine: list[Statement] = []
        self.results: dict[str, Statement] = {}
        self.approvals: list[Statement] = []
        # By file name, why each of the others does not count.
        self.rejected: dict[str, str] = {}
        for name, text in envelopes.items():
            try:
                self.add(verified(text, trust, now))
            except RefusalError as error:
                self.rejected[name] = str(error)

    def add(self, statement: Statement) -> None:
        if statement.bundle != self.bundle.sha256:
            raise RefusalError(f"it is evidence for another bundle, {statement.bundle[:12]}")
        self.genuine.append(statement)
        claim = statement.claim
        if fault := self._untimely(claim) or (self._unfit(claim) if isinstance(claim, Result) else None):
            raise RefusalError(fault)
        if claim.site != self.trust.site and (isinstance(claim, Approval) or claim.stage == SIM):
            raise RefusalError(f"it is from the site {claim.site}, and {self.trust.site} needs its own")
        if isinstance(claim, Result):
            self.results[statement.digest] = statement
        else:
            self.approvals.append(statement)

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

    def _unfit(self, result: Result) -> str | None:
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
                result.stage == SIM and self._now and required != result.suite_sha256,
                f"it is for an outdated or altered version of the suite {result.suite}",
            ),
        )
        if result.stage == SIM and self._now and result.suite_sha256 in settings.drifted_suites:
            return "it is stale: the twin that it was run on has drifted from the site"
        return next((text for found, text in faults if found), None)

    def missing(self, stage: str, results: Iterable[Statement] | None = None) -> list[str]:
        """What of this stage's own evidence is not there."""
        every = self.results.values() if results is None else results
        claims = [
            each.claim for each in every if each.claim.stage == stage and isinstance(each.claim, Result)
        ]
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

    def evidence_lacking(self, stage: str, results: Iterable[Statement] | None = None) -> list[str]:
        results = None if results is None else list(results)
        return [lack for earlier in STAGES[: STAGES.index(stage)] for lack in self.missing(earlier, results)]

    def approvers(self, stage: str) -> list[Statement]:
        """An approval counts while the evidence that it saw is enough. It covers the earlier stages too."""
        return [
            each
            for each in self.approvals
            if isinstance(each.claim, Approval)
            and STAGES.index(each.claim.stage) >= STAGES.index(stage)
            and not self.evidence_lacking(
                each.claim.stage, (self.results[seen] for seen in each.claim.evidence if seen in self.results)
            )
        ]

    def approvals_lacking(self, stage: str) -> list[str]:
        approvers = [each.signer for each in self.approvers(stage)]
        people = {role: {each.person for each in approvers if each.entry.role == role} for role in OWNERS}
        if absent := [role for role in OWNERS if not people[role]]:
            outdated = any(e.claim.stage == stage and e not in self.approvers(stage) for e in self.approvals)
            hint = ", on the present evidence" * outdated
            return [f"the approval of an {role} for {stage} at {self.trust.site}{hint}" for role in absent]
        if len(people[ML_OWNER] | people[OPERATIONS_OWNER]) < 2:
            return [f"a second person's approval for {stage}: {approvers[0].entry.person} gave both"]
        return []

    @property
    def revoked(self) -> bool:
        return self.bundle.sha256 in self.trust.revoked_bundles

    def lacks(self, stage: str, authority: bool | None = None) -> list[str]:
        """To enter the stage. `authority` on a real robot takes approvals, as canary and rollout do."""
        approved = stage in (CANARY, ROLLOUT) if authority is None else authority
        return self.evidence_lacking(stage) + (self.approvals_lacking(stage) if approved else [])

    def demand(self, stage: str, authority: bool | None = None) -> None:
        if self.revoked:
            raise RefusalError(f"{self.bundle.name} is revoked in {self.trust.path}. Use another bundle.")
        if lacks := self.lacks(stage, authority):
            skipped = " No stage may be skipped." if self.evidence_lacking(stage) else ""
            lines = [
                f"{self.bundle.name} may not enter {stage}.{skipped}",
                *(f"It lacks {each}." for each in lacks),
            ]
            lines += [f"{name} does not count: {why}." for name, why in list(self.rejected.items())[:10]]
            raise RefusalError("\n  ".join(lines))

    def relied_on(self, stage: str) -> list[Statement]:
        return [*self.results.values(), *self.approvers(stage)]
