"""The only publisher of commands."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from sim2real_ros.files.parameters import Parameter
from sim2real_ros.loop.barrier import Barrier
from sim2real_ros.loop.guard import Guard
from sim2real_ros.loop.monitor import APPLIED_TOPIC, EVENTS_TOPIC
from sim2real_ros.loop.trace import Trace
from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.nodes import NodeFacts
from sim2real_ros.metrics.records.rehearsal import Finding
from sim2real_ros.metrics.records.supervisor import Status, SupervisorRecord
from sim2real_ros.robot.commands import START, STOP, Applied, Command, parse_velocity
from sim2real_ros.robot.samples import NoSample
from sim2real_ros.robot.signals import EPISODE_WORDS
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.channel.status import StatusSocket
from sim2real_ros.ros.channel.supervisor_end import Proposals
from sim2real_ros.ros.channel.waiting import Waiting
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.loop_topics import ALARM_TOPIC, FINDING_TOPIC, HEARTBEAT_TOPIC, STATE_TOPIC, SUPERVISOR
from sim2real_ros.ros.messages import CommandCodec
from sim2real_ros.ros.parameters import BRIEFING, DEVICE, FIXED_COMMAND, LOCAL_CHANNEL, OUTSIDE_INCUMBENT
from sim2real_ros.ros.process.control_node import ControlNode, ControlParameters
from sim2real_ros.ros.site_signals import SignalListener
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis
from sim2real_ros.ros.wiring.obstacles import Obstacles
from sim2real_ros.supervision.canary.briefing import read_briefing
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.latch import Latch
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.state_machine import STOPPED
from sim2real_ros.supervision.supervisor import Supervisor
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import AppliedCodec

# The last stop is sent a few times, as a best-effort driver may miss one and the process is about to end.
_LAST_STOPS = 3
_STOP_PERIOD = SECOND // 100
_FINDING = "finding"
# With every second housekeeping.
_STATE_GAP = SECOND // 7


class CanarySupervisor(ControlNode):
    NAME = SUPERVISOR

    class Parameters(ControlParameters):
        outside_incumbent = OUTSIDE_INCUMBENT
        device = DEVICE
        command = FIXED_COMMAND
        briefing = BRIEFING
        local_channel = LOCAL_CHANNEL
        has_candidate = Parameter(False, "Give a candidate authority in the robot file's steps.")
        candidate_sensors = Parameter([""], "The sensors that the candidate reads.")
        seed = Parameter(0, "Seeds the order of the turns in each block.")
        latch_file = Parameter("", "While this file exists, the candidate is kept out, also after a restart.")
        robot_latch_file = Parameter("", "A second such file, where every run on this robot finds it.")
        released_file = Parameter("", "If it exists after the canary, the canary's limits no longer apply.")
        driver_timeout = Parameter(0.0, "The driver's time-out in seconds, if the robot file has none.")
        tests_driver = Parameter(False, "For a bench: measure the driver's time-out after arming.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot = self._robot = settings.load_robot(settings.device)
        briefing = self._briefing = read_briefing(settings.briefing)
        supervisor = self._supervisor = Supervisor(
            robot,
            self.period,
            settings.has_candidate,
            settings.outside_incumbent,
            settings.seed,
            settings.candidate_sensors,
            briefing,
        )
        supervisor.situation.fixed_command = parse_velocity(settings.command, "command")
        supervisor.tests_driver = settings.tests_driver
        self._machine, self._situation = supervisor.machine, supervisor.situation
        clock = None if self.lockstep else self.ros_time
        self._guard = Guard(robot, self.period, supervisor, self._send, clock)
        self._guard.trace = Trace(robot)
        needed = (*self._guard.hub.sensors, *robot.signal_topics, *[_FINDING] * briefing.has_twin)
        self._barrier = Barrier(needed, supervisor.roles, self.hang_timeout)
        if briefing.has_twin:
            self._barrier.put(_FINDING, self.period, None, time.monotonic_ns())
        # The gripper's goes first, so that whoever joins the two has it when the arm's comes.
        codecs = [CommandCodec(robot, self.period, outlet) for outlet in reversed(robot.outlets)]
        self._outlets = [(e, node.create_publisher(e.kind, e.outlet.topic, self.reliable)) for e in codecs]
        # A gripper may still hold what an earlier run picked up. Its measured position would loosen the grip.
        self._in_use = self._outlets if self.lockstep else self._outlets[-1:]
        self._applied_codec = AppliedCodec(robot)
        self._applied = node.create_publisher(JointState, APPLIED_TOPIC, self.qos)
        self._heartbeat = node.create_publisher(Header, HEARTBEAT_TOPIC, qos.RELIABLE)
        self._events = node.create_publisher(String, EVENTS_TOPIC, qos.LOCKSTEP)
        self._state = node.create_publisher(String, STATE_TOPIC, qos.BEST_EFFORT)
        self._announced = self._logged = self._state_at = 0
        paths = [Path(path) for path in (settings.latch_file, settings.robot_latch_file) if path]
        self._latch = Latch(*paths) if paths and supervisor.canary else None
        if self._latch and (rollback := self._latch.claim()):
            supervisor.report(rollback)
        self._subscribe()
        self._waiting = Waiting(self.loop, self._guard, self._proposals)
        self._obstacles = Obstacles(
            node,
            robot,
            self._guard.loops,
            settings.outside_incumbent,
            settings.driver_timeout,
            (self._inputs.mismatch, self._signals.mismatch),
        )
        service = node.resolve_service_name(f"{self.NAME}/status")
        self._status_socket = StatusSocket(service) if settings.local_channel else None
        requests = {"arm": self._arm, "stop": self._stop, "rollback": self._roll_back, "status": lambda: None}
        self._told_to_stop = self._closing = False
        words = EPISODE_WORDS if robot.settings.episodes else ()
        requests |= {f"episode_{word}": partial(self._tell_of_episode, word) for word in words}
        for name, request in (requests | {"rearm": self._rearm}).items():
            self.serve(name, partial(self._answer, request))

    def _subscribe(self) -> None:
        robot, guard, loop, roles = self._robot, self._guard, self.loop, self._supervisor.roles
        self._inputs = Inputs(self, robot, guard.hub)
        is_local = self.settings.local_channel
        on_signal = self._collect_signal if self.lockstep else guard.on_signal
        self._signals = SignalListener(self, self._situation.site, robot.signal_topics, on_signal)
        if self.settings.outside_incumbent:
            self._inputs.commands(robot.settings.topics.incumbent, self._on_outside_command)
        if self._briefing.has_twin:
            loop.listen(Header, FINDING_TOPIC, self._on_finding, self.reliable)
        if self.lockstep:
            self._inputs.sensors(guard.hub.sensors, self._barrier.collect, also_absent=robot.signal_topics)
            self._proposals = Proposals(self, robot, roles, is_local, self._barrier.collect)
            return
        inputs, sensors = self._inputs, guard.hub.sensors
        inputs.sensors(sensors, lambda key, each, now: guard.on_sample(key, each, now, loop.sequence))
        senders = guard.on_sender, self._supervisor.restarted
        self._proposals = Proposals(self, robot, roles, is_local, guard.on_proposal, *senders)
        loop.listen(String, ALARM_TOPIC, self._on_alarm, qos.BEST_EFFORT, wakes=False)

    def _now(self) -> int:
        return self._supervisor.stamp if self.lockstep else time.monotonic_ns()

    def _send(self, applied: Applied) -> None:
        if applied.command is not None:
            if applied.source not in (START, STOP):
                self._in_use = self._outlets
            for codec, publisher in self._in_use:
                publisher.publish(codec.write(applied.stamp, applied.command))
        self._announce()
        self._applied.publish(self._applied_codec.write_applied(applied))
        if self._supervisor.is_open and applied.source != STOP:
            self._waiting.rest()

    def _announce(self) -> None:
        log = self._supervisor.log
        for event in log.since(self._announced):
            self._events.publish(cdr.write_string(to_json(event)))
        self._announced = log.count

    def _collect_signal(self, name: str, value: float, arrival: int, _origin: Origin) -> None:
        # A Bool has no stamp. The plant waits for each answer, so it belongs to the next tick.
        self._barrier.put(name, self._supervisor.stamp + self.period, value, arrival)

    def _on_outside_command(self, command: Command, arrival: int) -> None:
        self._guard.on_outside_command(self._robot.kind.as_driven(command), arrival)

    def _on_alarm(self, data: bytes, arrival: int) -> None:
        self._guard.on_monitor(cdr.read_string(data), arrival, self.loop.sequence)

    def _on_finding(self, data: bytes, arrival: int) -> None:
        stamp, text = cdr.read_header(data)
        try:
            finding = msgspec.json.decode(text, type=Finding) if text else None
        except msgspec.DecodeError:
            return
        foresight = self._situation.foresight
        if self.lockstep:
            self._barrier.put(_FINDING, stamp + self.period, finding, arrival)
        elif finding and foresight and foresight.is_answer(finding, self._situation.now):
            self._supervisor.hear(finding)

    def wait(self, timeout: int) -> None:
        self._waiting.wait(timeout)

    def step(self, now: int) -> int | None:
        if not self.lockstep:
            before = self._supervisor.is_open, self._supervisor.stamp
            wake_at = self._waiting.step(now)
            if not self._supervisor.is_open and before != (False, self._supervisor.stamp):
                self.rested_at = now
            return wake_at
        hub = self._guard.hub
        while tick := self._barrier.take(now):
            stamp, items = tick
            for sensor in hub.sensors:
                hub.add(sensor, items[sensor], stamp)
            signals = {name: items[name] for name in self._robot.signal_topics}
            heard = {name: None if isinstance(each, NoSample) else each for name, each in signals.items()}
            self._guard.lockstep_tick(stamp, items, heard, items.get(_FINDING))
        return None

    def _answer(self, request: Callable[[], str | None]) -> tuple[bool, str]:
        """Every answer is the status as JSON, with the reason if the request was refused."""
        refusal = request()
        return refusal is None, to_json(msgspec.structs.replace(self._status(), refusal=refusal))

    def _status(self) -> Status:
        self._check_wiring()
        return self._guard.status(self._now())

    def _check_wiring(self) -> None:
        """Questions to the graph are slow, so a moving robot is spared all but a count."""
        moving = self._machine.moving
        crowded = not moving or any(self.loop.count_publishers(e.topic_name) > 1 for _, e in self._outlets)
        self._situation.rival = self._obstacles.rival() if crowded else None
        self._situation.miswiring = None if moving else self._obstacles.miswiring()

    def _arm(self) -> str | None:
        if self._closing:
            return "the stage is ending"
        self._check_wiring()
        return self._guard.arm(self._now())

    def _rearm(self) -> str | None:
        """For a fleet agent that has replaced a driving stage. It never overrules a person or a fault."""
        if self._told_to_stop or self._machine.stop:
            return "it has been stopped since it started"
        return self._arm()

    def _stop(self) -> None:
        self._told_to_stop = True
        self._guard.stop(Event("operator_stop"), self._now())

    def _roll_back(self) -> str | None:
        if self._supervisor.canary is None:
            return "there is no candidate with authority in this stage; `stop` stops the robot"
        self._supervisor.report(Event("operator_rollback"))
        return None

    def _tell_of_episode(self, word: str) -> str | None:
        return self._guard.on_word(word, self._now(), by_hand=True)

    def _beat(self) -> None:
        phase = self._machine.phase if self._machine.moving else STOPPED
        self._heartbeat.publish(cdr.write_header(self.ros_time(), phase))

    def housekeep(self, now: int) -> None:
        # From the control loop itself, so that it stops when that does.
        self._beat()
        if not self.lockstep:
            self._signals.housekeep()
        if self._machine.moving:
            self._check_wiring()
        else:
            self._obstacles.await_controllers()
        if now >= self._state_at and self._state.get_subscription_count():
            self._state_at = now + _STATE_GAP
            # With the wiring as `diagnose` last saw it, so that a console costs no question to the graph.
            self._state.publish(cdr.write_string(to_json(self._guard.status(self._now()))))
        if self._status_socket:
            self._status_socket.answer(lambda: to_json(self._status()))
        canary, released = self._supervisor.canary, self.settings.released_file
        if self._supervisor.on_trial and released and canary and canary.schedule.completed:
            self.journal.do(partial(self._look_for_release, released))
        self._tell_news()

    def _look_for_release(self, path: str) -> None:
        self._supervisor.on_trial &= not os.path.exists(path)

    def _tell_news(self) -> None:
        self._announce()
        for event in self._supervisor.log.since(self._logged):
            if event.kind != "arm" and event.trigger != "shutdown":
                self.journal.log(f"[WARN] [{self.node.get_name()}]: {event.kind}: {event.explain()}")
            if event.kind == "rollback" and self._latch:
                self.journal.do(partial(self._latch.explain, event))
        self._logged = self._supervisor.log.count

    def diagnose(self, now: int) -> Diagnosis:
        status = self._status()
        values = {"state": status.state, "authority": status.authority} | status.seconds
        if status.stop:
            return Diagnosis(ERROR, f"stopped: {status.stop.explain()}", values)
        if status.state == STOPPED:
            message = f"cannot be armed: {status.cannot_arm}" if status.cannot_arm else "waiting to be armed"
            return Diagnosis(WARN, message, values)
        if status.rollback:
            return Diagnosis(WARN, f"rolled back: {status.rollback.explain()}", values)
        if pause := status.canary and status.canary.pause:
            return Diagnosis(WARN, f"the candidate is paused: {pause.explain()}", values)
        return Diagnosis(OK, status.state, values)

    def close(self) -> None:
        self._closing, left = True, _LAST_STOPS
        while left:
            self._guard.stop(Event("shutdown"), self._now(), at_once=True)
            self._beat()
            left -= self.lockstep or self._machine.phase == STOPPED
            # The stop is still made from fresh readings, and an emergency stop still cuts it short.
            until = time.monotonic_ns() + min(self.period, _STOP_PERIOD)
            while (wait := until - time.monotonic_ns()) > 0:
                if self.ended_cleanly:
                    self.loop.turn(wait)
                else:
                    time.sleep(wait / SECOND)
        self._tell_news()
        if self._latch and self._machine.rollback is None and self.ended_cleanly:
            self._latch.release()

    def record(self) -> SupervisorRecord:
        return self._guard.record()

    def facts(self) -> NodeFacts:
        obstacle = (
            None if self._machine.ever_armed else self._obstacles.rival() or self._obstacles.miswiring()
        )
        return NodeFacts(
            dropped=self._barrier.dropped, miswiring=obstacle, passed_locally=self._proposals.passed_locally
        )


main = CanarySupervisor.main
if __name__ == "__main__":
    raise SystemExit(main())
