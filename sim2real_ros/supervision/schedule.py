"""When it is the candidate's turn."""

from typing import Any

from sim2real_ros.robot.settings import Canary, CanaryStep
from sim2real_ros.robot.time import nanoseconds


def steps_of(canary: Canary) -> list[CanaryStep]:
    return canary.steps or [CanaryStep(share=share, seconds=2 * canary.block) for share in (0.25, 0.5, 1.0)]


def planned_seconds(canary: Canary) -> float:
    return canary.warmup + sum(step.seconds for step in steps_of(canary))


class Schedule:
    """The candidate drives the end of each block, for a share that grows step by step."""

    def __init__(self, canary: Canary) -> None:
        self._steps = steps_of(canary)
        self._block = nanoseconds(canary.block)
        self._step = 0
        self._elapsed = -nanoseconds(canary.warmup)
        self.completed = False

    def candidates_turn(self) -> bool:
        share = self._steps[self._step].share
        return self._elapsed >= 0 and self._elapsed % self._block >= round((1 - share) * self._block)

    def advance(self, elapsed: int) -> None:
        self._elapsed += elapsed
        if self._elapsed >= nanoseconds(self._steps[self._step].seconds):
            if self._step + 1 < len(self._steps):
                self._step, self._elapsed = self._step + 1, 0
            else:
                self.completed = True

    def record(self) -> dict[str, Any]:
        share = self._steps[self._step].share
        return {
            "step": self._step + 1,
            "steps": len(self._steps),
            "share": share,
            "completed": self.completed,
        }
