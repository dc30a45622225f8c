"""What a user asks of a stage. The command line and the launch files take the same options."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.sim import engines

STAGES = ("sim", "hil", "shadow", "canary", "production")
EXTERNAL, NOBODY = "external", "none"
PLANTS = (*engines.names(), EXTERNAL)
_LONGEST = 366 * 86400.0


@dataclass(frozen=True, kw_only=True)
class Request:
    """None leaves the choice to the stage."""

    stage: str
    robot: str
    policy: str
    out: Path
    incumbent: str | None = None
    plant: str | None = None
    clock: str | None = None
    transport: str = "topics"
    scenario: str | None = None
    world: str | None = None
    seed: int | None = None
    perturbations: Path | None = None
    device: str | None = None
    duration: float | None = None
    command: str | None = None
    set: Sequence[str] = ()
    bench: bool = False
    bag: Path | None = None
    incidents: Path | None = None
    latches: Path | None = None
    record: bool = False
    trust: Path | None = None
    ledger: Path | None = None
    use_sim_time: bool = False
    namespace: str = ""
    params_file: Path | None = None
    side: str = "both"
    domain: int | None = None


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in choices:
            raise ValueError(suggest(text, choices))
        return text

    return read


def _whole(largest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= largest):
            raise ValueError(f"Give a whole number from 0 to {largest}.")
        return int(text)

    return read


def _seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= _LONGEST:
        raise ValueError("Give a number of seconds above 0, and at most a year.")
    return value


def _truth(text: str) -> bool:
    return _one_of("true", "false")(text.lower()) == "true"


def _assignments(text: str) -> list[str]:
    return re.sub(r"\s*=\s*", "=", text).split()


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


class Option(NamedTuple):
    metavar: str
    help: str
    read: Callable[[str], Any] = str


def _choice(choices: Sequence[str], meaning: str) -> Option:
    return Option("|".join(choices), meaning, _one_of(*choices))


REQUIRED = ("robot", "policy", "out")
OPTIONS = {
    "robot": Option("R", "a robot file, or a shipped name such as balancer"),
    "policy": Option("P", "the policy under test: a contract, a bundle, or a shipped name such as amr/v1"),
    "out": Option("DIR", "where result.json and report.html go", _path),
    "incumbent": Option(
        "P", "the policy in production, `external` for someone else's node, or for an arm `none`"
    ),
    "plant": _choice(PLANTS, "what is behind the topics (default: gazebo for sim and hil, else external)"),
    "clock": _choice(("lockstep", "wall"), "default: lockstep for a simulator, wall for hil and a robot"),
    "transport": _choice(("topics", "direct"), "`direct` runs the nodes' logic in one process, without ROS"),
    "scenario": Option("S", "a scenario file or shipped name (default: the robot file's)"),
    "world": Option("SDF", "a world in place of the scenario's"),
    "seed": Option("N", "seeds the simulation (default: 0) and a canary's turns", _whole(2**31 - 1)),
    "duration": Option("SECONDS", "default: the scenario's, or until Ctrl-C on an external plant", _seconds),
    "command": Option("VX,VY,WZ", "a fixed velocity command"),
    "set": Option("NAME=VALUE", "sets a perturbation, such as actuator_delay=0.04 (SI units)", _assignments),
    "perturbations": Option("YAML", "a file of perturbations, such as the one that a HIL run writes", _path),
    "device": Option("URL", "a controller board for hil, or with --plant external an actuator or a robot"),
    "bench": Option("", "let an unapproved policy drive real hardware; the result cannot promote", _truth),
    "bag": Option("PATH", "shadow: a bag or a LeRobot dataset in place of the robot", _path),
    "incidents": Option("DIR", "where the flight recorder writes (default: OUT/incidents)", _path),
    "latches": Option("DIR", "keeps rollbacks (default: $XDG_STATE_HOME/sim2real_ros/latches)", _path),
    "record": Option("", "save the last seconds as an incident when the run ends", _truth),
    "trust": Option("YAML", "the site's trust file, against which the bundles are verified", _path),
    "ledger": Option("DB", "a ledger in which to note what ran", _path),
    "use_sim_time": Option("", "the external plant is your own simulator: use its /clock", _truth),
    "namespace": Option("NS", "the ROS namespace of the nodes and their topics"),
    "params_file": Option("YAML", "ROS parameters that override the stage's own", _path),
    "side": _choice(("both", "bench", "robot"), "for hil on two computers: the half that runs here"),
    "domain": Option("N", "ROS domain (default: private for a simulator, else ROS_DOMAIN_ID)", _whole(232)),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_request(stage: str, texts: Mapping[str, str | None]) -> Request:
    """From the options as typed. One that is absent or empty keeps its default."""
    values = {}
    for name, option in OPTIONS.items():
        if text := texts.get(name):
            try:
                values[name] = option.read(text)
            except ValueError as error:
                raise InputError(f"{flag(name)} is `{text}`. {error}") from error
        elif name in REQUIRED:
            raise InputError(f"{flag(name)} is missing: {option.help}.")
    return Request(stage=stage, **values)
