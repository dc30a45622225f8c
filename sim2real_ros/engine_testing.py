"""The conformance tests for a physics engine. See examples/pybullet_engine/README.md."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from transforms3d.euler import quat2euler

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.engines.interface import Simulation
from sim2real_ros.sim.physics import GroundTruth, MotorControl
from sim2real_ros.sim.scenario.scenario_file import Scenario, perturbed
from sim2real_ros.sim.world.scene import Scene, Spawn

__all__ = ["EngineConformance"]
_STEP, _GRAVITY, _MASS, _WHEEL_INERTIA, _LIMIT = 0.002, 9.8, 102.0, 0.01, 0.5
_INERTIAL = (
    '<inertial><origin xyz="0 0 {}"/><mass value="{}"/>'
    '<inertia ixx="{i}" iyy="{i}" izz="{i}" ixy="0" ixz="0" iyz="0"/></inertial>'
)
# A heavy box with two light flywheels. All centres of mass are 0.1 m above the box's origin.
_MODEL = f"""<robot name="box">
<link name="box">{_INERTIAL.format(0.1, 100, i=50)}
  <collision><geometry><box size="2 2 0.2"/></geometry></collision></link>
<link name="a">{_INERTIAL.format(0, 1, i=_WHEEL_INERTIA)}</link>
<link name="b">{_INERTIAL.format(0, 1, i=_WHEEL_INERTIA)}</link>
<joint name="limited" type="revolute"><parent link="box"/><child link="a"/><origin xyz="0 0 0.1"/>
  <axis xyz="1 0 0"/><limit lower="-{_LIMIT}" upper="{_LIMIT}" effort="100" velocity="1000"/></joint>
<joint name="wheel" type="continuous"><parent link="box"/><child link="b"/><origin xyz="0 0 0.1"/>
  <axis xyz="0 1 0"/></joint>
</robot>"""
# The joints are in another order than the model's.
_ROBOT = """{format: 1, name: box, model: box.urdf, joints: {wheel: {effort: 10}, limited: {effort: 10}},
command: {type: joint_targets}, safe_command: {mode: damp, kd: 1}}"""
_IN_THE_AIR = Spawn((1.0, 2.0, 50.0), (0.3, -0.2, 1.0))
_ON_THE_FLOOR = Spawn((0.0, 0.0, 0.1), (0.0, 0.0, 0.0))


def _motors(constant: float = 0.0, kp: float = 0.0, kd: float = 0.0, limit: float = 10.0) -> MotorControl:
    return MotorControl(*(np.full(2, each) for each in (constant, kp, kd, limit)))


def _after(seconds: float, run: Simulation, motors: MotorControl, push: Vector | None = None) -> GroundTruth:
    run.advance(round(seconds / _STEP), motors, push)
    return run.truth()


class EngineConformance:
    """Subclass it as `class TestMine(EngineConformance): engine = "mine"`, and run pytest."""

    engine: str

    @pytest.fixture(autouse=True)
    def _robot_files(self, tmp_path: Path) -> Iterator[None]:
        (tmp_path / "box.urdf").write_text(_MODEL, encoding="utf-8")
        (tmp_path / "robot.yaml").write_text(_ROBOT, encoding="utf-8")
        self._robot = load_robot(tmp_path / "robot.yaml")
        with ExitStack() as self._running:
            yield

    def _start(self, spawn: Spawn = _IN_THE_AIR, wheel: float = 0.0, **perturbations: float) -> Simulation:
        if unsupported := perturbations.keys() & engines.find(self.engine).unsupported:
            pytest.skip(f"The engine says that it cannot simulate {unsupported}")
        scenario = perturbed(Scenario(format=1, name="conformance"), perturbations)
        scene = Scene(self._robot, scenario, 0, engines.fidelity_of(self.engine, scenario), _STEP)
        simulation = engines.start_engine(self.engine, scene, spawn, _STEP, np.array([wheel, 0.0]))
        return self._running.enter_context(closing(simulation))

    def test_it_reports_the_start_state_of_the_base_origin_and_of_the_joints_in_order(self) -> None:
        truth = self._start(_IN_THE_AIR._replace(joint_velocity=(2.0, 0.0)), wheel=0.4).truth()
        assert [type(each) for each in truth] == [np.ndarray] * 3 + [tuple] * 4
        assert_allclose(truth.position, _IN_THE_AIR.position, atol=1e-3)
        assert_allclose(quat2euler(np.roll(truth.orientation, 1)), _IN_THE_AIR.rpy, atol=1e-3)
        assert_allclose([*truth.joint_position, *truth.joint_velocity], [0.4, 0, 2, 0], atol=0.01)

    def test_a_body_falls_with_no_drag(self) -> None:
        assert_allclose(_after(2, self._start(), _motors()).linear_velocity, (0, 0, -2 * _GRAVITY), atol=0.03)

    def test_velocities_are_those_of_the_origin_in_the_world_frame(self) -> None:
        run = self._start(_IN_THE_AIR._replace(linear_velocity=(1, 0, 0), angular_velocity=(0, 2, 0)))
        before, after = _after(0.1, run, _motors()), _after(_STEP, run, _motors())
        moved = np.subtract(after.position, before.position)
        assert_allclose(after.linear_velocity, moved / _STEP, atol=0.02)
        x, y, z, w = rotations.multiply(after.orientation, rotations.inverse(before.orientation))
        assert_allclose(after.angular_velocity, np.array((x, y, z)) * 2 / w / _STEP, atol=0.02)

    def test_a_limited_effort_turns_a_free_wheel_by_its_inertia(self) -> None:
        truth = _after(0.5, self._start(), _motors(5.0, limit=3.0))
        assert_allclose(truth.joint_effort, 3.0)
        assert_allclose(truth.joint_velocity[0], 0.5 * 3.0 / _WHEEL_INERTIA, rtol=0.02)

    def test_the_control_law_is_applied_in_every_step(self) -> None:
        assert_allclose(_after(1, self._start(), _motors(0.6, 2.0, 0.3)).joint_position, 0.3, atol=0.005)

    def test_a_joint_stops_at_its_limit(self) -> None:
        assert_allclose(_after(1, self._start(), _motors(0.1)).joint_position[1], _LIMIT, atol=0.02)

    @pytest.mark.parametrize(
        ("perturbation", "value", "speed"),
        [("joint_drag", 0.1, 2.0), ("back_emf", 0.1, 2.0), ("joint_friction", 0.15, 5.0)],
    )
    def test_losses_slow_a_joint(self, perturbation: str, value: float, speed: float) -> None:
        run = self._start(_IN_THE_AIR, 0.0, **{perturbation: value})
        assert_allclose(_after(1, run, _motors(0.2)).joint_velocity[0], speed, rtol=0.03)

    def test_a_push_acts_on_the_centre_of_mass_in_the_world_frame_until_it_ends(self) -> None:
        _after(0.5, run := self._start(), _motors(), (2 * _MASS, 0.0, 0.0))
        truth = _after(0.5, run, _motors())
        assert_allclose([*truth.linear_velocity[:2], *truth.angular_velocity], [1, 0, 0, 0, 0], atol=0.01)

    @pytest.mark.parametrize(("floor", "slides"), [(0.2, True), (0.8, False)])
    def test_the_floor_carries_and_grips(self, floor: float, slides: bool) -> None:
        _after(0.2, run := self._start(_ON_THE_FLOOR, floor_friction=floor), _motors())
        truth = _after(1, run, _motors(), (0.5 * _MASS * _GRAVITY, 0.0, 0.0))
        assert_allclose(truth.position[2], 0.1, atol=0.01)
        assert_allclose(truth.linear_velocity[0], slides * (0.5 - floor) * _GRAVITY, rtol=0.1, atol=0.02)

    def test_gravity_is_the_setups(self) -> None:
        speed = _after(1, self._start(slope=0.2), _motors()).linear_velocity[0]
        assert_allclose(speed, -_GRAVITY * math.sin(0.2), rtol=0.01)

    def test_runs_repeat_bit_for_bit_however_the_steps_are_grouped(self) -> None:
        dropped, motors = Spawn((0.0, 0.0, 0.6), (0.2, 0.1, 0.0)), _motors(0.3, 1.0, 0.1)
        whole, in_parts = _after(1, self._start(dropped), motors), self._start(dropped)
        for _ in range(10):
            _after(0.1, in_parts, motors)
        assert np.concatenate(whole).tobytes() == np.concatenate(in_parts.truth()).tobytes()
