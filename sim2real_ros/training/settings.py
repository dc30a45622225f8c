"""The keys of a training file."""

from typing import Annotated, Any, Literal

import msgspec

from sim2real_ros.files.schema import Fraction, Positive, Section, doc
from sim2real_ros.policy.settings import Action, Age, Frames, Term
from sim2real_ros.robot.joints import PerJoint
from sim2real_ros.sim.scenario.perturbations import Spreads
from sim2real_ros.training.rewards import Reward

Subject = Literal["policy", "correction", "estimator"]
SamplerName = Literal["none", "uniform", "progressive", "adaptive", "learned"]
OptimizerName = Literal["es", "ppo", "hindsight"]
Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]
EpisodeCount = Annotated[int, msgspec.Meta(ge=1, le=10_000)]
Span = tuple[float, float]
MAX_STEPS = 10**12
_OBSERVES = doc("With the keys `observations` to `history_fill`.")


def _listed(*values: object) -> Any:
    return msgspec.field(default_factory=lambda: list(values))


class ObservationSettings(Section, frozen=True, kw_only=True):
    """What a model observes. The keys are those of a contract."""

    observations: list[Term] = []
    observation_clip: Positive | None = None
    history: Frames | list[Age] = 1
    history_order: Literal["newest_first", "oldest_first"] = "newest_first"
    history_layout: Literal["frame", "term"] = "term"
    history_fill: Literal["zeros", "first"] = "zeros"


class Mirror(Section, frozen=True, kw_only=True):
    swapped: Annotated[list[tuple[str, str]], doc("Pairs of joints that trade places.")] = []
    negated: Annotated[list[str], doc("Joints whose sign changes. `*` is a wildcard.")] = []


class Shape(Section, frozen=True, kw_only=True):
    kind: Annotated[
        Literal["linear", "mlp", "per_joint", "steering"] | None, doc("For `es`. Default: by the robot.")
    ] = None
    hidden: Annotated[list[Width], doc("`mlp`: layer widths. Default: 32, 32; `hindsight`, 256, 128.")] = []
    bias: Annotated[bool, doc("`linear`: add a constant to each output.")] = True
    mirror: Annotated[Mirror | None, doc("`linear`: left-right symmetry, which halves the search.")] = None
    groups: Annotated[list[str], doc("`per_joint`: patterns of joints that share weights.")] = _listed("*")


class NewPolicy(ObservationSettings, frozen=True, kw_only=True):
    rate: Annotated[float, msgspec.Meta(ge=1, le=1000)] | None = None
    joints: list[str] = []
    default_pose: PerJoint | None = None
    actions: list[Action] = []
    network: Shape = Shape()


class NewCorrection(ObservationSettings, frozen=True, kw_only=True):
    bound: Annotated[
        PerJoint | None,
        doc("The largest change, in action units. Default: 0.75 rad, or a quarter of the range."),
    ] = None
    unfitted_share: Annotated[
        Fraction,
        doc("Share of episodes with part of the overlay or none, so that the correction is safe there too."),
    ] = 0.5
    network: Shape = Shape()


class NewEstimator(ObservationSettings, frozen=True, kw_only=True):
    estimates: Annotated[list[str], doc("Perturbations. Each needs a range.")] = _listed(
        "actuator_delay", "payload", "floor_friction"
    )
    hidden: Annotated[list[Width], doc("The widths of its layers.")] = _listed(96, 48)
    smoothing: Annotated[Positive, doc("Seconds over which it averages.")] = 0.5
    steps: Annotated[int, msgspec.Meta(ge=1, le=2_000_000), doc("Ticks to learn from.")] = 120_000


class CommandRanges(Section, frozen=True, kw_only=True):
    vx: Annotated[Span, doc("Range, m/s.")] = (0.0, 0.0)
    vy: Annotated[Span, doc("Range, m/s.")] = (0.0, 0.0)
    wz: Annotated[Span, doc("Range, rad/s.")] = (0.0, 0.0)
    hold: Annotated[float, msgspec.Meta(ge=0.1), doc("Seconds until the next command is drawn.")] = 4.0


class Randomization(Section, frozen=True, kw_only=True):
    method: Annotated[SamplerName, doc("How each episode's values are drawn.")] = "uniform"
    ranges: Annotated[
        Spreads | None, doc("As a scenario's `perturbations`. Default: delay, load and floor.")
    ] = None


class Optimizer(Section, frozen=True, kw_only=True):
    method: Annotated[
        OptimizerName | None, doc("Default: `es`, but `hindsight` to correct for a fitted delay.")
    ] = None
    steps: Annotated[int, msgspec.Meta(ge=1, le=MAX_STEPS), doc("The budget, in ticks.")] = 300_000
    episodes: Annotated[
        EpisodeCount | None, doc("Per round. Default: 2 for each candidate; 16 for `ppo`; else 32.")
    ] = None
    population: Annotated[int, msgspec.Meta(ge=4, le=10_000), doc("`es`: candidates in each round.")] = 12
    spread: Annotated[Positive, doc("`es`: first deviation of the weights, on normalized inputs.")] = 0.07
    exploration: Annotated[Positive, doc("`ppo`: deviation of the actions at the start.")] = 0.2
    learning_rate: Annotated[Positive, doc("`ppo` and `hindsight`.")] = 1e-3
    discount: Annotated[Fraction, doc("`ppo`: the discount factor per tick.")] = 0.99


class Validation(Section, frozen=True, kw_only=True):
    episodes: Annotated[EpisodeCount, doc("New episodes, run under the supervisor on the full ranges.")] = 40
    success_rate: Annotated[Fraction, doc("Below this rate, training ends with `fail`.")] = 0.75


class TrainingFile(Section, frozen=True, kw_only=True):
    """What to train, on what, and how."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str | None, doc("The name of the trained policy.")] = None
    scenarios: Annotated[
        list[str], doc("Files or shipped names, in turn. Default: the robot's, for 4 s with random commands.")
    ] = []
    duration: Annotated[Positive | None, doc("Seconds, in place of the scenarios'.")] = None
    commands: Annotated[CommandRanges | None, doc("Random velocity commands, not the scenarios'.")] = None
    rewards: Annotated[list[Reward], doc("Default: stay up and follow the operator, or reach the goal.")] = []
    randomization: Randomization = Randomization()
    optimizer: Optimizer = Optimizer()
    validation: Validation = Validation()
    policy: Annotated[
        NewPolicy,
        doc(
            "A contract's `rate`, `joints`, `default_pose`, `actions`, and its keys `observations` to "
            "`history_fill`. Default: those of `--base`, or by the robot."
        ),
    ] = NewPolicy()
    correction: Annotated[NewCorrection, _OBSERVES] = NewCorrection()
    estimator: Annotated[NewEstimator, _OBSERVES] = NewEstimator()
