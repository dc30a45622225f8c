"""The parts of a result.json that promotion reads. Stages and evaluations share them, in every release."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from sim2real_ros.metrics.records.supervisor import CanaryStatus
from sim2real_ros.release.minimums import Exercised


class _Robot(Struct):
    name: str
    file: str = ""
    link_delay: float = 0.0


class _Policy(Struct):
    bundle: str | None = None
    robot_differs_in: str | None = None


class _Suite(Struct):
    name: str
    sha256: str


class _Device(Struct):
    emulated: bool


class _Perturbations(Struct):
    link_delay: float | None


class _Scenario(Struct):
    perturbations: _Perturbations


class _Resumed(Struct):
    since: str | None = None


class _Provenance(Struct):
    started: str
    robot: _Robot
    policy: _Policy
    suite: _Suite | None = None
    device: _Device | None = None
    scenario: _Scenario | None = None
    resumed: _Resumed | None = None
    plant: str | None = None
    side: str = "both"
    simulator: str | None = None
    bag: str | None = None
    twin_sha256: str | None = None
    bench: bool = False
    use_sim_time: bool = False
    emulated_device: bool = False
    one_computer: bool = False
    altered_by: list[str] = []
    changed_in_the_robot: list[str] = []


class _Event(Struct):
    kind: str
    trigger: str = ""


class RunResult(Struct):
    stage: str
    verdict: str
    metrics: dict[str, int | float | None]
    about: _Provenance = field(name="provenance")
    exercised: Exercised | None = None
    canary: CanaryStatus | None = None
    events: list[_Event] = []


class Run(NamedTuple):
    result: RunResult
    sha256: str
    path: Path
