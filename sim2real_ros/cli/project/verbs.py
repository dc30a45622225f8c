"""sim2real init, release, releases and compare"""

import argparse
from dataclasses import fields
from functools import partial
from pathlib import Path

from rich.table import Table
from rich.text import Text

from sim2real_ros.cli import options
from sim2real_ros.cli.project.next_command import print_next, shown
from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.verdict import EXIT_STATUS, PASS
from sim2real_ros.release.statements import ROLLOUT, STAGES
from sim2real_ros.release.trust import Trust
from sim2real_ros.report import comparison_wording
from sim2real_ros.report.release_wording import printable
from sim2real_ros.report.terminal import console, print_verdict
from sim2real_ros.sim import engines
from sim2real_ros.workflows.project.compare import compare
from sim2real_ros.workflows.project.init import init
from sim2real_ros.workflows.project.layout import TESTER_KEY
from sim2real_ros.workflows.project.release import Release, Releaser
from sim2real_ros.workflows.project.standing import Standing, releases_of


def add_init(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder",
        type=options.path,
        metavar="DIR",
        help="gets robot.yaml, policy.yaml, suite.yaml, trust.yaml",
    )
    add("--robot", metavar="R", help="a robot file, or a shipped name (default: the folder's, or balancer)")
    add("--policy", metavar="P", help="a contract, a bundle or a shipped name (default: the folder's)")
    add("--site", metavar="NAME", help="for the trust file (default: the folder's name)")
    add("--simulated", action="store_true", help="for practice: simulated HIL, shadow and canary runs count")


def run_init(arguments: argparse.Namespace) -> int:
    written = init(arguments.folder, arguments.robot, arguments.policy, arguments.site, arguments.simulated)
    print(
        f"Wrote {', '.join(written)} to {arguments.folder}."
        if written
        else "The project is complete already."
    )
    return 0


def add_release(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_robot(parser)
    add(
        "--policy",
        required=True,
        metavar="P",
        help="a contract, which gets a bundle in releases/, or a bundle",
    )
    options.add_trust(parser)
    add("--key", type=options.path, help=f"signs the results (default: {TESTER_KEY} beside the trust file)")
    add("--incumbent", metavar="P", help="default: the last bundle that is approved for rollout")
    add("--engine", choices=engines.names(), help="default: gazebo, if it is installed")
    add(
        "--scenario",
        metavar="S",
        help="for simulated stages (default: the robot file's, or the suite's first)",
    )
    options.add_whole(
        parser, "--workers", 1, 1024, None, "processes for the suite (default: one for each core)"
    )
    add("--again", action="store_true", help="repeat a stage that failed, or whose pass was refused")


def run_release(arguments: argparse.Namespace) -> int:
    request = Release(**{each.name: getattr(arguments, each.name) for each in fields(Release)})
    releaser = Releaser(request, partial(print, flush=True))
    print(printable(f"{releaser.bundle.name} is {shown(releaser.bundle.path)}."), flush=True)
    halt = releaser.advance()
    if halt.verdict == PASS:
        print(halt.why, flush=True)
    else:
        print_verdict(halt.verdict, releaser.bundle.name, [halt.why])
    again = [word for word in arguments.words if word != "--again"]
    print_next(*halt.commands, *[again] * halt.goes_on)
    return EXIT_STATUS[halt.verdict]


def add_releases(parser: argparse.ArgumentParser) -> None:
    options.add_trust(parser)
    parser.add_argument("--json", action="store_true", help="print them as JSON")


def _row(each: Standing) -> list[str]:
    results = [e for e in each.statements if hasattr(e, "verdict")]
    passed = {e.stage for e in results if e.verdict == PASS}
    evidence = [stage for stage in STAGES if stage in passed]
    evidence += [f"{e.stage} FAILED" for e in results if e.verdict != PASS]
    stage = "REVOKED" if each.revoked else f"{each.stage}{', SUSPENDED' * each.suspended}"
    return [each.name, each.sha256[:12], each.robot or "", stage, ", ".join(evidence) or "none"]


def run_releases(arguments: argparse.Namespace) -> int:
    found = releases_of(Trust(arguments.trust))
    if arguments.json:
        print(to_json(found))
        return 0
    table = Table("policy", "bundle", "robot", "may enter", "signed results", box=None, pad_edge=False)
    for each in found.bundles:
        table.add_row(*(Text(printable(cell)) for cell in _row(each)))
    console().print(table if found.bundles else printable(f"{found.site} has no bundle yet."))
    for each in found.bundles:
        facts = [f"For {each.next_stage} it lacks {lack}." for lack in each.lacks]
        facts += [f"It runs on {', '.join(each.running_on)}."] * bool(each.running_on)
        facts += [f"Its file is {shown(Path(each.file))}."] if each.file else []
        print(
            *map(printable, ["", f"{each.name} ({each.sha256[:12]})", *(f"  {e}" for e in facts)]), sep="\n"
        )
    for why in found.unreadable.values():
        print(printable(f"Left out: {why}"))
    pending = [each.file for each in found.bundles if each.file and each.stage not in (None, ROLLOUT)]
    print_next(["release", *(["--policy", pending[0]] if pending else []), "--trust", arguments.trust])
    return 0


def add_compare(parser: argparse.ArgumentParser) -> None:
    for name in ("first", "second"):
        parser.add_argument(
            name, type=options.path, metavar="RUN", help="the folder of an eval, or of a stage"
        )
    parser.add_argument("--out", type=options.path, metavar="DIR", help="gets result.json and report.html")


def run_compare(arguments: argparse.Namespace) -> int:
    comparison, terminal = compare((arguments.first, arguments.second), arguments.out), console()
    for label, side in (("First: ", comparison.first), ("Second:", comparison.second)):
        terminal.print(printable(f"{label} {side.policy} in {side.stage}, {side.verdict}"))
    terminal.print(comparison_wording.table(comparison.groups[0], bool(comparison.pairs)))
    terminal.print(*map(printable, [comparison_wording.summary(comparison), *comparison.notes]), sep="\n")
    if arguments.out:
        terminal.print(f"Report: {arguments.out / 'report.html'}")
    if regressed := comparison.groups[0].only_first:
        print_next(["replay", arguments.second, regressed[0], "--out", "out/replay"])
    else:
        print_next(["release"])
    return 0
