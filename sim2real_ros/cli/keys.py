"""sim2real keygen, revoke and require: the verbs that change a trust file"""

import argparse
import json

from sim2real_ros.cli import options
from sim2real_ros.metrics.records import plain
from sim2real_ros.release.revocation import revoke_bundle, revoke_key
from sim2real_ros.release.trust import ROLES, Trust
from sim2real_ros.report.release_wording import printable
from sim2real_ros.workflows.keys import make_key


def add_keygen(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--person", required=True, metavar="NAME", help="whose it is")
    add("--role", required=True, choices=ROLES)
    add("--out", required=True, type=options.path, metavar="KEY", help="the private key's file")
    add("--expires", metavar="DAY", help="default: in a year")
    add("--passphrase", action="store_true", help="ask for one, or take it from SIM2REAL_PASSPHRASE")
    add("--trust", type=options.path, metavar="YAML", help="add the key to this; otherwise it is printed")
    add("--site", metavar="NAME", help="for a trust file that does not exist yet")


def run_keygen(arguments: argparse.Namespace) -> int:
    out, trust, holder = arguments.out, arguments.trust, (arguments.person, arguments.role, arguments.expires)
    entry = make_key(out, *holder, trust, arguments.site, arguments.passphrase)
    if trust:
        print(f"Wrote {out}, and added its public key to {trust}.")
    else:
        print(f"Wrote {out}. For `keys` in a trust file:\n  - {json.dumps(plain(entry), ensure_ascii=False)}")
    return 0


def add_require(parser: argparse.ArgumentParser) -> None:
    options.add_trust(parser)
    options.add_robot(parser)
    parser.add_argument("--suite", required=True, metavar="S", help="every bundle must pass it, as it is now")


def run_require(arguments: argparse.Namespace) -> int:
    # Imported here, as a robot revokes with no simulator's libraries loaded.
    from sim2real_ros.workflows.required_suites import require

    print(f"{arguments.trust} requires {require(arguments.trust, arguments.robot, arguments.suite)}.")
    return 0


def add_revoke(parser: argparse.ArgumentParser) -> None:
    options.add_trust(parser)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--bundle", metavar="BUNDLE", help="its file, or its SHA-256")
    what.add_argument("--key", metavar="HEX", help="the public key, as the trust file has it")
    parser.add_argument("--ledger", type=options.path, metavar="DB", help="one that knows the bundle's hash")


def run_revoke(arguments: argparse.Namespace) -> int:
    revoke, text = (revoke_bundle, arguments.bundle) if arguments.key is None else (revoke_key, arguments.key)
    what, news = revoke(Trust(arguments.trust), text, arguments.ledger)
    done = f"Revoked {what}." if news else f"Nothing was added: {what} is revoked already."
    print(printable(f"{done} Copy {arguments.trust} to every robot of the site."))
    return 0
