"""The supervisor's events and status. Keys that the first release did not have need a default."""

from msgspec import UNSET, Struct, UnsetType

from sim2real_ros.metrics.records.motion import TurnRecord


class EventRecord(Struct):
    trigger: str
    detail: str = ""
    value: float | None = None
    limit: float | None = None
    # From the event table. A fall has neither.
    blame: str | UnsetType = UNSET
    sentence: str | UnsetType = UNSET
    # A condition that merely holds has no kind and no stamp. A result gives `time` in place of the stamp.
    kind: str | UnsetType = UNSET
    stamp: int | UnsetType = UNSET
    time: float | UnsetType = UNSET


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
    # What the candidate's turns have not yet shown.
    lacks: list[str] = []


class Status(Struct):
    """The answer of every service of the supervisor. The maps are by who had authority."""

    state: str = ""
    authority: str = ""
    rollback: EventRecord | None = None
    stop: EventRecord | None = None
    canary: CanaryStatus | None = None
    seconds: dict[str, float] = {}
    interventions: dict[str, int] = {}
    stops: dict[str, int] = {}
    conditions: list[EventRecord] = []
    cannot_arm: str | UnsetType | None = UNSET
    incumbent_idle: bool | UnsetType = UNSET
    refusal: str | UnsetType | None = UNSET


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
