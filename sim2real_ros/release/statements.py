"""Results and approvals as in-toto statements about a bundle, kept in a folder beside it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from securesystemslib.signer import Signer

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_atomically
from sim2real_ros.files.times import Moment
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.policy.settings import OperatingLimits
from sim2real_ros.release.envelopes import check_signature, parse_envelope, sign_payload
from sim2real_ros.release.minimums import Exercised
from sim2real_ros.release.trust import OWNERS, TESTER, KeyEntry, Keyholder, RefusalError, Role, Trust

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
SIM, HIL, SHADOW, CANARY, ROLLOUT = STAGES = ("sim", "hil", "shadow", "canary", "rollout")
MAX_STATEMENTS = 5000
MAX_BYTES = 2**20


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """A summary, fit to leave the site: it names no scenario, world or path."""

    stage: str
    site: str
    signed: Moment
    ran: Moment
    verdict: str
    robot: str
    bench: bool
    emulated: bool
    simulated: bool
    suite: str | None
    suite_sha256: str | None
    simulator: str | None
    result_sha256: str
    metrics: dict[str, float]
    # None in a statement of the first release, which no minimum applies to.
    exercised: Exercised | None = None
    # Of its rollbacks and falls.
    triggers: list[str] = []
    # Of the simulated robot, where the run knew it.
    twin_sha256: str | None = None
    # What a passed evaluation's margins showed.
    operating_limits: OperatingLimits = OperatingLimits()


class Approval(msgspec.Struct, frozen=True, kw_only=True):
    stage: str
    site: str
    signed: Moment
    # The digests of the results that the approver saw, the failed ones too.
    evidence: list[str]


# A summary is a claim with its digest and its signer. msgspec puts these before the claim's own fields.
class ResultSummary(Result, frozen=True, tag_field="kind", tag="result"):
    digest: str
    person: str
    role: Role
    key: str


class ApprovalSummary(Approval, frozen=True, tag_field="kind", tag="approval"):
    digest: str
    person: str
    role: Role
    key: str


class _Subject(msgspec.Struct):
    name: str
    digest: dict[str, str]


class _InToto(msgspec.Struct, rename={"format": "_type", "predicate_type": "predicateType"}):
    format: str
    subject: tuple[_Subject]
    predicate_type: str
    predicate: msgspec.Raw


Claim = Result | Approval
Summary = ResultSummary | ApprovalSummary
_PREDICATES: dict[str, type[Claim]] = {
    "urn:sim2real_ros:result:1": Result,
    "urn:sim2real_ros:approval:1": Approval,
}
SIGNING_ROLES: dict[type[Claim], tuple[str, ...]] = {Result: (*OWNERS, TESTER), Approval: OWNERS}


def is_failure(claim: Claim) -> bool:
    return isinstance(claim, Result) and claim.verdict == FAIL


class Statement(NamedTuple):
    """One whose signature has been verified."""

    digest: str
    bundle: str
    claim: Claim
    signer: Keyholder
    envelope: str

    @property
    def file_name(self) -> str:
        kind = "failure" if is_failure(self.claim) else type(self.claim).__name__.lower()
        return f"{self.claim.stage}-{kind}-{self.digest[:12]}-{self.signer.key.keyid[:8]}.json"

    def summary(self) -> Summary:
        kind, who = ResultSummary if isinstance(self.claim, Result) else ApprovalSummary, self.signer.entry
        return kind(self.digest, who.person, who.role, who.key, **msgspec.structs.asdict(self.claim))


def signed(claim: Claim, bundle: Bundle, signer: Signer) -> str:
    subject = _Subject(bundle.contract.name, {"sha256": bundle.sha256})
    kind = next(name for name, each in _PREDICATES.items() if isinstance(claim, each))
    statement = _InToto(STATEMENT_TYPE, (subject,), kind, msgspec.Raw(msgspec.json.encode(claim)))
    return sign_payload(msgspec.json.encode(statement), PAYLOAD_TYPE, signer)


def verified(text: str, trust: Trust, now: Moment | None, former: Iterable[KeyEntry] = ()) -> Statement:
    """`former` are keys that the trust file once had."""
    envelope = parse_envelope(text, PAYLOAD_TYPE)
    try:
        statement = msgspec.json.decode(envelope.payload, type=_InToto)
        claim: Claim = msgspec.json.decode(statement.predicate, type=_PREDICATES[statement.predicate_type])
        bundle = statement.subject[0].digest["sha256"]
    except (msgspec.DecodeError, KeyError, ValueError, RecursionError) as error:
        raise RefusalError("it is no statement that this release knows") from error
    if claim.stage not in STAGES or not (claim.signed.tzinfo and getattr(claim, "ran", claim.signed).tzinfo):
        raise RefusalError("it names no stage, or a time without its zone")
    # Taking a key's authority away must not give any back to a bundle.
    keyid = next(iter(envelope.signatures))
    holder = trust.former_holder(keyid, former) if is_failure(claim) else None
    signer = check_signature(envelope, holder or trust.holder(keyid, now, SIGNING_ROLES[type(claim)]))
    return Statement(hashlib.sha256(envelope.payload).hexdigest(), bundle, claim, signer, text)


def evidence_folder(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.evidence")


def envelopes_beside(bundle: Path) -> dict[str, str]:
    """By file name. One that cannot be read is empty, and counts as no envelope."""
    paths, found = sorted(evidence_folder(bundle).glob("[!.]*.json")), {}
    if len(paths) > MAX_STATEMENTS:
        raise InputError(f"{evidence_folder(bundle)} has over {MAX_STATEMENTS} files. Remove outdated ones.")
    for path in paths:
        try:
            found[path.name] = read_text(path, MAX_BYTES)
        except InputError:
            found[path.name] = ""
    return found


def keep_beside(bundle: Path, statement: Statement) -> None:
    write_atomically(evidence_folder(bundle) / statement.file_name, statement.envelope)
