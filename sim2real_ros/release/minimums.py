"""What a passing result must have exercised for a site to promote on it."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from sim2real_ros.files.schema import NonNegative, Section, doc
from sim2real_ros.metrics.exercise import Minimum, shortfalls

_SECONDS = 8.0
_SECONDS_ON_A_REAL_ROBOT = {"shadow": 30.0, "canary": 15.0}
_DISTANCE, _JOINT_RANGE, LEAST_LINK_DELAY = 1.0, 0.1, 0.001


class StageMinimums(Section, frozen=True, kw_only=True):
    seconds: Annotated[
        NonNegative | None,
        doc("Under the policy, or compared. Default: 8; on a real robot 30 in shadow and 15 in canary."),
    ] = None
    distance: Annotated[NonNegative | None, doc("Metres in that time. Default: 1, if it travels.")] = None
    joint_range: Annotated[
        NonNegative | None, doc("Of the joint that moved most. Default: 0.1, if it does not travel.")
    ] = None
    command_range: Annotated[NonNegative | None, doc("Span of velocity commands on the widest axis.")] = None


class HilMinimums(StageMinimums, frozen=True, kw_only=True):
    link_delay: Annotated[
        NonNegative | None,
        doc("Seconds each way. Default for an emulated link: `simulation.link.delay`, and at least 0.001."),
    ] = None


class CanaryMinimums(StageMinimums, frozen=True, kw_only=True):
    comparisons: Annotated[NonNegative | None, doc("Costs on which it was decided. Default: 1.")] = None


class Minimums(Section, frozen=True, kw_only=True):
    sim: StageMinimums = StageMinimums()
    hil: HilMinimums = HilMinimums()
    shadow: StageMinimums = StageMinimums()
    canary: CanaryMinimums = CanaryMinimums()


class Exercised(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """None where the run could not measure it."""

    seconds: float | None = None
    travels: bool = False
    distance: float | None = None
    joint_range: float | None = None
    command_range: float | None = None
    comparisons: float | None = None
    link_delay: float | None = None
    # The robot file's, which a simulated link stands in for.
    declared_link_delay: float | None = None


def missed_minimums(
    exercised: Exercised, minimums: Minimums, stage: str, simulated: bool, emulated: bool
) -> Iterator[str]:
    defaults = {
        "seconds": _SECONDS if simulated else _SECONDS_ON_A_REAL_ROBOT.get(stage, _SECONDS),
        "distance": _DISTANCE,
        "joint_range": _JOINT_RANGE,
        "comparisons": 1.0,
        "link_delay": max(exercised.declared_link_delay or 0.0, LEAST_LINK_DELAY) * emulated,
    }
    wanted = {
        name: Minimum(given, defaults.get(name, 0.0), f"the site's `minimums.{stage}.{name}`")
        for name, given in msgspec.structs.asdict(getattr(minimums, stage)).items()
    }
    return shortfalls(exercised, wanted)
