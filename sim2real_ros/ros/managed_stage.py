"""The stage that a fleet agent keeps running: started as `sim2real run`, and asked through its supervisor."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from rclpy.node import Node
from std_srvs.srv import Trigger

from sim2real_ros.files.storage import write_atomically
from sim2real_ros.metrics.checks.exercise import EXERCISED
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.records.supervisor import Status
from sim2real_ros.metrics.verdict import INCONCLUSIVE, PASS
from sim2real_ros.release.fleet.agent import StageState
from sim2real_ros.release.fleet.options import RELEASED
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.robot.signals import SUCCESS
from sim2real_ros.ros.loop_topics import SUPERVISOR
from sim2real_ros.stages.child_processes import start_tied
from sim2real_ros.supervision.events import SITE

_ASK_AGAIN = 1.0
_RESTART_PAUSE = 3.0
# A supervisor that has been silent for so long is not taken to be driving, or to have rolled back.
_SILENCE = 5.0
_REARM_SECONDS = 20.0
_END_SECONDS = 40.0
# An install waits so long for an episode to succeed.
_EPISODE_SECONDS = 120.0


class _Stage(NamedTuple):
    bundle: Path
    standby: Path | None
    label: str


def state_after(result: StageResult) -> StageState:
    """A simulated canary that the site held up has neither passed nor been rolled back."""
    blames = [event.blame for event in result.events if event.kind == "stop"]
    pause = result.canary.pause if result.canary else None
    passed = result.verdict == PASS
    open_checks = {check.name for check in result.checks if check.outcome != PASS}
    by_the_site = SITE in (*blames, pause and pause.blame) or open_checks == {EXERCISED}
    held_up = result.verdict == INCONCLUSIVE and by_the_site
    seconds, interventions = (result.metrics[name] or 0 for name in ("candidate_seconds", "interventions"))
    rollback = "" if passed or held_up else result.reasons[0]
    return StageState(False, passed, rollback, seconds, int(interventions), blames.count(CANDIDATE))


def may_hold_something(status: Status) -> bool:
    """A new supervisor does not know the gripper's target, and may loosen the grip."""
    episodes = status.episodes
    return bool(episodes and (episodes.running or (episodes.last and episodes.last.outcome != SUCCESS)))


class ManagedStage:
    def __init__(self, node: Node, words: list[str], out: Path, simulated: bool, rearms: bool) -> None:
        """`words` are the options that every stage gets."""
        self._words, self._out, self._simulated, self._rearms = words, out, simulated, rearms
        verbs = ("status", "rollback", "rearm")
        self._clients = {verb: node.create_client(Trigger, f"{SUPERVISOR}/{verb}") for verb in verbs}
        self._wanted: _Stage | None = None
        self._current: _Stage | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._ending_since: float | None = None
        self._start_at = self._changed_at = 0.0
        self._was_driving = False
        self._forget()

    def _forget(self) -> None:
        self._asked: tuple[str, Any, float] | None = None
        self._first_heard = self._heard = 0.0
        self._seen, self._may_hold = StageState(), False

    def run(self, bundle: Path | None, standby: Path | None, label: str) -> None:
        """Only a canary has a label, so that a return to what already runs changes nothing."""
        self._wanted = _Stage(bundle, standby, label if standby else "") if bundle else None
        self._changed_at, self._start_at = time.monotonic(), 0.0

    def keep(self) -> None:
        if self._current:
            write_atomically(self._folder(self._current) / RELEASED, "")

    def _goes_back(self) -> bool:
        """What is wanted is the present canary's standby, so a rollback gets there without a stop."""
        wanted, current = self._wanted, self._current
        return bool(wanted and current and not wanted.standby and wanted.bundle == current.standby)

    def _folder(self, stage: _Stage) -> Path:
        return self._out / (f"canary-{stage.label}" if stage.standby else "production")

    def _start(self, stage: _Stage) -> None:
        self._current = stage
        self._forget()
        if self._simulated and not stage.standby:
            self._seen = StageState(stopped=False)
            return
        words = ["canary", f"--incumbent={stage.standby}"] if stage.standby else ["production"]
        words += [f"--policy={stage.bundle}", f"--out={self._folder(stage)}", *self._words]
        # A rollback holds for its rollout. The coordinator begins another of that bundle only with --again.
        words.append(f"--latches={self._folder(stage) / 'latches'}")
        self._process = start_tied([sys.executable, "-P", "-m", "sim2real_ros.cli.main", "run", *words])

    def _on_exit(self, status: int, now: float) -> None:
        self._process, on_request, self._ending_since = None, self._ending_since is not None, None
        if on_request or self._current is None:
            self._current = None
            return
        path = self._folder(self._current) / "result.json"
        if self._simulated and status in (0, 1, 3) and path.exists():
            self._seen = state_after(msgspec.json.decode(path.read_bytes(), type=StageResult))
        else:
            self._seen = self._seen._replace(stopped=True, rollback=f"its stage ended with status {status}")
            self._current, self._start_at, self._was_driving = None, now + _RESTART_PAUSE, False

    def _take(self, verb: str, status: Status, now: float) -> None:
        self._first_heard, self._heard = self._first_heard or now, now
        self._may_hold = may_hold_something(status)
        completed = bool(status.canary and status.canary.completed)
        lacks = " ".join(status.canary.lacks) if status.canary and completed else ""
        self._seen = StageState(
            status.state not in ("driving", "starting"),
            completed and not lacks,
            status.rollback.describe() if status.rollback else "",
            status.seconds.get(CANDIDATE, 0.0),
            status.interventions[CANDIDATE],
            status.stops[CANDIDATE],
            lacks or (status.canary.hold_up() if status.canary else ""),
        )
        # In its first moments a supervisor has not heard the button yet, and takes it as pressed.
        pressed = "emergency_stop" in (status.refusal or "") and now - self._first_heard > _ASK_AGAIN
        if verb == "rearm" and (not status.refusal or pressed or now - self._first_heard > _REARM_SECONDS):
            self._was_driving = False

    def _poll_supervisor(self, now: float) -> None:
        if self._asked:
            verb, future, since = self._asked
            if future.done():
                self._take(verb, msgspec.convert(json.loads(future.result().message), Status), now)
            elif now - since < _ASK_AGAIN:
                return
            else:
                self._clients[verb].remove_pending_request(future)
        must_roll_back = self._goes_back() and not self._seen.rollback
        verb = "rollback" if must_roll_back else "rearm" if self._was_driving else "status"
        client = self._clients[verb]
        self._asked = (verb, client.call_async(Trigger.Request()), now) if client.service_is_ready() else None
        if now - self._heard > _SILENCE:
            self._seen = self._seen._replace(stopped=True)

    def _serves(self, now: float) -> bool:
        in_time = bool(self._seen.rollback) or now - self._changed_at < _SILENCE
        if self._wanted == self._current or (self._goes_back() and in_time and not self._simulated):
            return True
        is_install = self._wanted and self._wanted.standby and not self._seen.stopped
        return bool(is_install) and self._may_hold and now - self._changed_at < _EPISODE_SECONDS

    def observe(self) -> StageState:
        now = time.monotonic()
        if self._process and (status := self._process.poll()) is not None:
            self._on_exit(status, now)
        elif self._process is None:
            if self._wanted and self._wanted != self._current and now >= self._start_at:
                self._start(self._wanted)
        elif self._ending_since is not None:
            if now - self._ending_since > _END_SECONDS:
                self._process.kill()
        elif not self._serves(now):
            self._was_driving = self._rearms and self._wanted is not None and not self._seen.stopped
            self._was_driving &= not self._may_hold
            self._ending_since = now
            self._forget()
            self._process.terminate()
        elif not self._simulated:
            self._poll_supervisor(now)
        if self._process and self._wanted != self._current and self._wanted and self._wanted.standby:
            # What the old stage shows is no result of the new one.
            return StageState(self._seen.stopped)
        return self._seen

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
