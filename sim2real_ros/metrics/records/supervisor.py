"""The supervisor's events and status. Keys that the first release did not have need a default."""

from typing import Annotated

from msgspec import UNSET, Struct, UnsetType

from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.episodes import EpisodesStatus, TaskEpisode
from sim2real_ros.metrics.records.motion import TurnRecord
from sim2real_ros.metrics.records.rehearsal import Measurement, RehearsalRecord
from sim2real_ros.metrics.records.trace import TraceRecord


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
    # The success rate that stood for the incumbent, where there was none.
    against: float | UnsetType = UNSET

    def sentence(self, by_episode: bool) -> str:
        if self.against is not UNSET:
            return f"{self.ratio:.2f} times `episodes.min_success` over {self.blocks} episodes"
        blocks = "pairs of episodes" if by_episode else "blocks"
        return f"{self.ratio:.2f} times the incumbent's over {self.blocks} {blocks}"


_REMEDIES = {
    "not_rehearsed": "Remove that cause, or change `site.rehearsal`, which requires a rehearsal that passes.",
    "limits_unknown": "Let the robot move on a level floor, or state the value.",
    "left_limits": "Bring the robot back within the candidate's operating limits.",
}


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
    grades: Annotated[int, doc("How many graded turns come before full authority.")] = 0
    grades_passed: int = 0
    grades_repeated: Annotated[int, doc("Turns that were no evidence, and were given again.")] = 0
    grade_was_idle: Annotated[bool, doc("The last graded turn had no velocity command.")] = False
    full_authority_after: Annotated[float | None, doc("Seconds of driving until the last grade ended.")] = (
        None
    )
    refused: Annotated[bool, doc("It was rolled back before it had any authority.")] = False
    operating_limits: Annotated[dict[str, float], doc("The candidate's, by name.")] = {}
    measured: Annotated[dict[str, Measurement], doc("The same quantities on this robot.")] = {}
    rehearsal: Annotated[RehearsalRecord | None, doc("The last one. None until it is over.")] = None
    watched: Annotated[list[str], doc("Those of height, sag, saturation and oscillation with a limit.")] = []

    def place(self) -> str:
        if self.grades_passed < self.grades:
            return f"grade {self.grades_passed + 1} of {self.grades}"
        return f"step {self.step} of {self.steps}"

    def remedy(self) -> str:
        """What a user must do, if waiting will not get the canary on."""
        if self.paused in _REMEDIES:
            return _REMEDIES[self.paused]
        return "A grade needs a velocity command: drive the robot, or give --command." * self.grade_was_idle

    def hold_up(self) -> str:
        """For a fleet, whose users do not watch each robot. Empty if the canary gets on by itself."""
        if self.pause and (self.paused in _REMEDIES or (self.paused == "rehearsing" and self.pause.detail)):
            return f"Paused by {self.pause.describe()}. {self.remedy()}".strip()
        return self.remedy()


class LimitReading(Struct):
    name: Annotated[str, doc("A quantity of the envelope, or `fall` for the tilt that is one.")]
    value: Annotated[float | None, doc("Null if it is unknown.")]
    limit: float
    share: Annotated[float | None, doc("How much of the limit is used. Over 1 it is exceeded.")]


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
    limits: Annotated[list[LimitReading], doc("Those on the robot's motion that apply now.")] = []
    episodes: Annotated[EpisodesStatus | UnsetType, doc("If the robot file has `episodes`.")] = UNSET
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
    # Of a policy that drove alone.
    peaks: dict[str, float] = {}
    peaks_by_second: dict[str, list[float]] = {}
    trace: TraceRecord | None = None
    ended_episodes: list[TaskEpisode] = []
