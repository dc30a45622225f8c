"""The fleet file, and the waves in which its robots get a bundle."""

from collections import deque
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.schema import Count, Fraction, NonNegative, Positive, Section, doc
from sim2real_ros.robot.names import ROS_NAME

# Risks such as 0.1 do not add up exactly.
SLACK = 1e-9


class FleetRobot(Section, frozen=True, kw_only=True):
    namespace: Annotated[str, doc("Its ROS namespace, which is its name.")]
    risk: Annotated[Positive, doc("What is at stake if it misbehaves, in the units of `risk_budget`.")] = 1.0


class FleetSite(Section, frozen=True, kw_only=True):
    name: Annotated[str, doc("Shown in the status.")]
    kind: Annotated[str, doc("One of `classes`.")] = msgspec.field(name="class")
    robots: list[FleetRobot]
    risk: Annotated[NonNegative, doc("Within a class, sites with a lower score go first.")] = 0.0
    risk_budget: Annotated[Positive, doc("The most risk that may be on an unproven bundle at once.")] = 1.0
    coverage: Annotated[str | None, doc("The site's coverage.json, from `sim2real incidents`.")] = None


class Halt(Section, frozen=True, kw_only=True):
    intervention_rate: Annotated[Fraction, doc("Share of its minutes of driving that have one.")] = 0.05
    abnormal_stop_rate: Annotated[Fraction, doc("The same for stops on a fault.")] = 0.01
    least_episodes: Annotated[Count, doc("A rate is taken over no fewer minutes than this.")] = 20
    rollbacks: Annotated[int, msgspec.Meta(ge=0), doc("How many robots' canaries may roll back.")] = 0


class Coverage(Section, frozen=True, kw_only=True):
    slow_below: Annotated[Fraction, doc("Below this share of replayed incidents, the soak is longer.")] = 0.9
    slowdown: Annotated[
        float, msgspec.Meta(ge=1, le=1000), doc("By this factor. An overdue incident slows too.")
    ] = 3.0
    pause_below: Annotated[Fraction, doc("Below this share, the rollout waits.")] = 0.7


class FleetFile(Section, frozen=True, kw_only=True):
    """Which robots a rollout reaches, in which order, and what ends it."""

    format: Annotated[Literal[1], doc("Version of this format.")]
    name: Annotated[str, doc("A fleet has one rollout at a time.")]
    sites: list[FleetSite]
    classes: Annotated[list[str], doc("In the order of the rollout. Default: lab, pilot, production.")] = []
    first_wave: Annotated[Count, doc("Robots in it.")] = 1
    growth: Annotated[float, msgspec.Meta(ge=1, le=1000), doc("Each wave may be so many times larger.")] = 3.0
    soak: Annotated[NonNegative, doc("Seconds for which a wave must be healthy without a break.")] = 3600.0
    silence: Annotated[Positive, doc("Seconds without a report after which a robot is not healthy.")] = 10.0
    healthy_share: Annotated[
        float,
        msgspec.Meta(gt=0, le=1),
        doc("Of the robots of this wave, and of all so far, that must be healthy."),
    ] = 1.0
    halt: Annotated[Halt, doc("Beyond any of these, every robot reverts.")] = Halt()
    coverage: Coverage = Coverage()


class Member(NamedTuple):
    name: str
    site: FleetSite
    risk: float
    wave: int


def _check(fleet: FleetFile, classes: list[str], path: Path) -> None:
    names: set[str] = set()
    for index, site in enumerate(fleet.sites):
        where = f"{path}: `sites[{index}]`"
        if site.kind not in classes:
            raise InputError(f"{where} has the class `{site.kind}`. {suggest(site.kind, classes)}")
        if any(other.name == site.name for other in fleet.sites[:index]):
            raise InputError(f"{where} is a second site named `{site.name}`. Join the two.")
        for robot in site.robots:
            name = robot.namespace.strip("/")
            if not ROS_NAME.fullmatch(name) or len(name) > 127 or name in names:
                raise InputError(f"{where}: `{name}` is no ROS namespace, or is there twice. Rename it.")
            if robot.risk > site.risk_budget + SLACK:
                raise InputError(f"{where}: `{name}` alone is over `risk_budget`. Raise the budget.")
            names.add(name)
    if not names:
        raise InputError(f"{path}: `sites` has no robot. List some.")
    if fleet.coverage.pause_below > fleet.coverage.slow_below:
        raise InputError(f"{path}: `coverage.pause_below` is above `slow_below`. Swap them.")


def waves_of(fleet: FleetFile, classes: list[str]) -> list[list[Member]]:
    """A wave stays within one class, and within the budget of each of its sites."""
    waves: list[list[Member]] = []
    size = float(fleet.first_wave)
    for kind in dict.fromkeys(classes):
        sites = sorted((site for site in fleet.sites if site.kind == kind), key=lambda site: site.risk)
        queues = [(site, deque(sorted(site.robots, key=lambda robot: robot.risk))) for site in sites]
        while queues := [(site, waiting) for site, waiting in queues if waiting]:
            wave: list[Member] = []
            for site, waiting in queues:
                left = site.risk_budget + SLACK
                while waiting and len(wave) < int(size) and waiting[0].risk <= left:
                    robot = waiting.popleft()
                    left -= robot.risk
                    wave.append(Member(robot.namespace.strip("/"), site, robot.risk, len(waves)))
            waves.append(wave)
            size = min(len(wave) * fleet.growth + SLACK, 1e9) if fleet.growth > 1 else size
            size = max(size, fleet.first_wave, len(wave) + (fleet.growth > 1))
    return waves


class Fleet:
    def __init__(self, settings: FleetFile, path: Path) -> None:
        classes = settings.classes or ["lab", "pilot", "production"]
        _check(settings, classes, path)
        self.settings, self.path = settings, path
        self.waves = waves_of(settings, classes)
        self.members = {member.name: member for wave in self.waves for member in wave}


def load_fleet(path: Path) -> Fleet:
    return Fleet(schema.load(path, FleetFile), path)
