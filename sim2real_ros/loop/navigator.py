"""Nav2's present goal, as one who did not send it can know it.

An action's request is private, but its status is public. The planner publishes what it plans for anyone. The
plan for the goal is the one after which the controller is given a goal of its own, and it ends at the goal.
"""

import math
from collections import deque

from sim2real_ros.robot.samples import GoalsSample, GoalStatus, PosesSample
from sim2real_ros.robot.settings import Navigation
from sim2real_ros.robot.signals import GOAL_STATUS
from sim2real_ros.robot.time import nanoseconds

# As in action_msgs/GoalStatus.
ACCEPTED, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = range(1, 7)
_ENDINGS = {CANCELING: "was cancelled", CANCELED: "was cancelled", SUCCEEDED: "was reached"}


def _newest_live(sample: GoalsSample) -> GoalStatus | None:
    return max((goal for goal in sample.goals if goal.status in (ACCEPTED, EXECUTING)), default=None)


class Navigator:
    """`now` is steady time."""

    def __init__(self, settings: Navigation) -> None:
        self._settings = settings
        self._goal: GoalStatus | None = None
        self._control: GoalStatus | None = None
        self._ending = f"no goal has come by {settings.action}"
        self._plans: deque[PosesSample] = deque(maxlen=8)
        self._plan: PosesSample | None = None
        self._alive_until = -math.inf
        self._arrived = self._lapsed = False

    def hear_status(self, key: str, sample: GoalsSample, now: int) -> None:
        if key != GOAL_STATUS:
            self.hear_of_life(now)
            self._control, self._lapsed = _newest_live(sample), False
        else:
            before, self._goal = self._goal, _newest_live(sample)
            if self._goal is None and (sample.goals or before):
                status = max(sample.goals).status if sample.goals else ABORTED
                self._ending = f"the goal {_ENDINGS.get(status, 'was given up')}"
            if (self._goal and self._goal.id) != (before and before.id):
                self._plan, self._arrived = None, False
        self._choose_plan()

    def hear_plan(self, plan: PosesSample, now: int) -> None:
        if not len(plan.poses):
            return
        if self._settings.controller is None:
            self.hear_of_life(now)
            self._lapsed = False
        # With no stamp, all that is known is that it came after these.
        latest = max((each.stamp for each in (self._goal, self._control) if each), default=0)
        self._plans.append(plan._replace(stamp=plan.stamp or latest + 1))
        self._choose_plan()

    def hear_of_life(self, now: int) -> None:
        """A status is sent only when it changes, so a stack that has died says "executing" for good."""
        self._check_life(now)
        self._alive_until = now + nanoseconds(self._settings.timeout)

    def _check_life(self, now: int) -> None:
        # What moves the robot after a restart has nothing to do with this goal.
        self._lapsed |= now > self._alive_until > -math.inf

    def _choose_plan(self) -> None:
        """By stamps, as these three topics may overtake each other."""
        if self._goal is None or (self._settings.controller and self._control is None):
            return
        given = self._control.stamp if self._control else math.inf
        self._plan = next(
            (e for e in reversed(self._plans) if self._goal.stamp <= e.stamp <= given), self._plan
        )

    def plan(self, now: int) -> tuple[PosesSample | None, str]:
        """The plan that is being followed, or else why none is."""
        self._check_life(now)
        settings = self._settings
        if self._goal is None:
            return None, self._ending
        if self._plan is None:
            return None, "the goal has no plan yet"
        if settings.controller and self._control is None:
            return None, f"{settings.controller} is not running, as in a recovery"
        if self._lapsed:
            return (
                None,
                f"Nav2 has neither planned nor commanded on `topics.incumbent` for {settings.timeout:g} s",
            )
        return self._plan, ""

    def arriving(self, distance: float) -> bool:
        """Once it has, the robot may turn and shuffle at the goal without another handover."""
        self._arrived = distance < self._settings.arrival * (2 if self._arrived else 1)
        return self._arrived
