"""What a policy with a `motion` has besides its network: the clip, and the policy that stands around it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.files.yaml_tree import MAX_BYTES
from sim2real_ros.policy.network import in_folder_of
from sim2real_ros.policy.portable import clip_files
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.policy.tracking.clip import Clip
from sim2real_ros.policy.tracking.clip_files import read_clip
from sim2real_ros.policy.tracking.playback import Playback
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.state import RobotState

if TYPE_CHECKING:
    from sim2real_ros.policy.contract import Policy

# Seconds for which the robot is watched after the last handover, by default and at least.
WATCHED, LEAST_WATCHED = 4.0, 2.0


def _held(files: Mapping[str, bytes], name: str, key: str, path: Path) -> dict[str, bytes]:
    if name not in files:
        raise InputError(f"{path}: `motion.{key}` is not in the bundle. Make the bundle again.")
    return in_folder_of(name, files)


class Tracker:
    def __init__(
        self,
        contract: ContractFile,
        path: Path,
        robot: Robot,
        default_pose: dict[str, float],
        files: Mapping[str, bytes] | None,
        load: Callable[..., "Policy"],
    ) -> None:
        assert contract.motion
        self._robot, self._path, motion = robot, path, contract.motion
        if files is None:
            clip_path = beside(path, "motion.file", motion.file)
            held = clip_files(clip_path)
        else:
            clip_path, held = path / motion.file, _held(files, motion.file, "file", path)
        clip = Clip(read_clip(clip_path, held), motion, contract.rate, path)
        clip.check_fit(robot)
        self.playback = Playback(clip, motion, robot, contract.rate, default_pose, str(path))
        if not self.playback.joints:
            raise InputError(f"{path}: `motion.joints` has none of the contract's `joints`. Check the names.")
        self.seconds = self.playback.settles / contract.rate + WATCHED
        self.hashes = [hashlib.sha256(held[clip_path.name]).hexdigest()]
        self.sensors, self.joints_read = {"imu", "joint_states"}, {*self.playback.chain.joints}
        self.joints_read.update(self.playback.joints)
        self.standing = self._standing(contract, motion.standing, files, load) if motion.standing else None

    def _standing(
        self,
        tracker: ContractFile,
        name: str,
        files: Mapping[str, bytes] | None,
        load: Callable[..., "Policy"],
    ) -> "Policy":
        held = None if files is None else _held(files, name, "standing", self._path)
        path = beside(self._path, "motion.standing", name) if files is None else self._path / name
        data = read_bytes(path, MAX_BYTES) if files is None else files[name]
        contract, where = schema.load(path, ContractFile, data), f"{self._path}: `motion.standing`"
        if contract.motion:
            raise InputError(f"{where} tracks a clip itself. Name a policy that stands at zero command.")
        if contract.rate != tracker.rate:
            rates = f"runs at {contract.rate:g} Hz, and the tracker at {tracker.rate:g} Hz"
            raise InputError(f"{where} {rates}. Name a policy of the same rate.")
        policy = load(contract, path, self._robot, files=held)
        self.hashes += [hashlib.sha256(data).hexdigest(), *policy.model_hashes()]
        self.sensors |= policy.sensors - {"operator"}
        self.joints_read |= policy.joints_read
        return policy

    def check_gains(self, template: Command) -> None:
        unsent = self._robot.kind.unsent_gains
        if self.standing and unsent(self.standing.actuator.template) != unsent(template):
            problem = (
                f"has other gains than the tracker, and {self._robot.where('command.type')} carries none"
            )
            raise InputError(f"{self._path}: `motion.standing` {problem}. Use `joint_targets`.")

    def in_step_with(self, other: "Tracker | None") -> bool:
        """Whether both want the same pose on every tick, so that either can take over from the other."""
        if other is None or other.playback.schedule != self.playback.schedule:
            return False
        return self.playback.clip.matches(other.playback.clip)

    def act(self, policy: "Policy", state: RobotState) -> Command:
        playback, standing = self.playback, self.standing
        weight = playback.weight
        playback.follow(state)
        playback.tick += 1
        if standing is None:
            return policy.act_alone(state)
        # It runs all the time, so that its history is the robot's when it takes over.
        try:
            command = standing.act(replace(state, operator=(0.0, 0.0, 0.0)))
        except Unobservable:
            if weight < 1:
                raise
        if weight == 0:
            return command
        tracked = policy.act_alone(state)
        command = tracked if weight == 1 else self._robot.kind.blend(command, tracked, weight)
        if weight == 1:
            standing.memory.last_action = standing.actuator.action_for(command, state)
        return command
