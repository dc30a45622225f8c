"""What each node writes when it exits."""

from typing import Any

from msgspec import Struct, field

from sim2real_ros.files.parameters import ParameterValue
from sim2real_ros.metrics.records.episodes import ObjectTrack, TaskEpisode
from sim2real_ros.metrics.records.motion import ClipRecord, MotionRecord
from sim2real_ros.metrics.records.rehearsal import RehearserRecord
from sim2real_ros.metrics.records.shadow import ComparatorRecord
from sim2real_ros.metrics.records.supervisor import EventRecord, SupervisorRecord
from sim2real_ros.metrics.records.timing import (
    ClockRecord,
    Curves,
    DeviceRecord,
    HostRecord,
    LoopRecord,
    Percentiles,
    TopicFigures,
)


class NodeFacts(Struct):
    """What every node adds to its own record. A node that refused its input writes only `error`."""

    parameters: dict[str, ParameterValue] = {}
    default_parameters: list[str] = []
    miswiring: str | None = None
    # The runners that hung in lockstep.
    dropped: list[str] = []
    # How many proposals the supervisor got on the local channel.
    passed_locally: int = 0
    # Its work was done, and no signal ended it.
    ended_by_itself: bool = False


class WatchRecord(Struct):
    """How many observations were scored, and how many of them would have ended a policy's turn."""

    scored: int = 0
    unusable: int = 0
    last_cause: str = ""


class ChunkRecord(Struct):
    dry_ticks: int = 0
    held_ticks: int = 0
    inference_time: Percentiles | None = None
    watch: WatchRecord | None = None


class RunnerRecord(Struct):
    proposals: int = 0
    abstentions: int = 0
    mean_confidence: float | None = None
    estimates: dict[str, float | None] = {}
    last_note: str = ""
    compute_time: Percentiles | None = None
    clip: ClipRecord | None = None
    chunks: ChunkRecord | None = None


class TaskRecord(Struct):
    """How a simulated robot did on its scenario's goals and rules."""

    judged: bool = False
    tracking_limit: float | None = None
    min_speed_ratio: float | None = None
    failure: str | None = None
    failed_at: float | None = None
    shortfall: str | None = None
    goals_reached: int | None = None
    goal_progress: float = 0.0
    completion_time: float | None = None
    collisions: int | None = None
    interventions: int = 0
    closest_person: float | None = None
    events: list[EventRecord] = []
    # None if the scenario has no `task`.
    episodes: list[TaskEpisode] | None = None
    objects: list[ObjectTrack] = []


class BenchRecord(Struct):
    # In the form of a scenario file.
    scenario: Any
    engine: str
    computer: str
    boot_id: str


class TrackRecord(Struct):
    """A frame is time, x, y, z, yaw, pitch and roll, and then x and y of each walker."""

    frames: list[list[float]]
    outline: list[list[float]]
    goals: list[tuple[float, float]]
    footprint: float | None


class PlantRecord(Struct):
    # The engine and its version. None where nothing was simulated.
    simulator: str | None = None
    motion: MotionRecord | None = None
    navigates: bool | None = None
    task: TaskRecord = field(default_factory=TaskRecord)
    steps: int = 0
    finished: bool = False
    diverged: bool = False
    hung: str | None = None
    trace_sha256: str | None = None
    driver_timeouts: int = 0
    round_trip: Percentiles | None = None
    round_trips: Curves = {}
    slipped_seconds: float | None = None
    overruns: int | None = None
    device: DeviceRecord | None = None
    bench: BenchRecord | None = None
    # The frames of an animation, from a run by direct calls.
    track: TrackRecord | None = None


class MonitorRecord(Struct):
    sensor_topics: list[str] = []
    topics: dict[str, TopicFigures] = {}
    loop: LoopRecord = field(default_factory=LoopRecord)
    host: HostRecord = field(default_factory=HostRecord)
    clock: ClockRecord = field(default_factory=ClockRecord)
    # Of a plant on another computer.
    plant: PlantRecord | None = None


class MotionRecorderRecord(Struct):
    motion: MotionRecord = field(default_factory=MotionRecord)
    simulated_time: bool = False


class DriverRecord(Struct):
    readings: int = 0
    corrupt: int = 0
    timeouts: int = 0
    device: DeviceRecord | None = None


class FlightRecorderRecord(Struct):
    incidents: list[str] = []
    alarm: str = ""


class Records(Struct):
    """One run's records, by node name. A node that died, or did not run, has None or an empty one."""

    canary_supervisor: SupervisorRecord | None = None
    shadow_comparator: ComparatorRecord | None = None
    gz_bridge: PlantRecord | None = None
    hil_bridge: PlantRecord | None = None
    candidate_runner: RunnerRecord = field(default_factory=RunnerRecord)
    incumbent_runner: RunnerRecord = field(default_factory=RunnerRecord)
    latency_monitor: MonitorRecord = field(default_factory=MonitorRecord)
    motion_recorder: MotionRecorderRecord = field(default_factory=MotionRecorderRecord)
    driver_bridge: DriverRecord = field(default_factory=DriverRecord)
    flight_recorder: FlightRecorderRecord = field(default_factory=FlightRecorderRecord)
    rehearsal: RehearserRecord = field(default_factory=RehearserRecord)
    nodes: dict[str, NodeFacts] = {}
