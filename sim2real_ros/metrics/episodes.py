"""The figures of one episode of a task, and of several."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from sim2real_ros.files.schema import Vector
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.signals import ABORT, SUCCESS


class EpisodeMeter:
    def __init__(self, role: str) -> None:
        self.role, self.seconds = role, 0.0
        self._places: deque[Array] = deque(maxlen=4)
        self._error: float | None = None
        self._force: float | None = None
        self._jerk: float | None = None

    def add(self, seconds: float, tool: Array | None, goal: Sequence[float] | None, force: Vector) -> None:
        """`seconds` have passed since the last call. `tool` and `goal` are points."""
        self.seconds += seconds
        if math.isfinite(size := math.hypot(*force)):
            self._force = max(self._force or 0.0, size)
        if tool is None:
            return
        self._error = None if goal is None else math.dist(tool.tolist(), goal)
        self._places.append(tool)
        if len(self._places) == 4 and seconds:
            first, second, third, last = self._places
            jerk = float(np.linalg.norm(last - 3 * third + 3 * second - first)) / seconds**3
            self._jerk = max(self._jerk or 0.0, jerk)

    def record(self, outcome: str, why: str = "") -> TaskEpisode:
        return TaskEpisode(
            role=self.role,
            outcome=outcome,
            why=why,
            seconds=round(self.seconds, 6),
            tool_error=self._error,
            peak_force=self._force,
            peak_jerk=self._jerk,
        )


def counted(episodes: Sequence[TaskEpisode]) -> list[TaskEpisode]:
    return [each for each in episodes if each.outcome != ABORT]


def success_rate(episodes: Sequence[TaskEpisode]) -> float | None:
    return statistics.fmean(e.outcome == SUCCESS for e in counted(episodes)) if counted(episodes) else None


# How each figure of several episodes, or of several runs, is made of theirs.
POOLED: dict[str, Callable[[list[float]], float]] = {
    "cycle_time": statistics.median,
    "tool_error": statistics.median,
    "drops": sum,
    "peak_force": max,
    "peak_jerk": max,
}


def figures_of(episodes: Sequence[TaskEpisode]) -> dict[str, float | None]:
    figures: dict[str, float | None] = {"task_episodes": len(episodes := counted(episodes))}
    for name, pooled in POOLED.items():
        if name == "cycle_time":
            values = [each.seconds for each in episodes if each.outcome == SUCCESS]
        else:
            values = [value for each in episodes if (value := getattr(each, name)) is not None]
        figures[name] = pooled(values) if values else None
    return figures
