"""What happens to the robot in a simulated run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.locations import beside, locate
from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Section, Vector, doc
from sim2real_ros.files.yaml_tree import Scalar
from sim2real_ros.robot.description import Robot

Delay = Annotated[float, msgspec.Meta(ge=0, le=10)]


class Perturbations(Section, frozen=True, kw_only=True):
    actuator_delay: Annotated[Delay, doc("Seconds from a command's arrival to the motors.")] = 0.0
    actuator_jitter: Annotated[Delay, doc("Standard deviation of that delay.")] = 0.0
    link_delay: Annotated[Delay | None, doc("Seconds each way. In HIL the default is the robot's.")] = None
    link_jitter: Annotated[Delay | None, doc("Standard deviation of that delay.")] = None
    link_loss: Annotated[Fraction | None, doc("Share of messages lost each way.")] = None
    clock_offset: Annotated[
        float, msgspec.Meta(ge=-1e9, le=1e9), doc("HIL: seconds that the bench's clock is ahead.")
    ] = 0.0
    clock_drift: Annotated[
        float, msgspec.Meta(ge=-0.01, le=0.01), doc("HIL: how much faster it runs, in s/s.")
    ] = 0.0
    sensor_noise: Annotated[NonNegative, doc("Factor on the robot file's noise.")] = 1.0
    start_spread: Annotated[NonNegative, doc("Factor on the robot file's spread of start states.")] = 1.0
    start_yaw: Annotated[float, doc("Heading at the start, rad.")] = 0.0
    push_force: Annotated[NonNegative, doc("Newtons, for 0.1 s, in a seeded level direction.")] = 0.0
    push_interval: Annotated[float, msgspec.Meta(ge=0.2), doc("Mean seconds between such pushes.")] = 3.0
    floor_friction: Annotated[NonNegative | None, doc("Friction coefficient of the world's surfaces.")] = None


class Order(Section, frozen=True, kw_only=True):
    time: Annotated[NonNegative, doc("Seconds from the start.")]
    velocity: Annotated[Vector, doc("What the operator asks for from then on: vx, vy, wz.")]


class Push(Section, frozen=True, kw_only=True):
    time: Annotated[NonNegative, doc("Seconds from the start.")]
    force: Annotated[Vector, doc("Newtons on the base, in the world frame.")]
    duration: Annotated[Positive, doc("Seconds.")] = 0.1


class Scenario(Section, frozen=True, kw_only=True):
    """One simulated run."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("Shown in reports.")]
    duration: Annotated[Positive | None, doc("Seconds. Default: the robot file's.")] = None
    overtime: Annotated[
        NonNegative, doc("Seconds for which the run goes on while a canary is undecided.")
    ] = 0.0
    world: Annotated[str | None, doc("SDF world. Default: the robot file's.")] = None
    commands: Annotated[list[Order], doc("The operator's orders. Default: the robot file's command.")] = []
    repeat_every: Annotated[Positive | None, doc("Seconds after which `commands` start over.")] = None
    pushes: Annotated[list[Push], doc("Pushes at fixed times.")] = []
    perturbations: Perturbations = Perturbations()


class PerturbationFile(Section, frozen=True, kw_only=True):
    """What a HIL run measured, for any scenario."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    perturbations: Perturbations


def with_perturbations(scenario: Scenario, path: Path) -> Scenario:
    given = msgspec.structs.asdict(schema.load(path, PerturbationFile).perturbations)
    changes = {name: value for name, value in given.items() if value != getattr(Perturbations(), name)}
    return msgspec.structs.replace(
        scenario, perturbations=msgspec.structs.replace(scenario.perturbations, **changes)
    )


def read_scenario(path: Path) -> Scenario:
    scenario = schema.load(path, Scenario)
    times = [order.time for order in scenario.commands]
    if times != sorted(set(times)):
        raise InputError(f"{path}: the times in `commands` do not rise. Put them in order, each once.")
    if scenario.world:
        return msgspec.structs.replace(scenario, world=str(beside(path, "world", scenario.world)))
    return scenario


def scenario_for(robot: Robot, reference: str | None = None) -> Scenario:
    """The named scenario or else the robot's own, with the robot file's defaults filled in."""
    defaults = robot.settings.simulation
    if reference:
        scenario = read_scenario(locate(reference, "scenarios"))
    elif defaults.scenario:
        scenario = read_scenario(beside(robot.path, "simulation.scenario", defaults.scenario))
    else:
        scenario = Scenario(format=1, name="default")
    world = scenario.world or (defaults.world and str(beside(robot.path, "simulation.world", defaults.world)))
    return msgspec.structs.replace(
        scenario,
        duration=scenario.duration or defaults.duration,
        world=world,
        commands=scenario.commands or [Order(time=0.0, velocity=defaults.command)],
    )


def with_settings(scenario: Scenario, assignments: Sequence[str]) -> Scenario:
    """Apply `--set NAME=VALUE` arguments."""
    known = {field.name: field.type for field in msgspec.structs.fields(Perturbations)}
    changes: dict[str, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name not in known:
            raise InputError(f"--set {assignment}: `{name}` is no perturbation. {suggest(name, known)}")
        if name in changes:
            raise InputError(f"--set gives `{name}` twice. Keep one.")
        value = Scalar(text).number()
        if value is None or abs(value) > 1e9:
            raise InputError(f"--set {assignment}: write a number in SI units, such as {name}=0.04.")
        try:
            changes[name] = msgspec.convert(float(value), known[name])
        except msgspec.ValidationError as error:
            raise InputError(f"--set {assignment}: {str(error).replace('`float`', 'a number')}.") from error
    return msgspec.structs.replace(
        scenario, perturbations=msgspec.structs.replace(scenario.perturbations, **changes)
    )
