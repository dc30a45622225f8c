"""An arm's episodes, as a simulation's referee or a robot's supervisor saw them."""

from typing import Annotated

from msgspec import Struct

from sim2real_ros.files.schema import doc


class TaskEpisode(Struct, kw_only=True):
    role: Annotated[str, doc("Who drove: incumbent or candidate.")]
    outcome: Annotated[str, doc("success, failure or abort. An abort counts for nothing.")]
    why: Annotated[str, doc("Of a failure or an abort.")] = ""
    seconds: Annotated[float, doc("From the policy's first command to the outcome.")]
    tool_error: Annotated[float | None, doc("From the tool to its goal at the end, m.")] = None
    peak_force: Annotated[float | None, doc("At the tool, N.")] = None
    peak_jerk: Annotated[float | None, doc("Of the tool, m/s³. Only in simulation.")] = None
    drops: Annotated[int | None, doc("Only in simulation.")] = None


class EpisodesStatus(Struct):
    running: Annotated[str, doc("Who drives the present episode. Empty between two.")] = ""
    waiting: Annotated[str, doc("Between two: what the next one waits for.")] = ""
    outcomes: Annotated[dict[str, dict[str, int]], doc("How many of each, by policy.")] = {}
    last: TaskEpisode | None = None


class ObjectTrack(Struct):
    """For a replay. A pose is x, y, z and a quaternion xyzw, in the world."""

    name: str
    kind: str
    # A box's edges; a radius and a length; or a mesh's corners, three numbers each.
    size: list[float]
    stamps: list[int] = []
    poses: list[list[float]] = []
