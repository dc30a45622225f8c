"""The shadow stage on a dataset: the policy gets its states and images, and is held against its actions."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.datasets.reading import (
    ACTION,
    IMAGES,
    INFO,
    INTERVENTION,
    JOINTS,
    STATE,
    SUCCESS,
    Dataset,
    Episode,
)
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.metrics.motion import Motion
from sim2real_ros.metrics.records.nodes import (
    ChunkRecord,
    MotionRecorderRecord,
    Records,
    RunnerRecord,
    WatchRecord,
)
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.term_types import PolicyFault, Unobservable
from sim2real_ros.robot.commands import INCUMBENT, POSITION, Applied, Command, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import ImageSample, JointSample, PackedImage
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND


class Tick(NamedTuple):
    state: RobotState
    given: Command
    proposed: Command | None
    note: str


def episodes_for(dataset: Dataset, robot: Robot, policy: Policy) -> Iterator[Episode]:
    observer, where = policy.network.observer, dataset.folder / INFO
    if len(policy.networks) > 1 or policy.tracker:
        raise InputError(
            f"{policy.path} has several models or a clip, whose inputs no dataset holds. Use a bag."
        )
    if not math.isclose(dataset.info.fps, policy.contract.rate, rel_tol=1e-3):
        rates = (
            f"`fps` is {dataset.info.fps:g}, and the `rate` of {policy.path.name} is {policy.contract.rate:g}"
        )
        raise InputError(f"{where}: {rates}. Give a policy of that rate.")
    widths = {ACTION: policy.actuator.width, STATE: int(observer.is_state.sum())}
    widths |= {JOINTS: len(robot.joints)} if JOINTS in dataset.info.features else {}
    for name, width in widths.items():
        if width and (shape := dataset.require(name).shape) != [width]:
            raise InputError(
                f"{where}: `{name}` is {shape}, and {policy.path.name} has {width} values. Is it its dataset?"
            )
    for name in (cameras := [IMAGES + each.name for each in observer.cameras]):
        dataset.require(name)
    return dataset.episodes([*filter(widths.get, widths), INTERVENTION, SUCCESS], cameras)


def ticks_of(episode: Episode, robot: Robot, policy: Policy) -> Iterator[Tick]:
    """Where a dataset lacks the joints, they are taken to be at their last targets."""
    policy.reset()
    policy.prompt, columns, observer = episode.task or None, episode.columns, policy.network.observer
    last: Command | None = None
    for index, action in enumerate(columns[ACTION]):
        state = RobotState.unknown(len(robot.joints))
        state.joint_position = (
            np.nan_to_num(robot.start_pose) if last is None or not robot.joints else last[POSITION]
        )
        state.joint_position = columns[JOINTS][index] if JOINTS in columns else state.joint_position
        for key, images in episode.images.items():
            state.camera = image = ImageSample(0, next(images).astype(np.float32) * np.float32(1 / 255))
            state.cameras[key.removeprefix(IMAGES)] = PackedImage(0, partial(ImageSample, *image))
        observer.given_state = columns[STATE][index] if STATE in columns else np.zeros(0)
        if not np.isfinite([*action, *observer.given_state, *state.joint_position]).all():
            raise InputError(
                f"Frame {index} of the dataset's episode {episode.number} is not finite. Remove the episode."
            )
        given, policy.memory.last_command = policy.actuator.command(action, state, last), last
        try:
            proposed, note = policy.act(state), ""
        except PolicyFault as fault:
            raise InputError(f"{policy.path}: {fault}. Start the server that it names.") from fault
        except Unobservable as error:
            proposed, note = None, str(error)
        last = given
        yield Tick(state, given, proposed, note)


def dataset_records(dataset: Dataset, robot: Robot, policy: Policy) -> Records:
    """The records that the nodes would have written."""
    comparator, motion = Comparator(robot, policy.period), Motion(robot.settings.fall, robot.settling)
    stamp, runner = 0, RunnerRecord()
    for episode in episodes_for(dataset, robot, policy):
        stamp, before = stamp + 2 * SECOND, None
        for index, (state, given, proposed, note) in enumerate(ticks_of(episode, robot, policy)):
            stamp, position = stamp + policy.period, state.joint_position
            state.joint_velocity, before = (
                (position - (position if before is None else before)) * dataset.info.fps,
                position,
            )
            comparator.hub.add(
                "joint_states",
                JointSample(stamp, robot.joints, position, state.joint_velocity, np.zeros(0)),
                stamp,
            )
            comparator.teleoperated = INTERVENTION in episode.columns and bool(
                episode.columns[INTERVENTION][index, 0]
            )
            comparator.lockstep_tick(stamp, Proposal(stamp, proposed, note), Applied(stamp, given, INCUMBENT))
            motion.add(stamp, state, driven=True)
            runner.proposals, runner.abstentions = (
                runner.proposals + (not note),
                runner.abstentions + bool(note),
            )
            runner.last_note = note
    if policy.queue and policy.queue.watcher:
        runner.chunks = ChunkRecord(watch=WatchRecord(*policy.queue.watcher.tally))
    return Records(
        candidate_runner=runner,
        shadow_comparator=comparator.final_record(),
        motion_recorder=MotionRecorderRecord(motion.record()),
    )
