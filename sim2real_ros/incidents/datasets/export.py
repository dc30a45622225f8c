"""Bags as a dataset, with the state and the actions that a contract defines."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents import playback
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.datasets.reading import ACTION, BY_CANDIDATE, IMAGES, INTERVENTION, JOINTS, STATE
from sim2real_ros.incidents.datasets.writing import DatasetWriter
from sim2real_ros.loop.sensors import SensorHub, may_be_silent
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, OPERATOR, POSITION, Applied, Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import BEGIN, EPISODE, SUCCESS, TF
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.wiring import in_namespace

# A shorter gap is filled with the next frame, since a dataset has a fixed rate. A longer one ends an episode.
_LONGEST_GAP = SECOND // 2


class Frame(NamedTuple):
    values: dict[str, Any]
    images: dict[str, NDArray[np.uint8]]
    task: str


class Summary(NamedTuple):
    episodes: int
    frames: int
    successes: int
    interventions: int


def _frame(robot: Robot, policy: Policy, state: RobotState, applied: Applied, has_helper: bool) -> Frame:
    memory, observer, command = policy.memory, policy.network.observer, applied.command
    assert command is not None
    policy.observe(state)
    if has_helper and applied.source != OPERATOR and not robot.kind.takes_twist:
        # The person moves the joints some other way, and where they are is what the policy is to learn.
        command = command.copy()
        command[POSITION] = state.joint_position
    memory.last_action, memory.last_command = (
        policy.actuator.action_for(command, state, memory.last_command),
        command,
    )
    policy.skip(1)
    values: dict[str, Any] = {STATE: observer.state} if observer.is_state.any() else {}
    values |= {JOINTS: state.joint_position.copy()} if robot.joints else {}
    values |= {
        ACTION: memory.last_action,
        INTERVENTION: has_helper,
        BY_CANDIDATE: applied.source == CANDIDATE,
    }
    images = {}
    for camera in observer.cameras:
        pixels = np.rint(camera.sample(state).pixels * 255).astype(np.uint8)
        images[IMAGES + camera.name] = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    return Frame(
        values,
        images,
        policy.prompt or (policy.contract.prompt and policy.contract.prompt.text) or policy.name,
    )


def _frames(bag: Bag, robot: Robot, policy: Policy, namespace: str) -> Iterator[Frame | bool]:
    """And after each episode, whether it is known to have succeeded."""
    on_site = robot.wired(in_namespace(namespace, True))
    robot = on_site if on_site.tf and TF in playback.Playback(bag, on_site, [TF], namespace).topics else robot
    now, last, has_helper = 0, None, False
    sensors = {robot.pace, *policy.sensors, *["joint_states"] * bool(robot.joints)}
    hub = SensorHub(robot, sensors, policy.joints_read, clock=lambda: now)
    others = {playback.APPLIED, playback.COMMAND, playback.INTERVENTION, playback.PROMPT, EPISODE}
    heard = playback.Playback(bag, robot, {*hub.sensors, *others}, namespace)
    giver = playback.APPLIED if playback.APPLIED in heard.topics else playback.COMMAND
    heard.require(giver, *(each for each in sensors if not may_be_silent(each)))
    policy.prompt, given = None, list[Command]()
    # In lockstep a tick's messages have one time, and its images may be stored after its command.
    ticks = (
        sorted(e, key=lambda it: it.role == giver) for _, e in itertools.groupby(heard, lambda it: it.time)
    )
    for role, now, value in itertools.chain.from_iterable(ticks):
        if role == playback.INTERVENTION:
            has_helper = value
        elif role == playback.PROMPT:
            policy.prompt = value.strip()
        elif role == EPISODE and last is not None and value != BEGIN:
            yield value == SUCCESS
            last = None
        elif role in hub.sensors:
            hub.add(role, value, now)
        elif role == giver:
            applied = value if isinstance(value, Applied) else Applied(now, value[1], INCUMBENT)
            given = given if applied.command is None else [hub.turns.near(applied.command)]
            if applied.source not in (INCUMBENT, CANDIDATE, OPERATOR) or not given or hub.stale(now):
                continue
            if last is None or not 0 <= applied.stamp - last <= _LONGEST_GAP:
                yield False
                last = applied.stamp - policy.period
                policy.reset()
            if count := round((applied.stamp - last) / policy.period - 1e-3):
                try:
                    is_helped = has_helper or applied.source == OPERATOR
                    frame = _frame(
                        robot, policy, hub.current(now), applied._replace(command=given[0]), is_helped
                    )
                except Unobservable:
                    continue
                last += count * policy.period
                yield from [frame] * count
    yield False


def _state_names(policy: Policy) -> list[str]:
    observer = policy.network.observer
    terms = zip(policy.contract.observations, observer.readers, strict=True)
    return [
        f"{spec.term}.{e}"
        for spec, it in terms
        if it.read not in observer.cameras
        for e in it.joints or range(it.width)
    ]


def export(bags: Sequence[Path], robot: Robot, policy: Policy, out: Path, namespace: str = "") -> Summary:
    """The policy's model is not run."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"--out {out} is not empty. Name a new folder.")
    if not policy.contract.rate.is_integer():
        raise InputError(
            f"{policy.path}: `rate` is {policy.contract.rate:g}, and a dataset's is a whole number."
        )
    if any(
        each.spec.max_range or each.spec.no_return is not None for each in policy.network.observer.cameras
    ):
        raise InputError(
            f"{policy.path} reads a depth image, which is not exported. Give a contract without it."
        )
    names = {STATE: _state_names(policy), ACTION: policy.actuator.names, JOINTS: robot.joints}
    policy.queue, successes, interventions = None, 0, 0
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
            writer = DatasetWriter(Path(scratch, "new"), int(policy.contract.rate), robot.name, names)
            for path in bags:
                for each in _frames(Bag(path), robot, policy, namespace):
                    if isinstance(each, bool):
                        successes += each and writer.length > 0
                        writer.end_episode(each)
                        continue
                    for key in (
                        e
                        for e, image in each.images.items()
                        if writer.shapes.get(e, image.shape) != image.shape
                    ):
                        raise InputError(
                            f"{path} has `{key}` in another size than before. Export it by itself."
                        )
                    writer.add(*each)
                    interventions += each.values[INTERVENTION]
            if not writer.frames:
                raise InputError(f"No tick of {bags[0]} has a command and all that {policy.path.name} reads.")
            writer.finish()
            Path(scratch, "new").rename(out)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error.strerror}. Name another folder.") from error
    return Summary(len(writer.episodes), writer.frames, successes, interventions)
