"""Whether a bundle may take part in a stage on this robot. The robot asks this itself, at every load."""

from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.history import standing_of
from sim2real_ros.release.statements import ROLLOUT, STAGES, envelopes_beside
from sim2real_ros.release.status import Standing
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.robot.description import Robot

# In place of a stage: the bundle is the one in production. It drives alone, or beside a candidate.
FALLBACK, BESIDE = "fallback", "incumbent"
# The sections of a robot file that only judge a candidate. They may have changed since the incumbent's day.
_OF_A_TRIAL = ("envelope", "clearance", "progress", "canary", "shadow", "gate", "budgets")
_LISTED = 12


def robot_faults(bundle: Bundle, robot: Robot, as_incumbent: bool = False) -> list[str]:
    keys = [
        key for key in bundle.differences(robot) if not (as_incumbent and key.split(".")[0] in _OF_A_TRIAL)
    ]
    if not keys:
        return []
    others = "".join(f", and so does `{key}`" for key in keys[1:_LISTED])
    fix = "Use the robot file that it was made with, or make and promote a new bundle."
    return [
        f"{bundle.name} is for another robot: {robot.where(keys[0])} differs from the bundle's{others}. {fix}"
    ]


def admit(
    bundle: Bundle,
    robot: Robot,
    trust: Trust,
    stage: str,
    authority: bool,
    now: Moment,
    ledger: Path | None = None,
) -> Standing:
    if stage in (FALLBACK, BESIDE):
        return _admit_released(bundle, robot, trust, stage == BESIDE, authority, ledger)
    if stage not in STAGES:
        raise InputError(f"`{stage}` is no stage. {suggest(stage, [*STAGES, FALLBACK, BESIDE])}")
    standing = standing_of(bundle, trust, now, ledger)
    standing.demand(stage, authority, robot_faults(bundle, robot))
    return standing


def standing_despite_damage(bundle: Bundle, trust: Trust, ledger: Path | None) -> Standing:
    """Of a bundle to return to, which a damaged ledger must not bar."""
    try:
        return standing_of(bundle, trust, None, ledger)
    except InputError:
        return Standing(bundle, envelopes_beside(bundle.path), trust, None)


def _admit_released(
    bundle: Bundle, robot: Robot, trust: Trust, beside: bool, authority: bool, ledger: Path | None
) -> Standing:
    """Nothing that time does may bar the way back. What a robot has kept as good needs no key any more."""
    kept = _kept_as_good(bundle.path, bundle.sha256)
    standing = standing_despite_damage(bundle, trust, ledger)
    faults = robot_faults(bundle, robot, beside or kept)
    if standing.revoked or (authority and not kept):
        standing.demand(ROLLOUT, other_causes=faults)
    elif faults:
        raise RefusalError(faults[0])
    return standing


def _kept_as_good(path: Path, digest: str) -> bool:
    if not Store.holds(path):
        return False
    with Store(path.parents[1]) as store:
        return digest in (store.holding.last_good, store.holding.previous)
