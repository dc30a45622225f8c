"""sim2real verify, export, receive and history"""

import argparse
import json
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.files.times import read_moment, utc_now
from sim2real_ros.metrics.records import plain
from sim2real_ros.policy.operating_limits import tightest
from sim2real_ros.release.statements import CANARY, STAGES
from sim2real_ros.release.trust import Trust, checked_digest
from sim2real_ros.report.release_wording import (
    entry_line,
    history_lines,
    printable,
    statement_line,
    status_lines,
)
from sim2real_ros.workflows import verify
from sim2real_ros.workflows.project.layout import LEDGER


def add_verify(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=options.path, metavar="BUNDLE")
    options.add_trust(parser)
    add("--stage", choices=STAGES, default=CANARY, help="exit with 0 if it may enter this (default: canary)")
    add("--json", action="store_true", help="print the release status as JSON")
    add("--ledger", type=options.path, metavar="DB", help="read failures from this one too")


def run_verify(arguments: argparse.Namespace) -> int:
    status = verify.verify(arguments.file, Trust(arguments.trust), arguments.ledger)
    answer = {
        "sha256": status.bundle.sha256,
        "revoked": status.revoked,
        "suspended": any(map(status.is_suspended, STAGES)),
        "lacks": {stage: status.missing(stage) for stage in STAGES},
        "operating_limits": tightest(status.operating_limits, status.bundle.contract.operating_limits),
        "rejected": status.rejected,
        "statements": [each.summary() for each in status.counted()],
    }
    print(json.dumps(plain(answer)) if arguments.json else "\n".join(status_lines(status)))
    return int(status.revoked or bool(status.missing(arguments.stage)))


def add_export(parser: argparse.ArgumentParser, source: str = "BUNDLE", out: str = "ARCHIVE") -> None:
    parser.add_argument("file", type=options.path, metavar=source)
    options.add_trust(parser)
    parser.add_argument("--out", required=True, type=options.path, metavar=out)


def run_export(arguments: argparse.Namespace) -> int:
    status = verify.export(arguments.file, Trust(arguments.trust), arguments.out)
    lines = [
        f"This leaves the site, in {arguments.out}:",
        f"The bundle {status.bundle.name}, with",
        *(f"  {name}, {len(data)} bytes" for name, data in status.bundle.files.items()),
        f"  the robot's settings: {', '.join(status.bundle.robot)}",
        f"  its lineage: {json.dumps(status.bundle.lineage, ensure_ascii=False)}",
        "Signed statements. A result has its verdict, metrics, what it exercised, and its site and suite:",
        *(f"  {statement_line(each.summary())}" for each in status.authentic),
    ]
    print(*map(printable, lines), sep="\n")
    return 0


def add_receive(parser: argparse.ArgumentParser) -> None:
    add_export(parser, "ARCHIVE", "BUNDLE")


def run_receive(arguments: argparse.Namespace) -> int:
    status = verify.receive(arguments.file, Trust(arguments.trust), arguments.out)
    print(f"Wrote {arguments.out}.", *status_lines(status), sep="\n")
    return 0


def add_history(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    meaning = f"a robot's, or a coordinator's (default: {LEDGER})"
    add("ledger", nargs="?", default=LEDGER, type=options.path, metavar="LEDGER", help=meaning)
    add("--robot", metavar="NAME", help="its namespace; without this, the latest entries are shown")
    add("--at", metavar="TIME", help="ISO 8601, local if it has no zone (default: now)")
    add("--head", metavar="HASH", help="a head that you noted down, which must be in the chain")
    add("--json", action="store_true", help="print the answer as JSON")


def run_history(arguments: argparse.Namespace) -> int:
    if arguments.words == ["history"] and not any(Path().glob(f"{LEDGER}*")):
        print(f"This folder has no {LEDGER} yet. The first signed result begins it.")
        return 0
    at = read_moment(arguments.at, "--at", local=True) if arguments.at else utc_now()
    known_head = arguments.head and checked_digest(arguments.head, "--head")
    head, ran, latest = verify.history(arguments.ledger, known_head, arguments.robot, at)
    answer = {"entries": head.number if head else 0, "head": head and head.hash} | (plain(ran) or {})
    lines = history_lines(ran) if ran else [entry_line(*each) for each in latest]
    lines.append(f"The ledger is intact: {answer['entries']} entries, and its head is {answer['head']}.")
    print(json.dumps(answer) if arguments.json else "\n".join(lines))
    return 0
