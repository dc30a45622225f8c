"""A policy: a contract bound to its model and a robot."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.actions import Actuator
from sim2real_ros.policy.bundle import SUFFIX, Bundle, read_bundle
from sim2real_ros.policy.network import LoadedNetwork
from sim2real_ros.policy.portable import CONTRACT, policy_files
from sim2real_ros.policy.settings import ContractFile, Term
from sim2real_ros.policy.term_types import Memory, TermContext, Unobservable
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import indices_of, per_joint
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds


class Policy:
    def __init__(
        self, contract: ContractFile, path: Path, robot: Robot, bundle: Bundle | None = None
    ) -> None:
        self.contract, self.bundle = contract, bundle
        files = bundle.files if bundle else None
        self.path = path
        self.name = contract.name
        self.period = nanoseconds(1 / contract.rate)
        joints = tuple(contract.joints)
        indices_of(joints, robot.joints, f"{path}: `joints`", robot.path.name)
        default_pose = per_joint(contract.default_pose, joints, f"{path}: `default_pose`")
        self.actuator = Actuator(contract, default_pose, robot, str(path))
        self.encoder: LoadedNetwork | None = None

        def context(spec: Term, where: str) -> TermContext:
            latent = self.encoder.output_width if self.encoder else 0
            return TermContext(spec, robot, joints, default_pose, self.actuator.width, latent, where)

        if contract.encoder:
            if all(spec.term != "encoder" for spec in contract.observations):
                raise InputError(f"{path}: nothing reads `encoder`. Add `- term: encoder` to `observations`.")
            self.encoder = LoadedNetwork(contract, contract.encoder, path, context, files)
        self.network = LoadedNetwork(contract, contract, path, context, files)
        self.networks = [network for network in (self.encoder, self.network) if network]
        self._chunk = contract.chunk.length if contract.chunk else 1
        self._execute = (contract.chunk and contract.chunk.execute) or self._chunk
        self._check_output()
        self.joints_read = self.actuator.joints_read.union(*(each.observer.joints for each in self.networks))
        self.sensors = frozenset(["joint_states"] if self.joints_read else []).union(
            *(each.observer.sensors for each in self.networks)
        )
        self.memory = Memory(np.zeros(self.actuator.width), np.zeros(0))
        self.confidence = math.nan
        self._plan = np.zeros((self._chunk, self.actuator.width))
        self._ticks = 0

    def _check_output(self) -> None:
        gives, width = self.network.output_width, self.actuator.width
        if self._execute > self._chunk:
            raise InputError(f"{self.path}: `chunk.execute` is more than `chunk.length`. Lower it.")
        if gives != width * self._chunk:
            chunked = gives > width and gives % width == 0
            hint = (
                f"Is it `chunk: {{length: {gives // width}}}`?" if chunked else "List one joint per output."
            )
            raise InputError(
                f"{self.path}: `actions` takes {width * self._chunk} values, but "
                f"{self.network.model_path.name} gives {gives}. {hint}"
            )

    def files(self) -> dict[str, bytes]:
        return dict(self.bundle.files) if self.bundle else policy_files(self.contract, self.path)

    def hashes(self) -> list[str]:
        """Of the contract, and then of each model."""
        contract = (
            hashlib.sha256(self.bundle.files[CONTRACT]).hexdigest() if self.bundle else sha256_of(self.path)
        )
        return [contract, *(network.sha256() for network in self.networks)]

    def reset(self) -> None:
        for network in self.networks:
            network.reset()
        self.memory.last_action = np.zeros(self.actuator.width)
        self._ticks, self.confidence = 0, math.nan

    def act(self, state: RobotState) -> Command:
        """One tick. Raises `Unobservable` on input that the policy must not act on."""
        memory = self.memory
        memory.seconds = self._ticks / self.contract.rate
        if self.encoder:
            self.encoder.observer.read(state, memory)
            memory.latent = self.encoder.model.run(self.encoder.observer.commit())
        self.network.observer.read(state, memory)
        inputs = self.network.observer.commit()
        step = self._ticks % self._execute
        if step == 0:
            self._plan = self.network.model.run(inputs).reshape(self._chunk, -1)
            self.confidence = self.network.model.extra
        action = self._plan[step]
        if not math.isfinite(action.dot(action)):
            # Passed on unclipped so that the supervisor sees it, but kept out of the memory.
            self.reset()
            return self.actuator.with_targets(np.full(len(action), np.nan))
        self._ticks += 1
        memory.last_action = self.actuator.clipped(action)
        minimum = self.contract.confidence.minimum if self.contract.confidence else None
        if minimum is not None and not self.confidence >= minimum:
            raise Unobservable(f"confidence {self.confidence:.3g} is below {minimum:g}")
        return self.actuator.command(memory.last_action, state)


def load_policy(
    reference: str | Path, robot: Robot, admit: Callable[[Bundle], object] | None = None
) -> Policy:
    """Load a contract, a shipped name or a bundle, and refuse one that does not fit.

    With `admit` it must be a bundle, and no model is opened unless that returns.
    """
    path = locate(reference, "policies")
    if path.suffix in (".onnx", ".pt"):
        raise InputError(f"{path} is a model. Give its YAML contract; `sim2real import` writes one.")
    if path.suffix != SUFFIX and admit is None:
        return Policy(schema.load(path, ContractFile), path, robot)
    bundle = read_bundle(path)
    if (name := bundle.robot.get("name")) != robot.name:
        raise InputError(f"{path} is for the robot `{name}`, and {robot.where('name')} is `{robot.name}`.")
    if admit:
        admit(bundle)
    return Policy(bundle.contract, path, robot, bundle)
