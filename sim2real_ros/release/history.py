"""What the ledger is told about bundles and robots, and what it answers months later."""

from typing import Any

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment, written
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.standing import CLOCK_TOLERANCE, Standing
from sim2real_ros.release.statements import Statement
from sim2real_ros.release.trust import RefusalError

BUNDLE, STATEMENT, RUNNING = "bundle", "statement", "running"


def check_clock(ledger: Ledger, now: Moment) -> None:
    """A clock that was set back would revive what has expired."""
    if (head := ledger.head()) and head.time > written(now + CLOCK_TOLERANCE):
        raise RefusalError(
            f"The clock is wrong: it is {written(now)}, and {ledger.path} goes to {head.time}. Set it."
        )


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
