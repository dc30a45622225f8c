"""A whole robot in MuJoCo, put into recorded states and given the recorded commands for a moment.

A balancing or walking robot soon falls without its policy, so only such short segments can be compared.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import EFFORT, KP, with_gains_of
from sim2real_ros.robot.description import Robot, with_fitted
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim import engines
from sim2real_ros.sim.model.loads import mass_of
from sim2real_ros.sim.model.motor_condition import MotorCondition
from sim2real_ros.sim.physics import MotorControl
from sim2real_ros.sim.scenario.perturbations import KIND_OF, USUAL, changed
from sim2real_ros.sim.scenario.scenario_file import FAST, Scenario
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.twin.fitting import Curve, Parameter, Values, robust_cost
from sim2real_ros.twin.recording import Recording

# Over a shorter time, the noise on the first state is mistaken for mass.
_HORIZON = 0.3
_SHORTER = 0.4
_LONGEST_DELAY = 0.15
_MAX_SEGMENTS = 70
_NOISE_FLOOR = 2.0
# On a floor with this friction nothing is taken to slide, which is several times faster to simulate.
_GRIP = 1.0


class Segment(NamedTuple):
    recording: Recording
    spawn: Spawn
    position: Array
    times: Array
    # Rows of the angular velocity, the ground velocity, and the joints' velocities and positions.
    real: Array


def sliding_exactly(values: Values) -> dict[str, float]:
    """Feet slide a little on any floor. Just below full grip, the slower engine follows that."""
    return {**values, "floor_friction": min(values["floor_friction"], 0.999 * _GRIP)}


class BodyModel:
    measure = f"the joints' velocities within {_HORIZON:g} s of a recorded state, rad/s"

    def __init__(
        self,
        robot: Robot,
        recordings: Sequence[Recording],
        horizon: float = _HORIZON,
        span: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        engines.require(engines.FAST_ENGINE)
        # The values that are tried are whole, and do not come on top of an overlay's.
        self._robot = robot = with_fitted(robot, {})
        self._step, self.mass = robot.settings.simulation.step, mass_of(robot)
        self._recordings, self._horizon, self._span = recordings, horizon, span
        self._built: tuple[Any, Any, MotorCondition] | None = None
        noise, joints = robot.settings.simulation.noise, len(robot.joints)
        levels = noise.angular_velocity, noise.linear_velocity, noise.joint_velocity * 5, noise.joint_position
        at_least = np.maximum(levels, [0.01, 0.01, 0.1, 0.001])
        self._scale = _NOISE_FLOOR * np.repeat(at_least, [3, 2, joints, joints])
        if robot.gripper:
            # What it closes on is not in the twin.
            self._scale[5:].reshape(2, -1)[:, robot.gripper.columns] = np.inf
        self._arm = arm_of(robot) if robot.settings.arm and robot.settings.arm.compensates_gravity else None
        segments = [each for recording in recordings for each in self._segments(recording, span)]
        if len(segments) < 2:
            raise InputError(
                f"{recordings[0].name} has no segment with joint states, commands, and for a free base "
                f"IMU and odometry. Record all of these while the robot drives.{recordings[0].hints}"
            )
        chosen = np.unique(np.linspace(0, len(segments) - 1, _MAX_SEGMENTS).round().astype(int))
        self.segments = [self._grounded(segments[index]) for index in chosen]
        self.blocks = np.repeat(np.arange(len(chosen)) // 2, [each.real.size for each in self.segments])
        limit = float(np.minimum(robot.effort_limit, 1000).mean())
        self.parameters: Sequence[Parameter] = (
            Parameter("actuator_delay", 0.0, _LONGEST_DELAY, 0.006),
            Parameter("mass_scale", 0.5, 2.0, 0.08),
            Parameter("floor_friction", 0.02, _GRIP, 0.2),
            Parameter("joint_drag", 0.0, 0.03 * limit, 0.003 * limit),
            Parameter("joint_friction", 0.0, 0.1 * limit, 0.01 * limit),
            Parameter("motor_strength", 0.4, 1.6, 0.08),
            Parameter("joint_stiffness", 0.3, 2.0, 0.1),
            Parameter("joint_damping", 0.3, 3.0, 0.25),
            Parameter("payload", 0.0, self.mass, 0.05 * self.mass),
            Parameter("payload_x", -0.3, 0.3),
            Parameter("payload_z", -0.2, 0.6),
            Parameter("stribeck_friction", 0.0, 0.1 * limit, 0.01 * limit),
            Parameter("load_friction", 0.0, 0.5, 0.05),
        )

    @property
    def is_an_arm(self) -> bool:
        return self._robot.settings.arm is not None

    @property
    def has_stiffness(self) -> bool:
        commands = self.segments[0].recording.commands.values
        driver_kp = self._robot.driver_kp.max()
        return commands.ndim == 3 and bool(np.nan_to_num(commands[:, KP], nan=driver_kp).any())

    @property
    def lacks_scale(self) -> bool:
        """With no torque among the commands, twice the mass, gains and friction give the same motion."""
        commands = self.segments[0].recording.commands.values
        return self.has_stiffness and not np.nan_to_num(commands[:, EFFORT]).any()

    def shortened(self) -> "BodyModel":
        """With shorter segments, a wrong guess stays nearer to the recording."""
        return BodyModel(self._robot, self._recordings, self._horizon * _SHORTER, self._span)

    def shows_floor(self, values: Values, known: float) -> bool:
        """A little slip also absorbs the noise on a first state, so a floor must halve the cost."""
        others = (sliding_exactly({**values, "floor_friction": each}) for each in (known, _GRIP))
        return robust_cost(self.residuals(values)) < 0.5 * max(robust_cost(self.residuals(e)) for e in others)

    def _segments(self, recording: Recording, span: tuple[float, float]) -> list[Segment]:
        count, free = len(self._robot.joints), self._engine({})[0].free
        if len(recording.joints) < 2:
            return []
        gap = recording.joints.gap
        times = recording.joints.times[:: max(1, round(0.01 / gap))]
        joints = recording.joints.at(times, 2 * count)
        imu, odom = recording.imu.at(times, 6), recording.odom.at(times, 6)
        if not free:
            imu, odom = np.zeros_like(imu), np.zeros_like(odom)
        real = np.column_stack([imu[:, 3:], odom[:, 3:5], joints[:, count:], joints[:, :count]])
        # Nothing depends on the heading, or on the angle of a wheel that is given no position.
        commands, imu[:, 2] = recording.commands.values, 0.0
        stiff = np.nan_to_num(commands[:, KP], nan=self._robot.driver_kp.max()).any(axis=0)
        wheels = np.flatnonzero(self._robot.endless & ~stiff & free)
        joints[:, wheels] = np.nan_to_num(joints[:, wheels])
        known = np.isfinite(np.column_stack([joints, imu, odom[:, 3:]])).all(axis=1)
        # The twin stands on a flat floor, and would explain a step as mass or friction.
        if (
            free
            and (uneven := np.maximum(*(recording.uneven.held(times + e, 0.0) for e in (0, _HORIZON)))).any()
        ):
            known &= uneven == 0
            warning = f"The ground is uneven in {uneven.mean():.0%} of the recording, which is not fitted to."
            recording.warnings.extend({warning}.difference(recording.warnings))
        first, last = recording.commands.times[[0, -1]]
        found, free_from = [], max(span[0], first + _LONGEST_DELAY)
        for index in np.flatnonzero(known & (times <= span[1])):
            end = int(np.searchsorted(times, times[index] + max(self._horizon, gap) + gap / 2))
            if times[index] < free_from or end - index < 2 or times[end - 1] > last + gap:
                continue
            roll, pitch, _, *spin = imu[index].tolist()
            if max(abs(roll), abs(pitch)) < (self._robot.settings.fall.tilt or np.inf) / 2:
                linear, speeds = tuple(odom[index, 3:].tolist()), tuple(joints[index, count:].tolist())
                spawn = Spawn((0.0, 0.0, 0.0), (roll, pitch, 0.0), linear, tuple(spin), speeds)
                position = joints[index, :count]
                found.append(Segment(recording, spawn, position, times[index:end], real[index + 1 : end]))
                free_from = times[end - 1] - gap / 2
        return found

    def height_for(self, spawn: Spawn, position: Array) -> float:
        """Odometry seldom knows it, so the robot is put where it just touches the floor."""
        engine = self._engine({})[0]
        engine.place(spawn._replace(position=(0.0, 0.0, 3.0)), position)
        bolted_at = self._robot.settings.simulation.spawn_height
        return float(3.0 - engine.clearance() - 1e-4) if engine.free else bolted_at

    def _grounded(self, segment: Segment) -> Segment:
        place = (0.0, 0.0, self.height_for(segment.spawn, segment.position))
        return segment._replace(spawn=segment.spawn._replace(position=place))

    def _engine(self, values: Values) -> tuple[Any, MotorCondition]:
        physical = {name: e for name, e in values.items() if name in KIND_OF and name != "actuator_delay"}
        if self._built is None or self._built[0] != physical:
            scenario = Scenario(format=1, name="twin", perturbations=changed(USUAL, physical))
            spawn = Spawn((0.0, 0.0, self._robot.settings.simulation.spawn_height), (0.0, 0.0, 0.0))
            scene = Scene(self._robot, scenario, 0, FAST, self._step)
            start = np.zeros(len(self._robot.joints))
            engine: Any = engines.start_engine(engines.FAST_ENGINE, scene, spawn, self._step, start)
            if physical.get("floor_friction", _GRIP) < _GRIP:
                engine.slide_exactly()
            self._built = physical, engine, MotorCondition(self._robot, scenario)
        return self._built[1:]

    def _control(self, command: Array, condition: MotorCondition) -> MotorControl:
        driven = self._robot.kind.as_driven(with_gains_of(command, self._robot.resting_command()))
        return condition.control(driven)

    def _simulate(self, segment: Segment, values: Values) -> Array:
        """Besides perturbations, `values` may have `push_time`, `push_seconds`, `push_x` and `push_y`."""
        engine, condition = self._engine(values)
        engine.place(segment.spawn, segment.position)
        commands, step, start = segment.recording.commands, self._step, segment.times[0]
        # In physics steps. A step in which something changes gets its share of each, so that time is smooth.
        dues = (commands.times + values["actuator_delay"] - start) / step
        index, now, rows = max(int(np.searchsorted(dues, 0, "right")) - 1, 0), 0, []
        control = self._control(commands.values[index], condition)
        began = (values.get("push_time", -np.inf) - start) / step
        ended = began + values.get("push_seconds", 0.0) / step
        for end in np.rint((segment.times[1:] - start) / step).astype(int).tolist():
            while now < end:
                due, applied = dues[index + 1] if index + 1 < len(dues) else np.inf, control
                share = min(now + 1, ended) - max(now, began)
                push = (share * values["push_x"], share * values["push_y"], 0.0) if share > 0 else None
                steps = 1 if push else max(int(min(due, end, began if began > now else end)) - now, 1)
                if due < now + 1:
                    index, late = index + 1, max(due - now, 0.0)
                    old, control = control, self._control(commands.values[index], condition)
                    pairs = zip(old[:3], control, strict=False)
                    constant, kp, kd = (late * before + (1 - late) * after for before, after in pairs)
                    applied = MotorControl(constant, kp, kd, old.limit)
                if self._arm:
                    applied = applied.bearing(self._arm.weight(engine.truth().joint_position))
                engine.advance(steps, applied, push)
                now += steps
            position, velocity, _, _, q, linear, angular = engine.truth()
            spin, speed = rotations.unrotate(q, angular), rotations.unrotate(q, linear)
            rows.append([*spin, *speed[:2], *velocity, *position])
        return np.nan_to_num(np.array(rows), nan=1e3).clip(-1e6, 1e6)

    def errors(self, values: Values, segments: Sequence[Segment]) -> list[Array]:
        return [np.nan_to_num(self._simulate(each, values) - each.real) / self._scale for each in segments]

    def residuals(self, values: Values) -> Array:
        return np.concatenate(self.errors(values, self.segments), axis=None)

    def error(self, values: Values) -> float:
        columns = 5 + np.flatnonzero(np.isfinite(self._scale[5 : 5 + len(self._robot.joints)]))
        errors = np.concatenate(self.errors(values, self.segments))[:, columns] * self._scale[columns]
        return float(np.abs(errors).mean())

    def curves(self, values: Values) -> list[Curve]:
        shown = [each for each in self.segments if each.recording is self.segments[0].recording][:60]
        times, real = np.concatenate([e.times[1:] for e in shown]), np.concatenate([e.real for e in shown])
        simulated = np.concatenate([self._simulate(each, values) for each in shown])
        titles = {} if self.is_an_arm else {1: "pitch rate", 2: "yaw rate"}
        titles |= dict(enumerate(self._robot.joints[: 5 - len(titles)], 5))
        return [Curve(title, "rad/s", times, real[:, i], simulated[:, i]) for i, title in titles.items()]
