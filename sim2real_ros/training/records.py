"""What a training run reports: its rounds, and its result.json."""

from typing import Annotated

from msgspec import Struct, field

from sim2real_ros.evaluation.result import WorkerEvent
from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.result import PolicyNamed, RobotNamed


class Round(Struct, kw_only=True, omit_defaults=True):
    """One point of the learning curve. An estimator has only `steps` and `success_rate`."""

    width: Annotated[float | None, doc("`progressive`: the share of the ranges in use.")] = None
    steps: Annotated[int, doc("Ticks since training began.")]
    episodes: int = 0
    mean_return: float | None = field(default=None, name="return")
    success_rate: float


class TrainingProvenance(Struct):
    version: str
    started: str
    robot: RobotNamed
    policy: PolicyNamed
    base: PolicyNamed | None
    learned: str
    optimizer: str
    randomization: str
    seed: int
    simulator: str


class TrainingTiming(Struct):
    wall_seconds: float
    workers: int


class TrainingResult(Struct, kw_only=True):
    """The result.json of `sim2real train`."""

    format: Annotated[int, doc("The version of this format.")] = 1
    stage: Annotated[str, doc("Always `train`.")] = "train"
    curve: Annotated[list[Round], doc("One entry for each round.")]
    sensitivity: Annotated[dict[str, float], doc("How much each perturbation changes the failure rate.")]
    verdict: Annotated[str, doc("pass, fail or inconclusive.")]
    reasons: list[str]
    metrics: Annotated[dict[str, float | None], doc("By name. Null if it was not measured.")]
    unmeasured: Annotated[dict[str, str], doc("Why each null metric was not measured.")]
    events: list[WorkerEvent]
    ranges: Annotated[dict[str, tuple[float, float]], doc("Of each perturbation, the overlay included.")]
    provenance: TrainingProvenance
    timing: TrainingTiming
