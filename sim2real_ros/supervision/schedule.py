"""Whose turn it is, in randomized blocks."""

import random
from typing import Any

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.settings import Canary, CanaryStep
from sim2real_ros.robot.time import nanoseconds


def steps_of(canary: Canary) -> list[CanaryStep]:
    return canary.steps or [CanaryStep(share=share, seconds=2 * canary.block) for share in (0.25, 0.5, 1.0)]


def planned_seconds(canary: Canary) -> float:
    """With no step held for want of evidence."""
    return canary.warmup + canary.block / 2 + sum(step.seconds for step in steps_of(canary))


class Schedule:
    """A block starts with two equal slots, which a coin deals out. The larger share has the rest."""

    def __init__(self, canary: Canary, seed: int) -> None:
        self._steps = steps_of(canary)
        self._block, self._settle = nanoseconds(canary.block), nanoseconds(canary.settle)
        self._random = random.Random(seed)
        self._step = self._in_step = 0
        # Begun at a random moment, so that the first switch does not always meet the same phase of a gait.
        self._in_block = -nanoseconds(canary.warmup + self._random.uniform(0, canary.block / 2))
        self.holding = self.completed = False
        self._toss()

    def _toss(self) -> None:
        share = self._steps[self._step].share
        self._slot = round(min(share, 1 - share) * self._block)
        self._order = (
            *self._random.sample((CANDIDATE, INCUMBENT), 2),
            CANDIDATE if share > 0.5 else INCUMBENT,
        )

    def turn(self) -> str:
        if self._in_block < 0:
            return INCUMBENT
        return self._order[min(self._in_block // self._slot, 2) if self._slot else 2]

    def scored(self) -> bool:
        """The start of a slot is left out: it shows the policy before, and the switch."""
        return 0 <= self._in_block < 2 * self._slot and self._in_block % self._slot >= min(
            self._settle, self._slot // 2
        )

    def advance(self, elapsed: int) -> bool:
        """Whether a block has ended."""
        self._in_block += elapsed
        return self._in_block >= self._block

    def next_block(self, proven: bool) -> None:
        self._in_step += self._in_block
        due = self._in_step >= nanoseconds(self._steps[self._step].seconds)
        # A step in which one policy has all the time gives no evidence, so it cannot wait for any.
        self.holding = due and not proven and self._slot > 0
        if due and not self.holding:
            if self._step + 1 < len(self._steps):
                self._step, self._in_step = self._step + 1, 0
            else:
                self.completed = True
        self._in_block = 0
        self._toss()

    def record(self) -> dict[str, Any]:
        return {
            "step": self._step + 1,
            "steps": len(self._steps),
            "share": self._steps[self._step].share,
            "holding": self.holding,
            "completed": self.completed,
        }
