"""Several episodes side by side in one process, with one inference for all of them.

Each episode is a greenlet that runs the usual runner and supervisor, and waits where it needs its model.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from greenlet import getcurrent, greenlet
from numpy.typing import NDArray

from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.onnx_model import OnnxModel, session_of
from sim2real_ros.policy.settings import Runtime, parts_of
from sim2real_ros.policy.terms import BUILT_IN

Result = TypeVar("Result")
Feed = Mapping[str, NDArray[Any]]
Outputs = list[NDArray[Any]]
BATCH_SIZE = 8
# Episodes side by side push each other out of the processor's cache. Only a larger model repays that.
_LEAST_BYTES = 8 * 2**20
# Of the random inputs on which a batch must give the bits of single rows.
_PROBE_SCALES = (0.03, 0.3, 1.0, 3.0, 30.0)
# Operators such as Elu work on up to 16 values at once, and round those that are left over otherwise.
_VECTOR = 16
# These round a value alike wherever it stands.
_ANY_WIDTH = {"Gemm", "MatMul", "Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "Clip", "Cast"}
_ANY_WIDTH |= {"Relu", "LeakyRelu", "Tanh", "Sigmoid", "Identity", "Concat", "Split", "Slice", "Gather"}
_ANY_WIDTH |= {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand"}


class _Lane(greenlet):
    pass


class BatchedSession:
    """Answers like an onnxruntime session. Within `side_by_side` it first waits for the other episodes."""

    def __init__(self, file: OnnxFile, single: Any, runtime: Runtime) -> None:
        self._file, self._single, self._runtime = file, single, runtime
        self._wide: Any = None
        self._is_apart: bool | None = None
        self._is_exact: dict[int, bool] = {1: False}
        self.batched_rows = 0

    def run(self, wanted: Sequence[str] | None, feed: Feed) -> Outputs:
        lane = getcurrent()
        if isinstance(lane, _Lane) and lane.parent:
            return lane.parent.switch(_Question(self, wanted, feed))
        return self._single.run(wanted, feed)

    def _together(self, wanted: Sequence[str] | None, feeds: Sequence[Feed]) -> list[Outputs]:
        stacked = {name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]}
        outputs = self._wide.run(wanted, stacked)
        return [[each[row : row + 1] for each in outputs] for row in range(len(feeds))]

    def _keeps_rows_apart(self, like: Feed) -> bool:
        """Read from the graph, because a trial misses what shows only on rare inputs."""
        if (steps := self._file.steps()) is None:
            return False
        names = [name for step in steps for name in step.outputs]
        session, sizes = session_of(self._file.with_any_batch(names), self._runtime, ""), []
        for count in (1, 2):
            feed = {name: np.concatenate([each] * count) for name, each in like.items()}
            values = feed | dict(zip(names, session.run(names, feed), strict=True))
            sizes.append({name: each.size for name, each in values.items()})
        one, two = sizes
        widths = (one[name] for step in steps if step.operator not in _ANY_WIDTH for name in step.inputs)
        # A value that does not grow with the batch, such as the norm of a whole tensor, is shared by rows.
        return all(two[name] == 2 * one[name] for name in names) and not any(e % _VECTOR for e in widths)

    def _gives_the_same_bits(self, wanted: Sequence[str] | None, like: Feed, count: int) -> bool:
        """Another number of rows may take another kernel, which rounds otherwise, or may mix the rows."""
        random = np.random.default_rng(count)
        try:
            if self._is_apart is None:
                # It stays False if the model does not run.
                self._is_apart = False
                self._is_apart = self._keeps_rows_apart(like)
            if not self._is_apart:
                return False
            self._wide = self._wide or session_of(self._file.with_any_batch(), self._runtime, "")
            for scale in _PROBE_SCALES * 2:
                feeds = [
                    {name: random.normal(0, scale, e.shape).astype(e.dtype) for name, e in like.items()}
                    for _ in range(count)
                ]
                alone = [self._single.run(wanted, feed) for feed in feeds]
                if _bits(alone) != _bits(self._together(wanted, feeds)):
                    return False
        except Exception:
            # Such as a Reshape with the batch size written into it.
            return False
        return True

    def answer(self, wanted: Sequence[str] | None, feeds: Sequence[Feed]) -> list[Outputs]:
        if (count := len(feeds)) not in self._is_exact:
            self._is_exact[count] = self._gives_the_same_bits(wanted, feeds[0], count)
        if not self._is_exact[count]:
            return [self._single.run(wanted, feed) for feed in feeds]
        self.batched_rows += count
        return self._together(wanted, feeds)


def _bits(rows: Sequence[Outputs]) -> list[object]:
    return [(each.shape, each.tobytes()) for outputs in rows for each in outputs]


class _Question(NamedTuple):
    session: BatchedSession
    wanted: Sequence[str] | None
    feed: Feed


def side_by_side(tasks: Sequence[Callable[[int], Result]], width: int = BATCH_SIZE) -> list[Result]:
    """The tasks' results, in order. Each task is told its lane, which no other has while it runs."""
    waiting, results = deque(enumerate(tasks)), dict[int, Result]()

    def work(lane: int) -> None:
        while waiting:
            index, task = waiting.popleft()
            results[index] = task(lane)

    lanes = [_Lane(work) for _ in range(min(width, len(tasks)))]
    answers: Mapping[_Lane, object] = {lane: number for number, lane in enumerate(lanes)}
    with ExitStack() as stack:
        # If one raises, the others must still close their simulations.
        for lane in lanes:
            stack.callback(lane.throw)
        while answers:
            asked: dict[BatchedSession, dict[_Lane, _Question]] = {}
            for lane, answer in answers.items():
                if question := lane.switch(answer):
                    asked.setdefault(question.session, {})[lane] = question
            answers = {}
            for session, questions in asked.items():
                first, feeds = next(iter(questions.values())), [each.feed for each in questions.values()]
                answers.update(zip(questions, session.answer(first.wanted, feeds), strict=True))
    return [results[index] for index in range(len(tasks))]


def may_be_batched(policy: Policy) -> bool:
    """An installed term may keep its state in its module, where episodes side by side would share it."""
    contract = policy.contract
    terms = (spec.term for each in (contract, *parts_of(contract).values()) for spec in each.observations)
    is_recurrent = any(each.model.is_recurrent for each in policy.networks)
    return all(term in BUILT_IN for term in terms) and not (
        contract.motion or is_recurrent or policy.queue or contract.prompt
    )


def best_batch_size(policy: Policy) -> int:
    pays = may_be_batched(policy) and sum(map(len, policy.files().values())) >= _LEAST_BYTES
    return BATCH_SIZE if pays else 1


class PolicyCopies:
    """One copy of a policy for each lane. They share their models' sessions."""

    def __init__(self, load: Callable[[], Policy]) -> None:
        self._load, self._copies = load, [first := load()]
        self.most = BATCH_SIZE if may_be_batched(first) else 1
        self.sessions = [
            BatchedSession(
                OnnxFile(each.model_path), cast(OnnxModel, each.model).session, first.contract.runtime
            )
            for each in first.networks
        ]
        if self.most > 1:
            self._join(first)

    def _join(self, policy: Policy) -> None:
        for network, session in zip(policy.networks, self.sessions, strict=True):
            cast(OnnxModel, network.model).run_in(session)

    def of_lane(self, lane: int) -> Policy:
        while len(self._copies) <= lane:
            self._copies.append(policy := self._load())
            self._join(policy)
        return self._copies[lane]
