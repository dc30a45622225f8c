"""Revoking a key or a bundle. What names neither is refused, as it would revoke nothing."""

from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.bundle import SUFFIX, read_bundle
from sim2real_ros.release import trust_changes
from sim2real_ros.release.history import knows_bundle
from sim2real_ros.release.ledger import Ledger, ledger_beside
from sim2real_ros.release.trust import Trust, checked_digest


def _is_a_bundle(digest: str, trust: Trust, ledger_file: Path | None) -> bool:
    if ledger_file or ledger_beside(trust.path).exists():
        with Ledger(ledger_file or ledger_beside(trust.path), create=False) as ledger:
            if knows_bundle(ledger, digest):
                return True
    nearby = (path for folder in (trust.path.parent, Path()) for path in folder.glob(f"*{SUFFIX}"))
    return digest in trust.revoked_bundles or any(e.is_file() and sha256_of(e) == digest for e in nearby)


def revoke_key(trust: Trust, text: str, ledger: Path | None) -> tuple[str, bool]:
    """What was revoked, and whether that is news."""
    key = checked_digest(text, "--key")
    holder = trust.holder_named(key)
    if holder is None and not trust.has_revoked(key):
        fix = "Copy the key from `keys` there."
        if _is_a_bundle(key, trust, ledger):
            fix = "It is a bundle's hash: use --bundle."
        raise InputError(f"--key {key[:12]} is no key of {trust.path}, so nothing was revoked. {fix}")
    if news := not trust.has_revoked(holder.key.keyid if holder else key):
        trust_changes.add(trust.path, "revoked_keys", key)
    return f"the key {key}" + f" of {holder}" * bool(holder), news


def revoke_bundle(trust: Trust, text: str, ledger: Path | None) -> tuple[str, bool]:
    if (path := Path(text).expanduser()).suffix == SUFFIX or path.is_file():
        digest = read_bundle(path).sha256
    else:
        digest = checked_digest(text, "--bundle is no file, and as a hash it")
        if not _is_a_bundle(digest, trust, ledger):
            fix = "Give the bundle's file or a --ledger that knows it, or add it to `revoked_bundles`."
            fix = "It is a key: use --key." if trust.holder_named(digest) else fix
            raise InputError(f"--bundle {digest[:12]} is no known bundle, so nothing was revoked. {fix}")
    if news := digest not in trust.revoked_bundles:
        trust_changes.add(trust.path, "revoked_bundles", digest)
    return f"the bundle {digest}", news
