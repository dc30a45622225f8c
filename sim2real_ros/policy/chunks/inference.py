"""One inference at a time: in injected time, or in a thread."""

import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.policy.term_types import PolicyFault
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND


class Model(Protocol):
    text: str
    extra: float

    def run(self, inputs: Sequence[NDArray[np.float32]]) -> Array: ...

    def reset(self) -> None: ...


class Request(NamedTuple):
    # Of the observation, which the chunk's first step answers.
    stamp: int
    inputs: Sequence[NDArray[np.float32]]
    text: str
    resets: bool
    # How many resets there had been. After another, the answer is only a sign of life.
    generation: int
    # What the watch took from the observation.
    seen: Any


class Answer(NamedTuple):
    request: Request
    outcome: Array | Exception
    confidence: float = math.nan
    took: int = 0


def _answer(model: Model, request: Request) -> Answer:
    try:
        if request.resets:
            model.reset()
        model.text = request.text
        return Answer(request, model.run(request.inputs), model.extra)
    except PolicyFault as fault:
        return Answer(request, fault)


class Inference:
    """It runs at once, and its answer is held back for as long as `duration` says."""

    def __init__(self, model: Model) -> None:
        self._model, self._held = model, list[Answer]()
        self.duration: Callable[[], int] = lambda: 0
        self.is_busy = self._has_run = False

    def start(self, request: Request) -> None:
        # A plant in lockstep asks only once whether the robot can be armed.
        took, self._has_run, self.is_busy = self.duration() * self._has_run, True, True
        self._held = [_answer(self._model, request)._replace(took=took)]

    def take(self, now: int, patience: int) -> Answer | None:
        """If it comes by then. Both are in nanoseconds."""
        self.is_busy = self.is_busy and self._held[0].request.stamp + self._held[0].took > now + patience
        return self._held.pop() if self._held and not self.is_busy else None


class ThreadedInference(Inference):
    """For wall time. It takes at least `duration`."""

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
            if (left := began + self.duration() - time.monotonic_ns()) > 0:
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
