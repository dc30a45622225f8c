"""What the ledger is told about bundles and robots, and what it answers months later."""

import datetime
from pathlib import Path
from typing import Any

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment, read_moment, written
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.ledger import Ledger, ledger_beside
from sim2real_ros.release.statements import Statement, envelopes_beside
from sim2real_ros.release.status import CLOCK_TOLERANCE, Standing
from sim2real_ros.release.trust import KeyEntry, Trust

BUNDLE, STATEMENT, RUNNING = "bundle", "statement", "running"
# A signature from further ahead was made on a wrong clock itself.
_BELIEVABLE = datetime.timedelta(days=366)


def clock_faults(ledger: Ledger, trust: Trust, now: Moment) -> list[str]:
    """A clock that was set back would revive what has expired.

    Only signatures bear witness, and it takes two keys: any one computer's clock may have been wrong.
    """
    summaries = (entry.body["summary"] for entry in ledger.entries(STATEMENT))
    times = ((read_moment(each["signed"], f"{ledger.path}: `signed`"), each) for each in summaries)
    later = {
        each["key"]: f"{each['person']} on {written(time)}"
        for time, each in times
        if now + CLOCK_TOLERANCE < time < now + _BELIEVABLE and not trust.has_revoked(each["key"].lower())
    }
    if len(later) < 2:
        return []
    found = f"it is {written(now)}, and {ledger.path} has signatures by {' and '.join(later.values())}"
    return [f"The clock is wrong: {found}. Set it. If it is right and theirs were wrong, revoke those keys."]


def standing_of(
    bundle: Bundle, trust: Trust, now: Moment | None, ledger_file: Path | None = None
) -> Standing:
    """With the failures that the ledger knows, so that deleting a file or a key forgets none."""
    envelopes, signers = envelopes_beside(bundle.path), []
    for path in filter(Path.is_file, {ledger_beside(trust.path), *filter(None, [ledger_file])}):
        with Ledger(path, create=False) as ledger:
            bodies = [entry.body for entry in ledger.entries(STATEMENT, bundle.sha256)]
        failures = [each for each in bodies if each["summary"].get("verdict") == FAIL]
        envelopes |= {each["file"]: each["envelope"] for each in failures}
        signers += [each["summary"] for each in failures]
    former = [
        KeyEntry(key=e["key"], person=e["person"], role=e["role"], expires=e["signed"]) for e in signers
    ]
    return Standing(bundle, envelopes, trust, now, former)


def knows_bundle(ledger: Ledger, digest: str) -> bool:
    ran = (digest in (entry.body["bundle"], entry.body["standby"]) for entry in ledger.entries(RUNNING))
    return bool(ledger.latest(BUNDLE, digest)) or any(ran)


def note_evidence(ledger: Ledger, standing: Standing, statements: list[Statement]) -> None:
    """Each goes in once, with its envelope, so that the ledger can answer without the bundle."""
    bundle = standing.bundle
    if not ledger.latest(BUNDLE, bundle.sha256):
        ledger.append(
            BUNDLE,
            bundle.sha256,
            name=bundle.contract.name,
            robot=bundle.robot.get("name"),
            lineage=bundle.lineage,
        )
    known = {entry.body["file"] for entry in ledger.entries(STATEMENT, bundle.sha256)}
    for each in statements:
        if each.file_name not in known:
            known.add(each.file_name)
            ledger.append(
                STATEMENT, bundle.sha256, file=each.file_name, summary=each.summary(), envelope=each.envelope
            )


def note_running(ledger: Ledger, robot: str, bundle: str | None, standby: str | None, why: str) -> None:
    """With a `standby`, `bundle` is on trial: it has the canary's share of the time."""
    ledger.append(RUNNING, robot.strip("/"), bundle=bundle, standby=standby, why=why)


def _origin(ledger: Ledger, digest: str, before: int) -> dict[str, Any]:
    entry = ledger.latest(BUNDLE, digest)
    summaries = [each.body["summary"] for each in ledger.entries(STATEMENT, digest) if each.number < before]
    return (
        {"sha256": digest}
        | (entry.body if entry else {})
        | {
            "evidence": [each for each in summaries if each["kind"] == "result"],
            "approvals": [each for each in summaries if each["kind"] == "approval"],
        }
    )


def what_ran(ledger: Ledger, robot: str, at: Moment) -> dict[str, Any]:
    name = robot.strip("/")
    if (entry := ledger.latest(RUNNING, name, written(at))) is None:
        if ledger.latest(RUNNING, name) is None:
            known = sorted({each.subject for each in ledger.entries(RUNNING)})
            raise InputError(f"{ledger.path} knows no robot `{robot}`. {suggest(name, known)}")
        return {
            "robot": name,
            "since": None,
            "why": "the ledger begins later",
            "bundle": None,
            "standby": None,
        }
    body = entry.body
    origins = {key: body[key] and _origin(ledger, body[key], entry.number) for key in ("bundle", "standby")}
    return {"robot": name, "since": entry.time, "why": body["why"]} | origins
