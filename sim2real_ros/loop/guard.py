"""The supervisor with its sensors and its clock: deadlines, watchdogs and operators' requests."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, STOP, Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.authority import STOPPED
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.site import Site
from sim2real_ros.supervision.supervisor import Supervisor

MONITOR_TIMEOUT = 2 * SECOND


class Guard:
    """`send` is called with everything that goes out. `now` is steady time and `clock` gives ROS time."""

    def __init__(
        self,
        robot: Robot,
        period: int,
        supervisor: Supervisor,
        send: Callable[[Applied], None],
        clock: Callable[[], int] = lambda: 1,
        site: Site | None = None,
    ) -> None:
        self.supervisor = supervisor
        joints = () if robot.takes_twist else robot.joints
        self.hub = SensorHub(
            robot, supervisor.sensors, joints, clock=clock, optional=supervisor.optional_sensors
        )
        self.ticker = Ticker(self.hub, robot.pace, period)
        self._send, self._clock = send, clock
        self._period = period
        self._deadline = robot.deadline(period)
        self._idle_after = nanoseconds(robot.settings.timing.operator_timeout)
        self._closes_at = 0
        self._sent_at = 0
        self._early: dict[str, deque[Proposal]] = {role: deque(maxlen=2) for role in supervisor.roles}
        self._outside_idle_at: int | None = None
        self._monitor_heard_at: int | None = None
        self._site = site

    def _emit(self, applied: Applied | None, now: int) -> None:
        if applied is not None:
            self._send(applied)
            self._sent_at = now

    def lockstep_tick(self, stamp: int, proposals: Mapping[str, Proposal]) -> None:
        supervisor = self.supervisor
        self._emit(supervisor.open(stamp, self.hub.current(stamp), self.hub.stale(stamp)), stamp)
        for role in supervisor.roles:
            if role in proposals:
                self._emit(supervisor.offer(role, proposals[role]), stamp)
        self._emit(supervisor.close(), stamp)

    def _answers_open_tick(self, proposal: Proposal) -> bool:
        # Not equality: a node that lost a sample, or stamps on arrival, ticks on a neighbouring one.
        return self.supervisor.is_open and abs(proposal.stamp - self.supervisor.stamp) <= self._period // 2

    def on_proposal(self, role: str, proposal: Proposal, now: int) -> None:
        if self._answers_open_tick(proposal):
            self._emit(self.supervisor.offer(role, proposal), now)
        else:
            self._early[role].append(proposal)

    def on_outside_command(self, command: Command, now: int) -> None:
        self._outside_idle_at = now + self._idle_after
        self._emit(self.supervisor.pass_through(self._clock(), command), now)

    def on_monitor(self, alarm: str, now: int) -> None:
        self._monitor_heard_at = now
        if alarm and self.supervisor.authority.source == CANDIDATE:
            self.supervisor.report(Event("monitor_alarm", alarm))

    def on_signal(self, name: str, value: float, now: int, source: str = "") -> None:
        """Heeded one by one, so that a press and its release are both seen however close they come."""
        if self._site:
            self._site.hear(name, value, now, source)
            self._heed(self._site, now)

    def _heed(self, site: Site, now: int) -> None:
        supervisor = self.supervisor
        was_moving = supervisor.authority.phase != STOPPED
        supervisor.heed(site.conditions(now))
        if was_moving and supervisor.authority.phase == STOPPED:
            self._send_stop(now)

    def _send_stop(self, now: int) -> None:
        elapsed = min(max(now - self._sent_at, 0), 2 * self._period)
        self._emit(self.supervisor.stopped_output(self._clock() or self.supervisor.stamp or 1, elapsed), now)

    def poll(self, now: int) -> int:
        """Do what is due in wall time, and return when to be called next."""
        supervisor = self.supervisor
        if self._site:
            self._heed(self._site, now)
        if self._outside_idle_at is not None and now >= self._outside_idle_at:
            self._outside_idle_at = None
            supervisor.pass_through(self._clock(), None)
        if (stamp := self.ticker.due(now)) is not None:
            self._emit(supervisor.close(), now)
            self._open(stamp, now)
        if supervisor.is_open and (supervisor.complete() or now >= self._closes_at):
            self._emit(supervisor.close(), now)
        if supervisor.is_open:
            return self._closes_at
        if now - self._sent_at >= self._period * 3 // 2:
            self._watch_silence(now)
        return self.ticker.wake_at() or max(self._sent_at + self._period * 3 // 2, now + self._period // 2)

    def _open(self, stamp: int, now: int) -> None:
        supervisor = self.supervisor
        self._closes_at = self.ticker.observed_at + self._deadline
        if (
            self._monitor_heard_at is not None
            and now - self._monitor_heard_at > MONITOR_TIMEOUT
            and supervisor.canary
        ):
            supervisor.report(Event("monitor_alarm", "latency_monitor has gone silent"))
        self._emit(supervisor.open(stamp, self.hub.current(now), self.hub.stale(now)), now)
        for role, proposals in self._early.items():
            while proposals:
                if self._answers_open_tick(proposal := proposals.pop()):
                    self._emit(supervisor.offer(role, proposal), now)

    def _watch_silence(self, now: int) -> None:
        """No observation is starting ticks, so the steady clock must."""
        supervisor = self.supervisor
        if supervisor.authority.phase != STOPPED and (stale := self.hub.stale(now)):
            supervisor.report(Event("sensors_stale", stale))
        if supervisor.authority.phase == STOPPED:
            self._send_stop(now)

    def arm(self, now: int) -> str | None:
        """Arm, or say why not."""
        if self.supervisor.authority.phase != STOPPED:
            return None
        refusal = self.supervisor.why_not_arm(self.hub.current(now), self.hub.stale(now))
        if refusal is None:
            self.supervisor.arm()
        return refusal

    def stop(self, event: Event, now: int, at_once: bool = True) -> None:
        """In lockstep the stop waits for the next tick, which is no time at all to the plant."""
        self.supervisor.report(event)
        if at_once:
            self._send_stop(now)

    def status(self, now: int) -> dict[str, Any]:
        status = self.supervisor.status()
        if status["authority"] == STOP and status["state"] == STOPPED:
            status["cannot_arm"] = self.supervisor.why_not_arm(self.hub.current(now), self.hub.stale(now))
        if status["authority"] == INCUMBENT and INCUMBENT not in self.supervisor.roles:
            status["incumbent_idle"] = self._outside_idle_at is None
        return status
