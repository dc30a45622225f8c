"""Training episodes, as a worker runs them."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sim2real_ros.evaluation.episodes import check_identity, loaded
from sim2real_ros.evaluation.packs import WORLD
from sim2real_ros.policy.onnx_model import open_session
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.episode import Drill, Lesson
from sim2real_ros.training.models.graphs import INPUT
from sim2real_ros.training.optimizers.hindsight import moment_of, wanted_corrections
from sim2real_ros.training.rewards import Reward


class Errand(NamedTuple):
    """One episode for one model. The lesson's world is the digest of its pack."""

    lesson: Lesson
    # None: the policy acts as it is.
    model: bytes | None
    # With this deviation on each action, the sum is cut to -1 to 1.
    noise: Array | None = None
    keeps_steps: bool = False
    # Also keep the corrections that would have made up for the delay.
    hindsight: bool = False


class Batch(NamedTuple):
    robot: str
    policy: str
    rewards: list[Reward]
    engine: str
    identity: dict[str, str]
    errands: list[Errand]
    # Perturbations to note at each tick. With these, the observations that are kept are the estimator's.
    labels: tuple[str, ...] = ()


class Rollout(NamedTuple):
    total: float
    ticks: int
    succeeded: bool
    terminated: bool
    # Rows of observations, actions, rewards and labels. The observations go on to the one after the last.
    steps: dict[str, Any]


def actor_of(model: bytes) -> Any:
    session = open_session(Path("learned.onnx"), Runtime(), "training", {"learned.onnx": model})
    return lambda observation: session.run(None, {INPUT: observation[None]})[0][0].astype(np.float64)


def roll_out(drill: Drill, errand: Errand, labels: tuple[str, ...] = ()) -> Rollout:
    actor, policy = errand.model and actor_of(errand.model), drill.policy
    random = np.random.default_rng([errand.lesson.seed, 7])
    observation, total, ticks = drill.start(errand.lesson), 0.0, 0
    rows: dict[str, list[Any]] = {"observations": [], "actions": [], "rewards": [], "labels": []}

    moments = []

    def note() -> None:
        if errand.hindsight:
            moments.append(moment_of(drill.sensed, policy))
        rows["observations"].append(
            policy.estimator.inputs[0] if labels and policy.estimator else observation
        )
        rows["labels"].append([getattr(drill.plant.perturbations, name) for name in labels])

    while True:
        action = chosen = actor(observation) if actor else policy.infer(drill.inputs)
        if errand.noise is not None:
            chosen = action + errand.noise * random.standard_normal(len(action))
            action = chosen.clip(-1.0, 1.0)
        if errand.keeps_steps:
            note()
        observation, rewards, terminated, truncated = drill.step(action)
        total, ticks = total + (reward := sum(rewards.values())), ticks + 1
        if errand.keeps_steps:
            rows["actions"].append(chosen)
            rows["rewards"].append(reward)
        if terminated or truncated:
            note()
            steps: dict[str, Any] = {
                name: np.array(each, np.float32) for name, each in rows.items() if errand.keeps_steps
            }
            if errand.hindsight:
                given = drill.plant.perturbations
                delay = (given.actuator_delay + 2 * (given.link_delay or 0.0)) * policy.contract.rate
                steps["corrections"] = wanted_corrections(drill.uncorrected, moments, delay)
            return Rollout(total, ticks, drill.succeeded, terminated, steps)


def run_batch(batch: Batch, packs: Path) -> list[Rollout]:
    check_identity(batch.engine, batch.identity)
    drill, done = Drill(*loaded(packs / batch.robot, packs / batch.policy), batch.rewards, batch.engine), []
    try:
        for errand in batch.errands:
            scenario = errand.lesson.scenario
            scenario = msgspec.structs.replace(scenario, world=str(packs / str(scenario.world) / WORLD))
            done.append(
                roll_out(
                    drill, errand._replace(lesson=errand.lesson._replace(scenario=scenario)), batch.labels
                )
            )
    finally:
        drill.close()
    return done
