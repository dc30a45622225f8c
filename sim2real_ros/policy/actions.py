"""From the model's output to a command."""

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.settings import Action, ContractFile
from sim2real_ros.robot.commands import AXES, EFFORT, KD, KP, POSITION, ROWS, VELOCITY, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, indices_of, per_joint
from sim2real_ros.robot.state import RobotState

_ROW = {"position": POSITION, "velocity": VELOCITY, "effort": EFFORT}
_GAINS = {"position": ("kp", "kd"), "velocity": ("kd",), "effort": (), "base_velocity": ()}
_OF_AN_ARM = ("frame", "orientation_weight", "threshold")
_UNUSED = {
    "position": ("axes", *_OF_AN_ARM),
    "velocity": ("axes", "kp", "relative_to", *_OF_AN_ARM),
    "effort": ("axes", "kp", "relative_to", *_OF_AN_ARM),
    "base_velocity": ("joints", "kp", "kd", "relative_to", *_OF_AN_ARM),
    "tool": ("joints", "threshold"),
    "gripper": ("joints", "axes", "relative_to", "frame", "orientation_weight"),
}
_LIMITS = {"action_min": -np.inf, "action_max": np.inf, "target_min": -np.inf, "target_max": np.inf}
_DEFAULTS = {"scale": 1.0, "offset": 0.0} | _LIMITS


def refuse_unused(group: Action, where: str) -> None:
    for option in _UNUSED[group.type]:
        if getattr(group, option) is not None:
            raise InputError(f"{where}.{option}` means nothing for `type: {group.type}`. Remove it.")


class Actuator:
    """Output `i` drives `names[i]`; joints that the policy leaves alone hold the start pose."""

    def __init__(self, contract: ContractFile, default_pose: Array, robot: Robot, source: str) -> None:
        self._robot = robot
        on_base = [group.type == "base_velocity" for group in contract.actions]
        if not on_base or (any(on_base) and len(on_base) > 1):
            raise InputError(f"{source}: `actions` needs groups of joints, or a single base_velocity.")
        if on_base[0] != robot.kind.takes_twist:
            gives, takes = "a base velocity" if on_base[0] else "joint targets", robot.settings.command.type
            theirs = f"{robot.path.name} has `command.type: {takes}`"
            raise InputError(f"{source}: `actions` gives {gives}, but {theirs}. Make them agree.")
        self.names = tuple((contract.actions[0].axes or AXES) if on_base[0] else contract.joints)
        if not self.names:
            raise InputError(f"{source}: `joints` is missing. List them in the order of the model's outputs.")
        self.width = len(self.names)
        self._default_pose = default_pose
        self._values = {key: np.full(self.width, value) for key, value in _DEFAULTS.items()}
        # The command with every target at rest: it carries the gains.
        self.template = np.zeros(3) if on_base[0] else robot.resting_command()
        self._columns = indices_of(self.names, robot.kind.channels, f"{source}: `joints`", robot.path.name)
        self._rows = np.full(self.width, -1, dtype=np.intp)
        self._from_current, self._from_last = np.zeros((2, self.width), dtype=bool)
        for index, group in enumerate(contract.actions):
            self._add_group(group, f"{source}: `actions[{index}]")
        if (self._rows < 0).any():
            idle = self.names[int(self._rows.argmin())]
            raise InputError(f"{source}: `actions` has no group for `{idle}`. Add it to one.")
        self._cells = self._rows * len(robot.kind.channels) + self._columns
        self.joints_read = frozenset(np.array(self.names)[self._from_current | self._from_last].tolist())
        self._remembers = bool(self._from_last.any())
        self._clips = {kind: self._range(kind, source) for kind in ("action", "target")}

    def _range(self, kind: str, source: str) -> tuple[Array, Array] | None:
        lowest, highest = self._values[f"{kind}_min"], self._values[f"{kind}_max"]
        if (lowest > highest).any():
            raise InputError(f"{source}: `{kind}_min` is above `{kind}_max`. Swap them.")
        return (lowest, highest) if np.isfinite([lowest, highest]).any() else None

    def _add_group(self, group: Action, where: str) -> None:
        refuse_unused(group, where)
        names = group.joints or self.names
        outputs = indices_of(names, self.names, f"{where}.joints`", "the contract's `joints`")
        if (self._rows[outputs] >= 0).any():
            raise InputError(f"{where}` drives a joint that an earlier group drives. Give each its `joints`.")
        for key, default in _DEFAULTS.items():
            if (value := getattr(group, key)) is not None:
                fallback = None if key == "scale" else default
                self._values[key][outputs] = per_joint(value, names, f"{where}.{key}`", fallback)
        self._rows[outputs] = _ROW.get(group.type, 0)
        if group.type == "base_velocity":
            return
        outlets = [each for each in self._robot.outlets if not set(names).isdisjoint(each.joints)]
        for carried in (each.rows for each in outlets if _ROW[group.type] not in each.rows):
            holds = f"the command of {self._robot.path.name} holds only {ROWS[carried[0]]}"
            fix = "Change `command.interface` there, or this type."
            raise InputError(f"{where}` gives {group.type} targets, but {holds}. {fix}")
        columns = self._columns[outputs]
        self.template[:, columns] = 0.0
        for key, row in (("kp", KP), ("kd", KD)):
            value = getattr(group, key)
            if value is None and key in _GAINS[group.type]:
                raise InputError(f"{where}.{key}` is missing. Add the gain that the policy was trained with.")
            gains = per_joint(0.0 if value is None else value, names, f"{where}.{key}`")
            if (gains < 0).any() or (gains > self._robot.highest[row, columns]).any():
                limit = f"`limits.{key}` of {self._robot.path.name}"
                raise InputError(f"{where}.{key}` is negative or above {limit}. Correct it.")
            self.template[row, columns] = gains
        if group.type == "position":
            self._from_current[outputs] = group.relative_to == "current_pose"
            self._from_last[outputs] = group.relative_to == "last_target"
            if group.relative_to in (None, "default_pose"):
                self._values["offset"][outputs] += self._default_pose[outputs]

    def action_range(self) -> tuple[Array, Array]:
        """Where an action is neither clipped nor beyond the robot's limits."""
        values, robot = self._values, self._robot
        lowest = np.maximum(robot.lowest.take(self._cells), values["target_min"])
        ends = np.array([lowest, np.minimum(robot.highest.take(self._cells), values["target_max"])])
        steps = self._from_current | self._from_last
        ends = np.where(steps, np.outer([-1, 1], ends[1] - ends[0]), ends - values["offset"])
        ends = np.sort(ends / np.where(values["scale"] == 0, 1.0, values["scale"]), axis=0)
        return self.clipped(ends[0]), self.clipped(ends[1])

    def resolved(self) -> list[object]:
        """What each output does, however the contract spelt it."""
        gains = self.template[KP:, self._columns].tolist() if self.template.ndim == 2 else []
        values = {key: each.tolist() for key, each in self._values.items()}
        arrays = self._rows, self._from_current, self._default_pose
        # Only if it is used, so that the policies of earlier releases keep their hashes.
        more = [self._from_last.tolist()] * self._remembers
        return [self.names, *(each.tolist() for each in arrays), gains, values, *more]

    def clipped(self, action: Array) -> Array:
        bounds = self._clips["action"]
        return np.minimum(np.maximum(action, bounds[0]), bounds[1]) if bounds else action

    def _origin(self, state: RobotState, last: Command | None) -> Array:
        """Before its first command, a policy's last target is where the joints are."""
        position = state.joint_position[self._columns]
        if self._remembers and last is not None:
            position = np.where(self._from_last, last[POSITION, self._columns], position)
        return np.where(self._from_current | self._from_last, position, 0.0)

    def command(self, action: Array, state: RobotState, last: Command | None = None) -> Command:
        targets = self._values["offset"] + self._values["scale"] * action
        if self.joints_read:
            targets += self._origin(state, last)
        if bounds := self._clips["target"]:
            targets = np.minimum(np.maximum(targets, bounds[0]), bounds[1])
        return self.with_targets(targets)

    def action_for(self, command: Command, state: RobotState, last: Command | None = None) -> Array:
        """The action that would have given another policy's targets."""
        steps = command.take(self._cells) - self._values["offset"]
        if self.joints_read:
            steps -= self._origin(state, last)
        scale = self._values["scale"]
        return self.clipped(np.divide(steps, scale, out=np.zeros(self.width), where=scale != 0))

    def with_targets(self, targets: Array) -> Command:
        command = self.template.copy()
        command.put(self._cells, targets)
        return command

    def unusable(self) -> Command:
        """For an output that is not finite."""
        return self.with_targets(np.full(len(self._cells), np.nan))
