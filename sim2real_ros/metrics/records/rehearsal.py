"""What is known about a candidate before it drives: the robot's conditions, and its rehearsal."""

from typing import Annotated

from msgspec import Struct

from sim2real_ros.files.schema import Vector, doc

PASSED, REFUSED, UNDECIDED, NOT_REHEARSED = "passed", "refused", "inconclusive", "not_rehearsed"
DELAY, PAYLOAD, FLOOR_FRICTION = "delay", "payload", "floor_friction"
COMPLETED, UNFINISHED, LEFT_ENVELOPE = "completed", "unfinished", "left_envelope"
ROLLED_BACK, FELL = "rolled_back", "fell"
NO_SLIP = "no_slip"
_OPENINGS = {
    PASSED: "The candidate passed its rehearsal",
    REFUSED: "The candidate failed its rehearsal",
    UNDECIDED: "The rehearsal was inconclusive",
    NOT_REHEARSED: "The candidate was not rehearsed",
}
_UNITS = {DELAY: (1e3, " ms"), PAYLOAD: (1.0, " kg"), FLOOR_FRICTION: (1.0, "")}


def in_units(name: str, value: float) -> str:
    factor, unit = _UNITS[name]
    return f"{value * factor:.0f}{unit}" if name == DELAY else f"{round(value, 2):g}{unit}"


class Measurement(Struct):
    value: float
    lower: float
    upper: float
    source: Annotated[str, doc("`efforts`, `twin`, `no_slip`, or `site` for the robot file's word.")]

    def describe(self, name: str) -> str:
        value, lower, upper = (in_units(name, each) for each in (self.value, self.lower, self.upper))
        if self.source == NO_SLIP:
            return "no slip was seen" + f", so it is over {lower}" * bool(self.lower)
        if self.source == "efforts":
            return f"{lower} to {upper}, by the joints' efforts"
        if self.source == "site":
            return f"{value}, by `site.{name}`"
        return f"{value} ({lower} to {upper}), by the twin"


class Ending(Struct):
    kind: Annotated[str, doc("completed, unfinished, left_envelope, rolled_back or fell.")]
    nearness: Annotated[float, doc("The largest share of a limit of the envelope. Over 1 is outside.")]
    cause: Annotated[str, doc("The first thing that went wrong.")] = ""
    time: Annotated[float | None, doc("When it did, in seconds into the run.")] = None


class RehearsedRun(Struct):
    conditions: dict[str, float]
    command: Vector
    candidate: Ending
    incumbent: Annotated[Ending | None, doc("It is run only where the candidate did not complete.")] = None
    probe: Annotated[Vector | None, doc("The velocity command at the end of the run.")] = None


class RehearsalRecord(Struct):
    outcome: Annotated[str, doc("passed, refused, inconclusive or not_rehearsed.")]
    text: str
    measured: Annotated[dict[str, Measurement], doc("The fit that the runs were drawn from.")] = {}
    runs: list[RehearsedRun] = []

    def sentence(self) -> str:
        return f"{_OPENINGS[self.outcome]}: {self.text}."


class Finding(Struct):
    """What the node `rehearsal` tells the supervisor."""

    measured: dict[str, Measurement] = {}
    rehearsal: RehearsalRecord | None = None
    # The briefing's, and the stamp of the request that this answers.
    subject: str = ""
    asked: int = 0


class RehearserRecord(Struct):
    # Processor seconds of each fit with its rehearsal.
    seconds: list[float] = []
