"""A policy: a contract bound to its model and a robot."""

import hashlib
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.policy.actions import Actuator
from sim2real_ros.policy.bundle import SUFFIX, Bundle, read_bundle
from sim2real_ros.policy.chunks.action_queue import ActionQueue
from sim2real_ros.policy.network import LoadedNetwork
from sim2real_ros.policy.portable import CONTRACT, policy_files
from sim2real_ros.policy.served.model import ServedModel
from sim2real_ros.policy.settings import PARTS, ContractFile, Prompt, Term
from sim2real_ros.policy.term_types import Memory, PolicyFault, TermContext, Undecided, Unobservable
from sim2real_ros.policy.tracking.tracker import Tracker
from sim2real_ros.policy.vision.watch import Watcher, read_calibration
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array, indices_of, per_joint
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import nanoseconds

Inputs = list[NDArray[np.float32]]
_LONGEST_PROMPT = 2000


def actuator_of(contract: ContractFile, robot: Robot, path: Path) -> Actuator:
    indices_of(contract.joints, robot.joints, f"{path}: `joints`", robot.path.name)
    pose = per_joint(contract.default_pose, contract.joints, f"{path}: `default_pose`")
    if all(group.type not in ("tool", "gripper") for group in contract.actions):
        return Actuator(contract, pose, robot, str(path))
    # Imported here, as no other robot's runner needs to read a model.
    from sim2real_ros.policy.arm.actions import ArmActuator

    return ArmActuator(contract, pose, robot, str(path))


def checked_prompt(prompt: Prompt, text: str | None) -> str:
    if not text:
        raise Unobservable("it has no prompt; set `prompt.text`, or publish one on `topics.prompt`")
    if len(text) > _LONGEST_PROMPT:
        raise Unobservable(f"the prompt has over {_LONGEST_PROMPT} characters")
    if prompt.tokens and text not in prompt.tokens:
        raise Unobservable(f"the prompt {text[:60]!r} is not among `prompt.tokens`")
    return text


class Policy:
    def __init__(
        self,
        contract: ContractFile,
        path: Path,
        robot: Robot,
        bundle: Bundle | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        """The models are in the bundle, or in `files`, or else beside `path`."""
        self.contract, self.bundle = contract, bundle
        files = bundle.files if bundle else files
        self.path = path
        self.name = contract.name
        self.period = nanoseconds(1 / contract.rate)
        self.actuator, joints = actuator_of(contract, robot, path), tuple(contract.joints)
        default_pose = per_joint(contract.default_pose, joints, f"{path}: `default_pose`")
        pose = dict(zip(joints, default_pose.tolist(), strict=True))
        self.tracker = tracker = (
            Tracker(contract, path, robot, pose, files, Policy) if contract.motion else None
        )
        estimates = contract.estimator.estimates if contract.estimator else ()
        self.estimated = tuple(each.name for each in estimates)
        loaded: dict[str, LoadedNetwork] = {}

        def context(spec: Term, where: str) -> TermContext:
            latent = loaded["encoder"].output_width if "encoder" in loaded else 0
            known = (
                self.estimated if "estimator" in loaded else (),
                "" in loaded,
                tracker.playback if tracker else None,
            )
            return TermContext(spec, robot, joints, default_pose, self.actuator.width, latent, where, *known)

        if contract.encoder and all(spec.term != "encoder" for spec in contract.observations):
            raise InputError(f"{path}: nothing reads `encoder`. Add `- term: encoder` to `observations`.")
        for key in ("estimator", "encoder", "", "correction"):
            if not key or getattr(contract, key):
                loaded[key] = LoadedNetwork(contract, key, path, context, files)
        self.networks, self.network = list(loaded.values()), loaded[""]
        self.estimator, self.encoder, self.correction = map(loaded.get, PARTS)
        bound = contract.correction.bound if contract.correction else 0.0
        self.bound = per_joint(bound, self.actuator.names, f"{path}: `correction.bound`")
        self._chunk = contract.chunk.length if contract.chunk else 1
        self._execute = (contract.chunk and contract.chunk.execute) or self._chunk
        self._check_output()
        self.joints_read = self.actuator.joints_read.union(*(each.observer.joints for each in self.networks))
        self.sensors = frozenset(["joint_states"] if self.joints_read else []).union(
            *(each.observer.sensors for each in self.networks)
        )
        if tracker:
            tracker.check_gains(self.actuator.template)
            self.sensors, self.joints_read = (
                self.sensors | tracker.sensors,
                self.joints_read | tracker.joints_read,
            )
        self.memory = Memory(np.zeros(self.actuator.width), np.zeros(0))
        self.memory.estimates = np.full(len(self.estimated), np.nan)
        self.confidence = math.nan
        self._ticks, self._base_is_finite = 0, True
        # From the scenario or a topic, in place of the contract's.
        self.prompt: str | None = None
        self._observe_later: Callable[[], Inputs] | None = None
        self.served = self.network.model if isinstance(self.network.model, ServedModel) else None
        self.queue = (
            self._queue(robot, files) if contract.chunk or contract.server or contract.watch else None
        )

    def _queue(self, robot: Robot, files: Mapping[str, bytes] | None) -> ActionQueue:
        contract, width = self.contract, self.actuator.width
        queue = ActionQueue(
            self.network.model, contract.chunk, width, self.period, robot.deadline(self.period)
        )
        if self.served:
            self.served.columns = width
        if watch := contract.watch:
            queue.watcher, calibration = (
                Watcher(self.network.observer),
                read_calibration(watch, self.path, files),
            )
            queue.watcher.judge_by(calibration, watch.act_above, self.period, width, self.path)
        return queue

    def _check_output(self) -> None:
        gives, width = self.network.output_width, self.actuator.width
        if self._execute > self._chunk:
            raise InputError(f"{self.path}: `chunk.execute` is more than `chunk.length`. Lower it.")
        if (
            (keys := self.contract.chunk)
            and keys.wait
            and any(e.type == "effort" for e in self.contract.actions)
        ):
            raise InputError(
                f"{self.path}: `chunk.wait` holds the robot still, which efforts cannot. Remove it."
            )
        if (self.bound < 0).any():
            raise InputError(f"{self.path}: `correction.bound` is negative. Write the largest change.")
        for part, wanted, key in (
            (self.correction, width, "joints"),
            (self.estimator, len(self.estimated), "estimator.estimates"),
        ):
            if part and part.output_width != wanted:
                given = f"{part.model_path.name} gives {part.output_width} values. Is it the right model?"
                raise InputError(f"{self.path}: `{key}` has {wanted} entries, but {given}")
        if gives != width * self._chunk and not self.contract.server:
            chunked = gives > width and gives % width == 0
            chunk = f"Is it `chunk: {{length: {gives // width}}}`?"
            chunk += " If the second half is a deviation, export only the mean." * (gives == 2 * width)
            hint = chunk if chunked else "List one joint per output."
            given = f"{self.network.model_path.name} gives {gives}. {hint}"
            raise InputError(f"{self.path}: `actions` takes {width * self._chunk} values, but {given}")

    def files(self) -> dict[str, bytes]:
        return dict(self.bundle.files) if self.bundle else policy_files(self.contract, self.path)

    def hashes(self) -> list[str]:
        """Of the contract, then of each model, and then of the files that those need."""
        data = self.bundle.files[CONTRACT] if self.bundle else self.path.read_bytes()
        return [hashlib.sha256(data).hexdigest(), *self.model_hashes()]

    def model_hashes(self) -> list[str]:
        weights = [each for network in self.networks for each in network.weights_sha256()]
        return [
            *(each.sha256() for each in self.networks),
            *weights,
            *(self.tracker.hashes if self.tracker else ()),
        ]

    def reset(self) -> None:
        """As before its first tick."""
        self.forget()
        if self.tracker:
            self.tracker.playback.reset()
            if self.tracker.standing:
                self.tracker.standing.reset()

    def forget(self) -> None:
        """Clears what the networks remember. A clip goes on, as the robot is in the middle of it."""
        for network in self.networks:
            # A queue resets its model between two inferences, as one may be under way.
            (network.observer if self.queue and network is self.network else network).reset()
        if self.queue:
            self.queue.reset()
        self.memory.last_action, self.memory.last_command = np.zeros(self.actuator.width), None
        self._ticks, self.confidence = 0, math.nan

    def try_models(self) -> int:
        """Runs each on zeros. Returns the steps in the answer."""
        try:
            answers = {
                each: each.model.run([np.zeros(width, np.float32) for width in each.observer.widths.values()])
                for each in self.networks
            }
        except PolicyFault as fault:
            fix = "Start the server that it names, or correct `server`."
            raise InputError(f"{self.path}: {fault}. {fix}") from fault
        return len(answers[self.network]) // self.actuator.width

    def inference_time(self) -> int:
        """In nanoseconds, of a tick on which all its models run."""
        return sum(each.model.took for each in self.networks if not (self.queue and each is self.network))

    def warm_cache(self, state: RobotState) -> None:
        """Shortly before a tick, it does the same work for nothing. It changes no result."""
        for network in () if self.queue else self.networks:
            network.model.warm_cache()
            network.observer.warm_cache(state, self.memory)
        with suppress(Unobservable):
            self.actuator.command(self.actuator.clipped(self.memory.last_action), state)

    def skip(self, ticks: int) -> None:
        """Moves its clock on, such as that of a gait."""
        self._ticks += ticks

    def estimate(self, state: RobotState) -> None:
        """What it cannot estimate is NaN, which stops only a policy that reads it."""
        assert self.estimator
        try:
            self.memory.estimates = self.estimator.model.run(self.estimator.observe(state, self.memory))
        except Unobservable:
            self.memory.estimates = np.full(len(self.estimated), np.nan)

    def _planned(self, inputs: Inputs) -> Array:
        if queue := self.queue:
            action, self.confidence = queue.step(inputs, self._observe_later), queue.confidence
        else:
            action, self.confidence = self.network.model.run(inputs), self.network.model.extra
        return action

    def _take_prompt(self, prompt: Prompt) -> None:
        text, queue = prompt.text if self.prompt is None else self.prompt, self.queue
        if queue and text != queue.text:
            # Its steps are for another task.
            queue.reset()
            queue.text = text or ""
        (queue or self.network.model).text = checked_prompt(prompt, text)

    def _observed(self, state: RobotState) -> Inputs:
        queue, network, self._observe_later = self.queue, self.network, None
        if self.contract.prompt:
            self._take_prompt(self.contract.prompt)
        if queue:
            queue.begin_tick()
        # Images are decoded only for an inference, unless a history needs them all.
        if queue and network.observer.cameras and not network.observer.has_history:
            if queue.is_due and queue.inference.is_threaded:
                self._observe_later = network.observer.later(state, self.memory)
            if not queue.is_due or self._observe_later:
                return network.inputs
        return network.observe(state, self.memory)

    def act(self, state: RobotState) -> Command:
        """One tick. Raises `Unobservable` on input that the policy must not act on."""
        return self.tracker.act(self, state) if self.tracker else self.act_alone(state)

    def act_alone(self, state: RobotState) -> Command:
        return self.command(self.infer(self.observe(state)), state)

    def observe(self, state: RobotState) -> Inputs:
        """The inputs of the last model. Training puts a model of its own between this and `command`."""
        memory = self.memory
        memory.seconds = self._ticks / self.contract.rate
        if self.estimator:
            self.estimate(state)
        if self.encoder:
            memory.latent = self.encoder.model.run(self.encoder.observe(state, memory))
        inputs = self._observed(state)
        if not self.correction:
            return inputs
        action = self._planned(inputs)
        self._base_is_finite = math.isfinite(action.dot(action))
        memory.base_action = self.actuator.clipped(action) if self._base_is_finite else np.zeros_like(action)
        return self.correction.observe(state, memory)

    def infer(self, inputs: Inputs) -> Array:
        return self.correction.model.run(inputs) if self.correction else self._planned(inputs)

    def command(self, output: Array, state: RobotState) -> Command:
        memory, action = self.memory, output
        if self.correction:
            base = memory.base_action if self._base_is_finite else math.nan
            action = base + self.bound * np.minimum(np.maximum(output, -1.0), 1.0)
        if not math.isfinite(action.dot(action)):
            # Passed on unclipped so that the supervisor sees it, but kept out of the memory.
            self.forget()
            return self.actuator.unusable()
        self._ticks += 1
        memory.last_action = self.actuator.clipped(action)
        minimum = self.contract.confidence.minimum if self.contract.confidence else None
        if minimum is not None and not self.confidence >= minimum:
            raise Undecided(f"confidence {self.confidence:.3g} is below {minimum:g}")
        memory.last_command = self.actuator.command(memory.last_action, state, memory.last_command)
        return memory.last_command


def load_policy(
    reference: str | Path, robot: Robot, admit: Callable[[Bundle], object] | None = None
) -> Policy:
    """Load a contract, a shipped name or a bundle, and refuse one that does not fit.

    With `admit`, it must be a bundle. `admit` is called before any model is opened, and may raise.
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
