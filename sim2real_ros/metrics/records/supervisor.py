"""The supervisor's events and status. Keys that the first release did not have need a default."""

from typing import Annotated

from msgspec import UNSET, Struct, UnsetType

from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.motion import TurnRecord


class EventRecord(Struct):
    trigger: Annotated[str, doc("Its name in the event table.")]
    detail: Annotated[str, doc("Such as the joint or the topic.")] = ""
    value: Annotated[float | None, doc("What was measured.")] = None
    limit: Annotated[float | None, doc("The limit on that.")] = None
    blame: Annotated[str | UnsetType, doc("Who it counts against. A fall has none.")] = UNSET
    sentence: Annotated[str | UnsetType, doc("Its meaning, from the event table.")] = UNSET
    kind: Annotated[str | UnsetType, doc("Such as arm, intervention, rollback, stop or fall.")] = UNSET
    stamp: Annotated[int | UnsetType, doc("ROS time in nanoseconds. Not in a result.")] = UNSET
    time: Annotated[float | UnsetType, doc("Seconds into the run. Only in a result.")] = UNSET

    def describe(self) -> str:
        """As a phrase, the same in the terminal, the logs and the report."""
        measured = self.value is not None and self.limit is not None
        figures = f"{self.value:.3g}, limit {self.limit:.3g}" if measured else ""
        particulars = " ".join(part for part in (self.detail, figures) if part)
        return f"{self.trigger} ({particulars})" if particulars else self.trigger

    def explain(self) -> str:
        return f"{self.describe()}. {self.sentence}" if self.sentence else self.describe()


class ComparisonRecord(Struct):
    """The sequential test of one cost."""

    cost: str
    margin: float
    blocks: int
    ratio: float | None
    evidence_worse: float
    evidence_within_margin: float
    evidence_needed: float
    idle_blocks: int = 0
    decided: bool = False


class CanaryStatus(Struct):
    step: int
    steps: int
    share: float
    holding: bool
    completed: bool
    paused: str = ""
    pause: EventRecord | None = None
    comparison: list[ComparisonRecord] = []
    turns: dict[str, TurnRecord] = {}
    lacks: Annotated[list[str], doc("What the candidate's turns have not yet shown.")] = []


class Status(Struct):
    """The answer of every service of the supervisor."""

    state: Annotated[str, doc("stopped, starting, driving or stopping.")] = ""
    authority: Annotated[str, doc("incumbent, candidate, operator, start or stop.")] = ""
    rollback: Annotated[EventRecord | None, doc("The first cause of a rollback.")] = None
    stop: Annotated[EventRecord | None, doc("The first cause of the present stop.")] = None
    canary: Annotated[CanaryStatus | None, doc("The canary's progress and comparisons.")] = None
    seconds: Annotated[dict[str, float], doc("How long each source has had authority.")] = {}
    interventions: Annotated[dict[str, int], doc("By the policy that they count against.")] = {}
    stops: Annotated[dict[str, int], doc("By the policy that they count against.")] = {}
    conditions: Annotated[list[EventRecord], doc("The hazards that hold now.")] = []
    cannot_arm: Annotated[str | UnsetType | None, doc("While stopped: what prevents arming.")] = UNSET
    incumbent_idle: Annotated[bool | UnsetType, doc("An outside incumbent is silent.")] = UNSET
    refusal: Annotated[str | UnsetType | None, doc("Why this request was refused.")] = UNSET


class DriverTimeout(Struct):
    measured: float | None
    declared: float
    finding: str
    note: str


class SupervisorRecord(Status):
    events: list[EventRecord] = []
    # When each source got authority.
    timeline: list[tuple[int, str]] = []
    joined: list[str] = []
    driver_timeout: DriverTimeout | None = None
    peak_command_rate: float | None = None
