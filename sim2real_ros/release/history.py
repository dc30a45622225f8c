"""Records bundles and their evidence in the ledger, and looks up what ran on a robot."""

import datetime
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment, written
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.ledger import Entry, Ledger, ledger_beside
from sim2real_ros.release.records import (
    Body,
    BundleSeen,
    Origin,
    RobotHistory,
    RolloutBegun,
    Running,
    StatementSeen,
)
from sim2real_ros.release.statements import Approval, Result, Statement, envelopes_beside, is_failure
from sim2real_ros.release.status import CLOCK_TOLERANCE, ReleaseStatus
from sim2real_ros.release.trust import KeyEntry, Trust

# A signature from further ahead was made on a wrong clock itself.
_MAX_AHEAD = datetime.timedelta(days=366)


def clock_faults(ledger: Ledger, trust: Trust, now: Moment) -> list[str]:
    """A clock that was set back would revive what has expired.

    It takes signatures by two keys to show that, as any one computer's clock may have been wrong.
    """
    later = {
        each.key: f"{each.person} on {written(each.signed)}"
        for each in (body.summary for _, body in ledger.entries(StatementSeen))
        if now + CLOCK_TOLERANCE < each.signed < now + _MAX_AHEAD and not trust.has_revoked(each.key.lower())
    }
    if len(later) < 2:
        return []
    found = f"it is {written(now)}, and {ledger.path} has signatures by {' and '.join(later.values())}"
    return [f"The clock is wrong: {found}. Set it. If it is right and theirs were wrong, revoke those keys."]


def status_of(
    bundle: Bundle,
    trust: Trust,
    now: Moment | None,
    other: Path | None = None,
    envelopes: dict[str, str] | None = None,
) -> ReleaseStatus:
    """With the failures in the site's ledger and the `other`, so that deleting a file forgets none."""
    envelopes, signers = envelopes_beside(bundle.path) if envelopes is None else envelopes, []
    for path in filter(Path.is_file, {ledger_beside(trust.path), *filter(None, [other])}):
        with Ledger(path, create=False) as ledger:
            bodies = [body for _, body in ledger.entries(StatementSeen, bundle.sha256)]
        failures = [each for each in bodies if is_failure(each.summary)]
        envelopes |= {each.file: each.envelope for each in failures}
        signers += [each.summary for each in failures]
    former = [KeyEntry(key=e.key, person=e.person, role=e.role, expires=written(e.signed)) for e in signers]
    return ReleaseStatus(bundle, envelopes, trust, now, former)


def knows_bundle(ledger: Ledger, digest: str) -> bool:
    ran = (digest in (body.bundle, body.standby) for _, body in ledger.entries(Running))
    return bool(ledger.latest(BundleSeen, digest)) or any(ran)


def note_evidence(ledger: Ledger, bundle: Bundle, statements: list[Statement]) -> None:
    """Each goes in once, with its envelope, so that the ledger can answer without the bundle."""
    if not ledger.latest(BundleSeen, bundle.sha256):
        name, robot = bundle.contract.name, bundle.robot.get("name")
        ledger.append(bundle.sha256, BundleSeen(name, robot, bundle.lineage))
    known = {body.file for _, body in ledger.entries(StatementSeen, bundle.sha256)}
    for each in statements:
        if each.file_name not in known:
            known.add(each.file_name)
            ledger.append(bundle.sha256, StatementSeen(each.file_name, each.summary(), each.envelope))


def note_running(ledger: Ledger, robot: str, bundle: str | None, standby: str | None, why: str) -> None:
    ledger.append(robot.strip("/"), Running(bundle, standby, why))


def _origin(ledger: Ledger, digest: str, before: int) -> Origin:
    seen = ledger.latest(BundleSeen, digest)
    summaries = [body.summary for at, body in ledger.entries(StatementSeen, digest) if at.number < before]
    return Origin(
        sha256=digest,
        evidence=[each for each in summaries if isinstance(each, Result)],
        approvals=[each for each in summaries if isinstance(each, Approval)],
        **(msgspec.structs.asdict(seen[1]) if seen else {}),
    )


def what_ran(ledger: Ledger, robot: str, at: Moment) -> RobotHistory:
    name = robot.strip("/")
    if found := ledger.latest(Running, name, written(at)):
        entry, body = found
        origins = (_origin(ledger, e, entry.number) if e else None for e in (body.bundle, body.standby))
        return RobotHistory(name, entry.time, body.why, *origins)
    if ledger.latest(Running, name) is None:
        known = sorted({entry.subject for entry, _ in ledger.entries(Running)})
        raise InputError(f"{ledger.path} knows no robot `{robot}`. {suggest(name, known)}")
    return RobotHistory(name, None, "the ledger begins later")


def latest_entries(ledger: Ledger, count: int) -> list[tuple[Entry, Body]]:
    """Of those that a person would ask about, oldest first."""
    kinds: tuple[type[Body], ...] = (BundleSeen, StatementSeen, Running, RolloutBegun)
    return sorted(
        (each for kind in kinds for each in ledger.entries(kind, last=count)), key=lambda e: e[0].number
    )[-count:]
