"""Whether a bundle may take part in a stage on this robot. The robot asks this itself, at every load."""

from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment
from sim2real_ros.policy.bundle import SUFFIX, Bundle, read_bundle
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.history import status_of
from sim2real_ros.release.statements import ROLLOUT, STAGES, envelopes_beside
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.robot.description import Robot

# In place of a stage: the bundle is the one in production. It drives alone, or beside a candidate.
FALLBACK, AS_INCUMBENT = "fallback", "incumbent"
# The sections of a robot file that only judge a candidate. The incumbent may predate a change in them.
_CANDIDATE_ONLY = ("envelope", "clearance", "progress", "canary", "shadow", "gate", "budgets")
_LISTED = 12


def robot_faults(bundle: Bundle, robot: Robot, as_incumbent: bool = False) -> list[str]:
    ignored = _CANDIDATE_ONLY if as_incumbent else ()
    keys = [key for key in bundle.differences(robot) if key.split(".")[0] not in ignored]
    if not keys:
        return []
    others = "".join(f", and so does `{key}`" for key in keys[1:_LISTED])
    fix = "Use the robot file that it was made with, or make and promote a new bundle."
    found = f"{robot.where(keys[0])} differs from the bundle's{others}"
    return [f"{bundle.name} is for another robot: {found}. {fix}"]


def admit(
    bundle: Bundle,
    robot: Robot,
    trust: Trust,
    stage: str,
    authority: bool,
    now: Moment,
    ledger: Path | None = None,
) -> ReleaseStatus:
    if stage in (FALLBACK, AS_INCUMBENT):
        return _admit_released(bundle, robot, trust, stage == AS_INCUMBENT, authority, ledger)
    if stage not in STAGES:
        raise InputError(f"`{stage}` is no stage. {suggest(stage, [*STAGES, FALLBACK, AS_INCUMBENT])}")
    status = status_of(bundle, trust, now, ledger)
    status.require(stage, authority, robot_faults(bundle, robot))
    return status


def require_first(bundle: Bundle, robot: Robot, trust: Trust, ledger: Path | None) -> None:
    """A canary with no incumbent compares less, so it is not for a bundle that lies beside a released one."""
    for path in sorted(bundle.path.parent.glob(f"*{SUFFIX}")):
        try:
            other = read_bundle(path)
            _admit_released(other, robot, trust, beside=True, authority=True, ledger=ledger)
        except InputError:
            continue
        if other.sha256 != bundle.sha256:
            fix = f"Give --incumbent {path}, or revoke that bundle."
            raise RefusalError(
                f"{bundle.name} is not this robot's first policy: {other.name} is released. {fix}"
            )


def fallback_status(bundle: Bundle, trust: Trust, ledger: Path | None) -> ReleaseStatus:
    """Of a bundle to return to, which a damaged ledger must not block."""
    try:
        return status_of(bundle, trust, None, ledger)
    except InputError:
        return ReleaseStatus(bundle, envelopes_beside(bundle.path), trust, None)


def _admit_released(
    bundle: Bundle, robot: Robot, trust: Trust, beside: bool, authority: bool, ledger: Path | None
) -> ReleaseStatus:
    """Expiry must not block a rollback. A bundle that the robot has kept as good needs no key any more."""
    kept = _kept_as_good(bundle.path, bundle.sha256)
    status = fallback_status(bundle, trust, ledger)
    faults = robot_faults(bundle, robot, beside or kept)
    if status.revoked or (authority and not kept):
        status.require(ROLLOUT, other_causes=faults)
    elif faults:
        raise RefusalError(faults[0])
    return status


def _kept_as_good(path: Path, digest: str) -> bool:
    if not Store.holds(path):
        return False
    store = Store(path.parents[1])
    with store.ledger:
        return digest in (store.state.last_good, store.state.previous)
