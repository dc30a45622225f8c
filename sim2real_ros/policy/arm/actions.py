"""Outputs that are a tool's pose or step, or a gripper's opening, and not one for each joint."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sim2real_ros.files.errors import InputError
from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.poses import quaternion_of
from sim2real_ros.policy.actions import Actuator, refuse_unused
from sim2real_ros.policy.settings import Action, ContractFile
from sim2real_ros.policy.term_types import Undecided, Unobservable
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import POSITION, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, per_joint
from sim2real_ros.robot.state import RobotState

_PLACE, _TURN, _QUATERNION = ("x", "y", "z"), ("rx", "ry", "rz"), ("qx", "qy", "qz", "qw")
_AXES = (*_PLACE, *_TURN, *_QUATERNION)
_ORIENTATION_WEIGHT = 0.3
_DEFAULTS = {"scale": 1.0, "offset": 0.0, "action_min": -np.inf, "action_max": np.inf}
_DEFAULTS |= {"target_min": -np.inf, "target_max": np.inf}


class _Group(ABC):
    """Outputs by their `names`, which become position targets of `joints`."""

    def __init__(self, keys: Action, names: Sequence[str], joints: Sequence[str], where: str) -> None:
        refuse_unused(keys, where)
        self.keys, self.names, self.joints = keys, tuple(names), list(joints)
        self.values = {
            key: per_joint(
                default if (e := getattr(keys, key)) is None else e, names, f"{where}.{key}`", default
            )
            for key, default in _DEFAULTS.items()
        }
        for kind in ("action", "target"):
            if (self.values[f"{kind}_min"] > self.values[f"{kind}_max"]).any():
                raise InputError(f"{where}.{kind}_min` is above `{kind}_max`. Swap them.")

    def scaled(self, action: Array) -> Array:
        scaled: Array = self.values["offset"] + self.values["scale"] * action
        return scaled

    def unscaled(self, values: Array) -> Array:
        scale = self.values["scale"]
        action: Array = np.divide(values - self.values["offset"], scale, out=0 * scale, where=scale != 0)
        return action

    @abstractmethod
    def targets(self, action: Array, position: Array, last: Array) -> Array:
        """From the positions and last targets of all the robot's joints."""

    @abstractmethod
    def action_for(self, targets: Array, position: Array, last: Array) -> Array: ...


class _Gripper(_Group):
    def __init__(self, keys: Action, robot: Robot, where: str) -> None:
        if robot.gripper is None:
            raise robot.error("arm.gripper", f"is missing, and {where}` drives one. Name its joints.")
        self._gripper = robot.gripper
        super().__init__(keys, ["gripper"], robot.gripper.joints, where)

    def targets(self, action: Array, position: Array, last: Array) -> Array:
        opening, threshold = self.scaled(action), self.keys.threshold
        opening = opening if threshold is None else (opening >= threshold).astype(float)
        opening = opening.clip(self.values["target_min"], self.values["target_max"]).clip(0.0, 1.0)
        return self._gripper.positions(float(opening[0]))

    def action_for(self, targets: Array, position: Array, last: Array) -> Array:
        opening, threshold = self._gripper.opening(targets), self.keys.threshold
        return self.unscaled(np.array([opening if threshold is None else threshold + 2 * opening - 1]))


class _Tool(_Group):
    """An axis that has no output stays as it is in the default pose."""

    def __init__(self, keys: Action, robot: Robot, default_pose: Array, where: str) -> None:
        arm = self._arm = arm_of(robot, f"{where}`")
        axes: Sequence[str] = keys.axes or _PLACE + _TURN
        turns = [each for each in axes if each not in _PLACE]
        self._by_quaternion = sorted(turns) == sorted(_QUATERNION)
        if len(set(axes)) < len(axes) or not (self._by_quaternion or set(turns) <= set(_TURN)):
            fix = "List some of x, y, z, and some of rx, ry, rz or all of qx, qy, qz, qw, each once."
            raise InputError(f"{where}.axes` is no set of a tool's axes. {fix}")
        if keys.relative_to is None:
            fix = "Add `zero` for a pose, or for a step `current_pose`, `last_target` or `default_pose`."
            raise InputError(f"{where}.relative_to` is missing. {fix}")
        if keys.frame == "tool" and keys.relative_to == "zero":
            raise InputError(
                f"{where}.frame` is for a step, and `relative_to: zero` gives a pose. Remove it."
            )
        super().__init__(keys, axes, [robot.joints[each] for each in arm.columns], where)
        self._slots, self._default = [_AXES.index(each) for each in axes], arm.tool(default_pose)
        self._given = np.isin(_AXES, axes)
        self._bounds = np.array([[-np.inf], [np.inf]]) * np.ones(len(_AXES))
        self._bounds[:, self._slots] = self.values["target_min"], self.values["target_max"]
        if np.isfinite(self._bounds[:, 3:]).any():
            raise InputError(
                f"{where}` limits the target of a rotation. Give limits by name, for x, y and z."
            )

    def _origin(self, position: Array, last: Array) -> Array:
        if self.keys.relative_to in ("zero", "default_pose"):
            return np.eye(4) if self.keys.relative_to == "zero" else self._default
        return self._arm.tool(position if self.keys.relative_to == "current_pose" else last)

    def _turned(self, values: Array, origin: Array) -> Array:
        arm, default, given = self._arm, self._default[:3, :3], self._given[3:6]
        if self._by_quaternion:
            if not (size := float(np.linalg.norm(values[6:]))) > 1e-6:
                raise Undecided("the tool's quaternion is zero")
            step = np.array(rotations.matrix(tuple(values[6:] / size)))
        else:
            step = arm.turn(values[3:6])
        if self._by_quaternion or given.all():
            return origin[:3, :3] @ step if self.keys.frame == "tool" else step @ origin[:3, :3]
        # Counted from the default pose, so that what no output turns cannot drift.
        start = default if self.keys.relative_to == "zero" else origin[:3, :3]
        if self.keys.frame == "tool":
            return default @ arm.turn(given * arm.rotation_vector(default.T @ start)) @ step
        return step @ arm.turn(given * arm.rotation_vector(start @ default.T)) @ default

    def targets(self, action: Array, position: Array, last: Array) -> Array:
        values, origin, target = np.zeros(len(_AXES)), self._origin(position, last), np.eye(4)
        values[self._slots] = self.scaled(action)
        if self.keys.frame == "tool":
            place = origin[:3, 3] + origin[:3, :3] @ values[:3]
        else:
            place = np.where(self._given[:3], origin[:3, 3] + values[:3], self._default[:3, 3])
        target[:3, 3], target[:3, :3] = place.clip(*self._bounds[:, :3]), self._turned(values, origin)
        weight = _ORIENTATION_WEIGHT if self.keys.orientation_weight is None else self.keys.orientation_weight
        start = last if self.keys.relative_to == "last_target" else position
        return self._arm.solve(target, start, weight)[self._arm.columns]

    def action_for(self, targets: Array, position: Array, last: Array) -> Array:
        origin, target = self._origin(position, last), self._arm.tool(targets)
        turn, step = origin[:3, :3], target[:3, 3] - origin[:3, 3]
        if self.keys.relative_to == "zero" and not (self._by_quaternion or self._given[3:6].all()):
            turn = self._default[:3, :3]
        in_tool = self.keys.frame == "tool"
        step, turn = (step @ turn, turn.T @ target[:3, :3]) if in_tool else (step, target[:3, :3] @ turn.T)
        values = np.concatenate([step, self._arm.rotation_vector(turn), quaternion_of(turn)])
        return self.unscaled(values[self._slots])


class ArmActuator(Actuator):
    """The groups take the outputs in their own order."""

    def __init__(self, contract: ContractFile, default_pose: Array, robot: Robot, source: str) -> None:
        whole = np.nan_to_num(robot.start_pose)
        whole[[robot.joints.index(name) for name in contract.joints]] = default_pose
        groups: list[_Group | Action] = []
        for index, keys in enumerate(contract.actions):
            where = f"{source}: `actions[{index}]"
            if keys.type == "tool":
                groups.append(_Tool(keys, robot, whole, where))
            else:
                groups.append(_Gripper(keys, robot, where) if keys.type == "gripper" else keys)
            if isinstance(new := groups[-1], _Group) and (lacks := set(new.joints) - set(contract.joints)):
                raise InputError(f"{where}` moves {min(lacks)}, which `joints` lacks. Add it there.")
        # Beneath these, each joint has a position target as ever.
        plain = [
            Action(type="position", joints=e.joints, relative_to="zero", kp=e.keys.kp, kd=e.keys.kd)
            if isinstance(e, _Group)
            else e
            for e in groups
        ]
        self._joints = inner = Actuator(replace(contract, actions=plain), default_pose, robot, source)
        self._robot, self.template, self._cells = robot, inner.template, inner._cells
        # For each group: itself if it is ours, its outputs, and its joints among the contract's.
        self._groups: list[tuple[_Group | None, slice, list[int]]] = []
        self.names = ()
        for group, keys in zip(groups, plain, strict=True):
            joints, own = keys.joints or contract.joints, group if isinstance(group, _Group) else None
            start, self.names = len(self.names), (*self.names, *(own.names if own else joints))
            self._groups.append((own, slice(start, len(self.names)), list(map(inner.names.index, joints))))
        self.width = len(self.names)
        self.joints_read = inner.joints_read.union(*(own.joints for own, _, _ in self._groups if own))
        self._ends = np.zeros((2, self.width))
        for own, outputs, joints_at in self._groups:
            values = own.values if own else {key: each[joints_at] for key, each in inner._values.items()}
            self._ends[:, outputs] = values["action_min"], values["action_max"]
        self._rest = whole

    def _positions(self, state: RobotState, last: Command | None) -> tuple[Array, Array]:
        unknown = np.isnan(state.joint_position)
        for name in (name for name in self.joints_read if unknown[self._robot.joints.index(name)]):
            raise Unobservable(f"the position of {name} is unknown")
        position = np.where(unknown, self._rest, state.joint_position)
        return position, position if last is None else last[POSITION]

    def action_range(self) -> tuple[Array, Array]:
        """An output with no limits of its own is taken to go from -1 to 1."""
        ends, inner = (
            np.where(np.isfinite(self._ends), self._ends, [[-1.0], [1.0]]),
            self._joints.action_range(),
        )
        for own, outputs, joints in self._groups:
            ends[:, outputs] = ends[:, outputs] if own else np.array(inner)[:, joints]
        return ends[0], ends[1]

    def resolved(self) -> list[object]:
        own = [group for group, _, _ in self._groups if group]
        options = [
            (e.keys.relative_to, e.keys.frame, e.keys.orientation_weight, e.keys.threshold) for e in own
        ]
        values = [{key: each.tolist() for key, each in group.values.items()} for group in own]
        return [self.names, self._joints.resolved(), options, values]

    def clipped(self, action: Array) -> Array:
        return action.clip(*self._ends)

    def command(self, action: Array, state: RobotState, last: Command | None = None) -> Command:
        inner, positions = np.zeros(self._joints.width), self._positions(state, last)
        for own, outputs, joints in self._groups:
            inner[joints] = own.targets(action[outputs], *positions) if own else action[outputs]
        return self._joints.command(inner, state, last)

    def action_for(self, command: Command, state: RobotState, last: Command | None = None) -> Array:
        action, inner = np.zeros(self.width), self._joints.action_for(command, state, last)
        if np.isnan(state.joint_position).any():
            return action
        for own, outputs, joints in self._groups:
            positions = self._positions(state, last)
            action[outputs] = own.action_for(command[POSITION], *positions) if own else inner[joints]
        return self.clipped(action)
