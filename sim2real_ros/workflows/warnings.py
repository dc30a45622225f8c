"""Calibrates a policy's warnings on its successful episodes, in simulation or in a dataset."""

import math
import multiprocessing
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from sim2real_ros.evaluation.trial import judged_run
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.incidents.datasets.reading import INTERVENTION, SUCCESS, Dataset
from sim2real_ros.incidents.datasets.shadow import episodes_for, ticks_of
from sim2real_ros.policy.bundle import SUFFIX
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import Chunk, ContractFile
from sim2real_ros.policy.vision.calibration import Calibration, fewest_episodes, limits_of, normal_of, rounded
from sim2real_ros.policy.vision.watch import DISAGREEMENT, HIGHEST, Inferred, Scorer, Watcher
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.sim.scenario.scenario_file import one_episode, scenario_for
from sim2real_ros.sim.sensors.available import check_sensors

Episode = list[Inferred]
# The least deviation of a pixel, of another value, and of an action.
_PIXEL, _VALUE = 0.002, 1e-3


@cache
def watched(robot_reference: str, policy_reference: str) -> tuple[Robot, Policy, Watcher]:
    """Without the calibration that the contract names, which may be the one that is to be made."""
    robot, path = load_robot(robot_reference), locate(policy_reference, "policies")
    if path.suffix == SUFFIX:
        raise InputError(f"{path} is a bundle, which cannot change. Give its contract.")
    contract = schema.load(path, ContractFile)
    chunk = contract.chunk or (None if contract.server else Chunk(length=1))
    policy = Policy(replace(contract, watch=None, chunk=chunk), path, robot)
    assert policy.queue
    policy.queue.watcher = Watcher(policy.network.observer)
    return robot, policy, policy.queue.watcher


def _simulated(references: tuple[str, str], scenario: str | None, engine: str, seed: int) -> Episode:
    robot, policy, watcher = watched(*references)
    trial = judged_run(robot, policy, one_episode(scenario_for(robot, scenario, seed)), seed, None, engine)
    return list(watcher.kept) if trial.passed else []


def simulated(references: tuple[str, str], scenario: str | None, engine: str, seeds: range) -> list[Episode]:
    """Those that failed are empty."""
    robot, policy, _ = watched(*references)
    check_sensors(policy, robot, scenario_for(robot, scenario))
    if policy.served:
        policy.try_models()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(partial(_simulated, references, scenario, engine), seeds, chunksize=4))


def recorded(references: tuple[str, str], dataset: Dataset) -> list[Episode]:
    """With no column for success, they all count as successes, as demonstrations do."""
    (robot, policy, watcher), episodes = watched(*references), []
    for episode in episodes_for(dataset, robot, policy):
        policy.reset()
        was_helped = INTERVENTION in episode.columns and episode.columns[INTERVENTION].any()
        if (SUCCESS not in episode.columns or episode.columns[SUCCESS].any()) and not was_helped:
            deque(ticks_of(episode, robot, policy), 0)
        episodes.append(list(watcher.kept))
    return episodes


def calibration_of(episodes: Sequence[Episode], period: int, false_alarms: float) -> Calibration:
    """Every other episode gives the distributions, and the rest the limits."""
    if len(successes := [each for each in episodes if each]) < (
        least := max(fewest_episodes(false_alarms), 4)
    ):
        problem = f"{len(successes)} of {len(episodes)} episodes succeeded, and that rate takes {least}"
        raise InputError(f"{problem}. Give more episodes, or a higher --false-alarms.")
    fitted = [each for episode in successes[::2] for each in episode]
    views = (
        [each.seen.views[index].cells.ravel() for each in fitted]
        for index in range(len(fitted[0].seen.views))
    )
    normals = [normal_of(np.array(each), _PIXEL, True) for each in views]
    normals.append(normal_of(np.array([each.seen.state for each in fitted]), _VALUE, False))
    scale = np.maximum(np.vstack([each.rows for each in fitted]).std(axis=0), _VALUE)
    calibration = Calibration(1, false_alarms, len(successes), normals, rounded(scale), {})
    scorer = Scorer(calibration, period)

    def largest(episode: Episode) -> dict[str, float]:
        scorer.reset()
        scores = [scorer.scores(each) for each in episode]
        return {name: max(each[name] for each in scores) for name in scores[0]}

    scores = list(map(largest, successes))
    if np.median([each[DISAGREEMENT] for each in scores[::2]]) < _VALUE:
        # Its limit would be 0, and the first chunks that overlap would stop the robot.
        scores = [{name: e for name, e in each.items() if name != DISAGREEMENT} for each in scores]
    return replace(calibration, limits=limits_of(scores[::2], scores[1::2], false_alarms))


def blind_spots(calibration: Calibration) -> Iterator[str]:
    if DISAGREEMENT not in calibration.limits:
        yield "No chunks overlapped, so `chunks_disagree` is off. To have it, lower `chunk.execute`."
    for name, limit in calibration.limits.items():
        kind, _, index = name.partition(" ")
        if limit >= HIGHEST.get(kind, math.inf):
            yield f"No image of camera {int(index) + 1} can count as {kind}. Give more episodes."
