"""One episode: all that determines it, how a worker runs it, and what comes of it."""

import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from sim2real_ros.evaluation.batching import PolicyCopies, side_by_side
from sim2real_ros.evaluation.identity import identity_of, own_conditions
from sim2real_ros.evaluation.packs import ROBOT, WORLD
from sim2real_ros.evaluation.workers.cores import on_a_free_core
from sim2real_ros.evaluation.workers.heartbeat import heartbeat
from sim2real_ros.files.errors import InputError
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.checks.stage import checks_of
from sim2real_ros.metrics.episodes import POOLED
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.exercise import purpose_of, together
from sim2real_ros.metrics.figures import Figures
from sim2real_ros.metrics.records import recast
from sim2real_ros.metrics.records.motion import ExerciseTotals
from sim2real_ros.metrics.records.nodes import TrackRecord
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, verdict_of
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.replay.data import Replay, replay_of
from sim2real_ros.sim.scenario.scenario_file import RENDERED, Scenario

SUCCESS, FAILURE, LOST = "success", "failure", "lost"
_STATUS = {PASS: SUCCESS, FAIL: FAILURE, INCONCLUSIVE: LOST}
_KEPT = (
    "falls",
    "stops",
    "interventions",
    "collisions",
    "completion_time",
    "tracking_error",
    "mean_speed",
    "max_tilt",
    "closest_person",
    "driven_seconds",
    "goals_reached",
    "distance",
    "speed_ratio",
)
_OF_A_CLIP = ("motion_error", "motion_share", "anchor_error")


class Job(msgspec.Struct, frozen=True):
    """The robot, the policy and the world are the digests of their packs."""

    robot: str
    policy: str
    world: str
    scenario: Scenario
    seed: int
    engine: str
    identity: dict[str, str]
    # Its outcome is to have a replay.
    traced: bool = False

    @property
    def packs(self) -> tuple[str, str, str]:
        return self.robot, self.policy, self.world

    @property
    def batch(self) -> tuple[str, str, str] | None:
        """Jobs with the same one may run side by side."""
        return (self.robot, self.policy, self.engine) if engines.find(self.engine).batches else None

    @property
    def key(self) -> str:
        everything = self, own_conditions(self.scenario)
        return hashlib.sha256(msgspec.json.encode(everything, order="deterministic")).hexdigest()


class EpisodeExercise(ExerciseTotals):
    navigates: bool = False
    min_speed_ratio: float = 0.0
    goal_progress: float = 0.0


class Outcome(msgspec.Struct, frozen=True):
    """LOST means that the simulator failed, which says nothing about the policy."""

    status: str
    reason: str
    metrics: dict[str, float | None] = {}
    trace_sha256: str | None = None
    track: TrackRecord | None = None
    steps: int = 0
    cpu_seconds: float = 0.0
    exercise: EpisodeExercise = msgspec.field(default_factory=EpisodeExercise)
    replay: Replay | None = None

    def had(self, name: str) -> bool:
        return bool(self.metrics.get(name))

    @property
    def is_defect(self) -> bool:
        return self.status == FAILURE or self.had("interventions") or self.had("collisions")

    @property
    def badness(self) -> tuple[float, ...]:
        failed = self.status == FAILURE
        early = -(self.metrics.get("driven_seconds") or 0.0) if failed else -math.inf
        return failed, early, self.metrics.get("interventions") or 0, self.cost or 0.0

    @property
    def cost(self) -> float | None:
        """What successes are compared on: the time to the last goal, or else the tracking error."""
        time = self.metrics.get("completion_time")
        cost = self.metrics.get("motion_error", self.metrics.get("tracking_error")) if time is None else time
        return cost if self.status == SUCCESS else None


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


@lru_cache(maxsize=4)
def loaded(robot_folder: Path, policy_folder: Path) -> tuple[Robot, Policy]:
    robot = load_robot(robot_folder / ROBOT)
    return robot, load_policy(policy_folder / CONTRACT, robot)


@lru_cache(maxsize=2)
def copies_of(robot_folder: Path, policy_folder: Path) -> PolicyCopies:
    robot = loaded(robot_folder, policy_folder)[0]
    return PolicyCopies(lambda: load_policy(policy_folder / CONTRACT, robot))


def identify(engine: str, _packs: Path) -> dict[str, str]:
    return identity_of(engine)


def check_identity(engine: str, expected: dict[str, str]) -> None:
    for name, value in identity_of(engine).items():
        if expected.get(name, value) != value:
            problem = f"The workers differ in `{name}`: one has {value}, and another {expected[name]}"
            raise InputError(f"{problem}. Install the same on all, and change nothing during a run.")


def _scenario_of(job: Job, packs: Path) -> Scenario:
    return msgspec.structs.replace(job.scenario, world=str(packs / job.world / WORLD))


def replay_from(evidence: Evidence, job: Job, packs: Path) -> Replay | None:
    return replay_of(evidence, _scenario_of(job, packs), job.seed)


def evidence_of(job: Job, packs: Path, copy: Policy | None = None) -> Evidence:
    """`packs` holds each pack in a folder that is named by its digest. `copy` is one of the job's policy."""
    robot, policy = loaded(packs / job.robot, packs / job.policy)
    policy = copy or policy
    policy.reset()
    nodes = DirectNodes(robot, {INCUMBENT: policy}, policy.period, traced=job.traced)
    nodes.watch = lambda *_: heartbeat.beat()
    records = play(robot, _scenario_of(job, packs), job.seed, nodes, job.engine)
    return Evidence("sim", robot, policy.period, True, True, records, (), purpose_of(policy.sensors, robot))


def _exercise(evidence: Evidence) -> EpisodeExercise:
    exercise = recast(together([evidence.motion]), EpisodeExercise, navigates=evidence.navigates)
    exercise.min_speed_ratio, exercise.goal_progress = evidence.min_speed_ratio, evidence.task.goal_progress
    return exercise


def _outcome_of(job: Job, packs: Path, copy: Policy | None = None) -> Outcome:
    threads = loaded(packs / job.robot, packs / job.policy)[1].contract.runtime.threads
    one_thread = job.scenario.fidelity != RENDERED and threads == 1
    with on_a_free_core() if one_thread and engines.find(job.engine).prefers_one_core else nullcontext():
        evidence = evidence_of(job, packs, copy)
    verdict, reasons = verdict_of(checks_of(evidence))
    figures, plant = Figures(evidence).values, evidence.plant
    metrics = {name: figures[name] for name in _KEPT}
    metrics |= {name: figures[name] for name in (*_OF_A_CLIP, *POOLED) if name in figures}
    metrics["confidence"] = evidence.runner.mean_confidence
    return Outcome(
        _STATUS[verdict],
        "" if verdict == PASS else reasons[0],
        {name: finite(value) for name, value in metrics.items()},
        plant.trace_sha256,
        plant.track,
        plant.steps,
        exercise=_exercise(evidence),
        replay=replay_from(evidence, job, packs),
    )


def run_jobs(jobs: Sequence[Job], packs: Path) -> list[Outcome]:
    """They have the same `batch`. Each outcome is what its job gives alone."""
    first, began = jobs[0], time.process_time()
    check_identity(first.engine, first.identity)
    if len(jobs) == 1:
        outcomes = [_outcome_of(first, packs)]
    else:
        copies = copies_of(packs / first.robot, packs / first.policy)

        def in_lane(job: Job, lane: int) -> Outcome:
            return _outcome_of(job, packs, copies.of_lane(lane))

        outcomes = side_by_side([partial(in_lane, job) for job in jobs], copies.most)
    per_step = (time.process_time() - began) / max(sum(each.steps for each in outcomes), 1)
    return [msgspec.structs.replace(each, cpu_seconds=per_step * each.steps) for each in outcomes]
