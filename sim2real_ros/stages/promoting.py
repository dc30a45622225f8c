"""Makes a bundle, and signs its results and approvals."""

import hashlib
from pathlib import Path

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.files.times import utc_now
from sim2real_ros.policy.bundle import SUFFIX, Bundle, Lineage, bundle_bytes, read_bundle
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.ledger import Ledger, ledger_beside
from sim2real_ros.release.parcels import write_bundle
from sim2real_ros.release.promotion import Promoter
from sim2real_ros.release.standing import Standing
from sim2real_ros.release.trust import Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages.required_suites import check_current
from sim2real_ros.stages.stored_results import read_result, result_path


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
    bundle = Bundle(bundle_bytes(policy.files(), robot, lineage), out)
    Policy(bundle.contract, out, robot, bundle)
    write_bundle(out, bundle.data, hashlib.sha256(bundle.data).hexdigest())
    return bundle


def promote(
    bundle: Path, runs: list[Path], trust_file: Path, key: Path, ledger_file: Path | None = None
) -> Standing:
    trust, signer = Trust(trust_file), read_key(key)
    with Ledger(ledger_file or ledger_beside(trust_file)) as ledger:
        promoter = Promoter(read_bundle(bundle), trust, signer, ledger, utc_now())
        for path in map(result_path, runs):
            result = read_result(path)
            about = result["provenance"]
            if result["stage"] == "eval" and (robot := Path(about["robot"]["file"])).is_file():
                check_current(trust, about["suite"]["name"], load_robot(robot))
            promoter.sign_result(result, sha256_of(path), path)
    return promoter.standing


def approve(
    bundle: Path, stage: str, trust_file: Path, key: Path, ledger_file: Path | None = None
) -> Standing:
    trust, signer = Trust(trust_file), read_key(key)
    with Ledger(ledger_file or ledger_beside(trust_file)) as ledger:
        promoter = Promoter(read_bundle(bundle), trust, signer, ledger, utc_now())
        promoter.approve(stage)
    return promoter.standing
