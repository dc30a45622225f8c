"""The keys `objects` and `task` of a scenario. Places are in the robot's base frame."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import Fraction, NonNegative, Positive, Section, Vector, doc
from sim2real_ros.model.hulls import MOST_CORNERS, hull_of
from sim2real_ros.model.meshes import read_mesh
from sim2real_ros.robot.cell.parts import GOAL, MOST_OBJECTS, TOOL

# A value, or a range [low, high] from which each episode draws one.
Drawn = float | Annotated[list[float], msgspec.Meta(min_length=2, max_length=2)]
DrawnVector = tuple[Drawn, Drawn, Drawn]
Length = Annotated[float, msgspec.Meta(ge=1e-4, le=10)]
_SHAPES = ("box", "sphere", "cylinder", "mesh", "points")
_FARTHEST, _HEAVIEST = 50.0, 1000.0


class Placement(Section, frozen=True, kw_only=True):
    position: Annotated[DrawnVector, doc("x, y and z, m. Each may be a range [low, high].")] = (0.0, 0.0, 0.0)
    rpy: Annotated[DrawnVector, doc("Roll, pitch and yaw, rad. The same.")] = (0.0, 0.0, 0.0)


class SceneObject(Placement, frozen=True, kw_only=True):
    box: Annotated[tuple[Length, Length, Length] | None, doc("Its three edges, m.")] = None
    sphere: Annotated[Length | None, doc("Or its radius.")] = None
    cylinder: Annotated[tuple[Length, Length] | None, doc("Or its radius, and its length along z.")] = None
    mesh: Annotated[str | None, doc("Or a mesh file. Its convex hull collides.")] = None
    scale: Annotated[Positive, doc("Metres for each unit of that file.")] = 1.0
    points: Annotated[list[Vector], doc("Or the corners of that hull themselves.")] = []
    mass: Annotated[Drawn, doc("Kilograms, or a range.")] = 0.1
    friction: Annotated[Drawn, doc("Or a range. A contact has the lower friction of its two sides.")] = 1.0
    colour: Annotated[tuple[Fraction, Fraction, Fraction], doc("Red, green and blue, for cameras.")] = (
        0.9,
        0.3,
        0.1,
    )
    fixed: Annotated[bool, doc("It is part of the cell, as a bin is. Touching it is a collision.")] = False


class SimpleCondition(Section, frozen=True, kw_only=True):
    condition: Annotated[str, doc("One of those in arms.md, or a `sim2real_ros.conditions` entry point.")]
    object: Annotated[str | None, doc("Its name in `objects`.")] = None
    position: Annotated[Vector | None, doc("Default: the goal's.")] = None
    rpy: Annotated[Vector | None, doc("Default: the goal's.")] = None
    tolerance: Annotated[Positive | None, doc("Metres from `position`. Default: 0.02.")] = None
    size: Annotated[tuple[Positive, Positive, Positive] | None, doc("Or the edges of a box around it.")] = (
        None
    )
    angle: Annotated[Positive | None, doc("Rad from `rpy`.")] = None
    height: Annotated[Positive | None, doc("`lifted`: metres over where it began.")] = None
    params: Annotated[dict[str, Any] | None, doc("Passed to a condition of your own.")] = None
    negated: Annotated[bool, doc("It holds when the condition does not.")] = msgspec.field(
        default=False, name="not"
    )
    seconds: Annotated[NonNegative, doc("For so long, without a break.")] = 0.0
    once: Annotated[bool, doc("Having held, it holds for the rest of the episode.")] = False


class TaskCondition(SimpleCondition, frozen=True, kw_only=True):
    of: Annotated[list[SimpleCondition] | None, doc("The parts of `any` or `all`.")] = None


class Task(Section, frozen=True, kw_only=True):
    goal: Annotated[Placement | None, doc("Drawn for each episode, and sent on `topics.task_goal`.")] = None
    success: Annotated[list[TaskCondition], doc("An episode succeeds when all of these hold at once.")]
    never: Annotated[list[TaskCondition], doc("It fails when one of these holds.")] = []
    within: Annotated[Positive | None, doc("Seconds. Default: `episodes.timeout`, or the whole run.")] = None
    at_end: Annotated[bool, doc("It goes on for all of that time, and must be a success at its end.")] = False
    drop_height: Annotated[Positive, doc("An object that falls so far was dropped, m.")] = 0.03
    allowed_drops: Annotated[int, msgspec.Meta(ge=0), doc("More end an episode as a failure.")] = 0
    repeat: Annotated[bool, doc("One episode follows another until the time is up.")] = False
    min_success: Annotated[Fraction, doc("With `repeat`, the share of episodes that must succeed.")] = 0.8


def _check_ranges(given: Placement, where: str) -> None:
    limits = {
        "position": (-_FARTHEST, _FARTHEST),
        "rpy": (-7.0, 7.0),
        "mass": (1e-4, _HEAVIEST),
        "friction": (0, 100),
    }
    for key, (lowest, highest) in limits.items():
        values = getattr(given, key, ())
        for value in values if isinstance(values, tuple) else [values]:
            low, high = value if isinstance(value, list) else (value, value)
            if low > high:
                raise InputError(f"{where}.{key}` has a range that falls. Write [lowest, highest].")
            if not lowest <= low <= high <= highest:
                raise InputError(f"{where}.{key}` is outside {lowest:g} to {highest:g}. Are the units SI?")


def _with_points(given: SceneObject, path: Path, key: str) -> SceneObject:
    """With a mesh's hull in place of its file, so that workers have it, and hashes cover it."""
    where = f"{path}: `{key}"
    if sum(bool(getattr(given, shape)) for shape in _SHAPES) != 1:
        raise InputError(f"{where}` needs one shape. Give one of {', '.join(_SHAPES)}.")
    if given.points and not 4 <= len(given.points) <= MOST_CORNERS:
        raise InputError(f"{where}.points` has {len(given.points)} corners. List 4 to {MOST_CORNERS}.")
    if given.scale != 1 and not given.mesh:
        raise InputError(f"{where}.scale` is for a `mesh`. Remove it.")
    if given.mesh:
        if (mesh := read_mesh(file := beside(path, f"{key}.mesh", given.mesh))) is None:
            raise InputError(
                f"{where}.mesh` names {file}, which cannot be read. Give an STL, OBJ or DAE file."
            )
        corners = hull_of(np.unique(mesh.points, axis=0) * given.scale)[0].round(6)
        given = replace(given, mesh=None, scale=1.0, points=[(x, y, z) for x, y, z in corners.tolist()])
    if given.points and not 1e-3 <= (width := float(np.ptp(given.points, axis=0).max())) <= 10:
        raise InputError(f"{where}` is {width:g} m wide. For a mesh in millimetres, add `scale: 0.001`.")
    if given.points and np.linalg.matrix_rank(np.subtract(given.points, given.points[0]), tol=1e-6) < 3:
        raise InputError(f"{where}.points` lie in one plane. Give the object a thickness.")
    return given


def checked_objects(objects: dict[str, SceneObject], task: Task | None, path: Path) -> dict[str, SceneObject]:
    if len(objects) > MOST_OBJECTS or {TOOL, GOAL} & objects.keys():
        raise InputError(f"{path}: `objects` may have up to {MOST_OBJECTS}, and none named {TOOL} or {GOAL}.")
    for name, each in objects.items():
        _check_ranges(each, f"{path}: `objects.{name}")
    if task and task.goal:
        _check_ranges(task.goal, f"{path}: `task.goal")
    if task and not task.success:
        raise InputError(f"{path}: `task.success` is empty. List a condition.")
    return {name: _with_points(each, path, f"objects.{name}") for name, each in objects.items()}
