"""One inference at a time: in injected time, or in a thread."""

import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.policy.term_types import PolicyFault, Unobservable
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

Inputs = Sequence[NDArray[np.float32]]


class Model(Protocol):
    text: str
    extra: float

    def run(self, inputs: Inputs) -> Array: ...

    def reset(self) -> None: ...


class Request(NamedTuple):
    # Of the observation, which the chunk's first step answers.
    stamp: int
    # Gives the inputs, and what the watch took from them.
    observe: Callable[[], tuple[Inputs, Any]]
    text: str
    resets: bool
    # How many resets there had been. After another, the answer is only a sign of life.
    generation: int


class Answer(NamedTuple):
    request: Request
    outcome: Array | Exception
    confidence: float = math.nan
    took: int = 0
    seen: Any = None


def _answer(model: Model, request: Request) -> Answer:
    try:
        inputs, seen = request.observe()
        if request.resets:
            model.reset()
        model.text = request.text
        return Answer(request, model.run(inputs), model.extra, seen=seen)
    except Unobservable as fault:
        return Answer(request, fault)


class Inference:
    """It runs at once, and its answer is held back for as long as `duration` says."""

    is_threaded = False

    def __init__(self, model: Model) -> None:
        self._model, self._held = model, list[Answer]()
        self.duration: Callable[[], int] = lambda: 0
        self.is_busy = self._has_run = False
        # A server's time-out, which holds for `duration` too, and the fault after it.
        self.too_slow: tuple[int, PolicyFault] | None = None

    def _delayed(self, answer: Answer, took: int) -> Answer:
        if self.too_slow and took > self.too_slow[0]:
            return Answer(answer.request, self.too_slow[1], took=self.too_slow[0])
        return answer._replace(took=took)

    def start(self, request: Request) -> None:
        # A plant in lockstep asks only once whether the robot can be armed.
        took, self._has_run, self.is_busy = self.duration() * self._has_run, True, True
        self._held = [self._delayed(_answer(self._model, request), took)]

    def take(self, now: int, patience: int) -> Answer | None:
        """If it comes by then. Both are in nanoseconds."""
        self.is_busy = self.is_busy and self._held[0].request.stamp + self._held[0].took > now + patience
        return self._held.pop() if self._held and not self.is_busy else None


class ThreadedInference(Inference):
    """For wall time. It takes at least `duration`."""

    is_threaded = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._requests, self._answers = queue.SimpleQueue[Request](), queue.SimpleQueue[Answer]()
        threading.Thread(target=self._work, name="inference", daemon=True).start()

    def _work(self) -> None:
        while True:
            request, began = self._requests.get(), time.monotonic_ns()
            try:
                answer = _answer(self._model, request)
            except Exception as error:
                answer = Answer(request, error)
            answer = self._delayed(answer, self.duration())
            if (left := began + answer.took - time.monotonic_ns()) > 0:
                time.sleep(left / SECOND)
            self._answers.put(answer._replace(took=time.monotonic_ns() - began))

    def start(self, request: Request) -> None:
        self.is_busy = True
        self._requests.put(request)

    def take(self, now: int, patience: int) -> Answer | None:
        try:
            answer = self._answers.get(self.is_busy and patience > 0, patience / SECOND)
        except queue.Empty:
            return None
        self.is_busy = False
        return answer
