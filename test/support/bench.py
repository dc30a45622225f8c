"""A supervisor behind its sensors and signals, in injected wall time."""

import math

import numpy as np

from sim2real_ros.loop.guard import Guard
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Proposal
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.samples import ImuSample, OdomSample, ScanSample, TwistSample
from sim2real_ros.robot.signals import SITE_SIGNALS
from sim2real_ros.supervision.signals import Origin
from sim2real_ros.supervision.supervisor import Supervisor
from support.files import ROVER, arm, rover_file
from support.samples import MS, PERIOD, joints, targets

ALWAYS = {"warmup": 0, "block": 1e-9, "compare": [], "grades": [], "steps": [{"share": 1, "seconds": 1e6}]}
SIGNALS = {name: name for name in SITE_SIGNALS}
LIMITS = {"temperature": 70, "stop_temperature": 90, "battery": 0.3, "stop_battery": 0.05}
ALL_WELL = dict.fromkeys(SITE_SIGNALS, 0) | {"permit": 1, "temperature": 40, "battery": 0.9, "in_control": 1}
OLD, NEW = targets(0.1, 0.1), targets(0.2, 0.2, kp=30)


def forward(speed, turn=0.0):
    return np.array([speed, 0.0, turn])


def scan(ranges=None, **changes):
    """One beam a degree. `ranges` is by bearing, and the other beams have no return."""
    values = np.full(360, math.inf)
    for bearing, metres in (ranges or {}).items():
        values[bearing] = metres
    return ScanSample(0, 0.0, math.radians(1), 0.05, 10.0, values)._replace(**changes)


class Bench:
    """`world` holds what is sent on each tick. None is silence, a function is called with the tick's number,
    and a list is one value from each of several publishers."""

    def __init__(
        self, robot, world, candidate=True, outside=False, seed=0, period=PERIOD, armed=True, **told
    ):
        self.robot, self.period, self.outside = robot, period, outside
        self.now, self.ticks, self.sent, self._sequences = 10**9, 0, [], {}
        self.supervisor = Supervisor(robot, period, candidate, outside, seed, **told)
        self.guard = Guard(robot, period, self.supervisor, self.sent.append, lambda: self.now)
        usual = {"position": (0.0, 0.0), "velocity": (0.0, 0.0), "tilt": 0.0, "spin": (0.0, 0.0, 0.0)}
        usual |= {"speed": 0.0, "scan": scan(), "operator": None, "monitor": "", "effort": ()}
        self.world = usual | ALL_WELL | world
        self.tick()
        if armed:
            assert self.arm() is None

    def _each(self, key):
        """Each publisher's value and sequence number, and how many there are."""
        value = self.world[key]
        values = value if isinstance(value, list) else [value]
        for publisher, each in enumerate(values):
            if (now := each(self.ticks) if callable(each) else each) is not None:
                self._sequences[key, publisher] = self._sequences.get((key, publisher), 1000 * publisher) + 1
                yield now, self._sequences[key, publisher], len(values)

    def _one(self, key):
        return next(self._each(key), (None,))[0]

    def _samples(self):
        stamp, spin = self.now, self._one("spin")
        for tilt, sequence, _ in self._each("tilt"):
            q = tilt if isinstance(tilt, tuple) else rotations.from_rpy(0.0, tilt, 0.0)
            yield "imu", ImuSample(stamp, q, spin, (0.0, 0.0, 9.81)), sequence
        for each, sequence, _ in self._each("scan"):
            yield "scan", each._replace(stamp=stamp), sequence
        for each, sequence, _ in self._each("operator"):
            yield "operator", TwistSample(stamp, each), sequence
        for speed, sequence, _ in self._each("speed"):
            yield "odom", OdomSample(stamp, (0, 0, 0), rotations.IDENTITY, (speed, 0, 0), (0, 0, 0)), sequence
        for each, sequence, _ in self._each("position"):
            if isinstance(each, dict):
                yield "joint_states", joints(stamp, tuple(each.values()), tuple(each)), sequence
            else:
                moving = {"velocity": self._one("velocity"), "effort": self._one("effort")}
                yield "joint_states", joints(stamp, each, **moving), sequence

    def observe(self):
        guard = self.guard
        self.now, self.ticks = self.now + self.period, self.ticks + 1
        for name in self.robot.signal_topics:
            for value, sequence, publishers in self._each(name):
                for label, each in value.items() if isinstance(value, dict) else [("", value)]:
                    guard.on_signal(name, float(each), self.now, Origin(0, sequence, publishers, label))
        for alarm, sequence, _ in self._each("monitor"):
            guard.on_monitor(alarm, self.now, sequence)
        for sensor, sample, sequence in self._samples():
            guard.on_sample(sensor, sample, self.now, sequence)
        for command, *_ in self._each(INCUMBENT) if self.outside else ():
            guard.on_outside_command(command.copy(), self.now)
        guard.poll(self.now)
        # Where a sample is awaited in vain, the tick begins late.
        if guard.ticker.wake_at():
            guard.poll(guard.ticker.wake_at())

    def propose(self, role, after=6 * MS):
        for each, sequence, _ in self._each(role):
            parts = each if isinstance(each, tuple) else (None, each) if isinstance(each, str) else (each,)
            proposal = Proposal(self.now, *parts)
            self.guard.on_sender(role, sequence, arrival := self.now + min(after, self.period // 3))
            self.guard.on_proposal(role, proposal, arrival)

    def tick(self, count=1, **changes):
        """The changes last. Returns who has authority."""
        self.world |= changes
        for _ in range(count):
            self.observe()
            for role in self.supervisor.roles:
                self.propose(role)
            self.guard.poll(self.now + self.period * 4 // 5)
        return self.status["authority"]

    def once(self, **changes):
        before = {key: self.world[key] for key in changes}
        source = self.tick(**changes)
        self.world |= before
        return source

    def restart(self, key):
        self._sequences[key, 0] = 0

    def arm(self):
        return self.guard.arm(self.now + self.period * 4 // 5)

    @property
    def status(self):
        return plain(self.supervisor.status())

    @property
    def commands(self):
        return [each.command for each in self.sent if each.command is not None]

    @property
    def last(self):
        return next((each.command for each in reversed(self.sent) if each.command is not None), None)

    def trigger(self, kind="rollback"):
        return (self.status[kind] or {}).get("trigger")

    @property
    def outcome(self):
        """The triggers of the pause, the rollback and the stop."""
        paused = self.status["canary"] and not self.status["rollback"] and self.status["canary"]["paused"]
        return (not self.status["stop"] and paused) or None, self.trigger(), self.trigger("stop")


def arm_bench(folder, world=(), options=(), **robot):
    world = {CANDIDATE: NEW, INCUMBENT: OLD} | dict(world)
    return Bench(arm(folder, **({"canary": ALWAYS} | robot)), world, **dict(options))


def base_bench(folder, world=(), options=(), **robot):
    robot["topics"] = ROVER["topics"] | robot.get("topics", {})
    world = {CANDIDATE: forward(0.5), INCUMBENT: forward(0.25)} | dict(world)
    path = rover_file(folder, **({"canary": ALWAYS, "timing": None} | robot))
    return Bench(load_robot(path), world, **dict(options))
