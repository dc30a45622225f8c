"""A suite: scenarios, each with its class, its number of episodes and its thresholds."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from sim2real_ros.evaluation.identity import own_conditions
from sim2real_ros.evaluation.packs import model_hashes, world_pack
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.locations import beside, locate
from sim2real_ros.files.schema import Count, Fraction, NonNegative, Positive, Section, doc, without_defaults
from sim2real_ros.robot.description import Robot, with_overlay
from sim2real_ros.sim.scenario.perturbations import KIND_OF, Spread, limits_of
from sim2real_ros.sim.scenario.scenario_file import (
    PHYSICS,
    RENDERED,
    Fidelity,
    ScenarioFile,
    in_world,
    scenario_file_for,
)
from sim2real_ros.sim.world.world_file import world_path

GOLDEN = "golden"
MAX_SCENARIOS = 1000
RATES = ("success_rate", "intervention_rate", "collision_rate", "abnormal_stop_rate", "drop_rate")


class CompletionTime(Section, frozen=True, kw_only=True):
    seconds: Annotated[Positive, doc("Longest time to the last goal. A failed episode never gets there.")]
    percentile: Annotated[float, msgspec.Meta(gt=0, lt=100), doc("Of the episodes.")] = 90.0


class Thresholds(Section, frozen=True, kw_only=True):
    success_rate: Annotated[Fraction | None, doc("Least share of successes. Default: 0.9.")] = None
    intervention_rate: Annotated[Fraction | None, doc("Largest share with an intervention.")] = None
    collision_rate: Annotated[Fraction | None, doc("The same for collisions.")] = None
    abnormal_stop_rate: Annotated[Fraction | None, doc("The same for stops on a fault.")] = None
    drop_rate: Annotated[Fraction | None, doc("The same for dropped objects.")] = None
    completion_time: Annotated[CompletionTime | None, doc("Applies to scenarios with goals or a task.")] = (
        None
    )
    tool_error: Annotated[Positive | None, doc("Largest median, m. Applies to tasks with `tool_at`.")] = None
    peak_force: Annotated[Positive | None, doc("Of 90% of an arm's episodes, N.")] = None
    instability: Annotated[
        Positive | None, doc("Largest interquartile range over median, of the time or else the speed error.")
    ] = None


class Entry(Section, frozen=True, kw_only=True):
    scenario: Annotated[str, doc("A scenario file, or a shipped name.")]
    kind: Annotated[
        Literal["golden", "chaos", "shift", "human"], doc("A golden scenario may never regress.")
    ] = msgspec.field(name="class")
    episodes: Annotated[Count | None, doc("Default: the suite's.")] = None
    thresholds: Annotated[Thresholds, doc("Each one given replaces the suite's.")] = Thresholds()
    incident_cost: Annotated[NonNegative, doc("What such a failure costs in production, in any unit.")] = 1.0
    recurrence: Annotated[NonNegative, doc("How often it comes up. The product sets the order.")] = 1.0


class Margin(Section, frozen=True, kw_only=True):
    perturbation: Annotated[
        str,
        doc("It is raised from 0 in the first scenario. `floor_friction` is lowered from `up_to`."),
    ]
    up_to: Annotated[Positive, doc("The largest value to try.")]
    resolution: Annotated[Positive, doc("The step.")]
    seeds: Annotated[Count, doc("Episodes that must all succeed.")] = 3


class Minimums(Section, frozen=True, kw_only=True):
    seconds: Annotated[NonNegative | None, doc("Under the policy.")] = None
    distance: Annotated[NonNegative | None, doc("In place of the robot file's `gate.min_distance`.")] = None
    joint_range: Annotated[NonNegative | None, doc("In place of `gate.min_joint_range`.")] = None
    command_range: Annotated[NonNegative | None, doc("In place of `gate.min_command_range`.")] = None


class SuiteFile(Section, frozen=True, kw_only=True):
    """What a policy must pass."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("Shown in reports.")]
    scenarios: list[Entry]
    episodes: Annotated[Count, doc("For each scenario.")] = 40
    thresholds: Thresholds = Thresholds()
    minimums: Annotated[Minimums, doc("Of all counted episodes, or it is inconclusive.")] = Minimums()
    calibration_error: Annotated[
        Fraction | None, doc("Largest gap between a policy's confidence, if it has one, and its success.")
    ] = None
    error_rate: Annotated[
        float, msgspec.Meta(ge=1e-9, lt=0.5), doc("How often a policy that misses a threshold may pass.")
    ] = 0.05
    regression_margin: Annotated[NonNegative, doc("Allowed rise of a golden scenario's cost.")] = 0.1
    fidelity: Annotated[Fidelity, doc("For the scenarios that state none.")] = PHYSICS
    sweep: Annotated[Count, doc("`tiered`: episodes for each scenario that MuJoCo searches.")] = 60
    margins: Annotated[list[Margin], doc("Measured for each policy and reported, but not judged.")] = []
    episode_timeout: Annotated[
        Positive | None,
        doc("Wall seconds with no tick until one has hung. Default: 120 + 20 x its duration."),
    ] = None


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    scenario: ScenarioFile
    episodes: int
    thresholds: Thresholds
    priority: float

    @property
    def fidelity(self) -> Fidelity:
        return self.scenario.fidelity or PHYSICS

    def described(self) -> dict[str, Any]:
        """Its scenario as plain values, with no path of this computer."""
        return without_defaults(replace(self.scenario, world=None))


@dataclass(frozen=True)
class Suite:
    settings: SuiteFile
    path: Path
    # In the file's order.
    cases: list[Case]

    @property
    def by_priority(self) -> list[Case]:
        return sorted(self.cases, key=lambda case: -case.priority)


def _thresholds(
    suite: SuiteFile, entry: Entry, scenario: ScenarioFile, robot: Robot, where: str
) -> Thresholds:
    task = scenario.task
    needs = {
        "completion_time": (scenario.has_an_end, "`goals`, and no `task` that ends"),
        "tool_error": (
            task and any(e.condition == "tool_at" for e in task.success),
            "`tool_at` in `task.success`",
        ),
        "drop_rate": (task and scenario.objects, "`task` with `objects`"),
        "peak_force": (task and robot.settings.arm, "`task` for a robot with `arm`"),
    }
    unmet = {name: what for name, (is_there, what) in needs.items() if not is_there}
    for name in (name for name in unmet if getattr(entry.thresholds, name)):
        raise InputError(f"{where} has `{name}`, but its scenario has no {unmet[name]}. Remove it.")
    merged = Thresholds(success_rate=0.9)
    for source in (suite.thresholds, entry.thresholds):
        merged = replace(merged, **{name: getattr(source, name) for name in without_defaults(source)})
    for name in RATES:
        if (rate := getattr(merged, name)) in (0, 1):
            problem = f"{where} has `{name}: {rate:g}`, which no number of episodes can show or refute"
            raise InputError(f"{problem}. Write a share between, such as 0.99 or 0.01.")
    if merged.collision_rate and not (robot.settings.simulation.footprint or robot.settings.arm):
        raise InputError(f"{where} has `collision_rate`. Add {robot.where('simulation.footprint')}.")
    return replace(merged, **dict.fromkeys(unmet))


def _check(suite: SuiteFile, path: Path) -> None:
    if not 0 < len(suite.scenarios) <= MAX_SCENARIOS:
        raise InputError(f"{path}: `scenarios` lists {len(suite.scenarios)}. List 1 to {MAX_SCENARIOS}.")
    for index, margin in enumerate(suite.margins):
        name, where = margin.perturbation, f"{path}: `margins[{index}]`"
        if name not in KIND_OF:
            raise InputError(f"{where} names `{name}`. {suggest(name, KIND_OF)}")
        lowest, highest = limits_of(name)
        if lowest > 0 or not margin.resolution <= margin.up_to <= highest:
            raise InputError(
                f"{where}: `{name}` goes from {lowest:g} to {highest:g}. It must be able to start at 0, "
                "and `up_to` must lie between `resolution` and its end."
            )


def load_suite(
    reference: str | Path,
    robot: Robot,
    spreads: Mapping[str, Spread] | None = None,
    world: str | None = None,
    episodes: int | None = None,
) -> Suite:
    """`spreads`, `world` and `episodes` replace those of every scenario."""
    path = locate(reference, "suites")
    suite, cases = schema.load(path, SuiteFile), dict[str, Case]()
    _check(suite, path)
    for index, entry in enumerate(suite.scenarios):
        key = f"scenarios[{index}]"
        is_file = Path(entry.scenario).suffix or beside(path, key, entry.scenario, False).is_file()
        scenario = scenario_file_for(robot, beside(path, key, entry.scenario) if is_file else entry.scenario)
        scenario = replace(
            in_world(scenario, world) if world else scenario,
            perturbations=replace(scenario.perturbations, **(spreads or {})),
            fidelity=scenario.fidelity or suite.fidelity,
        )
        if (name := re.sub(r"\s+", " ", scenario.name).strip()) in cases:
            raise InputError(f"{path}: `{key}` is a second scenario named `{name}`. Rename or remove one.")
        thresholds = _thresholds(suite, entry, scenario, robot, f"{path}: `{key}`")
        count, priority = episodes or entry.episodes or suite.episodes, entry.incident_cost * entry.recurrence
        cases[name] = Case(name, entry.kind, scenario, count, thresholds, priority)
    return Suite(suite, path, list(cases.values()))


def suite_sha256(suite: Suite, robot: Robot) -> str:
    """Of all that it demands: scenarios, worlds, thresholds, numbers of episodes, and the simulated robot."""
    cases = {
        case.name: [
            case.kind,
            case.episodes,
            without_defaults(case.thresholds),
            case.described(),
            world_pack(world_path(case.scenario), case.fidelity == RENDERED).digest,
            *filter(None, [own_conditions(case.scenario)]),
        ]
        for case in suite.cases
    }
    settings = suite.settings
    rules: list[Any] = [settings.error_rate, settings.regression_margin, settings.calibration_error]
    # Only if given, so that a suite of the first release keeps its hash.
    rules += filter(None, [without_defaults(settings.minimums)])
    twin = without_defaults(replace(with_overlay(robot).settings.simulation, world=None, scenario=None))
    everything = [cases, rules, model_hashes(robot), twin]
    return hashlib.sha256(msgspec.json.encode(everything, order="deterministic")).hexdigest()
