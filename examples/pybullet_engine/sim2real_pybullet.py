"""PyBullet as a physics engine for sim2real_ros. README.md explains each part."""

import importlib.metadata
import importlib.util
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_ros.engine_api import Engine, GroundTruth, InputError, Joint, Link, MotorControl, Setup, Shape

Vector = tuple[float, float, float]
# PyBullet's limit, of which each collision shape takes one here.
MOST_LINKS = 128


class PyBullet(Engine):
    title = "PyBullet"
    fidelity = "physics"

    def check_installed(self) -> None:
        if importlib.util.find_spec("pybullet") is None:
            raise InputError("PyBullet was not found. Install it: pip install pybullet.")

    def version(self) -> str:
        return f"PyBullet {importlib.metadata.version('pybullet')}"

    def start(self, setup: Setup) -> "PyBulletSimulation":
        return PyBulletSimulation(setup)


class Part(NamedTuple):
    """A link as Bullet wants it: its origin is on its joint, and it has at most one shape."""

    # An index into the list of parts.
    parent: int
    pose: np.ndarray
    joint: Joint = Joint("fixed")
    mass: float = 0.0
    # The centre of mass with the principal axes, and the moments about those.
    inertial_frame: np.ndarray = np.eye(4)
    moments: Vector = (0.0, 0.0, 0.0)
    shape: Shape | None = None


def shifted(offset: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, 3] = offset
    return pose


def position_and_quaternion(pose: np.ndarray) -> tuple[list[float], list[float]]:
    return pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def parts_of(links: list[Link]) -> tuple[list[Part], int]:
    """Depth first, as Bullet numbers them, and the index of a massless part at the base link's origin."""
    parts: list[Part] = []
    # For each link its part, and the pose of the link in that part's frame.
    placed: dict[str | None, tuple[int, np.ndarray]] = {None: (-1, np.eye(4))}
    if links[0].joint.kind != "free":
        # A base with no mass is fixed in Bullet.
        parts, placed = [Part(-1, np.eye(4))], {None: (0, np.eye(4))}
    for link in links:
        (parent, outer), index, inner = placed[link.parent], len(parts), shifted(-link.joint.anchor)
        placed[link.name] = index, inner
        moments, axes = np.linalg.eigh(link.inertia)
        frame = inner @ shifted(link.centre)
        frame[:3, :3] = axes * np.sign(np.linalg.det(axes))
        pose, mass = outer @ link.pose @ shifted(link.joint.anchor), max(link.mass, 1e-6)
        parts.append(Part(parent, pose, link.joint, mass, frame, tuple(np.maximum(moments, 1e-9))))
        # Bullet has one friction for each link, so each shape gets a link of its own.
        parts += [Part(index, inner @ shape.pose, shape=shape) for shape in link.shapes]
        if link.is_base:
            base = len(parts)
            parts.append(Part(index, inner))
    return parts, base


class PyBulletSimulation:
    def __init__(self, setup: Setup) -> None:
        from pybullet_utils.bullet_client import BulletClient, pybullet

        (parts, base), world = parts_of(setup.links()), setup.world()
        if len(parts) > MOST_LINKS:
            raise InputError(f"The robot has over {MOST_LINKS} links and shapes. Use another engine.")
        self._setup = setup
        bullet = self._bullet = BulletClient(pybullet.DIRECT)
        bullet.setGravity(*setup.gravity)
        bullet.setPhysicsEngineParameter(fixedTimeStep=setup.step, deterministicOverlappingPairs=1)
        # Bullet multiplies two frictions, and we want the lower. So the robot's are divided by its highest.
        grip = max((part.shape.friction for part in parts if part.shape), default=1.0) or 1.0
        for shape in world:
            body = bullet.createMultiBody(0, self._collision(shape), -1, *position_and_quaternion(shape.pose))
            bullet.changeDynamics(body, -1, lateralFriction=min(shape.friction, grip))
        self._robot = self._create_robot(parts)
        # By default Bullet adds air drag, and limits speeds to 100.
        bullet.changeDynamics(self._robot, -1, linearDamping=0.0, angularDamping=0.0, maxJointVelocity=1e6)
        # Bullet's index of a link is one less than ours: its base is -1.
        for index, part in enumerate(parts, -1):
            self._set_dynamics(index, part, grip)
        self._origin, self._base = base - 1, parts[base].parent - 1
        movable = {part.joint.name: (i, part.joint) for i, part in enumerate(parts, -1) if part.joint.name}
        # The joints with a motor come first, in the robot file's order.
        order = [*setup.joints, *(name for name in movable if name not in setup.joints)]
        self._indices, joints = [movable[name][0] for name in order], [movable[name][1] for name in order]
        self._damping, self._friction, self._stiffness, self._rest = np.array(
            [(each.damping, each.friction, each.stiffness, each.spring_reference) for each in joints]
        ).T
        self._effort = np.zeros(len(setup.joints))
        for state in zip(self._indices, setup.joint_position, setup.joint_velocity, strict=False):
            bullet.resetJointState(self._robot, *state)
        # Bullet's base velocity is that of the centre of mass.
        arm = parts[0].pose[:3, :3] @ parts[0].inertial_frame[:3, 3]
        linear = setup.linear_velocity + np.cross(setup.angular_velocity, arm)
        bullet.resetBaseVelocity(self._robot, linear, setup.angular_velocity)

    def _collision(self, shape: Shape | None) -> int:
        bullet = self._bullet
        if shape is None:
            return -1
        if shape.kind == "mesh":
            return bullet.createCollisionShape(bullet.GEOM_MESH, vertices=shape.size.tolist())
        if shape.kind == "box":
            return bullet.createCollisionShape(bullet.GEOM_BOX, halfExtents=shape.size / 2)
        kind = getattr(bullet, f"GEOM_{shape.kind.upper()}")
        return bullet.createCollisionShape(kind, radius=shape.radius, height=shape.length)

    def _create_robot(self, parts: list[Part]) -> int:
        bullet, (root, *links) = self._bullet, parts
        positions, orientations = zip(*(position_and_quaternion(e.pose) for e in parts), strict=True)
        centres, axes = zip(*(position_and_quaternion(e.inertial_frame) for e in parts), strict=True)
        return bullet.createMultiBody(
            baseMass=root.mass,
            basePosition=positions[0],
            baseOrientation=orientations[0],
            baseInertialFramePosition=centres[0],
            baseInertialFrameOrientation=axes[0],
            linkMasses=[link.mass for link in links],
            linkCollisionShapeIndices=[self._collision(link.shape) for link in links],
            linkVisualShapeIndices=[-1] * len(links),
            linkPositions=positions[1:],
            linkOrientations=orientations[1:],
            linkInertialFramePositions=centres[1:],
            linkInertialFrameOrientations=axes[1:],
            linkParentIndices=[link.parent for link in links],
            linkJointTypes=[getattr(bullet, f"JOINT_{link.joint.kind.upper()}") for link in links],
            linkJointAxis=[link.joint.axis for link in links],
        )

    def _set_dynamics(self, index: int, part: Part, grip: float) -> None:
        changes = {}
        if part.mass:
            # By default Bullet takes the inertia from the shape.
            changes["localInertiaDiagonal"] = part.moments
        if part.shape:
            changes["lateralFriction"] = part.shape.friction / grip
        if part.joint.limits:
            changes["jointLowerLimit"], changes["jointUpperLimit"] = part.joint.limits
        self._bullet.changeDynamics(self._robot, index, **changes)

    def _joint_state(self) -> np.ndarray:
        return np.array([state[:2] for state in self._bullet.getJointStates(self._robot, self._indices)]).T

    def advance(self, steps: int, motors: MotorControl, push: Vector | None) -> None:
        bullet, robot, driven = self._bullet, self._robot, len(self._effort)
        for _ in range(steps):
            position, velocity = self._joint_state()
            state = position[:driven], velocity[:driven]
            self._effort = motors.effort(*state)
            forces = self._stiffness * (self._rest - position)
            forces[:driven] += self._effort - self._setup.gear_losses(motors, *state)
            # Each joint comes with a motor that holds it still. With this force it is the joint's friction
            # and damping, and unlike Bullet's own damping it cannot overshoot.
            brakes = self._friction + self._damping * np.abs(velocity)
            bullet.setJointMotorControlArray(robot, self._indices, bullet.VELOCITY_CONTROL, forces=brakes)
            bullet.setJointMotorControlArray(robot, self._indices, bullet.TORQUE_CONTROL, forces=forces)
            if push:
                bullet.applyExternalForce(robot, self._base, push, self._centre_of_base(), bullet.WORLD_FRAME)
            # It clears all forces.
            bullet.stepSimulation()

    def _centre_of_base(self) -> Vector:
        if self._base < 0:
            return self._bullet.getBasePositionAndOrientation(self._robot)[0]
        return self._bullet.getLinkState(self._robot, self._base, computeForwardKinematics=1)[0]

    def truth(self) -> GroundTruth:
        position, velocity = self._joint_state()[:, : len(self._effort)]
        state = self._bullet.getLinkState(
            self._robot, self._origin, computeLinkVelocity=1, computeForwardKinematics=1
        )
        return GroundTruth(position, velocity, self._effort, state[0], state[1], state[6], state[7])

    def close(self) -> None:
        self._bullet.disconnect()
