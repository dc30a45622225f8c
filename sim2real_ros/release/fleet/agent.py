"""A robot's part in a rollout: it receives a bundle, verifies it, tries it, and keeps the way back."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import Moment, utc_now
from sim2real_ros.policy.bundle import MAX_BYTES, Bundle, read_bundle
from sim2real_ros.policy.contract import Policy
from sim2real_ros.release import export_archive
from sim2real_ros.release.admission import BESIDE, admit, robot_faults, standing_despite_damage
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.messages import EPISODE_SECONDS, Chunk, Message, Order, Report, Revert, Signed
from sim2real_ros.release.fleet.store import Holding, Store
from sim2real_ros.release.history import clock_faults, note_evidence, note_running
from sim2real_ros.release.statements import ROLLOUT
from sim2real_ros.release.status import Standing
from sim2real_ros.release.trust import COORDINATOR, RefusalError, Trust
from sim2real_ros.robot.description import Robot

_CHALLENGE_SECONDS = 60.0
# After so long a refusal or a stalled transfer is forgotten, and the coordinator asks again.
_PATIENCE = 30.0


class Observation(NamedTuple):
    """Of the stage that runs now. The counts are those of the bundle on trial."""

    stopped: bool = True
    completed: bool = False
    rollback: str = ""
    candidate_seconds: float = 0.0
    interventions: int = 0
    stops: int = 0
    # What a canary that is through its steps has yet to exercise.
    lacks: str = ""


class Floor(Protocol):
    def run(self, bundle: Path | None, standby: Path | None, label: str) -> None:
        """Run `bundle` alone, or in a canary beside `standby`; or with neither, stop the robot."""

    def keep(self) -> None:
        """The canary's candidate is released, so the limits for trials no longer apply to it."""

    def observe(self) -> Observation: ...


class Agent:
    """`now` is steady time in seconds."""

    def __init__(
        self,
        name: str,
        robot: Robot,
        store: Store,
        trust: Path,
        floor: Floor,
        clock: Callable[[], Moment] = utc_now,
    ) -> None:
        self.name, self._robot, self._store, self._floor, self._clock = (
            name.strip("/"),
            robot,
            store,
            floor,
            clock,
        )
        self._trust = Trust(trust)
        self._trust_changed = trust.stat().st_mtime_ns
        self._challenges, self._challenged_at = [secrets.token_hex(16)], 0.0
        self._order: Order | None = None
        self._parcel = bytearray()
        self._waiting_since = 0.0
        self._refused: Order | None = None
        self._running: tuple[str | None, str | None] | None = None
        self._seen, self._seconds_before = Observation(), store.holding.candidate_seconds
        self._episodes_counted: dict[str, int] = {}
        self.note = ""

    @property
    def _holding(self) -> Holding:
        return self._store.holding

    def start(self, first: Path | None = None) -> None:
        """`first` is the bundle in production, if the store has none. A trial never outlives a start."""
        if self._holding.last_good is None:
            if first is None:
                raise InputError(
                    f"{self._store.folder} has no bundle yet. Give the one in production as --policy."
                )
            standing = admit(read_bundle(first), self._robot, self._trust, BESIDE, True, self._clock())
            self._install(standing)
            self._store.change(last_good=standing.bundle.sha256)
        self._store.change(on_trial=False)
        self._store.tidy()
        self.note = " ".join(self._faults_of_the_last_good() or self._suspension())
        self._run("the agent started")

    def _suspension(self) -> list[str]:
        """It goes on running, as it has nothing better to return to."""
        bundle = read_bundle(self._store.path_of(str(self._holding.last_good)))
        standing = standing_despite_damage(bundle, self._trust, None)
        return ["Its bundle is suspended, as a failure was signed."] * standing.is_suspended(ROLLOUT)

    def _faults_of_the_last_good(self) -> list[str]:
        """Its stage would refuse it."""
        try:
            bundle = read_bundle(self._store.path_of(str(self._holding.last_good)))
        except InputError as error:
            return [str(error)]
        return robot_faults(bundle, self._robot, as_incumbent=True)

    def end(self) -> None:
        note_running(self._store.ledger, self.name, None, None, "the agent ended")

    def _install(self, standing: Standing) -> None:
        bundle = standing.bundle
        Policy(bundle.contract, bundle.path, self._robot, bundle)
        export_archive.install(standing, self._store.path_of(bundle.sha256))
        note_evidence(self._store.ledger, standing, standing.relied_on(ROLLOUT))

    def _wanted(self) -> tuple[str | None, str | None]:
        holding, revoked = self._holding, self._trust.revoked_bundles
        if holding.last_good in revoked:
            return None, None
        if holding.on_trial:
            return holding.bundle, holding.last_good
        # The canary that led to a kept bundle goes on as it is, since a new stage would stop the robot.
        if self._running == (holding.last_good, holding.previous) and holding.previous not in revoked:
            return self._running
        return holding.last_good, None

    def _run(self, why: str) -> None:
        if (wanted := self._wanted()) != self._running:
            self._running, self._seen, self._seconds_before = wanted, Observation(), self._seconds()
            paths = [self._store.path_of(digest) if digest else None for digest in wanted]
            self._floor.run(paths[0], paths[1], self._holding.rollout)
            if wanted[0] is None:
                why = self.note = "the last good bundle is revoked, so the robot is stopped"
            note_running(self._store.ledger, self.name, *wanted, why)

    def _seconds(self) -> float:
        return self._seconds_before + self._seen.candidate_seconds

    def revert(self, why: str, bundle: str | None = None, own_finding: bool = False) -> bool:
        """Back to the bundle before. It needs no key: it can only take authority away."""
        holding = self._holding
        if self._order and bundle in (None, self._order.bundle):
            self._order = None
        if holding.on_trial and bundle in (None, holding.bundle):
            changes: dict[str, Any] = {"on_trial": False}
        elif holding.previous and bundle in (None, holding.last_good):
            changes = {"on_trial": False, "last_good": holding.previous, "previous": None}
        else:
            return False
        self._renew_challenge()
        counts = {"rollbacks": holding.rollbacks + own_finding, "candidate_seconds": self._seconds()}
        try:
            self._store.change(given_up=why[:500], **changes, **counts)
        except InputError:
            # A full disk must not keep a bad bundle driving.
            self._store.holding = msgspec.structs.replace(holding, given_up=why[:500], **changes, **counts)
        self._run(f"reverted: {why[:500]}")
        return True

    def _renew_challenge(self, keep: int = 0) -> None:
        self._challenges = [secrets.token_hex(16), *self._challenges[:keep]]

    def hear(self, message: Message | None, now: float) -> None:
        if isinstance(message, Revert):
            self.revert(message.why, message.bundle)
        elif isinstance(message, Chunk):
            self._receive(message, now)
        elif isinstance(message, Signed):
            try:
                order, _ = messages.order_in(
                    message, self._trust, self._clock(), COORDINATOR, self.name, self._challenges
                )
            except RefusalError as error:
                self.note = f"an order was refused: {error}"
                return
            self._renew_challenge()
            self._obey(order, now)

    def _obey(self, order: Order, now: float) -> None:
        holding, self.note = self._holding, ""
        if (
            order.action == "keep"
            and holding.on_trial
            and holding.bundle == order.bundle
            and self._seen.completed
        ):
            self._store.change(
                last_good=order.bundle,
                previous=holding.last_good,
                on_trial=False,
                candidate_seconds=self._seconds(),
            )
            note_running(
                self._store.ledger, self.name, order.bundle, None, f"kept, in rollout {order.rollout}"
            )
            self._store.tidy()
            self._floor.keep()
        elif order.action == "install" and not holding.on_trial and order.parcel_bytes <= MAX_BYTES:
            tried = holding.given_up and holding.rollout == order.rollout
            if order.bundle != holding.last_good and not tried:
                self._order, self._parcel, self._refused, self._waiting_since = order, bytearray(), None, now

    def _receive(self, chunk: Chunk, now: float) -> None:
        order = self._order
        if (
            order is None
            or (chunk.bundle, chunk.offset) != (order.bundle, len(self._parcel))
            or not chunk.data
        ):
            return
        self._parcel += chunk.data
        self._waiting_since = now
        if len(self._parcel) >= order.parcel_bytes:
            parcel, self._parcel, self._order = bytes(self._parcel), bytearray(), None
            try:
                self._try(order, *export_archive.opened(parcel, Path("parcel")))
            except InputError as error:
                self._refused, self.note = order, " ".join(str(error).split())

    def _try(self, order: Order, bundle: Bundle, envelopes: dict[str, str]) -> None:
        if bundle.sha256 != order.bundle:
            raise RefusalError(f"What came is {bundle.name}, and not the bundle that was ordered.")
        if self._wanted()[0] is None:
            raise RefusalError("The last good bundle is revoked, so a canary would have no way back.")
        causes = clock_faults(self._store.ledger, self._trust, self._clock()) + robot_faults(
            bundle, self._robot
        )
        standing = Standing(bundle, envelopes, self._trust, self._clock())
        standing.demand(ROLLOUT, other_causes=causes + self._faults_of_the_last_good())
        self._install(standing)
        counts = {}
        if order.rollout != self._holding.rollout:
            counts = dict.fromkeys(
                ("rollbacks", "candidate_seconds", "intervened_episodes", "stopped_episodes"), 0
            )
            self._seen, self._seconds_before, self._episodes_counted = Observation(), 0.0, {}
        self._store.change(rollout=order.rollout, bundle=order.bundle, on_trial=True, given_up="", **counts)
        self._run(f"on trial, in rollout {order.rollout}")

    def _reread_trust(self) -> None:
        path = self._trust.path
        try:
            if (changed := path.stat().st_mtime_ns) != self._trust_changed:
                self._trust, self._trust_changed = Trust(path), changed
        except (OSError, InputError) as error:
            self.note = f"the trust file is unusable, so the last one holds: {error}"

    def _count(self, name: str) -> None:
        if self._episodes_counted.get(name) != (episode := int(self._seconds() // EPISODE_SECONDS)):
            self._episodes_counted[name] = episode
            self._store.change(candidate_seconds=self._seconds(), **{name: getattr(self._holding, name) + 1})

    def poll(self, now: float) -> None:
        self._reread_trust()
        if now - self._challenged_at > _CHALLENGE_SECONDS:
            self._challenged_at = now
            self._renew_challenge(keep=1)
        if now - self._waiting_since > _PATIENCE:
            self._order = self._refused = None
        seen = self._floor.observe()
        if self._running and self._running[1]:
            before, self._seen = self._seen, seen
            try:
                for name, new in (
                    ("intervened_episodes", seen.interventions > before.interventions),
                    ("stopped_episodes", seen.stops > before.stops),
                ):
                    if new:
                        self._count(name)
            finally:
                if seen.rollback:
                    self.revert(seen.rollback, own_finding=True)
        else:
            self._seen = Observation(stopped=seen.stopped)
        if self._holding.on_trial and self._holding.bundle in self._trust.revoked_bundles:
            self.revert("the bundle is revoked")
        if self._holding.last_good in self._trust.revoked_bundles:
            self._store.change(on_trial=False)
        self._run("the trust file changed")

    def _state(self) -> str:
        holding = self._holding
        if self._order or self._refused:
            return messages.RECEIVING if self._order else messages.REFUSED
        if holding.on_trial:
            return messages.PASSED if self._seen.completed else messages.TRIAL
        if holding.given_up:
            return messages.GIVEN_UP
        return messages.KEPT if holding.bundle and holding.bundle == holding.last_good else messages.IDLE

    def report(self) -> Report:
        holding, (running, standby) = self._holding, self._running or (None, None)
        pending = self._order or self._refused
        about = {"rollout": holding.rollout, "bundle": holding.bundle}
        counts = {
            name: getattr(holding, name) for name in ("rollbacks", "intervened_episodes", "stopped_episodes")
        }
        counts["candidate_seconds"] = self._seconds()
        if pending and pending.rollout != holding.rollout:
            about, counts = {"rollout": pending.rollout, "bundle": pending.bundle}, {}
        return Report(
            robot=self.name,
            challenge=self._challenges[0],
            state=self._state(),
            note=(self.note or holding.given_up or self._seen.lacks * holding.on_trial)[:1000],
            running=running,
            standby=standby if holding.on_trial else None,
            stopped=self._seen.stopped,
            last_good=holding.last_good,
            rollout=about["rollout"] or "",
            bundle=about["bundle"],
            received=len(self._parcel),
            **counts,
        )
