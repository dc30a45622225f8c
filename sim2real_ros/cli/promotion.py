"""sim2real bundle, promote and approve"""

import argparse
from pathlib import Path

from sim2real_ros.cli import options
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT
from sim2real_ros.report.release_wording import standing_lines
from sim2real_ros.workflows import promote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, verb = parser.add_argument, parser.prog.rpartition(" ")[2]
    if verb == "bundle":
        add("--robot", required=True, metavar="R", help="the robot that it is for")
        add("--policy", required=True, metavar="P", help="a contract, or a shipped name")
        add(
            "--lineage",
            type=Path,
            metavar="YAML",
            help="default: lineage.yaml beside the contract, if it is there",
        )
        add("--out", required=True, type=options.path, metavar="BUNDLE", help="a file that ends in .s2r")
        return
    add("bundle", type=options.path, metavar="BUNDLE")
    if verb == "promote":
        add(
            "runs",
            nargs="+",
            type=options.path,
            metavar="RUN",
            help="folders of eval, hil, shadow or canary, or of any run that failed",
        )
    else:
        add("--stage", required=True, choices=(HIL, CANARY, ROLLOUT), help="in which it may have authority")
    options.add_trust(parser)
    add("--key", required=True, type=options.path, metavar="KEY", help="your private key")
    add("--ledger", type=options.path, metavar="DB", help="default: ledger.db beside the trust file")


def run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "bundle":
        bundle = promote.make_bundle(arguments.robot, arguments.policy, arguments.out, arguments.lineage)
        print(f"{bundle.path}\nsha256:{bundle.sha256}")
        return 0
    common = arguments.trust, arguments.key, arguments.ledger
    if arguments.verb == "promote":
        standing, signed = promote.promote(arguments.bundle, arguments.runs, *common)
    else:
        standing, signed = promote.approve(arguments.bundle, arguments.stage, *common)
    seen = f"Signed, having seen {len(standing.failures)} failed run{'s' * (len(standing.failures) > 1)}."
    approves_failures = arguments.verb == "approve" and standing.failures
    news = (
        seen if approves_failures else "Signed." if signed else "That was signed before. Nothing was added."
    )
    print(news, *standing_lines(standing), sep="\n")
    return 0
