"""A robot's part in a rollout: it receives a bundle, verifies it, tries it, and keeps the one before."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import Moment, utc_now
from sim2real_ros.policy.bundle import MAX_BYTES, Bundle, read_bundle
from sim2real_ros.policy.contract import Policy
from sim2real_ros.release import export_archive
from sim2real_ros.release.admission import AS_INCUMBENT, admit, fallback_status, robot_faults
from sim2real_ros.release.fleet import messages
from sim2real_ros.release.fleet.messages import Chunk, Instruction, Message, Report, Revert, Signed
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.history import clock_faults, note_evidence, note_running
from sim2real_ros.release.records import StoreState
from sim2real_ros.release.statements import ROLLOUT
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import COORDINATOR, RefusalError, Trust
from sim2real_ros.robot.description import Robot

_CHALLENGE_SECONDS = 60.0
# After so long a refusal or a stalled transfer is forgotten, and the coordinator asks again.
_TIMEOUT = 30.0


class StageState(NamedTuple):
    """Of the stage that runs now. The counts are those of the bundle on trial."""

    stopped: bool = True
    completed: bool = False
    rollback: str = ""
    candidate_seconds: float = 0.0
    interventions: int = 0
    stops: int = 0
    # What a canary that is through its steps has yet to exercise.
    lacks: str = ""


class StageRunner(Protocol):
    def run(self, bundle: Path | None, standby: Path | None, label: str) -> None:
        """Run `bundle` alone, or in a canary beside `standby`; or with neither, stop the robot."""

    def keep(self) -> None:
        """The canary's candidate is released, so the limits for trials no longer apply to it."""

    def observe(self) -> StageState: ...


class Agent:
    """`now` is steady time in seconds."""

    def __init__(
        self,
        name: str,
        robot: Robot,
        store: Store,
        trust: Path,
        stage: StageRunner,
        clock: Callable[[], Moment] = utc_now,
    ) -> None:
        self.name, self._robot, self._store = name.strip("/"), robot, store
        self._stage, self._clock = stage, clock
        self._trust = Trust(trust)
        self._trust_changed = trust.stat().st_mtime_ns
        self._challenges, self._challenged_at = [secrets.token_hex(16)], 0.0
        self._pending: Instruction | None = None
        self._archive = bytearray()
        self._waiting_since = 0.0
        self._refused: Instruction | None = None
        self._running: tuple[str | None, str | None] | None = None
        self._seen, self._seconds_before = StageState(), store.state.candidate_seconds
        self._episodes_counted: dict[str, int] = {}
        self.note = ""

    @property
    def _stored(self) -> StoreState:
        return self._store.state

    def start(self, first: Path | None = None) -> None:
        """`first` is the bundle in production, if the store has none. A trial never outlives a start."""
        if self._stored.last_good is None:
            if first is None:
                raise InputError(f"{self._store.folder} has no bundle yet. Give the running one as --policy.")
            status = admit(read_bundle(first), self._robot, self._trust, AS_INCUMBENT, True, self._clock())
            self._install(status)
            self._store.change(last_good=status.bundle.sha256)
        self._store.change(on_trial=False)
        self._store.remove_unused()
        self.note = " ".join(self._last_good_faults() or self._suspension())
        self._run("the agent started")

    def _suspension(self) -> list[str]:
        """It goes on running, as it has nothing better to return to."""
        bundle = read_bundle(self._store.path_of(str(self._stored.last_good)))
        status = fallback_status(bundle, self._trust, None)
        return ["Its bundle is suspended, as a failure was signed."] * status.is_suspended(ROLLOUT)

    def _last_good_faults(self) -> list[str]:
        """Its stage would refuse it."""
        try:
            bundle = read_bundle(self._store.path_of(str(self._stored.last_good)))
        except InputError as error:
            return [str(error)]
        return robot_faults(bundle, self._robot, as_incumbent=True)

    def end(self) -> None:
        note_running(self._store.ledger, self.name, None, None, "the agent ended")

    def _install(self, status: ReleaseStatus) -> None:
        bundle = status.bundle
        Policy(bundle.contract, bundle.path, self._robot, bundle)
        export_archive.install(status, self._store.path_of(bundle.sha256))
        note_evidence(self._store.ledger, bundle, status.counted(status.approvers(ROLLOUT)))

    def _wanted(self) -> tuple[str | None, str | None]:
        stored, revoked = self._stored, self._trust.revoked_bundles
        if stored.last_good in revoked:
            return None, None
        if stored.on_trial:
            return stored.bundle, stored.last_good
        # The canary that led to a kept bundle goes on as it is, since a new stage would stop the robot.
        if self._running == (stored.last_good, stored.previous) and stored.previous not in revoked:
            return self._running
        return stored.last_good, None

    def _run(self, why: str) -> None:
        if (wanted := self._wanted()) != self._running:
            self._running, self._seen, self._seconds_before = wanted, StageState(), self._seconds()
            paths = [self._store.path_of(digest) if digest else None for digest in wanted]
            self._stage.run(paths[0], paths[1], self._stored.rollout)
            if wanted[0] is None:
                why = self.note = "the last good bundle is revoked, so the robot is stopped"
            note_running(self._store.ledger, self.name, *wanted, why)

    def _seconds(self) -> float:
        return self._seconds_before + self._seen.candidate_seconds

    def revert(self, why: str, bundle: str | None = None, own_finding: bool = False) -> bool:
        """Back to the bundle before. It needs no key: it can only take authority away."""
        stored = self._stored
        if self._pending and bundle in (None, self._pending.bundle):
            self._pending = None
        if stored.on_trial and bundle in (None, stored.bundle):
            last_good, previous = stored.last_good, stored.previous
        elif stored.previous and bundle in (None, stored.last_good):
            last_good, previous = stored.previous, None
        else:
            return False
        self._renew_challenge()
        changes = {"on_trial": False, "last_good": last_good, "previous": previous, "given_up": why[:500]}
        counts = {"rollbacks": stored.rollbacks + own_finding, "candidate_seconds": self._seconds()}
        try:
            self._store.change(**changes, **counts)
        except InputError:
            # A full disk must not keep a bad bundle driving.
            self._store.state = msgspec.structs.replace(stored, **changes, **counts)
        self._run(f"reverted: {why[:500]}")
        return True

    def _renew_challenge(self, keep: int = 0) -> None:
        self._challenges = [secrets.token_hex(16), *self._challenges[:keep]]

    def receive(self, message: Message | None, now: float) -> None:
        if isinstance(message, Revert):
            self.revert(message.why, message.bundle)
        elif isinstance(message, Chunk):
            self._add_chunk(message, now)
        elif isinstance(message, Signed):
            try:
                instruction, _ = messages.verified_instruction(
                    message, self._trust, self._clock(), COORDINATOR, self.name, self._challenges
                )
            except RefusalError as error:
                self.note = f"an instruction was refused: {error}"
                return
            self._renew_challenge()
            self._apply(instruction, now)

    def _apply(self, instruction: Instruction, now: float) -> None:
        stored, self.note = self._stored, ""
        action, bundle, rollout = instruction.action, instruction.bundle, instruction.rollout
        if action == "keep" and stored.on_trial and stored.bundle == bundle and self._seen.completed:
            before, seconds = stored.last_good, self._seconds()
            self._store.change(last_good=bundle, previous=before, on_trial=False, candidate_seconds=seconds)
            note_running(self._store.ledger, self.name, bundle, None, f"kept, in rollout {rollout}")
            self._store.remove_unused()
            self._stage.keep()
        elif action == "install" and not stored.on_trial and instruction.archive_bytes <= MAX_BYTES:
            tried = stored.given_up and stored.rollout == rollout
            if bundle != stored.last_good and not tried:
                self._pending, self._refused = instruction, None
                self._archive, self._waiting_since = bytearray(), now

    def _add_chunk(self, chunk: Chunk, now: float) -> None:
        pending, is_next = self._pending, chunk.data and chunk.offset == len(self._archive)
        if pending is None or chunk.bundle != pending.bundle or not is_next:
            return
        self._archive += chunk.data
        self._waiting_since = now
        if len(self._archive) >= pending.archive_bytes:
            archive, self._archive, self._pending = bytes(self._archive), bytearray(), None
            try:
                self._try(pending, *export_archive.unpack(archive, Path("archive")))
            except InputError as error:
                self._refused, self.note = pending, " ".join(str(error).split())

    def _try(self, instruction: Instruction, bundle: Bundle, envelopes: dict[str, str]) -> None:
        if bundle.sha256 != instruction.bundle:
            raise RefusalError(f"What came is {bundle.name}, and not the bundle of the instruction.")
        if self._wanted()[0] is None:
            raise RefusalError("The last good bundle is revoked, so a canary would have no fallback.")
        causes = clock_faults(self._store.ledger, self._trust, self._clock())
        causes += robot_faults(bundle, self._robot) + self._last_good_faults()
        status = ReleaseStatus(bundle, envelopes, self._trust, self._clock())
        status.require(ROLLOUT, other_causes=causes)
        self._install(status)
        rollout, counts = instruction.rollout, {}
        if rollout != self._stored.rollout:
            counts = dict.fromkeys(messages.COUNTS, 0)
            self._seen, self._seconds_before, self._episodes_counted = StageState(), 0.0, {}
        self._store.change(rollout=rollout, bundle=bundle.sha256, on_trial=True, given_up="", **counts)
        self._run(f"on trial, in rollout {rollout}")

    def _reread_trust(self) -> None:
        path = self._trust.path
        try:
            if (changed := path.stat().st_mtime_ns) != self._trust_changed:
                self._trust, self._trust_changed = Trust(path), changed
        except (OSError, InputError) as error:
            self.note = f"the trust file is unusable, so the last one holds: {error}"

    def _count(self, name: str) -> None:
        if self._episodes_counted.get(name) != (episode := int(self._seconds() // messages.EPISODE_SECONDS)):
            self._episodes_counted[name] = episode
            self._store.change(candidate_seconds=self._seconds(), **{name: getattr(self._stored, name) + 1})

    def poll(self, now: float) -> None:
        self._reread_trust()
        if now - self._challenged_at > _CHALLENGE_SECONDS:
            self._challenged_at = now
            self._renew_challenge(keep=1)
        if now - self._waiting_since > _TIMEOUT:
            self._pending = self._refused = None
        seen = self._stage.observe()
        if self._running and self._running[1]:
            before, self._seen = self._seen, seen
            try:
                if seen.interventions > before.interventions:
                    self._count("intervened_episodes")
                if seen.stops > before.stops:
                    self._count("stopped_episodes")
            finally:
                if seen.rollback:
                    self.revert(seen.rollback, own_finding=True)
        else:
            self._seen = StageState(stopped=seen.stopped)
        if self._stored.on_trial and self._stored.bundle in self._trust.revoked_bundles:
            self.revert("the bundle is revoked")
        if self._stored.last_good in self._trust.revoked_bundles:
            self._store.change(on_trial=False)
        self._run("the trust file changed")

    def _state(self) -> str:
        stored = self._stored
        if self._pending or self._refused:
            return messages.RECEIVING if self._pending else messages.REFUSED
        if stored.on_trial:
            return messages.PASSED if self._seen.completed else messages.TRIAL
        if stored.given_up:
            return messages.ROLLED_BACK
        return messages.KEPT if stored.bundle and stored.bundle == stored.last_good else messages.IDLE

    def report(self) -> Report:
        stored, (running, standby) = self._stored, self._running or (None, None)
        counts = {name: getattr(stored, name) for name in messages.COUNTS}
        counts["candidate_seconds"], rollout, bundle = self._seconds(), stored.rollout, stored.bundle
        if (pending := self._pending or self._refused) and pending.rollout != rollout:
            counts, rollout, bundle = {}, pending.rollout, pending.bundle
        return Report(
            robot=self.name,
            challenge=self._challenges[0],
            state=self._state(),
            note=(self.note or stored.given_up or self._seen.lacks * stored.on_trial)[:1000],
            running=running,
            standby=standby if stored.on_trial else None,
            stopped=self._seen.stopped,
            last_good=stored.last_good,
            rollout=rollout,
            bundle=bundle,
            received=len(self._archive),
            **counts,
        )
