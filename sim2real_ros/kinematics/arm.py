"""An arm's kinematics and weight, from the robot's model, by Pinocchio. Poses are in the base frame."""

from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.extras import library
from sim2real_ros.kinematics.poses import cell_origin
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.links import Link, OnlyInGazeboError, links_in
from sim2real_ros.model.model_file import body_of, simulated_model
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array

_GRAVITY = 9.8
# Of inverse kinematics: the most steps, the largest one in rad, the damping in m, and what is near enough.
_STEPS, _STRIDE, _DAMPING, _SOLVED = 12, 0.4, 0.02, 1e-5
# A joint's torque is put down to a force at the tool sooner than to a torque there, with this lever in m.
_LEVER = 0.1


class Placed(NamedTuple):
    """A link, by the number of the joint that carries it and its pose in that joint's frame."""

    link: Link
    joint: int
    pose: Array


class ArmModel:
    """Positions, velocities and efforts are those of all the robot's joints, in the robot file's order."""

    def __init__(self, robot: Robot) -> None:
        assert robot.settings.arm
        self.pin = pin = library("pinocchio", "arm")
        self.settings, self.start_pose = robot.settings.arm, np.nan_to_num(robot.start_pose)
        try:
            self.source = body_of(simulated_model(robot))
            links = links_in(self.source, robot)
        except OnlyInGazeboError as error:
            problem = f"{error.finding}, which the kinematics of {robot.where('arm')} cannot hold"
            raise InputError(f"{problem}. Give a tree of revolute, prismatic and fixed joints.") from error
        self.origin = cell_origin(links, robot)
        self.model, self.placed = pin.Model(), dict[str, Placed]()
        self.model.gravity.linear = -_GRAVITY * self.origin[2, :3]
        self.moved: list[Link] = []
        for link in links:
            self._add(link)
        self._tie(robot)
        tool = self.settings.tool
        if tool.link not in self.placed:
            lacks = f"is `{tool.link}`, which {robot.model_path().name} lacks"
            raise robot.error("arm.tool.link", f"{lacks}. {suggest(tool.link, self.placed)}")
        carrier = self.placed[tool.link]
        self.tool_joint, self.tool_pose = carrier.joint, carrier.pose @ pose_matrix(tool.xyz, tool.rpy)
        aimed = carrier.pose @ pose_matrix(tool.goal_xyz or tool.xyz, tool.rpy)
        self._to_aimed = np.linalg.inv(self.tool_pose) @ aimed if tool.goal_xyz else None
        frame = pin.Frame("tool", carrier.joint, 0, pin.SE3(self.tool_pose), pin.FrameType.OP_FRAME)
        self._frame, self.data = self.model.addFrame(frame), self.model.createData()
        carrying = np.flatnonzero(self.spread[self.above(carrier.joint)].any(axis=0))
        # The robot's joints that move the tool.
        self.columns = np.setdiff1d(carrying, robot.gripper.columns if robot.gripper else []).astype(np.intp)
        if not len(self.columns):
            raise robot.error(
                "arm.tool.link", f"is `{tool.link}`, which none of `joints` moves. Name another."
            )
        self._ranges = robot.joint_ranges[:, self.columns]
        self._to_columns = np.ascontiguousarray(self.spread[:, self.columns])

    def _add(self, link: Link) -> None:
        pin, joint = self.pin, link.joint
        above = self.placed.get(link.parent or "")
        number, pose = (above.joint, above.pose) if above else (0, np.linalg.inv(self.origin).astype(float))
        pose = pose @ link.pose
        if joint.kind in ("revolute", "prismatic"):
            kind = (
                pin.JointModelRevoluteUnaligned
                if joint.kind == "revolute"
                else pin.JointModelPrismaticUnaligned
            )
            at_anchor = pin.SE3(pose @ pose_matrix(joint.anchor, (0, 0, 0)))
            number = self.model.addJoint(number, kind(*joint.axis), at_anchor, joint.name)
            pose = pose_matrix(-joint.anchor, (0, 0, 0))
            self.moved.append(link)
        self.model.appendBodyToJoint(number, pin.Inertia(link.mass, link.centre, link.inertia), pin.SE3(pose))
        self.placed[link.name] = Placed(link, number, pose)

    def _tie(self, robot: Robot) -> None:
        """The model's joints are `spread` @ the robot's + `_rest`. One with no motor and no leader stays."""
        self.spread, self._rest = np.zeros((len(self.moved), len(robot.joints))), np.zeros(len(self.moved))
        for row, joint in enumerate(link.joint for link in self.moved):
            own = joint.name in robot.joints or not joint.mimic
            leader, ratio, offset = (joint.name, 1.0, 0.0) if own or not joint.mimic else joint.mimic
            if leader in robot.joints:
                self.spread[row, robot.joints.index(leader)], self._rest[row] = ratio, offset
            else:
                self._rest[row] = np.clip(0.0, *joint.limits or (0.0, 0.0))

    def above(self, joint: int) -> list[int]:
        """The rows of `spread` for a joint and those that carry it."""
        return [each - 1 for each in self.model.supports[joint] if each]

    def configuration(self, position: Array) -> Array:
        configuration: Array = self.spread @ position + self._rest
        return configuration

    def tool(self, position: Array) -> Array:
        self.pin.forwardKinematics(self.model, self.data, self.configuration(position))
        pose: Array = self.pin.updateFramePlacement(self.model, self.data, self._frame).homogeneous
        return pose

    def aimed(self, position: Array) -> Array:
        """The pose that a task's goal is for."""
        return self.tool(position) if self._to_aimed is None else self.tool(position) @ self._to_aimed

    def jacobian(self, position: Array) -> Array:
        """The tool's linear and angular velocity, by the velocities of `columns`."""
        axes, configuration = self.pin.LOCAL_WORLD_ALIGNED, self.configuration(position)
        whole = self.pin.computeFrameJacobian(self.model, self.data, configuration, self._frame, axes)
        jacobian: Array = whole.reshape(6, -1) @ self._to_columns
        return jacobian

    def regularity(self, position: Array) -> float:
        """One over the Jacobian's condition number: 0 at a singularity."""
        values = np.linalg.svd(self.jacobian(position), compute_uv=False)
        return float(values[-1] / values[0])

    def turn(self, vector: Array) -> Array:
        """The rotation matrix of a rotation vector."""
        turn: Array = self.pin.exp3(np.ascontiguousarray(vector))
        return turn

    def rotation_vector(self, turn: Array) -> Array:
        vector: Array = self.pin.log3(np.ascontiguousarray(turn))
        return vector

    def solve(self, target: Array, start: Array, orientation_weight: float) -> Array:
        """The positions near `start`, and within the ranges, that bring the tool nearest to the target."""
        position, weights = start.copy(), np.repeat([1.0, orientation_weight], 3)
        damping = _DAMPING**2 * np.eye(len(self.columns))
        for _ in range(_STEPS):
            pose = self.tool(position)
            turn = self.rotation_vector(target[:3, :3] @ pose[:3, :3].T)
            error = weights * np.concatenate([target[:3, 3] - pose[:3, 3], turn])
            jacobian = weights[:, None] * self.jacobian(position)
            step = np.linalg.solve(jacobian.T @ jacobian + damping, jacobian.T @ error)
            size = float(np.abs(step).max())
            step *= _STRIDE / max(size, _STRIDE)
            position[self.columns] = (position[self.columns] + step).clip(*self._ranges)
            if size < _SOLVED:
                break
        return position

    def weight(self, position: Array) -> Array:
        """The efforts that hold the arm up."""
        efforts = self.pin.computeGeneralizedGravity(self.model, self.data, self.configuration(position))
        weight: Array = efforts @ self.spread
        return weight

    @cached_property
    def _passive(self) -> tuple[Any, Any]:
        joints = [link.joint for link in self.moved]
        return np.array([e.damping for e in joints]), np.array([e.armature for e in joints])

    def wrench(self, position: Array, velocity: Array, acceleration: Array, effort: Array) -> Array:
        """The force and torque on the tool, in its own axes, that the motors' efforts leave unexplained."""
        speeds, rates, (damping, armature) = self.spread @ velocity, self.spread @ acceleration, self._passive
        needed = self.pin.rnea(self.model, self.data, self.configuration(position), speeds, rates)
        outer = ((needed + damping * speeds + armature * rates) @ self.spread - effort)[self.columns]
        scales = np.repeat([1.0, _LEVER], 3)
        jacobian = scales[:, None] * self.jacobian(position)
        found = jacobian @ np.linalg.solve(jacobian.T @ jacobian + 1e-5 * np.eye(len(outer)), outer)
        wrench: Array = ((scales * found).reshape(2, 3) @ self.tool(position)[:3, :3]).ravel()
        return wrench


_BUILT: WeakKeyDictionary[Robot, ArmModel] = WeakKeyDictionary()


def arm_of(robot: Robot, user: str = "this") -> ArmModel:
    """`user` says what needs it."""
    if robot.settings.arm is None:
        raise robot.error("arm", f"is missing, and {user} needs the tool. Add `arm` with its `tool`.")
    if robot not in _BUILT:
        _BUILT[robot] = ArmModel(robot)
    return _BUILT[robot]
