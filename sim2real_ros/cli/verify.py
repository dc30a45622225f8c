"""sim2real verify, export and receive"""

import argparse
import json

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.times import utc_now
from sim2real_ros.policy.bundle import MAX_BYTES, SUFFIX, read_bundle
from sim2real_ros.release import export_archive
from sim2real_ros.release.history import standing_of
from sim2real_ros.release.statements import CANARY, STAGES
from sim2real_ros.release.status import Standing
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.report.release_wording import printable, standing_lines, statement_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, verb = parser.add_argument, parser.prog.rpartition(" ")[2]
    add("file", type=options.path, metavar="PARCEL" if verb == "receive" else "BUNDLE")
    options.add_trust(parser)
    if verb == "verify":
        add(
            "--stage",
            choices=STAGES,
            default=CANARY,
            help="exit with 0 if it may enter this (default: canary)",
        )
        add("--json", action="store_true", help="print the standing as JSON")
        add("--ledger", type=options.path, metavar="DB", help="read failures from this one too")
    else:
        add("--out", required=True, type=options.path, metavar="BUNDLE" if verb == "receive" else "PARCEL")


def _verify(standing: Standing, arguments: argparse.Namespace) -> int:
    lacks = {stage: standing.lacks(stage) for stage in STAGES}
    about = {
        "sha256": standing.bundle.sha256,
        "revoked": standing.revoked,
        "suspended": any(map(standing.is_suspended, STAGES)),
        "lacks": lacks,
        "rejected": standing.rejected,
    }
    statements = [
        each.summary() for each in (*standing.results.values(), *standing.failures, *standing.approvals)
    ]
    print(
        json.dumps(about | {"statements": statements})
        if arguments.json
        else "\n".join(standing_lines(standing))
    )
    return int(standing.revoked or bool(lacks[arguments.stage]))


def _export(standing: Standing, arguments: argparse.Namespace) -> int:
    bundle = standing.bundle
    if arguments.out.suffix == SUFFIX:
        raise InputError(f"--out {arguments.out}: a parcel is no bundle. Name it NAME.zip.")
    write_atomically(arguments.out, export_archive.parcel_of(standing))
    print(
        printable(f"This leaves the site, in {arguments.out}:"),
        printable(f"The bundle {bundle.name}, with"),
        sep="\n",
    )
    print(*(f"  {name}, {len(data)} bytes" for name, data in bundle.files.items()), sep="\n")
    print(printable(f"  the robot's settings: {', '.join(bundle.robot)}"))
    print(printable(f"  its lineage: {json.dumps(bundle.lineage, ensure_ascii=False)}"))
    print(
        "Signed statements. A result has its verdict, its metrics, what it exercised, "
        "and the names of the site and the suite:"
    )
    print(*(f"  {statement_line(each.summary())}" for each in standing.genuine), sep="\n")
    return 0


def _receive(standing: Standing, arguments: argparse.Namespace) -> int:
    if arguments.out.suffix != SUFFIX:
        raise InputError(f"--out {arguments.out}: a bundle's name ends in {SUFFIX}.")
    if not standing.genuine:
        causes = "; ".join(dict.fromkeys(standing.rejected.values())) or "it has no statement"
        raise RefusalError(f"No key that this site trusts vouches for {standing.bundle.name}: {causes}.")
    export_archive.write_bundle(arguments.out, standing.bundle.data, standing.bundle.sha256)
    export_archive.install(standing, arguments.out)
    print(f"Wrote {arguments.out}.", *standing_lines(standing), sep="\n")
    return 0


def run(arguments: argparse.Namespace) -> int:
    trust, path = Trust(arguments.trust), arguments.file
    if arguments.verb == "receive":
        standing = Standing(*export_archive.opened(read_bytes(path, MAX_BYTES), path), trust, utc_now())
    else:
        standing = standing_of(read_bundle(path), trust, utc_now(), getattr(arguments, "ledger", None))
    if arguments.verb != "verify":
        standing.demand(STAGES[0])
    return {"verify": _verify, "export": _export, "receive": _receive}[arguments.verb](standing, arguments)
