"""Makes a bundle, and signs its results and approvals."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.metrics.verdict import PASS
from sim2real_ros.policy.bundle import SUFFIX, Bundle, Lineage, bundle_bytes, read_bundle
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import policy_files
from sim2real_ros.policy.term_types import PolicyFault
from sim2real_ros.release.claims import Run, Signable
from sim2real_ros.release.export_archive import write_bundle
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.ledger import ledger_beside
from sim2real_ros.release.promotion import Promoter
from sim2real_ros.release.statements import Statement
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.required_suites import changed_suites
from sim2real_ros.workflows.stored_results import read_run, result_path


def _pinned_files(policy: Policy) -> dict[str, bytes]:
    """A served policy's contract gets what its server says and answers now."""
    server = policy.contract.server
    if not (policy.served and server) or server.pins:
        return policy.files()
    try:
        server = msgspec.structs.replace(server, pins=policy.served.pins())
    except PolicyFault as fault:
        raise InputError(f"{policy.path}: {fault}. Start the server, so that it can be pinned.") from fault
    return policy_files(msgspec.structs.replace(policy.contract, server=server), policy.path)


def make_bundle(
    robot_reference: str | Path, policy_reference: str | Path, out: Path, lineage_file: Path | None = None
) -> Bundle:
    if out.suffix != SUFFIX:
        raise InputError(f"--out {out}: a bundle's name ends in {SUFFIX}.")
    robot = load_robot(robot_reference)
    policy = load_policy(policy_reference, robot)
    if lineage_file is None and (written := policy.path.with_name("lineage.yaml")).is_file():
        lineage_file = written
    lineage = schema.load(lineage_file, Lineage) if lineage_file else Lineage(format=1)
    if robot.settings.model:
        model = {"robot model": f"sha256:{sha256_of(robot.model_path())}"}
        lineage = msgspec.structs.replace(lineage, assets=model | lineage.assets)
    bundle = Bundle(bundle_bytes(_pinned_files(policy), robot, lineage), out)
    Policy(bundle.contract, out, robot, bundle)
    write_bundle(out, bundle)
    return bundle


def _promoter(bundle: Path, trust: Path, key: Path, ledger: Path | None) -> Promoter:
    return Promoter(read_bundle(bundle), Trust(trust), read_key(key), ledger or ledger_beside(trust))


def _outdated_suites(runs: list[Run], trust: Trust) -> Iterator[str]:
    for about in (run.result.provenance for run in runs if run.result.verdict == PASS):
        if about.suite and about.suite.name and (robot := Path(about.robot.file)).is_file():
            yield from changed_suites(trust, about.suite.name, load_robot(robot))


def promote(
    bundle: Path, places: list[Path], trust_file: Path, key: Path, ledger_file: Path | None = None
) -> tuple[ReleaseStatus, list[Statement]]:
    """The bundle's status afterwards, and the statements that are new."""
    promoter = _promoter(bundle, trust_file, key, ledger_file)
    runs = [Run(read_run(path, Signable), sha256_of(path), path) for path in map(result_path, places)]
    return promoter.status, promoter.sign_results(runs, _outdated_suites(runs, promoter.status.trust))


def approve(bundle: Path, stage: str, trust: Path, key: Path, ledger: Path | None = None) -> ReleaseStatus:
    promoter = _promoter(bundle, trust, key, ledger)
    promoter.approve(stage)
    return promoter.status
