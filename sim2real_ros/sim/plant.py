"""A simulated robot behind sensor samples and commands."""

import hashlib
import math
import struct
from functools import partial
from typing import cast

import numpy as np

from sim2real_ros.kinematics.poses import matrix_of, transform_of
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.records.nodes import PlantRecord
from sim2real_ros.metrics.series import Series
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import ON_TRIAL, Applied, Command, slowed
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, per_joint
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.signals import EPISODE
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim import engines
from sim2real_ros.sim.engines.interface import Handling, Simulation
from sim2real_ros.sim.model.motor_condition import MotorCondition
from sim2real_ros.sim.model.motors import Motors
from sim2real_ros.sim.physics import Body, GroundTruth
from sim2real_ros.sim.scenario.referee import Referee
from sim2real_ros.sim.scenario.scenario_file import Scenario, perturbed
from sim2real_ros.sim.scenario.script import Script
from sim2real_ros.sim.scenario.site_script import SiteScript
from sim2real_ros.sim.sensors.body import exact_state
from sim2real_ros.sim.sensors.cameras import Cameras
from sim2real_ros.sim.sensors.suite import SensorSuite
from sim2real_ros.sim.task.cell import Cell, has_cell
from sim2real_ros.sim.track import Track
from sim2real_ros.sim.world.crowd import Crowd
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.sim.world.terrain import floor_rotation

# Long enough for the report to show the supervisor's stop.
AFTER_A_FALL = SECOND // 5
_BASE = struct.Struct("=13d")


class Plant:
    """It stands frozen in its start state until `release`; `time` counts from then."""

    def __init__(
        self,
        robot: Robot,
        scenario: Scenario,
        seed: int,
        period: int,
        folds_link: bool = True,
        engine: str = engines.REFERENCE_ENGINE,
        has_viewer: bool = False,
    ) -> None:
        """With `folds_link` the link's round trip is added to each command's delay: there is no real one."""
        self._robot = robot
        fidelity, given = engines.fidelity_of(engine, scenario), scenario.perturbations
        self._scene_of = partial(Scene, robot, seed=seed, fidelity=fidelity, period=period / SECOND)
        self._engine, self._has_viewer, self._loaded = engine, has_viewer, None
        if given.payload and given.payload_time:
            self._loaded, scenario = scenario, perturbed(scenario, {"payload": 0.0})
        self._scenario, scene = scenario, self._scene_of(scenario)
        scenario = scene.scenario
        self.perturbations = scenario.perturbations
        self._folds_link = folds_link
        self.period = period
        self._steps_per_tick = math.ceil(period / nanoseconds(robot.settings.simulation.step) - 1e-6)
        self._steps = 0
        # One stream each, so that changing one perturbation leaves the others' draws alone.
        start, noise, pushes, self._delays = (np.random.default_rng([seed, stream]) for stream in range(4))
        self._spawn, position = self._start_state(scene, start)
        self.cell = Cell(scene, self._spawn, seed, position) if has_cell(robot, scenario) else None
        self._simulation = self._start(scene, self._spawn, position, self.cell.bodies if self.cell else [])
        # Without that, which takes too long in wall time, objects keep their first mass and friction.
        self.may_restart = not scene.rendered
        self._simulator = engines.find(engine).version()
        footprint = robot.settings.simulation.footprint or 0.0
        self._crowd = Crowd(scenario, scene.contract, footprint, seed)
        self.referee = Referee(scene, self._crowd)
        self._sensors = SensorSuite(scene, self._simulation, self._crowd, noise, seed)
        afresh = partial(self._scene_of, self._scenario)
        self._cameras = Cameras(scene, afresh, seed) if robot.settings.simulation.cameras else None
        self._script = Script(scenario, pushes)
        self.site = SiteScript(scenario.site, robot)
        self._motors = Motors(robot, scenario.perturbations, period)
        self._condition = MotorCondition(robot, scenario)
        self._floor = floor_rotation(self.perturbations.slope) if self.perturbations.slope else None
        self.truth = self._read_truth()
        # The exact state, as of the last `sense`.
        self.state = exact_state(self.truth, self._script.operator(0))
        self._height_of = scene.height_of
        self.state.height = scene.height_of(self.truth.position)
        self._navigates, self._rendered = any(goal.position for goal in scenario.goals), scene.rendered
        self.track = Track(scene, self._crowd)
        self._ends_at = nanoseconds(scenario.duration or 0)
        self._overtime = nanoseconds(scenario.overtime)
        self.released = False
        # As the supervisor last said.
        self._canary, self._speed = "", 1.0
        self.motion = Motion(robot.settings.fall, robot.settling)
        self._trace = hashlib.sha256()
        self._round_trip = Histogram()
        self._round_trips = Series("round_trip")
        self._stamp = 0
        self._diverged = False

    def _start(self, scene: Scene, spawn: Spawn, joint_position: Array, bodies: list[Body]) -> Simulation:
        step, scene.has_viewer = self.period / self._steps_per_tick / SECOND, self._has_viewer
        scene.bodies = self._bodies = bodies
        return engines.start_engine(self._engine, scene, spawn, step, joint_position)

    def _start_state(self, scene: Scene, random: np.random.Generator) -> tuple[Spawn, Array]:
        robot, settings, given = self._robot, self._robot.settings.simulation, self.perturbations
        spread = settings.start_spread * given.start_spread
        state, where = scene.scenario.start, f"The scenario `{scene.scenario.name}`: `start`"
        joints = per_joint(state.joints, robot.joints, where, np.nan)
        joints = np.nan_to_num(np.where(np.isnan(joints), robot.start_pose, joints))
        joints += random.uniform(-spread, spread, len(robot.joints))
        pitch = random.uniform(-spread, spread) * (not has_cell(robot, scene.scenario))
        height = settings.spawn_height if state.height is None else state.height
        spawn = Spawn(
            (given.start_x, given.start_y, height + scene.spawn_lift),
            (state.roll, state.pitch + pitch, given.start_yaw),
            state.linear_velocity,
            state.angular_velocity,
            tuple(per_joint(state.joint_velocities, robot.joints, where, 0.0).tolist()),
        )
        return spawn, joints.clip(*robot.joint_ranges)

    def _restart(self, bodies: list[Body]) -> None:
        """Gazebo cannot change a mass, so every engine starts again from the present state."""
        truth, scene = self._simulation.truth(), self._scene_of(self._scenario)
        self._simulation.close()
        self._simulation = self._start(scene, scene.spawn_at(truth), truth.joint_position, bodies)
        self.perturbations = scene.scenario.perturbations

    def _object_poses(self) -> list[Transform]:
        return cast(Handling, self._simulation).object_poses() if self._bodies else []

    def _put_on_payload(self, scenario: Scenario) -> None:
        self._scenario, self._loaded = scenario, None
        poses = map(matrix_of, self._object_poses())
        self._restart([body._replace(pose=pose) for body, pose in zip(self._bodies, poses, strict=True)])

    def _set_up_episode(self, cell: Cell) -> None:
        cell.next_layout()
        old, new = ([(e.mass, e.shape.friction) for e in each] for each in (self._bodies, cell.bodies))
        if self.may_restart and old != new:
            self._restart(cell.bodies)
        elif new:
            cast(Handling, self._simulation).place_objects([transform_of(each.pose) for each in cell.bodies])

    def _read_truth(self) -> GroundTruth:
        """On a slope, places stay in the floor's frame, and directions go by gravity as an IMU's do."""
        truth = self._simulation.truth()
        if self._floor is None:
            return truth
        return truth._replace(
            orientation=rotations.multiply(self._floor, truth.orientation),
            linear_velocity=rotations.rotate(self._floor, truth.linear_velocity),
            angular_velocity=rotations.rotate(self._floor, truth.angular_velocity),
        )

    @property
    def time(self) -> int:
        return self._steps * self.period // self._steps_per_tick

    def finished(self) -> bool:
        cell = self.cell
        goes_on = (self._canary == ON_TRIAL and not self.motion.falls) or (cell and cell.shows_the_rollback)
        is_over = self._diverged or self.referee.over or bool(cell and cell.over)
        return is_over or self.time >= self._ends_at + (self._overtime if goes_on else 0)

    def hear(self, applied: Applied) -> None:
        self._canary, self._speed = applied.canary, applied.speed_after(self._speed)
        if self.cell and self.released:
            self.cell.hear(applied)

    def release(self) -> None:
        self.released = True

    def sense(self, stamp: int) -> dict[str, Sample]:
        """This tick's samples; the pacing ones come last, so that they find the others there."""
        truth, operator, time = self.truth, self._script.operator(self.time), self.time / SECOND
        self._stamp = stamp
        of_the_cell = self._sense_cell(self.cell, stamp) if self.cell else None
        if self.released:
            self.site.advance(self.time)
            state = self.state = exact_state(truth, slowed(operator, self._speed))
            state.scan, state.height = self._sensors.last_scan, self._height_of(truth.position)
            self.motion.add(stamp, state, driven=True)
            self.referee.add(time, stamp, state, truth.position)
            if self.motion.falls:
                self._ends_at = min(self._ends_at, self.time + AFTER_A_FALL)
            self.track.add(time, truth, self.finished())
            self._trace.update(b"".join(values.tobytes() for values in truth[:3]))
            self._trace.update(_BASE.pack(*truth[3], *truth[4], *truth[5], *truth[6]))
        samples = self._sensors.read(truth, operator, self.referee.goal, stamp, time)
        if self._cameras:
            samples = self._cameras.read(stamp, time, truth, self._object_poses()) | samples
        return of_the_cell | samples if of_the_cell else samples

    def _sense_cell(self, cell: Cell, stamp: int) -> dict[str, Sample]:
        time, poses = self.time / SECOND if self.released else None, self._object_poses()
        samples = cell.sense(stamp, time, self.truth, poses, self.time >= self._ends_at)
        if EPISODE in self.site.signals:
            self.site.signals[EPISODE] = cell.word
        if self.released:
            self._trace.update(np.array([(*place, *turn) for place, turn in poses]).tobytes())
        return samples

    def receive(self, command: Command, arrival: int, observed: int | None) -> None:
        """`arrival` is in the plant's time, as is `observed`, when the command's observation was taken."""
        command = self._robot.kind.as_driven(command)
        self._trace.update(command.tobytes())
        self.referee.command = command
        perturbations = self.perturbations
        delay, jitter, loss = perturbations.actuator_delay, perturbations.actuator_jitter, 0.0
        if self.time >= nanoseconds(perturbations.delay_step_time):
            delay += perturbations.delay_step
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
        time, seconds = self.time / SECOND, self.period / SECOND
        if self._loaded and time >= self.perturbations.payload_time - 1e-9:
            self._put_on_payload(self._loaded)
        if self.cell and self.cell.wants_new_layout:
            self._set_up_episode(self.cell)
        arm, before = self.cell.arm if self.cell else None, self.truth
        self._crowd.advance(time, seconds, complex(*self.truth.position[:2]))
        self._sensors.show_crowd()
        self._condition.age(time, seconds, self.truth.joint_effort)
        last = self._steps + self._steps_per_tick
        while self._steps < last:
            now = self.time
            self._motors.update(now, self.truth.joint_position)
            push, push_changes = self._script.push(now)
            if contact := self._crowd.push:
                x, y, z = push or (0.0, 0.0, 0.0)
                push = (x + contact[0], y + contact[1], z)
            changes = [each for each in (self._motors.next_change(), push_changes) if each is not None]
            until = min([last] + [-(-each * self._steps_per_tick // self.period) for each in changes])
            steps, control = max(1, until - self._steps), self._condition.control(self._motors.command)
            if arm:
                # The last step is taken alone, as its acceleration shows the force on the tool.
                steps, before = max(min(steps, last - 1 - self._steps), 1), self._simulation.truth()
                if arm.settings.compensates_gravity:
                    control = control.bearing(arm.weight(before.joint_position))
            self._simulation.advance(steps, control, push)
            self._steps += steps
        truth = self._read_truth()
        self._diverged = not abs(sum(truth.position) + float(truth.joint_velocity.sum())) < 1e6
        if not self._diverged:
            self.truth = truth
            self._find_wrench(before)

    def _find_wrench(self, before: GroundTruth) -> None:
        """As an arm with no sensor of its own does: from the efforts that its model does not explain."""
        if self.cell and self.cell.arm:
            speed, step = self.truth.joint_velocity, self.period / self._steps_per_tick / SECOND
            effort = self.truth.joint_effort - self._robot.implicit_damping * speed
            rate = (speed - before.joint_velocity) / step
            self.cell.wrench = self.cell.arm.wrench(
                before.joint_position, before.joint_velocity, rate, effort
            )

    def close(self) -> None:
        self._simulation.close()

    def record(self) -> PlantRecord:
        motion = self.motion.record()
        # A robot that drives to goals has no operator to follow.
        if self._navigates:
            motion.tracking_error = None
        return PlantRecord(
            simulator=self._simulator,
            motion=motion,
            navigates=self._navigates,
            task=self.cell.added_to(self.referee.record()) if self.cell else self.referee.record(),
            steps=self._steps,
            finished=self.finished(),
            diverged=self._diverged,
            # Rendered frames depend on the graphics driver and on its timing.
            trace_sha256=None if self._rendered else self._trace.hexdigest(),
            driver_timeouts=self._motors.timeouts,
            round_trip=self._round_trip.summary(),
            round_trips=self._round_trips.record(),
        )
