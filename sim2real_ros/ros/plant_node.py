"""A simulated robot behind ordinary topics, in lockstep or in wall time."""

import json
import time
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.nodes import PlantRecord
from sim2real_ros.robot.cameras import camera_of
from sim2real_ros.robot.commands import Applied, Command
from sim2real_ros.robot.samples import NoSample
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.ros import graph, qos
from sim2real_ros.ros.inputs import ABSENT_TOPIC, Inputs
from sim2real_ros.ros.loop_topics import SUPERVISOR, TICK_DONE_TOPIC
from sim2real_ros.ros.messages import SENSOR_TYPES, CommandCodec
from sim2real_ros.ros.parameters import CommonParameters
from sim2real_ros.ros.site_signals import signal_message, signal_type
from sim2real_ros.ros.stage_node import FINISHED_TOPIC, OK, WARN, Diagnosis, StageNode
from sim2real_ros.sim.engines import REFERENCE_ENGINE
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.real_time import RealTimePlant
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from sim2real_ros.sim.sensors.available import simulated_sensors
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import WholeCommand
from sim2real_ros.wire.sensors import writers_for

# Discovery is not symmetric: a node that we see may not see the others yet.
_SETTLING = SECOND // 2
_FAREWELL = 3 * SECOND


def _enqueue(queue: deque[bytes], data: bytes, _arrival: int) -> None:
    queue.append(data)


class PlantNode(StageNode):
    class Parameters(CommonParameters):
        scenario = Parameter("", "The scenario file, or a shipped name. Default: the robot file's.")
        engine = Parameter(REFERENCE_ENGINE, "`gazebo`, `mujoco` or another installed engine.")
        seed = Parameter(0, "Seeds the start state, noise, pushes and delays.")
        participants = Parameter(0, "How many nodes with `simulated` set to wait for.")
        watchers = Parameter([""], "In lockstep, the nodes that acknowledge each tick.")
        cameras = Parameter([""], "The named cameras whose images are drawn and published.")
        arms = Parameter(True, "Arm the supervisor, and stand frozen until that succeeds.")
        start_timeout = Parameter(90.0, "Seconds to wait for the other nodes. 0: for ever.")
        check_rivals = Parameter(False, "Refuse to start if someone else publishes the sensors or /clock.")

    settings: Parameters
    # Across a real link, stamps are system time and the link's faults are injected.
    ACROSS_LINK = False

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        if self.lockstep and self.ACROSS_LINK:
            raise InputError("hil_bridge runs in wall time only. Use gz_bridge for lockstep.")
        robot = self._robot = settings.load_robot()
        seed, engine = settings.seed, settings.engine
        scenario = self.scenario = scenario_for(robot, settings.scenario or None, seed)
        self._plant = Plant(robot, scenario, seed, self.period, not self.ACROSS_LINK, engine, has_viewer=True)
        sensors = (e for e in simulated_sensors(robot, scenario) if camera_of(e) in (None, *settings.cameras))
        self._topics = {key: topic for key in sensors if (topic := robot.topic(key))}
        if settings.check_rivals:
            self._refuse_rivals()
        publisher = partial(node.create_publisher, qos_profile=self.reliable)
        self._publishers = {key: publisher(SENSOR_TYPES[key], topic) for key, topic in self._topics.items()}
        self._signals = {
            key: publisher(signal_type(key), topic) for key, topic in robot.signal_topics.items()
        }
        self._signalled: dict[str, float | None] = {}
        self._clock = None if self.ACROSS_LINK else node.create_publisher(Clock, "/clock", qos.RELIABLE)
        self._finished = node.create_publisher(String, FINISHED_TOPIC, qos.RELIABLE)
        self._arm = node.create_client(Trigger, f"{SUPERVISOR}/arm")
        self._arming: Any = None
        self._asked_at = 0
        self._waiting_for = "the other nodes"
        self._heard_at = self._began = time.monotonic_ns()
        self._ready_at: int | None = None
        self._hung: str | None = None
        self._writers = writers_for(robot.joints)
        self._inputs = Inputs(self, robot)
        self._codecs = [CommandCodec(robot, self.period, outlet) for outlet in robot.outlets]
        self._whole = WholeCommand(robot)
        self._real_time: RealTimePlant | None = None
        if self.lockstep:
            self._join_lockstep()
        else:
            link = scenario.perturbations if self.ACROSS_LINK else None
            self._real_time = RealTimePlant(self._plant, link, settings.seed, self._began, time.time_ns())
            self._hear_commands(self._real_time)

    def _refuse_rivals(self) -> None:
        self.loop.turn(0)
        time.sleep(graph.DISCOVERY_SECONDS)
        for topic in (
            "/clock",
            *(topic for sensor, topic in self._topics.items() if sensor not in ("operator", "goal")),
        ):
            for rival in graph.publishers(self.node, topic):
                raise InputError(
                    f"{graph.owner(rival)} already publishes {topic} in this domain, so a robot or another "
                    "simulation may be on it. Choose another --domain."
                )

    def _hear_commands(self, real_time: RealTimePlant) -> None:
        def hear(codec: CommandCodec, data: bytes, arrival: int) -> None:
            stamp, part = codec.read(data)
            if codec is self._codecs[0]:
                real_time.receive(stamp, self._whole.with_arm(part), arrival)
            else:
                self._whole.hear_gripper(part)

        self._inputs.applied(lambda each, _: self._plant.hear(each), wakes=False)
        for codec in reversed(self._codecs) if self.settings.arms else ():
            self.loop.listen(codec.kind, codec.outlet.topic, partial(hear, codec), qos.RELIABLE)
        if not self.settings.arms:
            topic = self._robot.settings.topics.command
            self._inputs.commands(topic, lambda command, arrival: real_time.receive(0, command, arrival))

    def _join_lockstep(self) -> None:
        self._barrier = Barrier([APPLIED, *filter(None, self.settings.watchers)])
        # One queue for each command topic.
        self._commands = [deque[bytes]() for _ in self._codecs]
        self._absent = self.node.create_publisher(Header, ABSENT_TOPIC, qos.LOCKSTEP)
        self._stamp = 0
        self._answer: Applied | None = None

        def on_done(data: bytes, arrival: int) -> None:
            stamp, name = cdr.read_header(data)
            self._barrier.put(name, stamp, None, arrival)
            self._heard_at = arrival

        self.loop.listen(Header, TICK_DONE_TOPIC, on_done, qos.LOCKSTEP)
        self._inputs.applied(partial(self._barrier.collect, APPLIED))
        for codec, queue in zip(self._codecs, self._commands, strict=True):
            self.loop.listen(codec.kind, codec.outlet.topic, partial(_enqueue, queue), qos.LOCKSTEP)

    def _next_command(self) -> Command:
        parts = [e.read(queue.popleft())[1] for e, queue in zip(self._codecs, self._commands, strict=True)]
        for part in parts[1:]:
            self._whole.hear_gripper(part)
        return self._whole.with_arm(parts[0])

    def _publish(self, stamp: int, samples: Mapping[str, Any]) -> None:
        if self._clock:
            self._clock.publish(cdr.write_clock(stamp))
        absent = [sensor for sensor in self._publishers if isinstance(samples[sensor], NoSample)]
        if self.lockstep:
            absent += self._publish_signals()
        if absent and self.lockstep:
            self._absent.publish(cdr.write_header(stamp, " ".join(absent)))
        for sensor, publisher in self._publishers.items():
            if sensor not in absent:
                publisher.publish(self._writers[sensor](samples[sensor]))

    def _publish_signals(self) -> list[str]:
        """The site is not behind the robot's link, so nothing delays these. Returns the silent ones."""
        signals = self._signalled = dict(self._plant.site.signals)
        for name, value in signals.items():
            if value is not None:
                self._signals[name].publish(signal_message(name, value))
        return [name for name, value in signals.items() if value is None]

    def _ask_to_arm(self, now: int) -> None:
        self._arming, self._asked_at = self._arm.call_async(Trigger.Request()), now

    def step(self, now: int) -> int | None:
        if self._arming is not None and self._arming.done():
            self._on_armed(self._arming.result())
        if self._real_time is None:
            self._step_in_lockstep(now)
            return None
        for stamp, samples in self._real_time.poll(now):
            self._publish(stamp, samples)
        if self._plant.site.signals != self._signalled:
            self._publish_signals()
        if self._plant.site.wants_arming():
            self._ask_to_arm(now)
        self.done = self._real_time.finished
        return self._real_time.wake_at()

    def _step_in_lockstep(self, now: int) -> None:
        """The same order of things as in sim/episode.py, without blocking."""
        plant = self._plant
        if self._stamp:
            if tick := self._barrier.take(now):
                self._answer, self._heard_at = tick[1][APPLIED], now
            answer = self._answer
            if (
                answer is None
                or (answer.command is not None and not all(self._commands))
                or not plant.released
            ):
                return
            # The answer is awaited, so that the arming falls between the same two ticks in every run.
            if plant.site.wants_arming() and not plant.finished():
                self._ask_to_arm(now)
            if self._arming is not None:
                return
            command = None if answer.command is None else self._next_command()
            if self._stamp > self.period:
                plant.hear(answer)
                if plant.finished():
                    self.done = True
                    return
                if command is not None:
                    plant.receive(command, plant.time, plant.time)
                plant.advance()
        self._answer = None
        self._stamp += self.period
        self._publish(self._stamp, plant.sense(self._stamp))

    def housekeep(self, now: int) -> None:
        if not self.lockstep:
            self._publish_signals()
        if not self._plant.released:
            self._start(now)
            limit = nanoseconds(self.settings.start_timeout)
            if limit and now - self._began > limit:
                self._hung = f"the plant never started; it was waiting for {self._waiting_for}"
        elif self.lockstep and now - self._heard_at > 3 * self.hang_timeout:
            self._hung = "the nodes stopped answering the plant"
        self.done = self.done or self._hung is not None

    def _start(self, now: int) -> None:
        if self._finished.get_subscription_count() < self.settings.participants:
            return
        self._ready_at = self._ready_at or now + (0 if self.lockstep else _SETTLING)
        if now < self._ready_at or (self.lockstep and self._answer is None):
            return
        if not self.settings.arms:
            self._plant.release()
        elif not self._arm.service_is_ready():
            self._waiting_for = "the supervisor"
        elif self._arming is None or now - self._asked_at > SECOND:
            self._ask_to_arm(now)

    def _on_armed(self, response: Any) -> None:
        self._arming, self._heard_at = None, time.monotonic_ns()
        if response.success or self._plant.released:
            self._plant.release()
            return
        self._waiting_for = f"the supervisor, which refuses to arm: {json.loads(response.message)['refusal']}"
        # In lockstep nothing changes while the plant stands, so asking again is of no use.
        if self.lockstep:
            self._hung = f"the plant never started; it was waiting for {self._waiting_for}"

    def diagnose(self, now: int) -> Diagnosis:
        if not self._plant.released:
            return Diagnosis(WARN, f"frozen, waiting for {self._waiting_for}")
        return Diagnosis(OK, "simulating", {"time": f"{self._plant.time / SECOND:.1f} s"})

    def record(self) -> PlantRecord:
        return msgspec.structs.replace((self._real_time or self._plant).record(), hung=self._hung)

    def close(self) -> None:
        self._finished.publish(String(data=to_json(self.record()) if self.ACROSS_LINK else ""))
        # Staying until they have gone makes sure that the message reached them.
        limit = time.monotonic_ns() + _FAREWELL
        while self._finished.get_subscription_count() and time.monotonic_ns() < limit:
            time.sleep(0.02)
        self._plant.close()
