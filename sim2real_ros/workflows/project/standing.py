"""Where each of a site's bundles stands."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import utc_now
from sim2real_ros.policy.bundle import SUFFIX, Bundle, read_bundle
from sim2real_ros.release.history import status_of
from sim2real_ros.release.ledger import Ledger, ledger_beside
from sim2real_ros.release.records import BundleSeen, Running, StatementSeen
from sim2real_ros.release.statements import ROLLOUT, STAGES, Summary
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import Trust
from sim2real_ros.workflows.project.layout import RELEASES


class Standing(Struct, kw_only=True):
    name: str
    robot: str | None
    sha256: str
    # None if only the ledger knows it.
    file: str | None
    # The last stage that it may enter. None if it is revoked.
    stage: str | None
    revoked: bool
    suspended: bool
    # The stage after that, and what it lacks for it.
    next_stage: str | None
    lacks: list[str]
    statements: list[Summary]
    running_on: list[str]


class Releases(Struct):
    site: str
    # The last that the ledger has seen comes first.
    bundles: list[Standing]
    # By file, why it is no bundle.
    unreadable: dict[str, str]


class _Remembered(Bundle):
    """What a ledger knows of a bundle whose file is elsewhere: enough to judge its statements."""

    def __init__(self, sha256: str, seen: BundleSeen) -> None:
        self.sha256, self.robot, self.lineage = sha256, {"name": seen.robot}, seen.lineage


def _standing(status: ReleaseStatus, name: str, file: Path | None, running_on: list[str]) -> Standing:
    stage = None if status.revoked else [each for each in STAGES if not status.missing(each)][-1]
    following = None if stage in (None, ROLLOUT) else STAGES[STAGES.index(str(stage)) + 1]
    return Standing(
        name=name,
        robot=status.bundle.robot.get("name"),
        sha256=status.bundle.sha256,
        file=str(file) if file else None,
        stage=stage,
        revoked=status.revoked,
        suspended=any(map(status.is_suspended, STAGES)),
        next_stage=following,
        lacks=status.missing(following) if following else [],
        statements=sorted((each.summary() for each in status.counted()), key=lambda each: each.signed),
        running_on=running_on,
    )


def _remembered(trust: Trust, running: dict[str | None, list[str]]) -> Iterator[Standing]:
    """It fills `running` first: by bundle, the robots that were last known to run it."""
    with Ledger(ledger_beside(trust.path), create=False) as ledger:
        for robot, body in {entry.subject: body for entry, body in ledger.entries(Running)}.items():
            running[body.bundle].append(robot)
        for entry, seen in reversed(ledger.entries(BundleSeen)):
            envelopes = {e.file: e.envelope for _, e in ledger.entries(StatementSeen, entry.subject)}
            bundle = _Remembered(entry.subject, seen)
            status = status_of(bundle, trust, utc_now(), envelopes=envelopes)
            yield _standing(status, seen.name, None, running[entry.subject])


def releases_of(trust: Trust) -> Releases:
    """Those in its ledger, and the files beside the trust file and in `releases/`."""
    running: dict[str | None, list[str]] = defaultdict(list)
    known = {e.sha256: e for e in _remembered(trust, running)} if ledger_beside(trust.path).is_file() else {}
    folders, unreadable = (trust.path.parent, trust.path.parent / RELEASES), {}
    for path in (each for folder in folders for each in sorted(folder.glob(f"*{SUFFIX}"))):
        try:
            status = status_of(bundle := read_bundle(path), trust, utc_now())
        except InputError as error:
            unreadable[str(path)] = str(error)
            continue
        found, other = (
            _standing(status, bundle.contract.name, path, running[bundle.sha256]),
            known.get(bundle.sha256),
        )
        # A copy without its evidence must not hide how far the bundle has come.
        if other is None or len(found.statements) >= len(other.statements):
            known[bundle.sha256] = found
    return Releases(trust.site, list(known.values()), unreadable)
