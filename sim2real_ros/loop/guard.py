"""The supervisor with its sensors and its clock: deadlines, watchdogs and operators' requests."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from sim2real_ros.loop.monitor import HAS_STOPPED
from sim2real_ros.loop.senders import Senders
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.loop.trace import Trace
from sim2real_ros.metrics.records.rehearsal import Finding
from sim2real_ros.metrics.records.supervisor import LimitReading, Status, SupervisorRecord
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample, TwistSample
from sim2real_ros.robot.signals import EPISODE, EPISODE_WORDS, FAILURE, STATUS_TOPICS, SUCCESS
from sim2real_ros.robot.time import SECOND
from sim2real_ros.supervision.canary.envelope import share_of_limit
from sim2real_ros.supervision.echo import LoopWatch, inputs_like_commands
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.peers import MonitorHealth
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.supervisor import LONGEST_TICK, Supervisor

# However slow the ticks are, a lost heartbeat is seen within this.
_LOOK_AGAIN = SECOND // 10
# Joints may be split between publishers. Of two IMUs on one topic, neither is known to be the robot's.
_OF_ONE_SOURCE = ("imu", "odom", "scan", "height_map")


def _reason(bar: Event | None) -> str | None:
    return bar and f"{bar.trigger}: {bar.detail or bar.row.sentence.rstrip('.').lower()}"


class Guard:
    """`send` is called with everything that goes out. `now` is steady time and `clock` gives ROS time.

    Without a `clock` it is in lockstep: `now` is the stamp, and commands go out on ticks alone.
    """

    def __init__(
        self,
        robot: Robot,
        period: int,
        supervisor: Supervisor,
        send: Callable[[Applied], None],
        clock: Callable[[], int] | None = None,
    ) -> None:
        self.supervisor, self._situation, self._machine = supervisor, supervisor.situation, supervisor.machine
        self._send, self._clock, self._lockstep = send, clock or (lambda: supervisor.stamp), clock is None
        self._situation.monitor = None if self._lockstep else MonitorHealth()
        optional = supervisor.sensors | supervisor.watched
        required, joints = supervisor.required_sensors, robot.kind.commanded_joints
        # A simulation in lockstep has nobody else's node in it.
        inputs = [] if self._lockstep else inputs_like_commands(self._situation)
        self.loops = LoopWatch(robot, inputs)
        optional |= {"operator"}.intersection(inputs)
        self.hub = SensorHub(robot, required, joints, None, self._clock, optional - required, strict=True)
        self.ticker = Ticker(self.hub, robot.pace, period)
        self._period, self._deadline = period, robot.deadline(period)
        self._closes_at = self._sent_at = 0
        self._robot, self._senders = robot, Senders()
        # For a report's replay. It is fed after a tick's command has gone.
        self.trace: Trace | None = None
        self._sent: Command | None = None
        self._proposed: dict[str, Command | None] = {}
        self._traced_events = 0
        self._early: dict[str, deque[Proposal]] = {role: deque(maxlen=2) for role in supervisor.roles}

    def _emit(self, applied: Applied | None, now: int) -> None:
        if applied is not None:
            self._sent = applied.command
            if applied.command is not None and self.hub.turns.windings:
                applied = applied._replace(command=self.hub.turns.for_driver(applied.command))
            self._send(self.loops.outgoing(applied, now))
            self._sent_at = now

    def _offer(self, role: str, proposal: Proposal, now: int) -> None:
        if proposal.command is not None and self.hub.turns.windings:
            proposal = proposal._replace(command=self.hub.turns.near(proposal.command))
        self._proposed[role] = proposal.command
        self._emit(self.supervisor.offer(role, proposal), now)

    def _close(self, now: int) -> None:
        supervisor, it, was_open = self.supervisor, self._situation, self.supervisor.is_open
        self._emit(supervisor.close(), now)
        if self.trace and was_open:
            if it.outside:
                self._proposed[INCUMBENT] = it.outside.command(now)
            self.trace.add(
                supervisor.stamp, it.state, self._sent, self._proposed, it.envelope.readings(it.state)
            )
            for event in supervisor.log.since(self._traced_events):
                if event.kind != "arm":
                    self.trace.mark(supervisor.stamp, event.blame != OPERATOR)
            self._traced_events = supervisor.log.count
        self._proposed.clear()

    def record(self) -> SupervisorRecord:
        return replace(self.supervisor.record(), trace=self.trace and self.trace.record())

    def look(self, now: int) -> None:
        """Assess the situation between ticks. A stop that follows from it does not wait for the next one."""
        before = self._machine.moving, self._machine.at_once
        self.supervisor.assess(now, self.hub.current(now), self.hub.stale(now))
        if (self._machine.moving, self._machine.at_once) != before and not self._lockstep:
            self._send_stop(now)

    def _send_stop(self, now: int) -> None:
        elapsed = min(max(now - self._sent_at, 0), LONGEST_TICK)
        self._emit(self.supervisor.stopped_output(self._clock() or self.supervisor.stamp or 1, elapsed), now)

    def lockstep_tick(
        self,
        stamp: int,
        proposals: Mapping[str, Proposal],
        signals: Mapping[str, float | None],
        finding: Finding | None = None,
    ) -> None:
        supervisor = self.supervisor
        if finding:
            supervisor.hear(finding)
        for name, value in signals.items():
            if value is not None and name == EPISODE:
                self.on_word(EPISODE_WORDS[int(value)], stamp)
            elif value is not None:
                self._situation.site.hear(name, value, stamp, Origin())
        self.hub.begin_tick()
        self._emit(supervisor.open(stamp, stamp, self.hub.current(stamp), self.hub.stale(stamp)), stamp)
        for role in supervisor.roles:
            if role in proposals:
                self._offer(role, proposals[role], stamp)
        self._close(stamp)

    def _answers_open_tick(self, proposal: Proposal) -> bool:
        # Not equality: a node that lost a sample, or stamps on arrival, ticks on a neighbouring one.
        return self.supervisor.is_open and abs(proposal.stamp - self.supervisor.stamp) <= self._period // 2

    def on_sample(self, sensor: str, sample: Sample, now: int, sequence: int | None = None) -> None:
        if sensor in _OF_ONE_SOURCE:
            self._senders.changed(sensor, sequence, now)
            self.hub.contested.pop(sensor, None)
            if self._senders.several(sensor, now):
                self.hub.contested[sensor] = f"several publishers send {self._robot.topic(sensor)}"
        self.ticker.add(sensor, sample, now)
        if sensor == "operator" and isinstance(sample, TwistSample):
            self._listen_for_echo(sensor, np.array(sample.velocity), now)
        elif sensor in STATUS_TOPICS and self._situation.outside:
            # A cancel does not wait for a tick, or for the incumbent's next command.
            self.look(now)
            if self.supervisor.log.source == CANDIDATE:
                self._emit(self.supervisor.pass_through(self._clock()), now)

    def _listen_for_echo(self, key: str, command: Command, now: int) -> None:
        if (event := self.loops.hear(key, command, now)) and self._machine.moving:
            self.stop(event, now)

    def on_sender(self, role: str, sequence: int | None, now: int) -> None:
        """For each message on the role's topic."""
        if self._senders.changed(role, sequence, now):
            self.supervisor.restarted(role)

    def on_proposal(self, role: str, proposal: Proposal, now: int) -> None:
        if self._answers_open_tick(proposal):
            self._offer(role, proposal, now)
        else:
            self._early[role].append(proposal)

    def on_outside_command(self, command: Command, now: int) -> None:
        assert self._situation.outside
        self._listen_for_echo("incumbent", command, now)
        self._situation.outside.hear(self.hub.turns.near(command), now)
        self.look(now)
        self._emit(self.supervisor.pass_through(self._clock()), now)

    def on_monitor(self, alarm: str, now: int, sequence: int | None = None) -> None:
        assert self._situation.monitor
        if self._senders.changed("monitor", sequence, now) and self.supervisor.on_trial:
            self.supervisor.report(Event("monitor_alarm", "latency_monitor was restarted"))
        self._situation.monitor.hear(alarm, alarm.endswith(HAS_STOPPED), now)

    def on_signal(self, name: str, value: float, now: int, origin: Origin) -> None:
        """A press and its release are both seen, however close they come."""
        if name == EPISODE:
            self.on_word(EPISODE_WORDS[int(value)], now)
            return
        site = self._situation.site
        before = site.raised(name, now)
        site.hear(name, value, now, origin)
        if site.raised(name, now) != before:
            self.look(now)

    def on_word(self, word: str, now: int, by_hand: bool = False) -> str | None:
        """On an episode. Says why it does nothing, if so."""
        if (episodes := self.supervisor.episodes) is None:
            return f"{self._robot.path.name} has no `episodes`"
        episodes.hear(word, now, by_hand)
        if not self._machine.moving:
            return "the robot is not armed"
        return "no episode is running" if word in (SUCCESS, FAILURE) and not episodes.role else None

    def poll(self, now: int) -> int:
        """Do what is due in wall time, and return when to be called next."""
        supervisor = self.supervisor
        if (stamp := self.ticker.due(now)) is not None:
            self._close(now)
            self._open(stamp, now)
        if supervisor.is_open and (supervisor.complete() or now >= self._closes_at):
            self._close(now)
        # When no observation is starting ticks, the steady clock must.
        silent = not supervisor.is_open and now - self._sent_at >= self._period * 3 // 2
        if silent or now - self._situation.now >= _LOOK_AGAIN:
            self.look(now)
        if silent and not self._machine.ever_armed:
            # Until it is armed it has nothing to send, and nothing to stop.
            return self.ticker.wake_at() or now + SECOND
        if silent and not self._machine.moving and self._sent_at != now:
            self._send_stop(now)
        if supervisor.is_open:
            return self._closes_at
        return self.ticker.wake_at() or max(self._sent_at + self._period * 3 // 2, now + self._period // 2)

    @property
    def last_call(self) -> int:
        """When a runner that stands by must start at the latest."""
        return self.ticker.observed_at + self._deadline // 2

    def to_call(self, now: int) -> tuple[list[str], int | None]:
        """The runners that are to run now, and when the others are. The policy that drives goes first."""
        missing, latest = self.supervisor.missing(), self.last_call
        due = [role for role in missing if now >= latest or not self.supervisor.can_wait(role)]
        return due, latest if due != missing else None

    def _open(self, stamp: int, now: int) -> None:
        supervisor = self.supervisor
        self._closes_at = self.ticker.observed_at + self._deadline
        self.hub.begin_tick()
        self._emit(supervisor.open(stamp, now, self.hub.current(now), self.hub.stale(now)), now)
        for role, proposals in self._early.items():
            while proposals:
                if self._answers_open_tick(proposal := proposals.pop()):
                    self._offer(role, proposal, now)

    def arm(self, now: int) -> str | None:
        """Arm, or say why not."""
        self.look(now)
        return _reason(self.supervisor.arm())

    def stop(self, event: Event, now: int, at_once: bool = False) -> None:
        """In lockstep the stop waits for the next tick, which is no time at all to the plant."""
        self.supervisor.see(now, self.hub.current(now))
        self.supervisor.report(event)
        if at_once or not self._lockstep:
            self._send_stop(now)

    def _limits(self) -> Iterator[LimitReading]:
        it, fall = self._situation, self._robot.settings.fall.tilt
        readings = (
            it.envelope.readings(it.state) if self.supervisor.canary and not self._machine.rollback else ()
        )
        for name, value, limit in (
            *readings,
            *([("fall", rotations.tilt(it.state.orientation), fall)] if fall else ()),
        ):
            if math.isfinite(value):
                yield LimitReading(name, value, limit, share_of_limit(name, value, limit))
            else:
                yield LimitReading(name, None, limit, None)

    def status(self, now: int) -> Status:
        if not self._machine.moving:
            self.look(now)
        status = self.supervisor.status()
        status.limits = list(self._limits())
        if not self._machine.moving:
            status.cannot_arm = _reason(self._machine.bar())
        if status.authority == INCUMBENT and (outside := self._situation.outside):
            status.incumbent_idle = outside.command(now) is None
        return status
