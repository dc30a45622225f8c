"""The exact state as the robot's own drivers would report it: mounted, in their conventions, with noise."""

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import ImuSample, JointSample, OdomSample, Sample
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.physics import GroundTruth
from sim2real_ros.sim.scenario.perturbations import Perturbations, stream

_GRAVITY = 9.80665


def _plus(a: Vector, b: list[float]) -> Vector:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


def exact_state(truth: GroundTruth, operator: Vector) -> RobotState:
    q = truth.orientation
    return RobotState(
        truth.joint_position,
        truth.joint_velocity,
        truth.joint_effort,
        orientation=q,
        angular_velocity=rotations.unrotate(q, truth.angular_velocity),
        linear_velocity=rotations.unrotate(q, truth.linear_velocity),
        pose=(truth.position[0], truth.position[1], rotations.yaw(q)),
        height=truth.position[2],
        operator=operator,
        odometry_height=truth.position[2],
    )


class SimulatedSensors:
    def __init__(
        self, robot: Robot, given: Perturbations, random: np.random.Generator, seed: int, seconds: float
    ) -> None:
        self._robot, self._random, self._seconds = robot, random, seconds
        noise, joints = robot.settings.simulation.noise, len(robot.joints)
        levels = [noise.orientation, noise.angular_velocity, noise.linear_velocity]
        levels += [noise.joint_position, noise.joint_velocity]
        self._spread = given.sensor_noise * np.repeat(levels, [3, 3, 3, joints, joints])
        zeros = stream(seed, "zeros").uniform(-given.joint_bias, given.joint_bias, joints)
        self._bias = np.array([0, given.imu_bias, 0, *[given.gyro_bias] * 3, 0, 0, 0, *zeros, *0 * zeros])
        self._odometry_bias, self._start = given.odometry_bias, (given.start_x, given.start_y)
        self._mount = rotations.from_rpy(*robot.settings.imu.rpy)
        self._last_velocity: Vector | None = None

    def read(self, truth: GroundTruth, stamp: int) -> dict[str, Sample]:
        noise = self._random.standard_normal(len(self._spread)) * self._spread + self._bias
        base, (position, velocity) = noise[:9].tolist(), noise[9:].reshape(2, -1)
        q = rotations.multiply(truth.orientation, rotations.from_rpy(*base[:3]))
        spin = _plus(rotations.unrotate(truth.orientation, truth.angular_velocity), base[3:6])
        speed = _plus(rotations.unrotate(truth.orientation, truth.linear_velocity), base[6:])
        x, y, z = truth.position
        if bias := self._odometry_bias:
            x, y = x + bias * (x - self._start[0]), y + bias * (y - self._start[1])
            speed = (speed[0] * (1 + bias), speed[1] * (1 + bias), speed[2])
        if self._robot.settings.odom.velocity_frame == "world":
            speed = rotations.rotate(q, speed)
        joints = (truth.joint_position + position, truth.joint_velocity + velocity, truth.joint_effort)
        return {
            "imu": self._imu(truth, q, spin, stamp),
            "odom": OdomSample(stamp, (x, y, z), q, speed, spin),
            "joint_states": JointSample(stamp, self._robot.joints, *joints),
        }

    def _imu(self, truth: GroundTruth, q: rotations.Quaternion, spin: Vector, stamp: int) -> ImuSample:
        settings = self._robot.settings.imu
        velocity = truth.linear_velocity
        before, self._last_velocity = self._last_velocity or velocity, velocity
        x, y, z = ((now - then) / self._seconds for now, then in zip(velocity, before, strict=True))
        mounted = rotations.multiply(q, self._mount)
        acceleration = rotations.unrotate(mounted, (x, y, z + _GRAVITY))
        if settings.gyro_frame != "base":
            in_world = settings.gyro_frame == "world"
            spin = rotations.rotate(q, spin) if in_world else rotations.unrotate(self._mount, spin)
        if settings.quaternion_order == "wxyz":
            mounted = (mounted[3], mounted[0], mounted[1], mounted[2])
        return ImuSample(stamp, mounted, spin, acceleration)
