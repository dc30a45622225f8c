"""What `sim2real identify` and `sim2real drift` write to result.json."""

from typing import Annotated, Literal

from msgspec import UNSET, Struct, UnsetType

from sim2real_ros.files.schema import doc
from sim2real_ros.metrics.records.result import RobotNamed


class FittedParameter(Struct):
    twin: Annotated[float, doc("The value before the fit.")]
    value: float
    lower: Annotated[float, doc("The lower end of the 95% interval.")]
    upper: float
    determined: Annotated[bool, doc("The data is enough to determine it.")]
    confounded_with: Annotated[str | None, doc("A parameter whose effect looks the same in this data.")]


class Drift(Struct, omit_defaults=True):
    """One difference between the twin and a recording."""

    kind: Literal["dynamics", "layout", "estimate"]
    what: Annotated[str, doc("The name of the parameter, or of the model in the world.")]
    text: str
    x: Annotated[float | None, doc("`layout`: the position in the world, m.")] = None
    y: float | None = None
    time: Annotated[float | None, doc("`estimate`: seconds into the bag.")] = None
    value: float | None = None


class TwinProvenance(Struct):
    version: str
    started: str
    robot: RobotNamed
    logs: list[str]
    held_out: list[str] | UnsetType = UNSET


class TwinResult(Struct, kw_only=True):
    """The result.json of `sim2real identify` and `sim2real drift`."""

    format: Annotated[int, doc("The version of this format.")] = 1
    stage: Literal["identify", "drift"]
    verdict: Annotated[str, doc("pass, fail or inconclusive.")]
    reasons: list[str]
    metrics: Annotated[dict[str, float | None], doc("Mean absolute errors, before and after the fit.")]
    unmeasured: Annotated[dict[str, str] | UnsetType, doc("Why each null metric was not measured.")] = UNSET
    measure: Annotated[str, doc("The quantity that the errors are measured on, with its unit.")]
    parameters: dict[str, FittedParameter]
    events: list[Drift] = []
    provenance: TwinProvenance
    warnings: list[str]
