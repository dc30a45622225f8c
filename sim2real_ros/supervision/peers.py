"""What the supervisor knows of the nodes that it depends on: runners, an outside incumbent, the monitor."""

import math

import numpy as np

from sim2real_ros.robot.commands import (
    EFFORT,
    HOLDING,
    KP,
    OF_A_SERVER,
    OF_THE_WATCH,
    POSITION,
    STANDSTILL,
    VELOCITY,
    WARNING,
    WRONG_SERVER,
    Command,
    Proposal,
)
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.events import Event

MONITOR_TIMEOUT, _SAME_WARNING = 2 * SECOND, SECOND
# In rad and N m, and for how long they must stay the same to be a hold.
_SAME, _HELD = 0.01, SECOND // 4
# Two nodes may share the incumbent's topic, so a stop outlasts the other one's next command.
_STOP_HOLDS = SECOND // 2
# A command that is still no stop so long after a goal has ended belongs to something else.
_LONGEST_TAIL = 3 * SECOND // 2


class RunnerHealth:
    def __init__(self, role: str, allowed_misses: int) -> None:
        self._role, self._allowed = role, allowed_misses
        self.joined = False
        self.misses = 0
        # Why it last abstained, and whether that was for want of a sensor.
        self.note, self.blind, self._report = "", False, ""
        self._warned_at: dict[str, int] = {}

    def hear(self, proposal: Proposal) -> None:
        self.joined |= proposal.command is not None
        self.note, self.blind = proposal.note * (proposal.command is None), proposal.lacks_input
        self._report = proposal.note

    @property
    def holds(self) -> bool:
        return self._report == HOLDING

    def reported(self, drives: bool) -> Event | None:
        """What only the runner can see. A server that is not up yet has not failed."""
        trigger, _, detail = self._report.partition(": ")
        counts = (
            (self.joined or trigger == WRONG_SERVER)
            if trigger in OF_A_SERVER
            else drives and trigger in OF_THE_WATCH
        )
        return Event(trigger, detail, role=self._role) if counts else None

    def warning(self, now: int) -> Event | None:
        """One that is new."""
        trigger, _, detail = self._report.removeprefix(WARNING).partition(": ")
        if not (self._report.startswith(WARNING) and trigger in OF_THE_WATCH):
            return None
        is_new, self._warned_at[trigger] = now - self._warned_at.get(trigger, -math.inf) > _SAME_WARNING, now
        return Event(trigger, detail, role=self._role) if is_new else None

    def count(self, answered: bool) -> Event | None:
        """At the end of a tick."""
        self.misses = 0 if answered else self.misses + 1
        if self.joined and self.misses >= self._allowed:
            detail = self.note or "in a row"
            return Event(f"{self._role}_missed_deadlines", detail, self.misses, self._allowed)
        return None


class OutsideIncumbent:
    """Someone else's node, which keeps its own time."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._timeout = robot, nanoseconds(robot.settings.timing.operator_timeout)
        self._command: Command | None = None
        self._held: Command | None = None
        self._heard = self._changed = self._stopped = -math.inf
        # The candidate's last velocity, and when its turn was ended.
        self._winding_down: tuple[Command, int] | None = None

    def hear(self, command: Command, now: int) -> None:
        self._command, self._heard = command, now
        velocity = self._robot.kind.velocity_in(command)
        stands = max(map(abs, velocity)) < STANDSTILL if velocity else self._holds_still(command, now)
        # What cannot be read is not known to be anything but a stop.
        if stands or not np.isfinite(command).all():
            self._stopped, self._winding_down = now, None

    def _holds_still(self, command: Command, now: int) -> bool:
        """No joint is told a speed, and all are limp or have been told the same for a while."""
        pulls = command[KP] > 0 if self._robot.takes_gains else POSITION in self._robot.kind.rows
        positions = np.where(pulls, command[POSITION], 0.0)
        targets = np.nan_to_num([positions, command[EFFORT]], posinf=0, neginf=0)
        if self._held is None:
            self._held = targets
        elif np.abs(targets - self._held).max() > _SAME:
            self._held, self._changed = targets, now
        limp = not np.any(pulls) and not targets.any()
        return bool((limp or now - self._changed > _HELD) and np.abs(command[VELOCITY]).max() < STANDSTILL)

    def command(self, now: int) -> Command | None:
        command = self._command if now - self._heard < self._timeout else None
        if command is None or not self._winding_down or now - self._winding_down[1] > _LONGEST_TAIL:
            return command
        last, since = self._winding_down
        ramp = self._robot.kind.stopping(last, np.zeros(0), now - since)
        return command.clip(np.minimum(ramp, 0.0), np.maximum(ramp, 0.0))

    def wind_down(self, last: Command | None, now: int) -> None:
        """Its smoother ramps down from its own speed, which may be higher than the base's. None ends this."""
        velocity = None if last is None else self._robot.kind.velocity_in(last)
        self._winding_down = (np.array(velocity), now) if velocity else None

    def why_idle(self, now: int) -> str | None:
        if self.command(now) is None:
            return "it is silent"
        stopped = now - self._stopped < _STOP_HOLDS or self._stopped == self._heard
        return "it commands a stop" if stopped else None


class MonitorHealth:
    def __init__(self) -> None:
        self._heard: int | None = None
        self._alarm = ""
        # A stopped topic is the site's doing, and every other alarm that of whoever drives.
        self.stopped_topic = ""

    def hear(self, alarm: str, of_a_topic: bool, now: int) -> None:
        self._heard = now
        self._alarm, self.stopped_topic = ("", alarm) if of_a_topic else (alarm, "")

    def alarm(self, now: int) -> str:
        if self._heard is None:
            return "latency_monitor has not been heard"
        return "latency_monitor has gone silent" if now - self._heard > MONITOR_TIMEOUT else self._alarm
