"""The keys with which a scenario says what the robot must do, and what it must not."""

from typing import Annotated, Literal

import msgspec

from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Section, doc

Point = tuple[float, float]
Quantity = Literal[
    "tilt",
    "tilt_rate",
    "speed",
    "joint_speed",
    "effort",
    "height",
    "climb",
    "x",
    "y",
    "distance_from_start",
    "goal_distance",
    "obstacle_distance",
    "person_distance",
    "approach_speed",
    "lacks_clearance",
    "time",
    "height_over_feet",
    "saturation",
    "oscillation",
    "command_rate",
]


class Condition(Section, frozen=True, kw_only=True):
    quantity: Annotated[Quantity, doc("Measured on the simulator's exact state, in SI units.")]
    above: Annotated[float | None, doc("Holds while the quantity is above this.")] = None
    below: Annotated[float | None, doc("And below this.")] = None

    def holds_at(self, value: float) -> bool:
        return (self.above is None or value > self.above) and (self.below is None or value < self.below)


class Rule(Section, frozen=True, kw_only=True):
    name: Annotated[str, doc("Shown in reports.")]
    when: Annotated[list[Condition], doc("All of these hold at once.")]
    seconds: Annotated[NonNegative, doc("For so long, without a break.")] = 0.0


class Goal(Section, frozen=True, kw_only=True):
    position: Annotated[Point | None, doc("x and y in the world. It is published as the goal.")] = None
    tolerance: Annotated[Positive, doc("How near is near enough, m.")] = 0.3
    when: Annotated[list[Condition], doc("These must hold too.")] = []
    within: Annotated[Positive | None, doc("Seconds allowed, from the goal before. Default: the run.")] = None


class Success(Section, frozen=True, kw_only=True):
    never: Annotated[list[Rule], doc("The run fails, and ends, when one of these applies.")] = []
    at_end: Annotated[list[Condition], doc("These must hold when it is over.")] = []
    allowed_collisions: Annotated[int, msgspec.Meta(ge=0), doc("More end it as a failure.")] = 0
    tracking_error: Annotated[Positive | None, doc("Replaces the robot file's `gate.tracking_error`.")] = None
    min_speed_ratio: Annotated[
        Fraction | None,
        doc("Replaces `gate.min_speed_ratio`. Default: 0, if `tracking_error` is given here."),
    ] = None


class Walk(Section, frozen=True, kw_only=True):
    path: Annotated[list[Point], doc("Walked from the first point to the last, and back again.")]
    speed: Annotated[NonNegative | None, doc("m/s. Default: the perturbation `walking_speed`.")] = None
    start: Annotated[NonNegative, doc("Seconds of standing first.")] = 0.0
    gives_way: Annotated[bool, doc("False for someone who does not look.")] = True
