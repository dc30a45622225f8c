"""Gazebo, stepped from Python. Torques are set inside the step callback, which makes runs repeat."""

import logging
import signal
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.files.xml_tree import remove_all, to_text
from sim2real_ros.model.joint_limits import starts_off_zero
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.engines.gazebo_modules import gazebo
from sim2real_ros.sim.engines.gazebo_objects import GazeboObjects
from sim2real_ros.sim.engines.gazebo_rendering import Renderer, walker_name
from sim2real_ros.sim.engines.gazebo_transmission import GazeboTransmission, needs_transmission
from sim2real_ros.sim.engines.gazebo_world import MODEL_NAME, add_robot, leave_out_viewer, set_physics
from sim2real_ros.sim.engines.interface import Frames, Setup
from sim2real_ros.sim.physics import GroundTruth, MotorControl

log = logging.getLogger(__name__)
_RENDERER_STEPS = 30
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _vector(value: Any) -> Vector:
    return (value.x(), value.y(), value.z())


class GazeboSimulation:
    def __init__(self, setup: Setup) -> None:
        self._gazebo, self._setup, self._losses = gazebo(), setup, setup.losses
        scene, robot = setup.scene, setup.scene.robot
        set_physics(scene.world, setup.step)
        if not (scene.has_viewer or scene.rendered):
            leave_out_viewer(scene.world)
        model, self._objects = add_robot(scene, setup.spawn), GazeboObjects(scene.world, setup.bodies)
        self._transmission = GazeboTransmission(setup, model) if needs_transmission(model, setup) else None
        remove_all(model, "armature", "mimic")
        self._passive = {k: (v, 0.0) for k, v in starts_off_zero(model).items() if k not in robot.joints}
        self.renderer = Renderer(scene, model) if scene.rendered else None
        self._walkers: list[Any] = []
        self._steps = 0
        self._ecm: Any = None
        self._base: Any = None
        self._joints: list[Any] = []
        self._calls: list[tuple[Any, Any, Any]] = []
        self._laws: list[tuple[Any, ...]] = []
        self._efforts = [0.0] * len(robot.joints)
        self._motors: MotorControl | None = None
        self._push: Any = None
        self._failure: BaseException | None = None
        self._handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
        with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
            path = Path(folder) / "world.sdf"
            path.write_text(to_text(scene.root), encoding="utf-8")
            self._fixture = self._gazebo.sim.TestFixture(str(path))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            self._keep_our_signals()
            self._run(1)
        if self._base is None:
            raise InputError(f"Gazebo could not load {robot.model_path()} in its world. It says why above.")
        # The renderer starts in a thread of its own, and takes the scene only during a step.
        for _ in range(_RENDERER_STEPS):
            if not self.renderer or self.renderer.has_frames(0.0, 2.0):
                break
            self._run(1)

    def _keep_our_signals(self) -> None:
        # Gazebo takes over SIGINT and SIGTERM, and would only stop stepping.
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def _run(self, steps: int) -> None:
        self._server.run(True, steps, False)
        self._steps += steps
        if self._failure is not None:
            raise self._failure

    def _attach(self, ecm: Any) -> None:
        sim, robot = self._gazebo.sim, self._setup.scene.robot
        world = sim.World(sim.world_entity(ecm))
        model = sim.Model(world.model_by_name(ecm, MODEL_NAME))
        for index in range(self.renderer.walkers if self.renderer else 0):
            self._walkers.append(sim.Model(world.model_by_name(ecm, f"sim2real_{walker_name(index)}")))
        if not model.valid(ecm):
            return
        self._objects.attach(ecm, world)
        name = robot.settings.base_link
        base = sim.Link(model.link_by_name(ecm, name) if name else model.canonical_link(ecm))
        if not base.valid(ecm):
            raise robot.error("base_link", f"is `{name}`, which Gazebo merges away. Name the root link.")
        base.enable_velocity_checks(ecm, True)
        given = zip(self._setup.joint_position.tolist(), self._setup.joint_velocity, strict=True)
        start = dict(zip(robot.joints, given, strict=True)) | self._passive
        start = self._transmission.start if self._transmission else start
        for joint_name, (position, velocity) in start.items():
            joint = sim.Joint(model.joint_by_name(ecm, joint_name))
            if not joint.valid(ecm):
                raise InputError(f"Gazebo dropped the joint `{joint_name}`. Give its link mass and inertia.")
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
            joint.reset_position(ecm, [position])
            if velocity:
                joint.reset_velocity(ecm, [velocity])
            self._joints.append(joint)
        if self._transmission:
            self._transmission.attach(ecm, model, self._joints)
        self._joints = self._joints[: len(robot.joints)]
        self._calls = [(each.position, each.velocity, each.set_force) for each in self._joints]
        self._ecm, self._base = ecm, base
        self._set_in_motion(ecm, base)

    def _set_in_motion(self, ecm: Any, base: Any) -> None:
        spawn, vector = self._setup.spawn, self._gazebo.math.Vector3d
        if not any((*spawn.linear_velocity, *spawn.angular_velocity)):
            return
        if self._gazebo.release == "Harmonic":
            # There a velocity that is set once is held at zero from then on.
            log.warning("Gazebo Harmonic cannot start a base in motion, so it starts at rest.")
            return
        base.set_linear_velocity(ecm, vector(*spawn.linear_velocity))
        base.set_angular_velocity(ecm, vector(*spawn.angular_velocity))

    def _drive(self, positions: list[float], velocities: list[float]) -> list[float]:
        """In plain floats: this runs every physics step, and numpy costs more than it saves."""
        efforts, losses, applied = self._efforts, self._losses, []
        for index, (constant, kp, kd, limit) in enumerate(self._laws):
            velocity = velocities[index]
            effort = constant - kp * positions[index] - kd * velocity
            effort = efforts[index] = limit if effort > limit else max(effort, -limit)
            if losses:
                effort -= losses[index](effort, velocity, bool(kp or kd or constant))
            applied.append(effort)
        return applied

    def _drive_at_once(self, ecm: Any) -> None:
        """The same in one pass, for joints with neither losses nor a transmission."""
        efforts = self._efforts = []
        for (position, velocity, set_force), (constant, kp, kd, limit) in zip(
            self._calls, self._laws, strict=True
        ):
            effort = constant - kp * position(ecm)[0] - kd * velocity(ecm)[0]
            efforts.append(effort := limit if effort > limit else max(effort, -limit))
            set_force(ecm, (effort,))

    def _before_step(self, _info: Any, ecm: Any) -> None:
        try:
            if self._base is None:
                self._attach(ecm)
                return
            if self._transmission and self._laws:
                positions, velocities = self._transmission.state(ecm)
                self._transmission.apply(ecm, positions, velocities, self._drive(positions, velocities))
            elif self._laws and not self._losses:
                self._drive_at_once(ecm)
            elif self._laws:
                positions = [joint.position(ecm)[0] for joint in self._joints]
                velocities = [joint.velocity(ecm)[0] for joint in self._joints]
                for joint, effort in zip(self._joints, self._drive(positions, velocities), strict=True):
                    joint.set_force(ecm, [effort])
            if self._push is not None:
                self._base.add_world_force(ecm, self._push)
        except BaseException as error:
            # An exception, Ctrl-C included, must not unwind through Gazebo's step.
            self._failure = error

    def advance(self, steps: int, motors: MotorControl, push: Vector | None) -> None:
        if motors is not self._motors:
            self._motors = motors
            if self._transmission:
                motors = motors._replace(limit=np.minimum(motors.limit, self._transmission.effort_limit))
            self._laws = list(zip(*(column.tolist() for column in motors), strict=True))
        self._push = self._gazebo.math.Vector3d(*push) if push else None
        self._run(steps)

    def truth(self) -> GroundTruth:
        ecm, base = self._ecm, self._base
        pose = base.world_pose(ecm)
        rotation = pose.rot()
        return GroundTruth(
            np.array([joint.position(ecm)[0] for joint in self._joints]),
            np.array([joint.velocity(ecm)[0] for joint in self._joints]),
            np.array(self._efforts),
            _vector(pose.pos()),
            (rotation.x(), rotation.y(), rotation.z(), rotation.w()),
            _vector(base.world_linear_velocity(ecm)),
            _vector(base.world_angular_velocity(ecm)),
        )

    def object_poses(self) -> list[Transform]:
        return self._objects.poses(self._ecm)

    def place_objects(self, poses: list[Transform]) -> None:
        self._objects.place(self._ecm, poses)

    def show_walkers(self, places: list[complex]) -> None:
        for walker, place in zip(self._walkers, places, strict=True):
            walker.set_world_pose_cmd(self._ecm, self._gazebo.math.Pose3d(place.real, place.imag, 0, 0, 0, 0))

    def frames(self) -> Frames:
        assert self.renderer
        return self.renderer.frames(self._steps * self._setup.step)

    def close(self) -> None:
        self._laws, self._joints, self._calls, self._walkers = [], [], [], []
        self._ecm = self._base = self._server = self._fixture = None
        # Not before: the server holds the GIL while it waits for its render thread, which would
        # need the GIL to free a callback that was unsubscribed in the middle of a frame.
        if self.renderer:
            self.renderer.close()
        self._keep_our_signals()
