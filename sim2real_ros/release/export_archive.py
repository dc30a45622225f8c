"""A bundle with its signed statements in one file: all that goes to a robot, or leaves the site."""

import re
from pathlib import Path

from sim2real_ros.files.archives import archive_of, files_in
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import sha256_of, write_atomically
from sim2real_ros.policy.bundle import MAX_BYTES, Bundle
from sim2real_ros.release.statements import keep_beside
from sim2real_ros.release.status import ReleaseStatus

_BUNDLE = "bundle.s2r"
_STATEMENT = re.compile(r"evidence/[\w-]+\.json", re.ASCII)


def pack(status: ReleaseStatus) -> bytes:
    """Only what verifies goes in, whatever else lies in the bundle's folder."""
    statements = {f"evidence/{each.file_name}": each.envelope.encode() for each in status.authentic}
    return archive_of({_BUNDLE: status.bundle.data} | statements)


def unpack(archive: bytes, source: Path) -> tuple[Bundle, dict[str, str]]:
    files = files_in(archive, str(source), MAX_BYTES)
    strays = [name for name in files if name != _BUNDLE and not _STATEMENT.fullmatch(name)]
    if strays or _BUNDLE not in files:
        found = strays[0] if strays else "no bundle"
        raise InputError(f"{source} holds {found}. Give a file of `sim2real export`.")
    bundle = Bundle(files.pop(_BUNDLE), source / _BUNDLE)
    return bundle, {name.partition("/")[2]: data.decode(errors="replace") for name, data in files.items()}


def write_bundle(path: Path, bundle: Bundle) -> None:
    if path.exists() and (not path.is_file() or sha256_of(path) != bundle.sha256):
        raise InputError(f"{path} holds something else, and a bundle is never replaced. Name another file.")
    write_atomically(path, bundle.data)


def install(status: ReleaseStatus, path: Path) -> None:
    """The bundle comes last and in one step, so wherever it is found its evidence is there too."""
    for statement in status.authentic:
        keep_beside(path, statement)
    write_atomically(path, status.bundle.data)
