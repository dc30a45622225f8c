"""The trust file: whose keys a site accepts, what it has revoked, and what it requires."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, get_args

from securesystemslib.signer import SSlibKey

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Positive, Section, doc
from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.release.keys import public_key
from sim2real_ros.release.minimums import Minimums

Role = Literal["ml_owner", "operations_owner", "tester", "coordinator"]
ML_OWNER, OPERATIONS_OWNER, TESTER, COORDINATOR = ROLES = get_args(Role)
OWNERS = (ML_OWNER, OPERATIONS_OWNER)


class RefusalError(InputError):
    """The input is valid, but the rules do not allow it."""

    status = 1


class KeyEntry(Section, frozen=True, kw_only=True):
    key: Annotated[str, doc("The public half of an Ed25519 key, as 64 hexadecimal digits.")]
    person: Annotated[str, doc("Whose it is. Give all of a person's keys the same name.")]
    role: Annotated[Role, doc("Owners approve, owners and testers sign results, a coordinator rolls out.")]
    expires: Annotated[str, doc("A day or a time, in UTC. From then on the key promotes nothing.")]


class RequiredSuite(Section, frozen=True, kw_only=True):
    name: Annotated[str, doc("The suite's own.")]
    sha256: Annotated[str, doc("Of its present content. `sim2real require` writes it.")]
    file: Annotated[str | None, doc("If it exists, signing checks that it still has this hash.")] = None


class TrustFile(Section, frozen=True, kw_only=True):
    """What one site accepts. Each of its robots has a copy."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    site: Annotated[str, doc("Approvals and sim results count only where they name this.")]
    keys: list[KeyEntry] = []
    required_suites: list[RequiredSuite] = []
    revoked_keys: Annotated[list[str], doc("Public keys, whose passes and approvals no longer count.")] = []
    revoked_bundles: Annotated[list[str], doc("Their SHA-256. No robot runs one, or returns to one.")] = []
    drifted_suites: Annotated[list[str], doc("Hashes of suites that `sim2real drift` marked as stale.")] = []
    accept_emulated_hil: Annotated[
        bool, doc("Whether HIL counts with an emulated device, or with one computer on both sides.")
    ] = False
    accept_simulated_floor: Annotated[bool, doc("Whether simulated shadow and canary runs count.")] = False
    accept_perturbations: Annotated[
        list[str], doc("Those of load, motors and traction that a simulated stage may have had.")
    ] = []
    evidence_days: Annotated[Positive, doc("How old a result or an approval may be.")] = 90.0
    minimums: Annotated[Minimums, doc("By stage, what a pass must have exercised to count.")] = Minimums()


class Keyholder(NamedTuple):
    entry: KeyEntry
    key: SSlibKey
    expires: Moment

    @property
    def person(self) -> str:
        """The same however it is spelled out."""
        return "".join(unicodedata.normalize("NFKC", self.entry.person).casefold().split())

    def __str__(self) -> str:
        return f"{self.entry.person} ({self.entry.role})"


def checked_digest(text: str, where: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", digest := text.strip().removeprefix("sha256:")):
        raise InputError(f"{where} is `{text[:80]}`. Write all 64 hexadecimal digits.")
    return digest.lower()


class Trust:
    def __init__(self, path: Path) -> None:
        settings = schema.load(path, TrustFile)
        self.path, self.settings, self.site = path, settings, settings.site
        self._holders: dict[str, Keyholder] = {}
        for index, entry in enumerate(settings.keys):
            where = f"{path}: `keys[{index}]"
            key = public_key(checked_digest(entry.key, f"{where}.key`"))
            if key.keyid in self._holders:
                raise InputError(f"{where}` repeats a key. A key has one person and one role: remove it.")
            self._holders[key.keyid] = Keyholder(entry, key, read_moment(entry.expires, f"{where}.expires`"))
        revoked = [checked_digest(each, f"{path}: a key in `revoked_keys`") for each in settings.revoked_keys]
        self._revoked_keys = {*revoked, *(public_key(each).keyid for each in revoked)}
        self.revoked_bundles = {
            checked_digest(e, f"{path}: one of `revoked_bundles`") for e in settings.revoked_bundles
        }
        self.suites = {
            each.name: checked_digest(each.sha256, f"{path}: the `sha256` of the suite {each.name}")
            for each in settings.required_suites
        }
        if len(self.suites) < len(settings.required_suites):
            raise InputError(f"{path}: `required_suites` names a suite twice. Keep the present one.")

    def holder(self, keyid: str, now: Moment | None, roles: tuple[str, ...]) -> Keyholder:
        """With no `now`, expiry is left aside."""
        holder = self._holders.get(keyid)
        if keyid in self._revoked_keys:
            raise RefusalError(f"the key of {holder or keyid[:12]} is revoked")
        if holder is None:
            raise RefusalError(f"the key {keyid[:12]} is unknown to {self.path.name}")
        if now and now >= holder.expires:
            raise RefusalError(f"the key of {holder} expired on {holder.expires:%Y-%m-%d}")
        if holder.entry.role not in roles:
            raise RefusalError(f"the key of {holder} has not the role {' or '.join(roles)}")
        return holder

    def former_holder(self, keyid: str, former: Iterable[KeyEntry]) -> Keyholder | None:
        """Also if it has been revoked or removed since."""
        keys = ((entry, public_key(checked_digest(entry.key, "A key in the ledger"))) for entry in former)
        gone = (Keyholder(e, key, read_moment(e.expires, "")) for e, key in keys if key.keyid == keyid)
        return self._holders.get(keyid) or next(gone, None)

    def key_faults(self, keyid: str, now: Moment, roles: tuple[str, ...]) -> list[str]:
        try:
            self.holder(keyid, now, roles)
        except RefusalError as error:
            return [f"This key cannot sign that: {error}."]
        return []

    def holder_named(self, key: str) -> Keyholder | None:
        """By its public half, or by its id."""
        return self._holders.get(key) or self._holders.get(public_key(key).keyid)

    def has_revoked(self, key: str) -> bool:
        return key in self._revoked_keys

    def person_of(self, keyid: str) -> str | None:
        return self._holders[keyid].person if keyid in self._holders else None
