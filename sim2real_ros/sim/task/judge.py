"""Decides one episode of a task."""

import math
from collections import defaultdict, deque

from msgspec.structs import replace

from sim2real_ros.metrics.episodes import EpisodeMeter
from sim2real_ros.metrics.records.episodes import TaskEpisode
from sim2real_ros.robot.signals import FAILURE, SUCCESS
from sim2real_ros.sim.task.conditions import Condition, place_of
from sim2real_ros.sim.task.keys import Task
from sim2real_ros.sim.task.state import TaskState

# What sinks more slowly than its `drop_height` in so many seconds is not falling.
_FALL = 0.5


class Judge:
    def __init__(self, task: Task, within: float, period: float, role: str) -> None:
        self._task, self._within, self._period = task, within, period
        self._success, self._never = list(map(Condition, task.success)), list(map(Condition, task.never))
        self._reach = next((e for e in task.success if e.condition == "tool_at" and not e.negated), None)
        self.meter, self._drops = EpisodeMeter(role), 0
        self._before: TaskState | None = None
        # By object, its height in the last moments, leaving out how far the tool has lowered it.
        self._heights: dict[str, deque[float]] = defaultdict(lambda: deque([0.0], round(_FALL / period) + 2))
        self._met_at: float | None = None

    def _dropped(self, state: TaskState) -> str | None:
        before, self._before, dropped = self._before or state, state, None
        lowered = 0.0 if state.tool is None or before.tool is None else before.tool[2, 3] - state.tool[2, 3]
        for name, pose in state.objects.items():
            rise, heights = float(pose[2, 3] - before.objects[name][2, 3]), self._heights[name]
            heights.append(heights[-1] + (rise if rise > 0 else min(rise + max(lowered, 0.0), 0.0)))
            if max(heights) - heights[-1] > self._task.drop_height:
                del self._heights[name]
                self._drops, dropped = self._drops + 1, name
        return dropped

    def add(self, state: TaskState, is_last: bool) -> TaskEpisode | None:
        """The episode, once it is decided. The run may have come to its last tick."""
        tool, goal = state.tool, place_of(self._reach, state).tolist() if self._reach else None
        self.meter.add(self._period, None if tool is None else tool[:3, 3], goal, state.force)
        unmet = [each.describe() for each in self._success if not each(state)]
        broken = [each.describe() for each in self._never if each(state)]
        self._met_at = None if unmet else self._met_at or self.meter.seconds
        if (dropped := self._dropped(state)) and self._drops > self._task.allowed_drops:
            return self.ended(FAILURE, f"`{dropped}` was dropped")
        if broken:
            return self.ended(FAILURE, f"`task.never` has {broken[0]}, which came to hold")
        is_up = is_last or self.meter.seconds >= self._within - 1e-9
        if not unmet and (is_up or not self._task.at_end):
            return replace(self.ended(SUCCESS, ""), seconds=round(self._met_at or 0.0, 6))
        away = (
            f", with the tool {math.dist(tool[:3, 3].tolist(), goal):.3f} m away"
            if goal and tool is not None
            else ""
        )
        return self.ended(FAILURE, f"the time was up before {unmet[0]} held{away}") if is_up else None

    def ended(self, outcome: str, why: str) -> TaskEpisode:
        return replace(self.meter.record(outcome, why), drops=self._drops)
