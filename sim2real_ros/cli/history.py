"""sim2real history"""

import argparse
import json

from sim2real_ros.cli import options
from sim2real_ros.files.times import read_moment, utc_now
from sim2real_ros.release.history import what_ran
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.trust import RefusalError, checked_digest
from sim2real_ros.report.release_wording import history_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ledger", type=options.path, metavar="LEDGER", help="a robot's, or a coordinator's")
    parser.add_argument(
        "--robot", metavar="NAME", help="its namespace; without this, the ledger is only checked"
    )
    parser.add_argument("--at", metavar="TIME", help="ISO 8601, local if it has no zone (default: now)")
    parser.add_argument(
        "--head", metavar="HASH", help="a head that you noted down, which must be in the chain"
    )
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")


def run(arguments: argparse.Namespace) -> int:
    at = read_moment(arguments.at, "--at", local=True) if arguments.at else utc_now()
    with Ledger(arguments.ledger, create=False) as ledger:
        if fault := ledger.fault(arguments.head and checked_digest(arguments.head, "--head")):
            raise RefusalError(f"{ledger.path} was edited: {fault}. Restore it from a backup.")
        head = ledger.head()
        answer = {"entries": head.number if head else 0, "head": head and head.hash}
        lines = [f"The ledger is intact: {answer['entries']} entries, and its head is {answer['head']}."]
        if arguments.robot:
            answer |= what_ran(ledger, arguments.robot, at)
            lines = history_lines(answer) + lines
    print(json.dumps(answer) if arguments.json else "\n".join(lines))
    return 0
