"""From the robot's state to the model's inputs: terms, scaling and history."""

import contextlib
import copy
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.settings import Network, Term
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Undecided, Unobservable
from sim2real_ros.policy.terms import build_term, has_no_memory
from sim2real_ros.policy.vision.camera import CameraReader
from sim2real_ros.robot.joints import Array, PerJoint, per_joint
from sim2real_ros.robot.state import RobotState

MAX_HISTORY_VALUES = 20_000_000


class Slot(NamedTuple):
    """A run of one input's values: a term as it was `age` ticks ago."""

    input: str | None
    start: int
    width: int
    term: str
    age: int


class _Column(NamedTuple):
    spec: Term
    reader: TermReader
    span: slice


def _per_value(value: PerJoint, reader: TermReader, where: str) -> Array:
    if reader.joints:
        return per_joint(value, reader.joints, where)
    if isinstance(value, dict) or (isinstance(value, list) and len(value) != reader.width):
        raise InputError(f"{where} does not fit a term of {reader.width} values. Give one number, or a list.")
    return np.broadcast_to(np.array(value, dtype=float), reader.width)


class Observer:
    def __init__(self, network: Network, contexts: Iterable[TermContext], where: str) -> None:
        self._network = network
        self._columns: list[_Column] = []
        scales, offsets = [], []
        self.frame_width = 0
        for context in contexts:
            spec, reader = context.spec, build_term(context)
            scales.append(_per_value(spec.scale, reader, f"{context.where}: `scale`"))
            offsets.append(_per_value(spec.offset, reader, f"{context.where}: `offset`"))
            if spec.clip and spec.clip[0] >= spec.clip[1]:
                raise InputError(f"{context.where}: `clip` is an empty range. Write [lowest, highest].")
            start, self.frame_width = self.frame_width, self.frame_width + reader.width
            self._columns.append(_Column(spec, reader, slice(start, self.frame_width)))
        if not self._columns or network.history == []:
            raise InputError(f"{where}observations or history is empty. List at least one of each.")
        depth = 1 + max(max(self._ages(column.spec)) for column in self._columns)
        self._check_history(depth, where)
        self.readers = [column.reader for column in self._columns]
        self.cameras = [each.read for each in self.readers if isinstance(each.read, CameraReader)]
        self._check_cameras(where)
        # Which values of a frame are no pixels.
        self.is_state = np.repeat(
            [not isinstance(each.read, CameraReader) for each in self.readers],
            [e.width for e in self.readers],
        )
        # Those values as a dataset has them, scaled already. Their terms are then not read.
        self.given_state: Array | None = None
        self.has_history = depth > 1
        self.sensors = frozenset(sensor for column in self._columns for sensor in column.reader.sensors)
        self.joints = frozenset(joint for column in self._columns for joint in column.reader.joints)
        self._may_read_twice = all(has_no_memory(column.spec.term) for column in self._columns)
        self._scale = np.concatenate(scales)
        self._offset = np.concatenate(offsets) if any(offset.any() for offset in offsets) else None
        self._clipped = [(column.span, column.spec.clip) for column in self._columns if column.spec.clip]
        self._frame = np.zeros(self.frame_width)
        self._history = np.zeros((depth, self.frame_width), dtype=np.float32)
        self._fresh = True
        self.slots: list[Slot] = []
        self._gather = self._lay_out()
        self.widths = {name: len(indices) for name, indices in self._gather.items()}

    def _check_cameras(self, where: str) -> None:
        specs = [replace(each.spec, input=None) for each in self.cameras]
        if any(specs.count(each) > 1 for each in specs):
            fix = "Add `cameras` to the robot file, and give each term its `camera`."
            raise InputError(f"{where}two `camera` terms read the same image. {fix}")

    def shape_of(self, name: str | None) -> tuple[int, ...]:
        """Of an input. Several images, such as a history, are stacked along a first axis."""
        readers = [each.reader.read for each in self._columns if each.spec.input == name]
        shapes = {each.shape if isinstance(each, CameraReader) else () for each in readers}
        if len(shapes) > 1 or not (shape := shapes.pop()):
            return (self.widths[name],)
        count = self.widths[name] // math.prod(shape)
        return shape if count == 1 else (count, *shape)

    @property
    def state(self) -> Array:
        """The last frame, without its pixels."""
        return self._frame[self.is_state]

    def _check_history(self, depth: int, where: str) -> None:
        network = self._network
        if depth * self.frame_width > MAX_HISTORY_VALUES:
            raise InputError(f"{where}the history holds over {MAX_HISTORY_VALUES} values. Shorten it.")
        own_history = any(column.spec.history for column in self._columns)
        if own_history and network.history_layout != "term":
            raise InputError(f"{where}a term has its own `history`. Add `history_layout: term`.")
        # Either mistake keeps the width right and makes the robot fall, so neither has a default.
        if depth > 1 and network.history_order is None and (own_history or isinstance(network.history, int)):
            raise InputError(f"{where}`history_order` is missing. Add newest_first or oldest_first.")
        if depth > 1 and network.history_layout is None:
            raise InputError(f"{where}`history_layout` is missing. Add frame or term.")

    def _ages(self, spec: Term) -> list[int]:
        frames = spec.history or self._network.history
        if isinstance(frames, list):
            return frames
        return list(range(frames))[:: -1 if self._network.history_order == "oldest_first" else 1]

    def _lay_out(self) -> dict[str | None, NDArray[np.intp]]:
        gather, places = {}, np.arange(self._history.size).reshape(self._history.shape)
        for name in dict.fromkeys(column.spec.input for column in self._columns):
            columns = [column for column in self._columns if column.spec.input == name]
            if self._network.history_layout == "term":
                runs = [(column, age) for column in columns for age in self._ages(column.spec)]
            else:
                runs = [(column, age) for age in self._ages(columns[0].spec) for column in columns]
            start = 0
            for column, age in runs:
                self.slots.append(Slot(name, start, column.reader.width, column.spec.term, age))
                start += column.reader.width
            gather[name] = np.concatenate([places[age, column.span] for column, age in runs])
        return gather

    def resolved(self) -> list[list[float]]:
        """Each value's scale and offset, however the contract spelt them."""
        return [self._scale.tolist(), [] if self._offset is None else self._offset.tolist()]

    def reset(self) -> None:
        self._history[:] = 0.0
        self._fresh = True

    def later(self, state: RobotState, memory: Memory) -> Callable[[], list[NDArray[np.float32]]]:
        """Reads all but the images now. Decoding and resizing those can take longer than a tick."""
        for camera in self.cameras:
            camera.packed(state)
        others = (each for each in self._columns if self.is_state[each.span.start])
        taken = {each.span.start: np.array(each.reader.read(state, memory), float) for each in others}
        then = copy.copy(state)

        def observe() -> list[NDArray[np.float32]]:
            self.read(then, memory, taken)
            return self.commit()

        return observe

    def read(self, state: RobotState, memory: Memory, taken: Mapping[int, Array] | None = None) -> None:
        """Take one frame, without touching the history, so that a bad frame leaves no trace."""
        frame = self._frame
        given = self.given_state
        for _, reader, span in self._columns:
            if (given is None and taken is None) or not self.is_state[span.start]:
                frame[span] = reader.read(state, memory)
            else:
                frame[span] = taken[span.start] if taken else 0.0
        # The bound keeps the value finite as float32 too.
        if not frame.dot(frame) < 1e60:
            raise self._first_non_finite()
        for span, (lowest, highest) in self._clipped:
            frame[span] = frame[span].clip(lowest, highest)
        if self._offset is not None:
            frame -= self._offset
        frame *= self._scale
        if bound := self._network.observation_clip:
            np.minimum(np.maximum(frame, -bound, out=frame), bound, out=frame)
        if given is not None:
            frame[self.is_state] = given

    def warm_cache(self, state: RobotState, memory: Memory) -> None:
        # Until its network has run, what other networks give it may be empty.
        if self._may_read_twice and not self._fresh:
            with contextlib.suppress(Unobservable):
                self.read(state, memory)
        self._gathered()

    def commit(self) -> list[NDArray[np.float32]]:
        """Add the frame to the history and return the inputs, in the order of `widths`."""
        history = self._history
        if self._fresh and self._network.history_fill == "first":
            history[:] = self._frame
        self._fresh = False
        if len(history) > 1:
            history[1:] = history[:-1]
        history[0] = self._frame
        return self._gathered()

    def _gathered(self) -> list[NDArray[np.float32]]:
        return [self._history.take(indices) for indices in self._gather.values()]

    def _first_non_finite(self) -> Unobservable:
        for spec, reader, span in self._columns:
            for index, value in enumerate(self._frame[span]):
                if not (math.isfinite(value) and abs(value) < 1e20):
                    name = f"{spec.term} of {reader.joints[index]}" if reader.joints else spec.term
                    return (Unobservable if reader.sensors else Undecided)(f"{name} is {value}")
        return Unobservable("the observation is not finite")
