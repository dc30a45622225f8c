"""What happens to the robot in a simulated run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside, locate
from sim2real_ros.files.schema import NonNegative, Positive, Section, Vector, doc
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.scenario.height_field import HeightField, with_heights
from sim2real_ros.sim.scenario.perturbations import (
    USUAL,
    Perturbations,
    Spreads,
    changed,
    check_spreads,
    draw,
    read_assignments,
)
from sim2real_ros.sim.scenario.site_script import SiteChange, check_site
from sim2real_ros.sim.scenario.task import Condition, Goal, Rule, Success, Walk
from sim2real_ros.sim.task.conditions import check_conditions
from sim2real_ros.sim.task.keys import SceneObject, Task, checked_objects

Fidelity = Literal["fast", "physics", "rendered"]
FAST: Fidelity = "fast"
PHYSICS: Fidelity = "physics"
RENDERED: Fidelity = "rendered"


class VelocityCommand(Section, frozen=True, kw_only=True):
    time: Annotated[NonNegative, doc("Seconds from the start.")]
    velocity: Annotated[Vector, doc("What the operator asks for from then on: vx, vy, wz.")]


class Push(Section, frozen=True, kw_only=True):
    time: Annotated[NonNegative, doc("Seconds from the start.")]
    force: Annotated[Vector, doc("Newtons on the base, in the world frame.")]
    duration: Annotated[Positive, doc("Seconds.")] = 0.1


class StartState(Section, frozen=True, kw_only=True):
    joints: Annotated[dict[str, float], doc("Positions by name. Default: the robot's start pose.")] = {}
    joint_velocities: Annotated[dict[str, float], doc("By name.")] = {}
    height: Annotated[NonNegative | None, doc("Of the model's origin. Default: `spawn_height`.")] = None
    roll: Annotated[float, doc("Rad.")] = 0.0
    pitch: Annotated[float, doc("Rad. The place and the heading are perturbations.")] = 0.0
    linear_velocity: Annotated[Vector, doc("In the base frame.")] = (0.0, 0.0, 0.0)
    angular_velocity: Annotated[Vector, doc("In the base frame.")] = (0.0, 0.0, 0.0)


class Dropout(Section, frozen=True, kw_only=True):
    sensor: Annotated[
        Literal["joint_states", "imu", "odom", "scan", "camera", "height_map"], doc("It sends nothing.")
    ]
    time: Annotated[NonNegative, doc("Seconds from the start.")]
    duration: Annotated[Positive, doc("Seconds.")]


class Scenario(Section, frozen=True, kw_only=True):
    """One simulated run."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("Shown in reports.")]
    duration: Annotated[Positive | None, doc("Seconds. Default: the robot file's.")] = None
    overtime: Annotated[NonNegative, doc("Seconds that the run may go on while a canary is undecided.")] = 0.0
    world: Annotated[str | None, doc("SDF world. Default: the robot file's.")] = None
    height_field: Annotated[HeightField | None, doc("Terrain of your own, on the world's floor.")] = None
    commands: Annotated[list[VelocityCommand], doc("The operator's. Default: the robot file's command.")] = []
    repeat_every: Annotated[Positive | None, doc("Seconds after which `commands` start over.")] = None
    pushes: Annotated[list[Push], doc("Pushes at fixed times.")] = []
    start: StartState = StartState()
    dropouts: Annotated[list[Dropout], doc("Silences at fixed times.")] = []
    site: Annotated[list[SiteChange], doc("What the site's signals say, and when someone arms.")] = []
    goals: Annotated[list[Goal], doc("To be reached in order. The last one ends the run.")] = []
    repeat_goals: Annotated[bool, doc("Start over after the last, until the time is up.")] = False
    objects: Annotated[dict[str, SceneObject], doc("What an arm or a hand works on, by name.")] = {}
    task: Annotated[Task | None, doc("What it is to do.")] = None
    prompt: Annotated[str | None, doc("For a policy that takes a sentence, in place of its own.")] = None
    success: Success = Success()
    interventions: Annotated[list[Rule], doc("When a person would have stepped in.")] = []
    people: Annotated[list[Walk], doc("People on fixed paths.")] = []
    fidelity: Annotated[
        Fidelity | None, doc("The least that can pass it. Default: the suite's; in a stage, any.")
    ] = None
    perturbations: Perturbations = USUAL

    @property
    def has_an_end(self) -> bool:
        """Which it takes some time to get to."""
        return bool(self.goals or (self.task and not self.task.repeat))

    def conditions(self) -> list[Condition]:
        rules: list[Rule | Goal] = [*self.success.never, *self.interventions, *self.goals]
        return [*self.success.at_end, *(each for rule in rules for each in rule.when)]


class ScenarioFile(Scenario, frozen=True, kw_only=True):
    """One kind of simulated run. Each seed draws its perturbations."""

    perturbations: Spreads = Spreads()


AnyScenario = TypeVar("AnyScenario", bound=Scenario)


class PerturbationFile(Section, frozen=True, kw_only=True):
    """What was measured on a bench or a robot, for any scenario."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    perturbations: Spreads


def perturbed(scenario: Scenario, changes: Mapping[str, float | None]) -> Scenario:
    return msgspec.structs.replace(scenario, perturbations=changed(scenario.perturbations, changes))


def one_episode(scenario: AnyScenario) -> AnyScenario:
    """Of its task, if it has one."""
    task = scenario.task and msgspec.structs.replace(scenario.task, repeat=False)
    return msgspec.structs.replace(scenario, task=task)


def read_spreads(path: Path) -> Section:
    spreads = schema.load(path, PerturbationFile).perturbations
    check_spreads(spreads, str(path))
    return spreads


def with_perturbations(scenario: Scenario, path: Path, seed: int = 0) -> Scenario:
    return perturbed(scenario, draw(read_spreads(path), seed))


def with_settings(scenario: Scenario, assignments: Sequence[str]) -> Scenario:
    """Apply `--set NAME=VALUE` arguments."""
    return perturbed(scenario, read_assignments(assignments))


def _check_task(file: Scenario, path: Path) -> None:
    rules = {"success.never": file.success.never, "interventions": file.interventions}
    conditions = {f"{key}[{i}].when": rule.when for key in rules for i, rule in enumerate(rules[key])}
    if empty := [key for key, each in conditions.items() if not each]:
        raise InputError(f"{path}: `{empty[0]}` is empty. List a condition.")
    conditions |= {f"goals[{i}].when": goal.when for i, goal in enumerate(file.goals)}
    for key, listed in (conditions | {"success.at_end": file.success.at_end}).items():
        for index, each in enumerate(listed):
            if each.above is None and each.below is None:
                raise InputError(f"{path}: `{key}[{index}]` has no limit. Add `above` or `below`.")
            if each.above is not None and each.below is not None and each.above >= each.below:
                raise InputError(f"{path}: `{key}[{index}]` can never hold. Put `above` under `below`.")
    for index, goal in enumerate(file.goals):
        if goal.position is None and not goal.when:
            raise InputError(f"{path}: `goals[{index}]` asks for nothing. Add `position` or `when`.")
    for index, walk in enumerate(file.people):
        if not walk.path:
            raise InputError(f"{path}: `people[{index}].path` is empty. List points as [x, y].")


def read_scenario_file(path: Path) -> ScenarioFile:
    file = schema.load(path, ScenarioFile)
    for key in ("commands", "site"):
        times = [each.time for each in getattr(file, key)]
        if times != sorted(set(times)):
            raise InputError(f"{path}: the times in `{key}` do not rise. Put them in order, each once.")
    check_spreads(file.perturbations, str(path))
    _check_task(file, path)
    file = msgspec.structs.replace(file, objects=checked_objects(file.objects, file.task, path))
    if file.height_field:
        file = msgspec.structs.replace(file, height_field=with_heights(file.height_field, path))
    if file.world:
        return msgspec.structs.replace(file, world=str(beside(path, "world", file.world)))
    return file


def drawn(file: ScenarioFile, seed: int) -> Scenario:
    values = msgspec.structs.asdict(file)
    values["perturbations"] = changed(USUAL, draw(file.perturbations, seed))
    return Scenario(**values)


def scenario_file_for(robot: Robot, reference: str | Path | None = None) -> ScenarioFile:
    """The named scenario or else the robot's own, with the robot file's defaults filled in."""
    defaults = robot.settings.simulation
    if reference:
        file = read_scenario_file(locate(reference, "scenarios"))
    elif defaults.scenario:
        file = read_scenario_file(beside(robot.path, "simulation.scenario", defaults.scenario))
    else:
        file = ScenarioFile(format=1, name="default")
    check_site(file.site, robot, file.name)
    if file.task:
        check_conditions(file.task, file.objects, robot, file.name)
    world = file.world or (defaults.world and str(beside(robot.path, "simulation.world", defaults.world)))
    commands = file.commands or [VelocityCommand(time=0.0, velocity=defaults.command)]
    duration = file.duration or defaults.duration
    return msgspec.structs.replace(file, duration=duration, world=world, commands=commands)


def scenario_for(robot: Robot, reference: str | None = None, seed: int = 0) -> Scenario:
    return drawn(scenario_file_for(robot, reference), seed)


def in_world(scenario: AnyScenario, world: str) -> AnyScenario:
    """Apply `--world` to a scenario or its file."""
    if not Path(world).is_file():
        raise InputError(f"--world {world} is no file. Name an SDF world.")
    return msgspec.structs.replace(scenario, world=str(Path(world).absolute()))
