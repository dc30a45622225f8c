"""An evaluation's result.json. Keys that the first release did not have need a default."""

from typing import Annotated, Any

from msgspec import UNSET, Struct, UnsetType, field

from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.motion import ExerciseSummary
from sim2real_ros.metrics.records.nodes import TrackRecord
from sim2real_ros.metrics.records.result import RESULT_FORMAT, CheckRecord, Options, PolicyNamed, RobotNamed
from sim2real_ros.policy.settings import OperatingLimits

# Values by name. None means not measured.
Metrics = dict[str, int | float | None]


class Finding(CheckRecord):
    """A check of one scenario, with the confidence bounds that it was judged on."""

    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    threshold: float | None = None
    episodes_needed: int | None = None


class EpisodeRecord(Struct):
    id: str
    scenario: str
    purpose: str
    role: str
    engine: str
    seed: int
    perturbations: dict[str, int | float]
    status: str
    reason: str
    trace_sha256: str | None
    metrics: Metrics
    track: TrackRecord | UnsetType | None = UNSET


class Association(Struct):
    """Episodes go wrong more often on one side of `split`. Each side has its failures and its total."""

    perturbation: str
    split: float
    below: tuple[int, int]
    above: tuple[int, int]


class Cure(Struct):
    """Of the failed episodes that were `tried` again without the perturbation, `cured` went well."""

    perturbation: str
    cured: int
    tried: int


class Explanation(Struct):
    associations: list[Association]
    cures: list[Cure]


class Disagreement(Struct):
    episode: str
    fails_only_in: str
    reason: str


class Paired(Struct):
    regressed: list[int]
    improved: list[int]
    cost_ratio: float | None


class Search(Struct):
    episodes: int
    engine: str
    failures: int
    first: list[EpisodeRecord]


class ScenarioRecord(Struct, kw_only=True):
    name: str
    kind: str = field(name="class")
    priority: float
    fidelity: str
    engine: str
    verdict: str
    findings: list[Finding]
    planned_episodes: int
    exercised: ExerciseSummary | None = None
    candidate: Annotated[Metrics, doc("The candidate's metrics in this scenario.")]
    incumbent: Metrics | None
    paired: Annotated[Paired | None, doc("The episodes that only one of the two policies succeeds in.")]
    explanation: Annotated[Explanation, doc("The perturbations that go with its failures.")]
    disagreements: Annotated[list[Disagreement], doc("`tiered`: episodes that fail in one engine only.")]
    search: Annotated[Search | None, doc("What `--search` found.")] = None
    world: Annotated[str, doc("The world's folder in inputs.zip.")]
    scenario: Annotated[dict[str, Any], doc("In the form of a scenario file, without its defaults.")]


class MarginRecord(Struct, kw_only=True):
    perturbation: str
    up_to: float
    resolution: float
    seeds: int
    candidate: float | None
    incumbent: float | UnsetType | None = UNSET
    at_least: Annotated[list[str], doc("The roles that tolerated the hardest value that was tried.")] = []
    engine: str


class WorkerEvent(Struct, kw_only=True):
    """A worker crashed or hung. Its work was run again (`retry`), or its episode was given up (`lost`)."""

    kind: str = "retry"
    episode: str | UnsetType = UNSET
    scenario: str | UnsetType = UNSET
    seed: int | UnsetType = UNSET
    text: str


class PackedRobot(RobotNamed, kw_only=True):
    pack: str


class PackedPolicy(PolicyNamed, kw_only=True):
    pack: str


class SuiteNamed(Struct):
    name: str
    file: str
    sha256: str


class Subjects(Struct, kw_only=True):
    robot: PackedRobot
    twin_sha256: str | None = None
    policy: PackedPolicy
    incumbent: PackedPolicy | None
    suite: SuiteNamed


class EvaluationProvenance(Subjects, kw_only=True):
    version: str
    started: str
    computer: str
    engine: str
    options: Options = {}
    seed: int
    error_rate: float
    anytime_bounds: Annotated[bool, doc("The bounds hold even though the evaluation may stop early.")]
    simulator: str
    software: Annotated[dict[str, dict[str, str]], doc("By engine, the versions that episodes depend on.")]
    assets: Annotated[dict[str, dict[str, str]], doc("By folder in inputs.zip, the hash of each file.")]


class EvaluationResult(Struct, kw_only=True):
    """What `sim2real eval` writes."""

    format: Annotated[int, doc("The version of this format.")] = RESULT_FORMAT
    stage: Annotated[str, doc("Always `eval`.")] = "eval"
    verdict: Annotated[str, doc("pass, fail or inconclusive.")]
    reasons: Annotated[list[str], doc("The texts of the checks that decided the verdict.")]
    checks: Annotated[list[CheckRecord], doc("Every check, with its outcome.")]
    exercised: Annotated[ExerciseSummary | None, doc("Time, distance and commands under the policy.")] = None
    metrics: Annotated[Metrics, doc("Over all counted episodes. Null if it was not measured.")]
    unmeasured: Annotated[dict[str, str], doc("Why each null metric was not measured.")]
    events: Annotated[list[WorkerEvent], doc("The simulator's crashes and hangs.")]
    provenance: Annotated[EvaluationProvenance, doc("All that shaped the evaluation.")]
    trace_sha256: Annotated[str | None, doc("The hash of the counted episodes' traces.")]
    timing: Annotated[Metrics, doc("Episodes computed and cached, and the wall and CPU seconds.")]
    scenarios: Annotated[list[ScenarioRecord], doc("Each scenario's verdict, findings and metrics.")]
    margins: Annotated[list[MarginRecord], doc("The hardest value that each policy tolerates.")]
    operating_limits: Annotated[
        OperatingLimits, doc("The candidate's margins of delay, payload and friction, as absolute values.")
    ] = OperatingLimits()
    worst: Annotated[list[EpisodeRecord], doc("The episodes that the report animates, with their tracks.")]
    episodes: Annotated[list[EpisodeRecord], doc("Every episode. `sim2real replay` takes its `id`.")]
