"""The coordinator's decisions. It only answers reports, so a robot that was away is told on its return."""

import math
import secrets
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from securesystemslib.signer import Signer

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import Moment, utc_now
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.export_archive import pack
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.coverage import FleetCoverage
from sim2real_ros.release.fleet.fleet_file import SLACK, Fleet, Member
from sim2real_ros.release.fleet.messages import COUNTS, Chunk, Instruction, Message, Report, Revert, Signed
from sim2real_ros.release.fleet.progress import COMPLETE, PAUSED, REVERTED, UNDER_WAY, Progress, rollouts_of
from sim2real_ros.release.history import clock_faults, note_evidence, note_running, status_of
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.records import RobotStatus, RolloutStatus, RolloutStep, Running, SiteStatus
from sim2real_ros.release.statements import ROLLOUT
from sim2real_ros.release.trust import COORDINATOR, OPERATIONS_OWNER, RefusalError, Trust

CHUNK_BYTES = 2**17
_RATES = {"intervention_rate": "intervened_episodes", "abnormal_stop_rate": "stopped_episodes"}


def _resumes(rollouts: list[Progress], bundle: str, again: bool) -> bool:
    if not rollouts:
        return False
    if (last := rollouts[-1]).bundle == bundle:
        return not (again and last.state == REVERTED)
    if last.state in (UNDER_WAY, PAUSED):
        raise RefusalError(f"The rollout of {last.bundle[:12]} has not ended. Finish or revert it first.")
    if not again and any(each.bundle == bundle and each.state == REVERTED for each in rollouts):
        raise RefusalError(f"A rollout of {bundle[:12]} was reverted before. To try once more, add --again.")
    return False


class Rollout:
    """`now` is steady time in seconds."""

    def __init__(
        self,
        fleet: Fleet,
        bundle: Bundle,
        trust: Path,
        signer: Signer,
        ledger: Ledger,
        again: bool = False,
        clock: Callable[[], Moment] = utc_now,
    ) -> None:
        self.fleet, self.bundle, self._trust, self._signer = fleet, bundle, Trust(trust), signer
        self._ledger, self._clock = ledger, clock
        rollouts = rollouts_of(ledger, name := fleet.settings.name)
        resumed = _resumes(rollouts, bundle.sha256, again)
        self._archive, self._blocked, self._suspended = b"", "", False
        # What blocks new instructions must not keep a coordinator from coming back to revert.
        self.verify()
        if self._blocked and not resumed:
            raise RefusalError(self._blocked)
        self.progress = rollouts.pop() if resumed else Progress.begin(ledger, name, bundle.sha256)
        self._earlier = {each.bundle: each for each in rollouts if each.bundle != bundle.sha256}
        self._reverted_ids = {each.rollout for each in rollouts if each.state == REVERTED}
        self._reports: dict[str, tuple[Report, float]] = {}
        self._noted: dict[str, tuple[str | None, str | None]] = {}
        self._counts = dict(self.progress.counts)
        self._totals = {count: sum(each[count] for each in self._counts.values()) for count in COUNTS}
        self._risk = self._risk_by_site()
        self._healthy_since: float | None = None
        self.challenge = secrets.token_hex(16)
        self.coverage = FleetCoverage()

    def verify(self) -> None:
        """Reads the trust file and the evidence anew, as keys expire and approvals come in."""
        try:
            self._trust = Trust(self._trust.path)
            status = status_of(self.bundle, self._trust, self._clock(), self._ledger.path)
            self._suspended = status.is_suspended(ROLLOUT)
            causes = clock_faults(self._ledger, self._trust, self._clock())
            causes += self._trust.key_faults(self._signer.public_key.keyid, self._clock(), (COORDINATOR,))
            status.require(ROLLOUT, None, causes)
            note_evidence(self._ledger, self.bundle, status.authentic)
            self._archive, self._blocked = pack(status), ""
        except InputError as error:
            self._blocked = str(error)

    def _risk_by_site(self) -> dict[str, float]:
        risk = dict.fromkeys((site.name for site in self.fleet.settings.sites), 0.0)
        for member in filter(None, map(self.fleet.members.get, self.progress.at_risk)):
            risk[member.site.name] += member.risk
        return risk

    def waiting(self) -> str:
        """Why no robot is given the bundle at present."""
        ratio, rule = self.coverage.ratio, self.fleet.settings.coverage
        if self.progress.state in (PAUSED, REVERTED):
            return self.progress.why
        if ratio is not None and ratio < rule.pause_below:
            return f"only {ratio:.0%} of a site's incidents have a replay"
        return " ".join((self._blocked or self.coverage.problem).split())

    def soak(self) -> float:
        settings, (ratio, overdue, _) = self.fleet.settings, self.coverage
        slow = overdue or (ratio is not None and ratio < settings.coverage.slow_below)
        return settings.soak * (settings.coverage.slowdown if slow else 1.0)

    def pause(self, why: str) -> None:
        if self.progress.state == UNDER_WAY:
            self.challenge = secrets.token_hex(16)
            self.progress.record(RolloutStep(state=PAUSED, why=why))

    def resume(self, message: Signed) -> None:
        name = self.fleet.settings.name
        instruction, signer = messages.verified_instruction(
            message, self._trust, self._clock(), OPERATIONS_OWNER, name, [self.challenge]
        )
        if instruction.action != "resume" or self.progress.state != PAUSED:
            raise RefusalError(f"the rollout is not paused, but {self.progress.state}")
        self.challenge = secrets.token_hex(16)
        self.progress.record(RolloutStep(state=UNDER_WAY, why=f"resumed by {signer}"))

    def revert(self, why: str) -> None:
        if self.progress.state != REVERTED:
            self.progress.record(RolloutStep(state=REVERTED, why=why))

    def _episodes(self) -> float:
        return self._totals["candidate_seconds"] / messages.EPISODE_SECONDS

    def _count(self, report: Report) -> None:
        before = self._counts.get(report.robot) or dict.fromkeys(COUNTS, 0.0)
        counts = self._counts[report.robot] = {e: max(getattr(report, e), before[e]) for e in COUNTS}
        for name in COUNTS:
            self._totals[name] += counts[name] - before[name]
        if all(counts[name] == before[name] for name in COUNTS[:-1]):
            return
        halt = self.fleet.settings.halt
        causes = [f"{report.robot} rolled back: {report.note}"] * (self._totals["rollbacks"] > halt.rollbacks)
        for rate, name in _RATES.items():
            share = self._totals[name] / max(self._episodes(), halt.least_episodes)
            if share > (limit := getattr(halt, rate)):
                causes.append(f"the {rate.replace('_', ' ')} is {share:.1%}, over {limit:.1%}")
        # Once every robot has the bundle, one robot's trouble is that robot's.
        if causes and self.progress.state != COMPLETE:
            self.revert(causes[0])
        self.progress.record(RolloutStep(counts={report.robot: counts}))

    def _note(self, report: Report) -> None:
        if report.robot not in self._noted and (found := self._ledger.latest(Running, report.robot)):
            self._noted[report.robot] = found[1].bundle, found[1].standby
        if self._noted.get(report.robot) != (running := (report.running, report.standby)):
            why = f"it reported {report.state} {report.note}".strip()
            note_running(self._ledger, report.robot, *running, why)
            self._noted[report.robot] = running

    def _signed(self, action: Literal["install", "keep"], to: Report, rollout: str, bundle: str) -> Signed:
        instruction = Instruction(action, to.robot, to.challenge, rollout, bundle, len(self._archive))
        return messages.signed_instruction(instruction, self._signer)

    def _revert_for(self, report: Report) -> Revert | None:
        is_trying = report.state in (messages.RECEIVING, messages.TRIAL, messages.PASSED)
        trying = report.bundle if is_trying else None
        for held in filter(None, (trying, report.last_good)):
            rollout = self.progress if held == self.bundle.sha256 else self._earlier.get(held)
            if rollout and rollout.state == REVERTED:
                return Revert(held, rollout.why)
        if trying and report.rollout in self._reverted_ids:
            return Revert(trying, "its rollout was reverted")
        return None

    def _next_step(self, member: Member, report: Report) -> Message | None:
        progress, ours = self.progress, report.rollout == self.progress.rollout
        if report.state == messages.PASSED and report.bundle:
            rollout = progress if ours else self._earlier.get(report.bundle)
            if rollout is None or rollout.state != COMPLETE or (ours and self._suspended):
                return None
            return self._signed("keep", report, rollout.rollout, report.bundle)
        if self.waiting() or report.last_good == progress.bundle:
            return None
        if ours and report.state == messages.RECEIVING:
            start = report.received
            return Chunk(progress.bundle, start, self._archive[start : start + CHUNK_BYTES])
        gave_up_another = report.state == messages.ROLLED_BACK and not ours
        is_free = report.state in (messages.IDLE, messages.KEPT) or gave_up_another
        if not is_free or member.wave > progress.wave:
            return None
        if member.name not in progress.at_risk and member.name not in progress.proven:
            if self._risk[member.site.name] + member.risk > member.site.risk_budget + SLACK:
                return None
            progress.record(RolloutStep(instructed=[member.name]))
            self._risk[member.site.name] += member.risk
        return self._signed("install", report, progress.rollout, progress.bundle)

    def receive(self, report: Report, now: float) -> Message | None:
        """The answer to that robot."""
        if (member := self.fleet.members.get(report.robot)) is None:
            return None
        self._reports[report.robot] = report, now
        try:
            if report.rollout == self.progress.rollout:
                self._count(report)
            self._note(report)
            return self._revert_for(report) or self._next_step(member, report)
        except InputError as error:
            self._blocked = str(error)
            return self._revert_for(report)

    def condition(self, name: str, now: float) -> str:
        report, heard = self._reports.get(name, (None, -math.inf))
        if report is None or now - heard > self.fleet.settings.silence:
            return "silent"
        if report.running == self.bundle.sha256 and (report.state == messages.PASSED or not report.standby):
            return "stopped" if report.stopped else "healthy"
        return report.state if report.rollout == self.progress.rollout else messages.IDLE

    def _release(self, step: RolloutStep) -> None:
        self.progress.record(step)
        self._risk = self._risk_by_site()

    def tick(self, now: float) -> None:
        progress, waves = self.progress, self.fleet.waves
        if self.bundle.sha256 in self._trust.revoked_bundles:
            self.revert("the bundle is revoked")
        reached = (member.name for wave in waves[: progress.wave + 1] for member in wave)
        conditions = {name: self.condition(name, now) for name in reached}
        # A robot that has gone back is no longer at risk, and a straggler needs no wave after the last.
        done = (messages.ROLLED_BACK, "healthy") if progress.state == COMPLETE else (messages.ROLLED_BACK,)
        if released := [name for name in progress.at_risk if conditions.get(name) in done]:
            self._release(RolloutStep(proven=released))
        healthy = {name for name, condition in conditions.items() if condition == "healthy"}
        latest = waves[min(progress.wave, len(waves) - 1)]
        shares = len(healthy) / len(conditions), sum(each.name in healthy for each in latest) / len(latest)
        too_few = min(shares) < self.fleet.settings.healthy_share - SLACK
        if progress.state != UNDER_WAY or self.waiting() or too_few:
            self._healthy_since = None
            return
        self._healthy_since = now if self._healthy_since is None else self._healthy_since
        # Silence shows only after a while, so the soak ends on reports that were made after its end.
        ends = self._healthy_since + self.soak()
        if all(self._reports[name][1] >= ends for name in healthy):
            proven, wave = sorted(healthy - progress.proven), min(progress.wave + 1, len(waves))
            state, why = (COMPLETE, "") if wave == len(waves) else (None, None)
            self._release(RolloutStep(proven, wave, state, why))
            self._healthy_since = None

    def metrics(self) -> dict[str, float | None]:
        episodes = math.ceil(self._episodes())
        rates = {
            rate: min(self._totals[name] / episodes, 1.0) if episodes else None
            for rate, name in _RATES.items()
        }
        return rates | {
            "rollbacks": self._totals["rollbacks"],
            "candidate_seconds": self._totals["candidate_seconds"],
            "replay_coverage": self.coverage.ratio,
            "overdue_incidents": None if self.coverage.ratio is None else self.coverage.overdue,
        }

    def status(self, now: float) -> RolloutStatus:
        progress, robots = self.progress, []
        for name, member in self.fleet.members.items():
            report = self._reports.get(name, (None,))[0]
            told = (report.running, report.last_good, report.note) if report else ()
            condition = self.condition(name, now)
            robots.append(RobotStatus(name, member.site.name, member.wave + 1, condition, *told))
        return RolloutStatus(
            fleet=self.fleet.settings.name,
            rollout=progress.rollout,
            bundle=progress.bundle,
            policy=self.bundle.contract.name,
            state=progress.state,
            waiting=self.waiting(),
            wave=min(progress.wave + 1, len(self.fleet.waves)),
            waves=len(self.fleet.waves),
            soak=self.soak(),
            soaked=None if self._healthy_since is None else now - self._healthy_since,
            challenge=self.challenge,
            metrics=self.metrics(),
            conditions=dict(Counter(each.condition for each in robots)),
            robots=robots,
            sites=[
                SiteStatus(e.name, e.kind, e.risk_budget, self._risk[e.name])
                for e in self.fleet.settings.sites
            ],
        )
