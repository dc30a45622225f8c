"""MuJoCo, the fast tier. Its own actuators close the motors' loop, so a whole tick is one call."""

import mujoco
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import Vector
from sim2real_ros.kinematics.poses import transform_of
from sim2real_ros.model.links import Link
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.transforms import Transform
from sim2real_ros.sim.engines.bodies import start_state
from sim2real_ros.sim.engines.interface import Setup
from sim2real_ros.sim.engines.mjcf import BASE_SITE, mjcf_of
from sim2real_ros.sim.engines.mujoco_sliding import step_without_lift
from sim2real_ros.sim.physics import GroundTruth, MotorControl
from sim2real_ros.sim.world.scene import Spawn

# Divergence is reported by the plant. MuJoCo would write a log file into the working directory.
mujoco.set_mju_user_warning(lambda text: None)


def _stiffen_mimic_joints(model: mujoco.MjModel, links: list[Link]) -> None:
    """MuJoCo makes a constraint as soft as its lighter joint, which here also carries the heavier one."""
    softness = model.dof_invweight0
    for joint in (link.joint for link in links):
        if joint.mimic and (ratio := joint.mimic.multiplier**2):
            own, leader = (model.joint(name).dofadr[0] for name in (joint.name, joint.mimic.leader))
            softness[own] = min(softness[own], softness[leader] * ratio)
            softness[leader] = softness[own] / ratio


class MujocoSimulation:
    def __init__(self, setup: Setup) -> None:
        links = self._links = setup.links()
        try:
            model = self._model = mujoco.MjModel.from_xml_string(mjcf_of(setup, links))
        except ValueError as error:
            path, cause = setup.scene.robot.model_path(), " ".join(str(error).split())[:300]
            raise InputError(f"MuJoCo cannot load {path} ({cause}). Fix the model.") from error
        _stiffen_mimic_joints(model, links)
        data = self._data = mujoco.MjData(model)
        joints = model.actuator_trnid[:, 0]
        self._positions, self._velocities = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        # Each access to a field makes a new view, which costs as much as using it.
        self._qpos, self._qvel, self._ctrl, self._force = data.qpos, data.qvel, data.ctrl, data.actuator_force
        self._bias, self._range = model.actuator_biasprm, model.actuator_forcerange
        self._site = model.site(BASE_SITE).id
        body = model.site_bodyid[self._site]
        self._applied = data.xfrc_applied[body]
        at_origin = not model.site_pos[self._site].any() and model.site_quat[self._site, 0] == 1
        self.free = model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
        self._has_passive_joints = model.njnt > len(joints) + self.free or any(e.joint.mimic for e in links)
        self._base_is_root = body == 1 and at_origin and self.free
        self._motors: MotorControl | None = None
        self._limit: Array | None = None
        self._push: Vector | None = None
        self._setup, self._step = setup, mujoco.mj_step
        # The objects that can move come last, each with a free joint.
        self._loose = [index for index, each in enumerate(setup.bodies) if not each.fixed]
        self._objects = self._qpos[model.nq - 7 * len(self._loose) :].reshape(-1, 7)
        self._poses = [transform_of(each.pose) for each in setup.bodies]
        self.place(setup.spawn, setup.joint_position, moved=False)

    def place(self, spawn: Spawn, position: Array, moved: bool = True) -> None:
        self._qpos[self._positions], self._qvel[self._velocities] = position, spawn.joint_velocity or 0.0
        if self._has_passive_joints:
            velocity = self._qvel[self._velocities].tolist()
            for name, state in start_state(self._links, self._setup.joints, position, velocity).items():
                self._data.joint(name).qpos, self._data.joint(name).qvel = state
        if self.free:
            q = rotations.from_rpy(*spawn.rpy)
            self._qvel[:6] = *rotations.rotate(q, spawn.linear_velocity), *spawn.angular_velocity
            if moved:
                self._qpos[:7] = *spawn.position, q[3], *q[:3]

    def slide_exactly(self) -> None:
        """Several times slower. The scene must set a floor friction, which makes the cones elliptic."""
        assert self._model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC
        self._step = step_without_lift

    def clearance(self) -> float:
        """From the robot's lowest point down to the world."""
        model, data = self._model, self._data
        mujoco.mj_kinematics(model, data)
        ours, theirs = np.flatnonzero(model.geom_contype), np.flatnonzero(model.geom_conaffinity)
        gaps = (mujoco.mj_geomDistance(model, data, a, b, 10.0, None) for a in ours for b in theirs)
        return min(gaps, default=0.0)

    def advance(self, steps: int, motors: MotorControl, push: Vector | None) -> None:
        if motors is not self._motors:
            self._motors = motors
            self._ctrl[:], self._bias[:, 1], self._bias[:, 2] = motors.constant, -motors.kp, -motors.kd
            if motors.limit is not self._limit:
                self._limit = motors.limit
                self._range[:] = np.outer(np.minimum(motors.limit, 1e9), (-1, 1))
        if push != self._push:
            self._push, self._applied[:3] = push, push or 0.0
        if not self._setup.losses and self._step is mujoco.mj_step:
            mujoco.mj_step(self._model, self._data, steps)
            return
        for _ in range(steps):
            if self._setup.losses:
                state = self._qpos[self._positions], self._qvel[self._velocities]
                losses = self._setup.gear_losses(motors, *state)
                self._data.qfrc_applied[self._velocities] = np.negative(losses)
            self._step(self._model, self._data)

    def _base(self) -> tuple[Vector, rotations.Quaternion, Vector, Vector]:
        if self._base_is_root:
            x, y, z, qw, qx, qy, qz = self._qpos[:7].tolist()
            vx, vy, vz, roll, pitch, yaw = self._qvel[:6].tolist()
            q = (qx, qy, qz, qw)
            return (x, y, z), q, (vx, vy, vz), rotations.rotate(q, (roll, pitch, yaw))
        model, data, turn, motion = self._model, self._data, np.zeros(4), np.zeros(6)
        for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            update(model, data)
        mujoco.mju_mat2Quat(turn, data.site_xmat[self._site])
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, self._site, motion, 0)
        (x, y, z), (qw, qx, qy, qz) = data.site_xpos[self._site].tolist(), turn.tolist()
        roll, pitch, yaw, vx, vy, vz = motion.tolist()
        return (x, y, z), (qx, qy, qz, qw), (vx, vy, vz), (roll, pitch, yaw)

    def truth(self) -> GroundTruth:
        position, velocity = self._qpos[self._positions], self._qvel[self._velocities]
        return GroundTruth(position, velocity, self._force.copy(), *self._base())

    def object_poses(self) -> list[Transform]:
        for index, (x, y, z, qw, qx, qy, qz) in zip(self._loose, self._objects.tolist(), strict=True):
            self._poses[index] = Transform((x, y, z), (qx, qy, qz, qw))
        return list(self._poses)

    def place_objects(self, poses: list[Transform]) -> None:
        for row, (place, q) in zip(self._objects, (poses[index] for index in self._loose), strict=True):
            row[:] = *place, q[3], *q[:3]
        self._qvel[self._model.nv - 6 * len(self._loose) :] = 0.0

    def close(self) -> None:
        self._motors = None
