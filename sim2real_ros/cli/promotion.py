"""sim2real bundle, promote and approve"""

import argparse
from functools import partial
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT
from sim2real_ros.report.release_wording import status_lines
from sim2real_ros.workflows import promote


def add_bundle(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("--policy", required=True, metavar="P", help="a contract, or a shipped name")
    add("--lineage", type=Path, metavar="YAML", help="default: lineage.yaml beside the contract, if any")
    add("--out", required=True, type=options.path, metavar="BUNDLE", help="a file that ends in .s2r")


def run_bundle(arguments: argparse.Namespace) -> int:
    bundle = promote.make_bundle(arguments.robot, arguments.policy, arguments.out, arguments.lineage)
    print(f"{bundle.path}\nsha256:{bundle.sha256}")
    return 0


def _add_signing(parser: argparse.ArgumentParser) -> None:
    add_path = partial(parser.add_argument, type=options.path)
    add_path("bundle", metavar="BUNDLE")
    options.add_trust(parser)
    add_path("--key", required=True, metavar="KEY", help="your private key")
    add_path("--ledger", metavar="DB", help="default: ledger.db beside the trust file")


def add_promote(parser: argparse.ArgumentParser) -> None:
    _add_signing(parser)
    meaning = "folders of eval, hil, shadow or canary, or of any run that failed"
    parser.add_argument("runs", nargs="+", type=options.path, metavar="RUN", help=meaning)


def run_promote(arguments: argparse.Namespace) -> int:
    files = arguments.trust, arguments.key, arguments.ledger
    status, signed = promote.promote(arguments.bundle, arguments.runs, *files)
    print("Signed." if signed else "That was signed before. Nothing was added.")
    print(*status_lines(status), sep="\n")
    return 0


def add_approve(parser: argparse.ArgumentParser) -> None:
    _add_signing(parser)
    parser.add_argument("--stage", required=True, choices=(HIL, CANARY, ROLLOUT), help="where it may drive")


def run_approve(arguments: argparse.Namespace) -> int:
    files = arguments.trust, arguments.key, arguments.ledger
    status = promote.approve(arguments.bundle, arguments.stage, *files)
    failed = len(status.failures)
    print(f"Signed, having seen {failed} failed run{'s' * (failed > 1)}." if failed else "Signed.")
    print(*status_lines(status), sep="\n")
    return 0
