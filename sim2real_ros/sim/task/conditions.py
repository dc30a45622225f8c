"""The named conditions that a task's success is made of. Each is built anew for each episode."""

import math
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.kinematics.poses import angle_between
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.task.keys import SceneObject, SimpleCondition, Task, TaskCondition
from sim2real_ros.sim.task.state import TaskState

ENTRY_POINTS = "sim2real_ros.conditions"
Test = Callable[[TaskState], bool]
_NEAR, _OPEN, _RESTING_SPEED, _METRES_PER_RAD = 0.02, 0.9, 0.01, 0.1
_OPTIONS = ("object", "position", "rpy", "tolerance", "size", "angle", "height", "params", "of")


def place_of(keys: SimpleCondition, state: TaskState) -> Array:
    return np.array(keys.position) if keys.position or state.goal is None else state.goal[:3, 3]


def _is_at(keys: SimpleCondition, pose: Array, state: TaskState) -> bool:
    away = pose[:3, 3] - place_of(keys, state)
    if keys.size:
        return bool((2 * np.abs(away) <= keys.size).all())
    return math.hypot(*away) <= (keys.tolerance or _NEAR)


def _is_turned(keys: SimpleCondition, pose: Array, state: TaskState) -> bool:
    wanted = pose_matrix((0, 0, 0), keys.rpy) if keys.rpy else state.goal
    return keys.angle is None or (wanted is not None and angle_between(pose, wanted) <= keys.angle)


def way_left(keys: SimpleCondition, state: TaskState) -> float:
    """For a reward, in metres: from the tool to the object, and from there to where it is to go."""
    pose = state.objects[keys.object] if keys.object else state.tool
    if pose is None or keys.negated or keys.condition not in ("tool_at", "object_in", "turned_to"):
        return 0.0
    way = 0.0 if state.tool is None else float(np.linalg.norm(pose[:3, 3] - state.tool[:3, 3]))
    if keys.condition != "turned_to":
        way += float(np.linalg.norm(pose[:3, 3] - place_of(keys, state)))
    wanted = pose_matrix((0, 0, 0), keys.rpy) if keys.rpy else state.goal
    return way + (_METRES_PER_RAD * angle_between(pose, wanted) if keys.angle and wanted is not None else 0.0)


def _tool_at(keys: SimpleCondition) -> Test:
    return lambda it: it.tool is not None and _is_at(keys, it.tool, it) and _is_turned(keys, it.tool, it)


def _object_in(keys: SimpleCondition) -> Test:
    return lambda it: _is_at(keys, it.objects[str(keys.object)], it)


def _turned_to(keys: SimpleCondition) -> Test:
    return lambda it: _is_turned(keys, it.objects[str(keys.object)], it)


def _lifted(keys: SimpleCondition) -> Test:
    first: list[float] = []

    def test(it: TaskState) -> bool:
        first[:] = first or [float(it.objects[str(keys.object)][2, 3])]
        return bool(it.objects[str(keys.object)][2, 3] - first[0] >= (keys.height or 0.0))

    return test


def _at_rest(keys: SimpleCondition) -> Test:
    seen: list[tuple[float, list[float]]] = []

    def test(it: TaskState) -> bool:
        seen[:] = *seen[-1:], (it.seconds, it.objects[str(keys.object)][:3, 3].tolist())
        (then, before), (now, here) = seen[0], seen[-1]
        return math.dist(before, here) < _RESTING_SPEED * (now - then)

    return test


def _gripper_open(_: SimpleCondition) -> Test:
    return lambda it: it.opening >= _OPEN


class _Kind(NamedTuple):
    build: Callable[[SimpleCondition], Test] | None
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


BUILT_IN = {
    "tool_at": _Kind(_tool_at, (), ("position", "tolerance", "size", "rpy", "angle")),
    "object_in": _Kind(_object_in, ("object",), ("position", "tolerance", "size")),
    "lifted": _Kind(_lifted, ("object", "height")),
    "turned_to": _Kind(_turned_to, ("object", "angle"), ("rpy",)),
    "at_rest": _Kind(_at_rest, ("object",)),
    "gripper_open": _Kind(_gripper_open, ()),
    "any": _Kind(None, ("of",)),
    "all": _Kind(None, ("of",)),
}


def listed(task: Task) -> dict[str, SimpleCondition]:
    """All of them, by their keys."""
    top = {f"task.{key}[{i}]": e for key in ("success", "never") for i, e in enumerate(getattr(task, key))}
    return top | {f"{key}.of[{i}]": e for key, each in top.items() for i, e in enumerate(each.of or ())}


def installed(task: Task | None) -> dict[str, str]:
    """The modules of the user's own conditions that it names."""
    names = {each.condition for each in listed(task).values()} - BUILT_IN.keys() if task else set()
    return {e.name: e.module for e in (entry_points(group=ENTRY_POINTS) if names else ()) if e.name in names}


def _check(keys: SimpleCondition, task: Task, robot: Robot, where: str) -> None:
    name = keys.condition
    if name not in BUILT_IN and name not in installed(task):
        known = [*BUILT_IN, *entry_points(group=ENTRY_POINTS).names]
        raise InputError(f"{where}: `{name}` is no known condition. {suggest(name, known)}")
    _, required, optional = BUILT_IN.get(name) or _Kind(None, (), ("params",))
    for option in _OPTIONS:
        given = getattr(keys, option, None)
        if option in required and not given:
            raise InputError(f"{where}: `{name}` needs `{option}`. Add it.")
        if given is not None and option not in required + optional:
            raise InputError(f"{where}: `{name}` takes no `{option}`. Remove it.")
    if (keys.size and keys.tolerance) or (keys.rpy and not keys.angle):
        raise InputError(f"{where} has `size` with `tolerance`, or `rpy` with no `angle`. Give one, or both.")
    if not task.goal and (("position" in optional and not keys.position) or (keys.angle and not keys.rpy)):
        raise InputError(f"{where} is about the goal, and there is none. Add `task.goal`.")
    if (name == "tool_at" and not robot.settings.arm) or (name == "gripper_open" and not robot.gripper):
        key = "arm" if name == "tool_at" else "arm.gripper"
        raise InputError(f"{where} needs {robot.where(key)}. Add it.")


def check_conditions(task: Task, objects: dict[str, SceneObject], robot: Robot, scenario: str) -> None:
    if (episodes := robot.settings.episodes) and (task.within or 0.0) > episodes.timeout:
        problem = f"The scenario `{scenario}`: `task.within` is over {robot.where('episodes.timeout')}"
        raise InputError(f"{problem}, which ends an episode first. Lower the one, or raise the other.")
    for key, keys in listed(task).items():
        _check(keys, task, robot, where := f"The scenario `{scenario}`: `{key}`")
        if keys.object and keys.object not in objects:
            raise InputError(
                f"{where} names `{keys.object}`, which `objects` lacks. {suggest(keys.object, objects)}"
            )


class Condition:
    """With its `not`, `seconds` and `once`, in that order. Call it on every tick."""

    def __init__(self, keys: SimpleCondition) -> None:
        self._keys, self._since, self._has_held = keys, math.inf, False
        self._parts = list(map(Condition, keys.of or ())) if isinstance(keys, TaskCondition) else []
        kind = BUILT_IN.get(keys.condition)
        self._test = self._own() if kind is None else kind.build(keys) if kind.build else self._of_parts

    def _of_parts(self, state: TaskState) -> bool:
        return (any if self._keys.condition == "any" else all)([part(state) for part in self._parts])

    def _own(self) -> Test:
        name = self._keys.condition

        def guarded(call: Callable[[], object]) -> object:
            try:
                return call()
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"The condition `{name}` failed: {error!r}. Fix its code.") from error

        entry = next(iter(entry_points(group=ENTRY_POINTS, name=name)))
        test = guarded(lambda: entry.load()(dict(self._keys.params or {})))
        return lambda state: bool(guarded(lambda: bool(test(state))))  # type: ignore[operator]

    def __call__(self, state: TaskState) -> bool:
        holds = self._test(state) != self._keys.negated
        self._since = min(self._since, state.seconds) if holds else math.inf
        holds = state.seconds - self._since >= self._keys.seconds - 1e-9
        self._has_held = holds or (self._has_held and self._keys.once)
        return self._has_held

    def describe(self) -> str:
        keys = self._keys
        return "not " * keys.negated + keys.condition + (f" ({keys.object})" if keys.object else "")
