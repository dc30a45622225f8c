"""Records of how the robot moved. None means not measured."""

from msgspec import UNSET, Struct, UnsetType, field

from sim2real_ros.metrics.records.timing import Curves

# Each ratio, and the amount of commands that it rests on.
RATIOS = {
    "speed_ratio": "commanded_distance",
    "change_ratio": "commanded_change",
    "turn_ratio": "commanded_turn",
    "veer": "commanded_straight",
}


class Purpose(Struct, frozen=True):
    """What the policy is for, as far as its contract and its robot tell."""

    travels: bool = False
    reads_commands: bool = False
    navigates: bool = False
    # It follows a reference clip.
    tracks: bool = False


class FollowingRecord(Struct):
    speed_ratio: float | None = None
    commanded_distance: float = 0.0
    change_ratio: float | None = None
    commanded_change: float = 0.0
    turn_ratio: float | None = None
    commanded_turn: float = 0.0
    veer: float | None = None
    commanded_straight: float = 0.0

    def ratio(self, name: str, enough: float = 0.0) -> float | None:
        """None unless it rests on `enough` commands."""
        return getattr(self, name) if getattr(self, RATIOS[name]) >= enough else None


class ExerciseTotals(FollowingRecord):
    """What can be added up over several runs."""

    travel: float | None = None
    travel_on_command: float | None = None
    commanded_seconds: float | None = None
    # The lowest and the highest velocity command on each axis.
    commands: dict[str, list[float]] = {}
    joint_range: float | None = None


class ExerciseRecord(ExerciseTotals):
    distance: float | None = None
    mean_speed: float | None = None


class TurnRecord(ExerciseRecord):
    """Of one policy's turns in a canary."""

    # How well a base kept up with what its incumbent asked for.
    keeping_up: FollowingRecord = field(default_factory=FollowingRecord)


class ClipRecord(Struct):
    """How a motion tracker followed its clip. docs/motion_tracking.md defines each figure."""

    seconds: float
    progress: float
    scored_seconds: float
    motion_error: float | None = None
    motion_share: float | None = None
    anchor_error: float | None = None
    anchor_distance: float | None = None
    # After the clip: how long, until which stamp, and the base's angular speed in the last second.
    rest_seconds: float = 0.0
    rest_stamp: int = 0
    rest_spin: float | None = None


class FallRecord(Struct):
    stamp: int
    quantity: str
    value: float
    limit: float


class MotionRecord(ExerciseRecord):
    origin: int | None = None
    end: int = 0
    driven_seconds: float | None = None
    falls: list[FallRecord] | None = None
    max_tilt: float | None = None
    peaks: dict[str, float] = {}
    peaks_by_second: dict[str, list[float]] = {}
    tracking_error: float | None = None
    time_per_metre: float | None = None
    tilt_rms: float | None = None
    tilt_rate_rms: float | None = None
    effort_rms: float | None = None
    series: Curves = {}


class ExerciseSummary(Struct):
    """What a run exercised, as its result states it."""

    seconds: float | None = None
    travels: bool = False
    distance: float | None = None
    commands: dict[str, list[float]] = {}
    command_range: float | None = None
    joint_range: float | None = None
    comparisons: int | float | UnsetType = UNSET
