"""Records of the shadow stage's comparison."""

from typing import Self

from msgspec import UNSET, Struct, UnsetType

from sim2real_ros.metrics.records.motion import ExerciseTotals
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.metrics.records.timing import Curves
from sim2real_ros.metrics.records.trace import TraceRecord


class JointDivergence(Struct):
    joint: str
    quantity: str
    unit: str
    samples: int
    rms: float
    max: float
    threshold: float

    @property
    def ratio(self) -> float:
        return self.rms / self.threshold


class WorstMoment(Struct):
    joint: str
    quantity: str
    unit: str
    stamp: int
    ratio: float
    given: float
    proposed: float
    time: float | UnsetType = UNSET


class ShadowFigures(Struct):
    """As a checkpoint and a result hold them. A file that lacks a field with no default is damaged."""

    commands: int
    before_joining: int
    missed: int
    invalid: int
    compared_seconds: float
    compared_distance: float
    left_out_seconds: float
    pairs: int
    joints: list[JointDivergence]
    worst: list[WorstMoment]
    first_invalid: EventRecord | None
    # Names the runs that the figures come from, so that a merge counts none twice.
    origins: list[str]
    last_note: str = ""
    # Seconds from a checkpoint of the first release, which does not say on which clock it was made.
    unverified_seconds: float | None = None
    exercise: ExerciseTotals | None = None
    # Whether any of the figures come from a simulator's clock.
    simulated_time: bool = False

    @property
    def furthest(self) -> JointDivergence | None:
        return max(self.joints, key=lambda joint: joint.ratio, default=None)

    @classmethod
    def empty(cls) -> Self:
        return cls(0, 0, 0, 0, 0.0, 0.0, 0.0, 0, [], [], None, [], unverified_seconds=0.0)


class Resumed(Struct):
    """The checkpoint that a run went on from."""

    file: str
    sha256: str
    since: str | None
    simulated_time: bool
    compared_seconds: float
    unverified_seconds: float | None


class ComparatorRecord(ShadowFigures):
    series: Curves = {}
    resumed: Resumed | None = None
    trace: TraceRecord | None = None
