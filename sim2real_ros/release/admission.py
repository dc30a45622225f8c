"""Whether a bundle may take part in a stage on this robot. The robot asks this itself, at every load."""

from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.times import Moment
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.standing import Standing
from sim2real_ros.release.statements import ROLLOUT, STAGES, envelopes_beside
from sim2real_ros.release.store import Store
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.robot.description import Robot

# In place of a stage: the bundle is the one in production, which a robot returns to.
FALLBACK = "fallback"


def check_robot(bundle: Bundle, robot: Robot) -> None:
    if key := bundle.differs_from(robot):
        raise RefusalError(
            f"{bundle.name} is for another robot: {robot.where(key)} differs from the bundle's. "
            "Use the robot file that it was made with, or make and promote a new bundle."
        )


def admit(bundle: Bundle, robot: Robot, trust: Trust, stage: str, authority: bool, now: Moment) -> Standing:
    if stage == FALLBACK:
        return _admit_fallback(bundle, trust, authority)
    if stage not in STAGES:
        raise InputError(f"`{stage}` is no stage. {suggest(stage, [*STAGES, FALLBACK])}")
    check_robot(bundle, robot)
    standing = Standing(bundle, envelopes_beside(bundle.path), trust, now)
    standing.demand(stage, authority)
    return standing


def _admit_fallback(bundle: Bundle, trust: Trust, authority: bool) -> Standing:
    """Nothing that time does may bar the way back. What a robot has kept as good needs no key any more."""
    standing = Standing(bundle, envelopes_beside(bundle.path), trust, None)
    if standing.revoked or (authority and not _kept_as_good(bundle.path, bundle.sha256)):
        standing.demand(ROLLOUT)
    return standing


def _kept_as_good(path: Path, digest: str) -> bool:
    if not Store.holds(path):
        return False
    with Store(path.parents[1]) as store:
        return digest in (store.holding.last_good, store.holding.previous)
