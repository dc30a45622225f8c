"""A simulated robot behind sensor samples and commands."""

import hashlib
import math
from typing import Any

import numpy as np

from sim2real_ros.metrics.histogram import Histogram
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.series import Series
from sim2real_ros.robot.commands import ON_TRIAL, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.driving import as_driven
from sim2real_ros.robot.samples import Sample, TwistSample
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.sim.engine import Engine
from sim2real_ros.sim.gazebo_engine import GazeboEngine
from sim2real_ros.sim.motors import Motors
from sim2real_ros.sim.scenario import Scenario
from sim2real_ros.sim.script import Script
from sim2real_ros.sim.simulated_sensors import SimulatedSensors, exact_state
from sim2real_ros.sim.world import Spawn, build_world

# Long enough for the report to show the supervisor's stop.
AFTER_A_FALL = SECOND // 5


class Plant:
    """It stands frozen in its start state until `release`; `time` counts from then."""

    def __init__(
        self, robot: Robot, scenario: Scenario, seed: int, period: int, folds_link: bool = True
    ) -> None:
        """With `folds_link` the link's round trip is added to each command's delay: there is no real one."""
        self._robot = robot
        self._perturbations = scenario.perturbations
        self._folds_link = folds_link
        self.period = period
        self._steps_per_tick = math.ceil(period / nanoseconds(robot.settings.simulation.step) - 1e-6)
        self._steps = 0
        # One stream each, so that changing one perturbation leaves the others' draws alone.
        start, noise, pushes, self._delays = (np.random.default_rng([seed, stream]) for stream in range(4))
        self._engine = self._start_engine(scenario, start)
        self._sensors = SimulatedSensors(robot, scenario.perturbations.sensor_noise, noise, period / SECOND)
        self._script = Script(scenario, pushes)
        self._motors = Motors(robot)
        self._truth = self._engine.truth()
        self._ends_at = nanoseconds(scenario.duration or 0)
        self._overtime = nanoseconds(scenario.overtime)
        self.released = False
        # As the supervisor last said.
        self.canary = ""
        self.motion = Motion(robot.settings.fall, robot.settling)
        self._trace = hashlib.sha256()
        self._round_trip = Histogram()
        self._round_trips = Series("round_trip")
        self._stamp = 0
        self._diverged = False

    def _start_engine(self, scenario: Scenario, random: np.random.Generator) -> Engine:
        robot, settings = self._robot, self._robot.settings.simulation
        spread = settings.start_spread * scenario.perturbations.start_spread
        joints = np.nan_to_num(robot.start_pose) + random.uniform(-spread, spread, len(robot.joints))
        ranges = np.array([joint.position or (-np.inf, np.inf) for joint in robot.settings.joints.values()])
        pitch = random.uniform(-spread, spread)
        spawn = Spawn((0.0, 0.0, settings.spawn_height), (0.0, pitch, scenario.perturbations.start_yaw))
        world = build_world(robot, scenario, spawn, self.period / self._steps_per_tick / SECOND)
        return GazeboEngine(robot, world, joints.clip(ranges[:, 0], ranges[:, 1]))

    @property
    def time(self) -> int:
        return self._steps * self.period // self._steps_per_tick

    def finished(self) -> bool:
        overtime = self._overtime if self.canary == ON_TRIAL and not self.motion.falls else 0
        return self.time >= self._ends_at + overtime or self._diverged

    def release(self) -> None:
        self.released = True

    def sense(self, stamp: int) -> dict[str, Sample]:
        """This tick's samples; the pacing ones come last, so that they find the others there."""
        truth, operator = self._truth, self._script.operator(self.time)
        self._stamp = stamp
        if self.released:
            self.motion.add(stamp, exact_state(truth, operator), driven=True)
            if self.motion.falls:
                self._ends_at = min(self._ends_at, self.time + AFTER_A_FALL)
            self._trace.update(np.concatenate([np.ravel(values) for values in truth]).tobytes())
        return {"operator": TwistSample(stamp, operator)} | self._sensors.read(truth, stamp)

    def receive(self, command: Command, arrival: int, observed: int | None) -> None:
        """`arrival` is in the plant's time, as is `observed`, when the command's observation was taken."""
        command = as_driven(command, self._robot)
        self._trace.update(command.tobytes())
        perturbations = self._perturbations
        delay, jitter, loss = perturbations.actuator_delay, perturbations.actuator_jitter, 0.0
        if self._folds_link:
            delay += 2 * (perturbations.link_delay or 0.0)
            jitter = math.hypot(jitter, math.sqrt(2) * (perturbations.link_jitter or 0.0))
            loss = 1 - (1 - (perturbations.link_loss or 0.0)) ** 2
        delay, chance = max(0.0, delay + jitter * self._delays.standard_normal()), self._delays.random()
        if chance < loss or not np.isfinite(command).all():
            return
        due = arrival + nanoseconds(delay)
        self._motors.receive(command, due)
        if observed is not None:
            self._round_trip.add(due - observed)
            self._round_trips.add(self._stamp, (due - observed) / SECOND)

    def advance(self) -> None:
        """Simulate one period."""
        if not self.released:
            return
        last = self._steps + self._steps_per_tick
        while self._steps < last:
            now = self.time
            self._motors.update(now, self._truth.joint_position)
            push, push_changes = self._script.push(now)
            changes = [time for time in (self._motors.next_change(), push_changes) if time is not None]
            until = min([last] + [-(-time * self._steps_per_tick // self.period) for time in changes])
            steps = max(1, until - self._steps)
            self._engine.advance(steps, self._motors.command, push)
            self._steps += steps
        truth = self._engine.truth()
        self._diverged = not abs(sum(truth.position) + float(truth.joint_velocity.sum())) < 1e6
        if not self._diverged:
            self._truth = truth

    def close(self) -> None:
        self._engine.close()

    def record(self) -> dict[str, Any]:
        return {
            "motion": self.motion.record(),
            "finished": self.finished(),
            "diverged": self._diverged,
            "simulator": self._engine.version,
            "trace_sha256": self._trace.hexdigest(),
            "driver_timeouts": self._motors.timeouts,
            "round_trip": self._round_trip.summary(),
            "round_trips": self._round_trips.record(),
        }
