"""sim2real keygen, revoke and require: the verbs that change a trust file"""

import argparse
import datetime
import json

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import read_moment, utc_now
from sim2real_ros.release import trust_changes
from sim2real_ros.release.keys import ask_passphrase, create_key, public_half
from sim2real_ros.release.revocation import revoke_bundle, revoke_key
from sim2real_ros.release.trust import ROLES, Trust
from sim2real_ros.report.release_wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, verb = parser.add_argument, parser.prog.rpartition(" ")[2]
    if verb == "keygen":
        add("--person", required=True, metavar="NAME", help="whose it is")
        add("--role", required=True, choices=ROLES)
        add("--out", required=True, type=options.path, metavar="KEY", help="the private key's file")
        add("--expires", metavar="DAY", help="default: in a year")
        add("--passphrase", action="store_true", help="ask for one, or take it from SIM2REAL_PASSPHRASE")
        add("--trust", type=options.path, metavar="YAML", help="add the key to this; otherwise it is printed")
        add("--site", metavar="NAME", help="for a trust file that does not exist yet")
        return
    options.add_trust(parser)
    if verb == "require":
        add("--robot", required=True, metavar="R", help="a robot file, or a shipped name")
        add("--suite", required=True, metavar="S", help="the suite that every bundle must pass, as it is now")
        return
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--bundle", metavar="BUNDLE", help="its file, or its SHA-256")
    what.add_argument("--key", metavar="HEX", help="the public key, as the trust file has it")
    add("--ledger", type=options.path, metavar="DB", help="one that knows the bundle's hash")


def _keygen(arguments: argparse.Namespace) -> None:
    expires = arguments.expires or f"{utc_now() + datetime.timedelta(days=365):%Y-%m-%d}"
    if read_moment(expires, "--expires") <= utc_now():
        raise InputError(f"--expires {expires} is past, so the key could sign nothing. Give a later day.")
    if not arguments.person.strip():
        raise InputError("--person is empty. Say whose key this is.")
    if arguments.trust and arguments.trust.exists():
        Trust(arguments.trust)
    elif arguments.trust and not arguments.site:
        raise InputError(f"{arguments.trust} does not exist. To begin it, add --site NAME.")
    signer = create_key(arguments.out, ask_passphrase(arguments.out, True) if arguments.passphrase else None)
    entry = {
        "key": public_half(signer),
        "person": arguments.person,
        "role": arguments.role,
        "expires": expires,
    }
    if arguments.trust is None:
        print(
            f"Wrote {arguments.out}. For `keys` in a trust file:\n  - {json.dumps(entry, ensure_ascii=False)}"
        )
        return
    if not arguments.trust.exists():
        trust_changes.begin(arguments.trust, arguments.site)
    trust_changes.add(arguments.trust, "keys", entry)
    print(f"Wrote {arguments.out}, and added its public half to {arguments.trust}.")


def _require(arguments: argparse.Namespace) -> None:
    # Imported here, as a robot revokes with no simulator's libraries loaded.
    from sim2real_ros.workflows.required_suites import require

    print(f"{arguments.trust} requires {require(arguments.trust, arguments.robot, arguments.suite)}.")


def _revoke(arguments: argparse.Namespace) -> None:
    revoke, text = (revoke_bundle, arguments.bundle) if arguments.key is None else (revoke_key, arguments.key)
    what, news = revoke(Trust(arguments.trust), text, arguments.ledger)
    done = f"Revoked {what}." if news else f"Nothing was added: {what} is revoked already."
    print(printable(f"{done} Copy {arguments.trust} to every robot of the site."))


def run(arguments: argparse.Namespace) -> int:
    {"keygen": _keygen, "require": _require, "revoke": _revoke}[arguments.verb](arguments)
    return 0
