"""Training episodes, as a worker runs them."""

from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.evaluation.batching import best_batch_size, side_by_side
from sim2real_ros.evaluation.episodes import check_identity, copies_of, loaded
from sim2real_ros.evaluation.packs import WORLD
from sim2real_ros.policy.onnx_model import open_session
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim import engines
from sim2real_ros.training.episode import EpisodeSetup, TrainingEpisode
from sim2real_ros.training.models.graphs import INPUT
from sim2real_ros.training.optimizers.hindsight import snapshot_of, wanted_corrections
from sim2real_ros.training.rewards import Reward

Rows = NDArray[np.float32]


class RolloutRequest(NamedTuple):
    """One episode for one model. The setup's world is the digest of its pack."""

    setup: EpisodeSetup
    # None: the policy acts as it is.
    model: bytes | None
    # The deviation of the noise on each action. The sum is clipped to -1 to 1.
    noise: Array | None = None
    keeps_steps: bool = False
    # Also keep the corrections that would have made up for the delay.
    hindsight: bool = False

    def in_world(self, world: str) -> "RolloutRequest":
        scenario = msgspec.structs.replace(self.setup.scenario, world=world)
        return self._replace(setup=self.setup._replace(scenario=scenario))


class Batch(NamedTuple):
    robot: str
    policy: str
    rewards: list[Reward]
    engine: str
    identity: dict[str, str]
    requests: list[RolloutRequest]
    # Perturbations to record at each tick. If there are any, the estimator's observations are kept.
    labels: tuple[str, ...] = ()


class Steps(NamedTuple):
    """One row for each tick. `observations` and `labels` also have the row after the last action."""

    observations: Rows
    actions: Rows
    rewards: Rows
    labels: Rows
    corrections: Array


class Rollout(NamedTuple):
    total: float
    ticks: int
    succeeded: bool
    terminated: bool
    # Empty unless the request has `keeps_steps`.
    steps: Steps


def actor_of(model: bytes) -> Any:
    session = open_session(Path("learned.onnx"), Runtime(), "training", {"learned.onnx": model})
    return lambda observation: session.run(None, {INPUT: observation[None]})[0][0].astype(np.float64)


def _delay_in_ticks(episode: TrainingEpisode) -> float:
    given = episode.plant.perturbations
    return (given.actuator_delay + 2 * (given.link_delay or 0.0)) * episode.policy.contract.rate


def roll_out(episode: TrainingEpisode, request: RolloutRequest, labels: tuple[str, ...] = ()) -> Rollout:
    actor, policy = request.model and actor_of(request.model), episode.policy
    random = np.random.default_rng([request.setup.seed, 7])
    observation, total, ticks, over = episode.start(request.setup), 0.0, 0, False
    observations, actions, rewards, label_rows, snapshots = [], [], [], [], []

    def keep_observation() -> None:
        if request.hindsight:
            snapshots.append(snapshot_of(episode.sensed, policy))
        if request.keeps_steps:
            observations.append(policy.estimator.inputs[0] if labels and policy.estimator else observation)
            label_rows.append([getattr(episode.plant.perturbations, name) for name in labels])

    while not over:
        action = chosen = actor(observation) if actor else policy.infer(episode.inputs)
        if request.noise is not None:
            chosen = action + request.noise * random.standard_normal(len(action))
            action = chosen.clip(-1.0, 1.0)
        keep_observation()
        observation, terms, terminated, truncated = episode.step(action)
        total, ticks, over = total + (reward := sum(terms.values())), ticks + 1, terminated or truncated
        if request.keeps_steps:
            actions.append(chosen)
            rewards.append(reward)
    keep_observation()
    rows = (np.array(each, np.float32) for each in (observations, actions, rewards, label_rows))
    corrections = np.zeros(0)
    if request.hindsight:
        corrections = wanted_corrections(episode.uncorrected, snapshots, _delay_in_ticks(episode))
    return Rollout(total, ticks, episode.succeeded, terminated, Steps._make((*rows, corrections)))


def run_batch(batch: Batch, packs: Path) -> list[Rollout]:
    check_identity(batch.engine, batch.identity)
    folders = packs / batch.robot, packs / batch.policy
    robot, policy = loaded(*folders)
    width = best_batch_size(policy) if engines.find(batch.engine).batches else 1

    # One for each lane, because it keeps the uncorrected policy that hindsight loads.
    @cache
    def episode_of(lane: int) -> TrainingEpisode:
        own = copies_of(*folders).of_lane(lane) if width > 1 else policy
        return TrainingEpisode(robot, own, batch.rewards, batch.engine)

    def in_lane(request: RolloutRequest, lane: int) -> Rollout:
        with closing(episode_of(lane)) as episode:
            world = packs / str(request.setup.scenario.world) / WORLD
            return roll_out(episode, request.in_world(str(world)), batch.labels)

    return side_by_side([partial(in_lane, each) for each in batch.requests], width)
