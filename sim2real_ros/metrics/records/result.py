"""A stage's result.json. Keys that the first release did not have need a default."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, field

from sim2real_ros.files.parameters import ParameterValue
from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.metrics.records.motion import ExerciseSummary, Purpose
from sim2real_ros.metrics.records.shadow import Resumed, ShadowFigures
from sim2real_ros.metrics.records.supervisor import CanaryStatus, EventRecord
from sim2real_ros.metrics.records.timing import Curves, TopicFigures

RESULT_FORMAT = 1


class FileNamed(Struct):
    file: str
    sha256: str


class RobotNamed(FileNamed):
    name: str
    settings_sha256: str | None = None
    link_delay: float = 0.0


class PolicyNamed(Struct):
    name: str
    file: str
    contract_sha256: str
    model_sha256: list[str]
    bundle: str | None = None
    robot_differs_in: str | None = None


class DeviceNamed(Struct):
    link: str
    emulated: bool


class CheckRecord(Struct):
    name: str
    outcome: str
    text: str


Options = dict[str, FileNamed | str | int | float | list[str]]


class Provenance(Struct):
    version: str
    started: str
    computer: str
    robot: RobotNamed
    policy: PolicyNamed
    incumbent: PolicyNamed | str | None
    plant: str
    clock: str
    transport: str
    rate: Annotated[float, Meta(gt=0)]
    seed: int | None
    scenario: Annotated[Any, doc("The scenario as it was drawn, in the form of a scenario file.")]
    bench: Annotated[bool, doc("The run had --bench, so it cannot promote.")] = False
    bag: str | None = None
    side: str = "both"
    use_sim_time: Annotated[bool, doc("An external plant ran on a simulator's clock.")] = False
    simulator: str | None = None
    device: DeviceNamed | None = None
    purpose: Purpose | None = None
    twin_sha256: str | None = None
    options: Annotated[Options, doc("The options that shaped the run. A file has its hash.")] = {}
    overridden: Annotated[dict[str, dict[str, ParameterValue]], doc("By node: changed parameters.")] = {}
    altered_by: Annotated[list[str], doc("Those of them that keep the run from promoting.")] = []
    resumed: Resumed | None = None
    changed_in_the_robot: list[str] | UnsetType = UNSET
    bench_computer: str | UnsetType = UNSET
    one_computer: bool | UnsetType = UNSET
    emulated_device: bool | UnsetType = UNSET
    merged: list[str] | UnsetType = UNSET

    @property
    def began(self) -> str:
        """When the oldest of its figures were taken, which is before it started if it was resumed."""
        return min(self.started, (self.resumed and self.resumed.since) or self.started)


class Authority(Struct):
    start: float = field(name="from")
    end: float = field(name="to")
    source: str


class Limits(Struct):
    fall_tilt: float | None
    envelope_tilt: float | None
    deadline: float


class StageResult(Struct, kw_only=True):
    format: Annotated[int, doc("The version of this format.")] = RESULT_FORMAT
    stage: Annotated[str, doc("sim, hil, shadow, canary or production.")]
    verdict: Annotated[str, doc("pass, fail or inconclusive.")]
    reasons: Annotated[list[str], Meta(min_length=1), doc("The checks that decided the verdict.")]
    checks: Annotated[list[CheckRecord], doc("Every check, with its outcome.")]
    exercised: Annotated[ExerciseSummary | None, doc("Time, distance and commands under the policy.")] = None
    metrics: Annotated[dict[str, int | float | None], doc("By name. Null if it was not measured.")]
    unmeasured: Annotated[dict[str, str], doc("Why each null metric was not measured.")]
    events: Annotated[list[EventRecord], doc("Armings, interventions, rollbacks, stops and falls.")]
    provenance: Annotated[Provenance, doc("All that shaped the run.")]
    trace_sha256: Annotated[str | None, doc("The hash of a lockstep run's states and commands.")]
    authority: Annotated[list[Authority], doc("Who drove, and when.")]
    episodes: Annotated[list[TaskEpisode], doc("An arm's, of both policies, in their order.")] = []
    incidents: Annotated[list[str], doc("The bags that the flight recorder wrote.")] = []
    warnings: Annotated[list[str], doc("Such as a bag's dead fields, or a rehearsal that was left out.")] = []
    recorder_alarm: Annotated[str | None, doc("Why the flight recorder lost an incident.")] = None
    canary: Annotated[CanaryStatus | None, doc("The canary's progress and comparisons.")]
    peaks: Annotated[dict[str, float], doc("The largest values, which `sim2real calibrate` reads.")]
    peaks_by_second: Annotated[
        dict[str, list[float]], doc("The same in each of the first 1,200 seconds.")
    ] = {}
    shadow: Annotated[ShadowFigures | None, doc("How far the candidate was from the incumbent.")]
    topics: Annotated[dict[str, TopicFigures], doc("The timing of each topic, in wall time.")]
    limits: Annotated[Limits, doc("The limits that the report draws.")]
    series: Annotated[dict[str, Curves], doc("The curves that the report draws.")]
