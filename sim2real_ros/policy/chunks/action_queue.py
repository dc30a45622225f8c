"""The steps that are still to come, each for its own time, and when to ask for more."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from sim2real_ros.policy.chunks.inference import Answer, Inference, Inputs, Model, Request
from sim2real_ros.policy.settings import Chunk
from sim2real_ros.policy.term_types import Holding, PolicyFault, Undecided, Unobservable
from sim2real_ros.policy.vision.watch import Seen, Watcher
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

# For so long a fault is repeated, in case a proposal is lost, and the server is left alone.
_FAULT_LASTS = SECOND // 2
# The next chunk is asked for when so many times the slowest recent inference is left.
_RESERVE, _RECENT = 2.0, 50
# The robot is held still for so long, or for as long as that reserve.
LONGEST_HOLD = SECOND


class RanDry(Undecided):
    pass


class ActionQueue:
    def __init__(self, model: Model, keys: Chunk | None, width: int, period: int, deadline: int) -> None:
        self._width, self._period, self._keys = width, period, keys or Chunk(length=1)
        self._execute = self._keys.execute or self._keys.length
        # A tick waits no longer for an answer.
        self._patience = min(deadline, period) * 3 // 4
        self.inference = Inference(model)
        self.watcher: Watcher | None = None
        # The stamp of the tick. With none, each tick is one period after the last.
        self.stamp: int | None = None
        self.confidence, self.text, self.is_due = math.nan, "", False
        self._rows = np.zeros((0, width))
        # As counts of ticks: this one, that of the first row, and that of the last request.
        self._tick = self._origin = self._asked_at = 0
        # The stamps of this tick, and of the last request.
        self._now = self._asked_stamp = 0
        self._generation, self._resets = 0, True
        self.start_over()
        # Told how long each inference took.
        self.on_answer: Callable[[int], None] = lambda _: None

    def start_over(self) -> None:
        """For a new run, which nothing of an earlier one may change."""
        self._durations = deque[int](maxlen=_RECENT)
        self._answered_at: int | None = None
        self._fault: tuple[PolicyFault, int] | None = None
        self._unusable: Unobservable | None = None
        # Someone else moves the robot.
        self.stands_by = False
        if self.watcher:
            self.watcher.start_over()
        self.reset()

    def reset(self) -> None:
        """Discards the queue, and the answer that is on its way."""
        self._rows, self._generation, self._resets = self._rows[:0], self._generation + 1, True
        self.confidence = math.nan
        if self.watcher:
            self.watcher.reset()

    def _steps_since(self, tick: int) -> int:
        return self._tick - tick

    def _count_ticks(self, now: int) -> None:
        """One comes in each slot of the clock, however unevenly (ticker.py). Lost ones count too."""
        slots = now // self._period - self._now // self._period
        periods = round((now - self._now) / self._period)
        # With a sensor that is a little too slow, the fractions add up to a lost tick.
        least = self._asked_at + (now - self._asked_stamp) // self._period
        self._tick, self._now = max(self._tick + max(min(abs(slots), abs(periods)), 1), least), now

    def _ahead(self) -> Array:
        return self._rows[self._steps_since(self._origin) : self._execute if self._keys.wait else None]

    def begin_tick(self) -> None:
        """Takes in what has come, and sets `is_due` if this tick's observation is needed."""
        self._count_ticks(self._now + self._period if self.stamp is None else self.stamp)
        self._take(0)
        left, slowest = len(self._ahead()), max(self._durations, default=0)
        runs_low = slowest > self._patience and left <= _RESERVE * slowest / self._period + 1
        is_time = (
            not left or self._steps_since(self._origin) >= self._execute or (runs_low and not self._keys.wait)
        )
        is_resting = self._fault is not None and abs(self._now - self._fault[1]) < _FAULT_LASTS
        self.is_due = is_time and not (self.inference.is_busy or is_resting)

    def _take(self, patience: int) -> None:
        if (answer := self.inference.take(self._now, patience)) is None:
            return
        if isinstance(answer.outcome, PolicyFault):
            self.reset()
            self._fault, self._answered_at = (answer.outcome, self._now), None
        elif isinstance(answer.outcome, Unobservable):
            self._unusable, self._resets = answer.outcome, self._resets or answer.request.resets
        elif isinstance(answer.outcome, Exception):
            raise answer.outcome
        else:
            self._fault, self._answered_at, self._unusable = None, self._now, None
            self._durations.append(answer.took)
            self.on_answer(answer.took)
            if answer.request.generation == self._generation:
                self._join(answer, answer.outcome.reshape(-1, self._width))

    def _join(self, answer: Answer, rows: Array) -> None:
        # While the robot held still, no step has passed.
        was_still = self._keys.wait or not (len(self._rows) or self.stands_by)
        origin = self._tick if was_still else self._asked_at
        late, old = self._steps_since(origin), self._ahead()
        if self.watcher:
            self.watcher.add(answer.seen, origin * self._period, rows)
        if (blend := late if self._keys.blend is None else self._keys.blend) and not self._keys.wait:
            count = max(min(blend, len(old), len(rows) - late), 0)
            shares, new = np.arange(1, count + 1)[:, None] / (count + 1), rows[late : late + count]
            rows = np.vstack([rows[:late], old[:count] + shares * (new - old[:count]), rows[late + count :]])
        self._rows, self._origin, self.confidence = rows, origin, answer.confidence

    def _observation(self, inputs: Inputs) -> tuple[Inputs, Seen | None]:
        return inputs, self.watcher.look() if self.watcher else None

    def step(self, inputs: Inputs, later: Callable[[], Inputs] | None = None) -> Array:
        """This tick's action, or `Unobservable`. In place of `inputs`, `later` makes them in the thread."""
        if self.is_due:
            taken = (inputs, None) if later else self._observation(inputs)
            observe = (lambda: self._observation(later())) if later else (lambda: taken)
            self.inference.start(Request(self._now, observe, self.text, self._resets, self._generation))
            self._resets = self.is_due = False
            self._asked_at, self._asked_stamp = self._tick, self._now
            # Waiting is for one that is quick enough, or that has not been timed.
            if min(self._durations, default=0) <= self._patience:
                self._take(self._patience)
        if self._fault:
            raise self._fault[0].with_traceback(None)
        if len(ahead := self._ahead()):
            action: Array = ahead[0]
            return action
        if self._unusable:
            raise self._unusable.with_traceback(None)
        if self._answered_at is None:
            raise Undecided("its first answer has not come")
        # Not in ticks: before it drives, a policy is called at the stage's rate.
        waited = abs(self._now - self._asked_stamp)
        may_hold = self._keys.wait or not len(self._rows)
        if may_hold and waited <= max(LONGEST_HOLD, _RESERVE * max(self._durations)):
            raise Holding("it waits for a chunk")
        silence = abs(self._now - self._answered_at) / SECOND
        raise RanDry(f"its queue of actions ran dry, {silence:.2f} s after the last answer")
