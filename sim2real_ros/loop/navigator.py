"""Nav2's present goal, as one who did not send it can know it.

An action's request is private. Its status is public, and the plan that is made for it ends at the goal.
"""

import math

from sim2real_ros.robot.samples import GoalsSample, GoalStatus, PosesSample
from sim2real_ros.robot.settings import Navigation
from sim2real_ros.robot.signals import GOAL_STATUS

# As in action_msgs/GoalStatus.
ACCEPTED, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = range(1, 7)
_ENDINGS = {CANCELING: "was cancelled", CANCELED: "was cancelled", SUCCEEDED: "was reached"}
# In metres. A planner may end a little away from a goal that is blocked.
_SAME_GOAL = 1.0


def _live(sample: GoalsSample) -> list[GoalStatus]:
    return [goal for goal in sample.goals if goal.status in (ACCEPTED, EXECUTING)]


def _end_alike(first: PosesSample | None, second: PosesSample) -> bool:
    if first is None or first.frame != second.frame:
        return False
    return math.dist(first.poses[-1, :2], second.poses[-1, :2]) < _SAME_GOAL


class Navigator:
    def __init__(self, settings: Navigation) -> None:
        self._settings = settings
        self._goal: GoalStatus | None = None
        self._ending = f"no goal has come by {settings.action}"
        self._following = settings.controller is None
        # The newest plan that was heard, and the newest that is believed to be for the goal.
        self._heard: PosesSample | None = None
        self._believed: PosesSample | None = None
        self._arrived = False

    def hear_status(self, key: str, sample: GoalsSample) -> None:
        if key != GOAL_STATUS:
            self._following = bool(_live(sample))
            return
        before, self._goal = self._goal, max(_live(sample), default=None)
        if self._goal is None and (sample.goals or before):
            status = max(sample.goals).status if sample.goals else ABORTED
            self._ending = f"the goal {_ENDINGS.get(status, 'was given up')}"
        if (self._goal and self._goal.id) != (before and before.id):
            # A plan may overtake the status of its goal. Only its stamp can show that.
            heard, self._heard, self._believed, self._arrived = self._heard, None, None, False
            if heard and heard.stamp:
                self.hear_plan(heard)

    def hear_plan(self, plan: PosesSample) -> None:
        if not len(plan.poses) or (self._goal and 0 < plan.stamp < self._goal.stamp):
            return
        # The planner publishes what it plans for anyone. So a goal has moved only if two plans say so.
        if self._believed is None or _end_alike(self._believed, plan) or _end_alike(self._heard, plan):
            self._believed = plan
        self._heard = plan

    @property
    def plan(self) -> PosesSample | None:
        return None if self.why_idle else self._believed

    @property
    def why_idle(self) -> str:
        """Empty while a plan is being followed."""
        if self._goal is None:
            return self._ending
        if self._believed is None:
            return "the goal has no plan yet"
        if self._believed is not self._heard:
            return "the newest plan ends somewhere else than the one before"
        return "" if self._following else f"{self._settings.controller} is not running, as in a recovery"

    def arriving(self, distance: float) -> bool:
        """Once it has, the robot may turn and shuffle at the goal without another handover."""
        self._arrived = distance < self._settings.arrival * (2 if self._arrived else 1)
        return self._arrived
