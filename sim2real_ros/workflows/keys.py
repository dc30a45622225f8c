"""Makes a signing key, and adds it to a trust file."""

import datetime
from pathlib import Path

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import read_moment, utc_now
from sim2real_ros.release import trust_changes
from sim2real_ros.release.keys import ask_passphrase, create_key, public_half
from sim2real_ros.release.trust import KeyEntry, Role, Trust


def make_key(
    out: Path, person: str, role: Role, expires: str | None, trust: Path | None, site: str, locked: bool
) -> KeyEntry:
    """`site` is for a trust file that does not exist yet. A `locked` key has a passphrase."""
    expires = expires or f"{utc_now() + datetime.timedelta(days=365):%Y-%m-%d}"
    if read_moment(expires, "--expires") <= utc_now():
        raise InputError(f"--expires {expires} is past, so the key could sign nothing. Give a later day.")
    if not person.strip():
        raise InputError("--person is empty. Say whose key this is.")
    if trust and trust.exists():
        Trust(trust)
    elif trust and not site:
        raise InputError(f"{trust} does not exist. To create it, add --site NAME.")
    signer = create_key(out, ask_passphrase(out, True) if locked else None)
    entry = KeyEntry(key=public_half(signer), person=person, role=role, expires=expires)
    if trust:
        if not trust.exists():
            trust_changes.begin(trust, site)
        trust_changes.add(trust, "keys", msgspec.to_builtins(entry))
    return entry
