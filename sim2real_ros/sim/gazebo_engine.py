"""Gazebo, stepped from Python. Torques are set inside the step callback, which makes runs repeat."""

import signal
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.commands import EFFORT, KD, KP, POSITION, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.engine import Truth
from sim2real_ros.sim.gazebo_modules import gazebo
from sim2real_ros.sim.world import MODEL_NAME

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _vector(value: Any) -> Vector:
    return (value.x(), value.y(), value.z())


class GazeboEngine:
    def __init__(self, robot: Robot, world_sdf: str, start_position: Array) -> None:
        self._gazebo = gazebo()
        self._robot = robot
        self._start_position = start_position
        self._implicit = robot.per_joint(
            robot.settings.simulation.joint_damping, "simulation.joint_damping", 0.0
        )
        self._ecm: Any = None
        self._base: Any = None
        self._joints: list[Any] = []
        self._motors: list[tuple[Any, ...]] = []
        self._efforts = [0.0] * len(robot.joints)
        self._command: Command | None = None
        self._push: Any = None
        self._failure: BaseException | None = None
        self._handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
        with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
            path = Path(folder) / "world.sdf"
            path.write_text(world_sdf, encoding="utf-8")
            self._fixture = self._gazebo.sim.TestFixture(str(path))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            self._keep_our_signals()
            self._run(1)
        if self._base is None:
            raise InputError(
                f"Gazebo could not load {robot.model_path()} in its world. Its messages are above."
            )
        self.version = self._gazebo.version()

    def _keep_our_signals(self) -> None:
        # Gazebo takes over SIGINT and SIGTERM, and would only stop stepping.
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _run(self, steps: int) -> None:
        self._server.run(True, steps, False)
        if self._failure is not None:
            raise self._failure

    def _attach(self, ecm: Any) -> None:
        sim = self._gazebo.sim
        model = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, MODEL_NAME))
        if not model.valid(ecm):
            return
        name = self._robot.settings.base_link
        base = sim.Link(model.link_by_name(ecm, name) if name else model.canonical_link(ecm))
        if not base.valid(ecm):
            raise InputError(
                f"{self._robot.where('base_link')}: Gazebo merged `{name}` into its parent. "
                "Name the root link."
            )
        base.enable_velocity_checks(ecm, True)
        for joint_name, position in zip(self._robot.joints, self._start_position.tolist(), strict=True):
            joint = sim.Joint(model.joint_by_name(ecm, joint_name))
            if not joint.valid(ecm):
                raise InputError(
                    f"Gazebo dropped the joint `{joint_name}`. Give its link a mass and an inertia."
                )
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
            joint.reset_position(ecm, [position])
            self._joints.append(joint)
        self._ecm, self._base = ecm, base

    def _before_step(self, _info: Any, ecm: Any) -> None:
        try:
            if self._base is None:
                self._attach(ecm)
                return
            # Plain floats: this runs every physics step, and numpy costs more than it saves.
            efforts = self._efforts
            for index, (joint, constant, kp, kd, limit) in enumerate(self._motors):
                effort = constant - kp * joint.position(ecm)[0] - kd * joint.velocity(ecm)[0]
                effort = efforts[index] = limit if effort > limit else max(effort, -limit)
                joint.set_force(ecm, [effort])
            if self._push is not None:
                self._base.add_world_force(ecm, self._push)
        except BaseException as error:
            # An exception, Ctrl-C included, must not unwind through Gazebo's step.
            self._failure = error

    def advance(self, steps: int, command: Command, push: Vector | None) -> None:
        if command is not self._command:
            self._command = command
            constant = command[KP] * command[POSITION] + command[KD] * command[VELOCITY] + command[EFFORT]
            columns = (constant, command[KP], command[KD] - self._implicit, self._robot.effort_limit)
            self._motors = list(zip(self._joints, *(column.tolist() for column in columns), strict=True))
        self._push = self._gazebo.math.Vector3d(*push) if push else None
        self._run(steps)

    def truth(self) -> Truth:
        ecm, base = self._ecm, self._base
        pose = base.world_pose(ecm)
        rotation = pose.rot()
        return Truth(
            np.array([joint.position(ecm)[0] for joint in self._joints]),
            np.array([joint.velocity(ecm)[0] for joint in self._joints]),
            np.array(self._efforts),
            _vector(pose.pos()),
            (rotation.x(), rotation.y(), rotation.z(), rotation.w()),
            _vector(base.world_linear_velocity(ecm)),
            _vector(base.world_angular_velocity(ecm)),
        )

    def close(self) -> None:
        self._motors, self._joints = [], []
        self._ecm = self._base = self._server = self._fixture = None
        self._keep_our_signals()
