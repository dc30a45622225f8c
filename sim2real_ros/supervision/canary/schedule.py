"""Whose turn it is, in randomized blocks."""

import random

from sim2real_ros.metrics.records.supervisor import CanaryStatus
from sim2real_ros.metrics.windows import WINDOW
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.settings import CanaryStep, RobotFile
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.supervision.canary.comparison import compared_on
from sim2real_ros.supervision.canary.grades import graded_seconds

# Seconds. A walker has its own gait back by then.
_SETTLE = 0.9
_PLAIN_BLOCK, _ONE_BLOCK = 2.0, 1e-3
# Seconds that are allowed for between two episodes.
_CHANGEOVER = 5.0


def _settle(settings: RobotFile) -> float:
    return _SETTLE if settings.canary.settle is None else settings.canary.settle


def _episodes_in_a_block(share: float) -> int:
    return round(1 / min(share, 1 - share)) if 0 < share < 1 else 2


def block_seconds(settings: RobotFile, share: float) -> float:
    """By default a slot is as long as the switch takes to die down, and one window more."""
    if settings.episodes:
        return _episodes_in_a_block(share) * (settings.episodes.timeout + _CHANGEOVER)
    if settings.canary.block or not (compared_on(settings) and 0 < share < 1):
        return settings.canary.block or _PLAIN_BLOCK
    return (settings.handover.blend + _settle(settings) + WINDOW / SECOND) / min(share, 1 - share)


def steps_of(settings: RobotFile) -> list[CanaryStep]:
    if settings.episodes:
        return settings.canary.steps or [CanaryStep(share=each, seconds=_ONE_BLOCK) for each in (0.5, 1.0)]
    usual = (CanaryStep(share=e, seconds=2 * block_seconds(settings, e)) for e in (0.25, 0.5, 1.0))
    return settings.canary.steps or list(usual)


def planned_seconds(settings: RobotFile, held_blocks: int = 0) -> float:
    """With so many blocks more, for want of evidence."""
    steps = steps_of(settings)
    blocks = [block_seconds(settings, step.share) for step in steps]
    start = settings.canary.warmup + block_seconds(settings, 1) / 2 + graded_seconds(settings)
    return start + sum(step.seconds for step in steps) + held_blocks * max(blocks)


class Schedule:
    """A block starts with two equal slots, which a coin deals out. The larger share has the rest."""

    def __init__(self, settings: RobotFile, seed: int) -> None:
        self._settings, self._steps = settings, steps_of(settings)
        self._random = random.Random(seed)
        self._step = self._in_step = self._since_switch = 0
        # Begun at a random moment, so that the first switch does not always meet the same phase of a gait.
        delay = self._random.uniform(0, block_seconds(settings, 1) / 2)
        self._in_block = -nanoseconds(settings.canary.warmup + delay)
        self._warm_at = -nanoseconds(delay)
        self.holding = self.completed = False
        self._toss()

    def _toss(self) -> None:
        share, blend = self._steps[self._step].share, nanoseconds(self._settings.handover.blend)
        self._block = nanoseconds(block_seconds(self._settings, share))
        self._slot = round(min(share, 1 - share) * self._block)
        # In a slot that the user has made short, half of what follows the blend is still scored.
        room = max((self._slot or self._block) - blend, 0)
        self._transient = blend + min(nanoseconds(_settle(self._settings)), max(room // 2, room - WINDOW))
        rest = CANDIDATE if share > 0.5 else INCUMBENT
        self._order = (*self._random.sample((CANDIDATE, INCUMBENT), 2), rest)

    @property
    def warmed_up(self) -> bool:
        return self._in_block >= self._warm_at

    @property
    def begun(self) -> bool:
        return self._in_block >= 0

    def restart_step(self) -> None:
        self._in_block, self._in_step = min(self._in_block, 0), 0

    def turn(self) -> str:
        if self._in_block < 0:
            return INCUMBENT
        return self._order[min(self._in_block // self._slot, 2) if self._slot else 2]

    def settled(self) -> bool:
        """Whether the last switch has died down, so that the robot shows the policy that drives."""
        return self._since_switch >= self._transient

    def scored(self) -> bool:
        """The start of a slot is left out also where no switch came before it, so that the two are alike."""
        in_a_slot = 0 <= self._in_block < 2 * self._slot
        return in_a_slot and self._in_block % self._slot >= self._transient and self.settled()

    def switch(self) -> None:
        self._since_switch = 0

    def advance(self, elapsed: int) -> bool:
        """Whether a block has ended."""
        self._in_block += elapsed
        self._since_switch += elapsed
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

    def record(self) -> CanaryStatus:
        share = self._steps[self._step].share
        return CanaryStatus(self._step + 1, len(self._steps), share, self.holding, self.completed)


class EpisodeSchedule(Schedule):
    """A block starts with one episode for each, in the order of a coin. The larger share has the rest."""

    def __init__(self, settings: RobotFile, seed: int) -> None:
        super().__init__(settings, seed)
        self._in_block = self._warm_at = 0

    def _toss(self) -> None:
        super()._toss()
        self._count, self._done = _episodes_in_a_block(self._steps[self._step].share), 0

    def turn(self) -> str:
        return self._order[self._done if self.scored() else 2]

    def scored(self) -> bool:
        return self._slot > 0 and self._done < 2

    def advance(self, elapsed: int) -> bool:
        """By one episode, which took so long."""
        self._in_block, self._done = self._in_block + elapsed, self._done + 1
        return self._done >= self._count
