"""Verifies a bundle or a ledger, and moves a bundle with its evidence between sites."""

from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.times import Moment, utc_now
from sim2real_ros.policy.bundle import MAX_BYTES, SUFFIX, read_bundle
from sim2real_ros.release import export_archive
from sim2real_ros.release.history import latest_entries, status_of, what_ran
from sim2real_ros.release.ledger import Entry, Ledger
from sim2real_ros.release.records import Body, RobotHistory
from sim2real_ros.release.statements import SIM
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import RefusalError, Trust

_LISTED = 20


def verify(bundle: Path, trust: Trust, ledger: Path | None = None) -> ReleaseStatus:
    return status_of(read_bundle(bundle), trust, utc_now(), ledger)


def export(bundle: Path, trust: Trust, out: Path) -> ReleaseStatus:
    (status := verify(bundle, trust)).require(SIM)
    if out.suffix == SUFFIX:
        raise InputError(f"--out {out}: an export archive is not a bundle. Name it NAME.zip.")
    write_atomically(out, export_archive.pack(status))
    return status


def receive(archive: Path, trust: Trust, out: Path) -> ReleaseStatus:
    bundle, envelopes = export_archive.unpack(read_bytes(archive, MAX_BYTES), archive)
    (status := ReleaseStatus(bundle, envelopes, trust, utc_now())).require(SIM)
    if out.suffix != SUFFIX:
        raise InputError(f"--out {out}: a bundle's name ends in {SUFFIX}.")
    if not status.authentic:
        causes = "; ".join(dict.fromkeys(status.rejected.values())) or "it has no statement"
        raise RefusalError(f"No key that this site trusts vouches for {bundle.name}: {causes}.")
    export_archive.write_bundle(out, bundle)
    export_archive.install(status, out)
    return status


def history(
    path: Path, known_head: str | None, robot: str | None, at: Moment
) -> tuple[Entry | None, RobotHistory | None, list[tuple[Entry, Body]]]:
    """The head of a ledger that is intact, what ran on the robot at that time, and the latest entries."""
    with Ledger(path, create=False) as ledger:
        if fault := ledger.fault(known_head):
            raise RefusalError(f"{path} was edited: {fault}. Restore it from a backup.")
        return ledger.head(), what_ran(ledger, robot, at) if robot else None, latest_entries(ledger, _LISTED)
