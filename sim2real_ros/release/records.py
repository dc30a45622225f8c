"""The bodies of ledger entries, and the answers that `--json` prints."""

from typing import Any, ClassVar

from msgspec import UNSET, Struct, UnsetType, field

from sim2real_ros.release.statements import Summary

# By name: a robot's rollbacks, episodes with an intervention or a stop, and seconds under the candidate.
Counts = dict[str, float]


class Body(Struct, frozen=True):
    # The entry's `kind` in the ledger.
    KIND: ClassVar[str]


class BundleSeen(Body, frozen=True):
    KIND = "bundle"
    name: str
    robot: str | None
    lineage: dict[str, Any]


class StatementSeen(Body, frozen=True):
    KIND = "statement"
    file: str
    summary: Summary
    envelope: str


class Running(Body, frozen=True):
    """With a `standby`, `bundle` is on trial: it has the canary's share of the time."""

    KIND = "running"
    bundle: str | None
    standby: str | None
    why: str


class RolloutBegun(Body, frozen=True):
    KIND = "rollout"
    id: str
    bundle: str


class RolloutStep(Body, frozen=True, omit_defaults=True):
    """Only what has changed."""

    KIND = "rollout_step"
    proven: list[str] | None = None
    wave: int | None = None
    state: str | None = None
    why: str | None = None
    instructed: list[str] = field(name="ordered", default_factory=list)
    counts: dict[str, Counts] = {}


class StoreState(Body, frozen=True):
    KIND = "holding"
    last_good: str | None = None
    # The one before it, for a revert that comes after a rollout has ended.
    previous: str | None = None
    # The rest is about the latest rollout that reached this robot.
    rollout: str = ""
    bundle: str | None = None
    on_trial: bool = False
    # Why the bundle was given up.
    given_up: str = ""
    rollbacks: int = 0
    candidate_seconds: float = 0.0
    intervened_episodes: int = 0
    stopped_episodes: int = 0


class Origin(Struct, kw_only=True):
    """What a ledger knew about a bundle when it began to run."""

    sha256: str
    name: str | UnsetType = UNSET
    robot: str | UnsetType | None = UNSET
    lineage: dict[str, Any] | UnsetType = UNSET
    evidence: list[Summary]
    approvals: list[Summary]


class RobotHistory(Struct):
    robot: str
    since: str | None
    why: str
    bundle: Origin | None = None
    standby: Origin | None = None


class RobotStatus(Struct):
    robot: str
    site: str
    wave: int
    condition: str
    running: str | None = None
    last_good: str | None = None
    note: str | None = None


class SiteStatus(Struct):
    name: str
    kind: str = field(name="class")
    risk_budget: float = 0.0
    # The sum of the risks of its robots that have the bundle and have not finished a soak.
    at_risk: float = 0.0


class RolloutStatus(Struct):
    fleet: str
    rollout: str
    bundle: str
    policy: str
    state: str
    waiting: str
    wave: int
    waves: int
    soak: float
    soaked: float | None
    challenge: str
    metrics: dict[str, float | None]
    conditions: dict[str, int]
    robots: list[RobotStatus]
    sites: list[SiteStatus] = []
    # Only in the answer to a request.
    refusal: str | UnsetType | None = UNSET
