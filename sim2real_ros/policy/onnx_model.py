"""An ONNX model with its recurrent state, checked against what the contract says of it."""

import copy
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.policy.inputs import STATE, any_prompt, as_type, check_pixels
from sim2real_ros.policy.onnx_file import OnnxFile, refusal_of_chance
from sim2real_ros.policy.settings import Network, Prompt, Runtime
from sim2real_ros.robot.joints import Array

if TYPE_CHECKING:
    from sim2real_ros.policy.observations import Observer

_CPU = "CPUExecutionProvider"
NUMBER_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_INTEGERS = ("uint8", "int8", "uint16", "int16", "int32", "int64", "bool")
_INPUT_TYPES = NUMBER_TYPES | {f"tensor({name})": np.dtype(name).type for name in _INTEGERS}
_TEXT = "tensor(string)"


def _why_it_does_not_open(file: OnnxFile, error: Exception, version: str) -> str:
    text = " ".join(str(error).split())
    ours, fix = f"onnxruntime {version} reads", "Upgrade onnxruntime, or"
    if most := re.search(r"max supported IR version: (\d+)", text):
        lower = f"set `model.ir_version = {most[1]}` with the onnx package and save it again"
        return f"has IR version {file.ir_version}, and {ours} up to {most[1]}. {fix} {lower}."
    if most := re.search(r"support for domain (\S+) is till opset (\d+)", text):
        newer = f"opset {file.opset}" if most[1] == "ai.onnx" else f"a newer opset of {most[1]}"
        return f"uses {newer}, and {ours} up to {most[2]}. {fix} export with `opset_version={most[2]}`."
    # The cause comes last, after paths and C++ signatures.
    return f"is not a usable ONNX model ({text.rsplit(' : ', 1)[-1][-300:]}). Export it again."


def open_session(path: Path, runtime: Runtime, source: str, held: Mapping[str, bytes] | None = None) -> Any:
    """`held` are the files of the model's folder, if they are in a bundle."""
    return session_of(OnnxFile(path, held), runtime, source)


def session_of(file: OnnxFile, runtime: Runtime, source: str) -> Any:
    # Some builds report usage to their maker; nothing here may leave the site.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    available = onnxruntime.get_available_providers()
    if runtime.provider not in available:
        theirs, fix = ", ".join(available), "Install a build with it, or name one of these."
        wanted = f"`runtime.provider` is {runtime.provider}"
        raise InputError(f"{source}: {wanted}, but this onnxruntime has only {theirs}. {fix}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = runtime.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Weights on the disk may exceed what one ONNX file can hold. A bundle's never come from there.
    model = str(file.path) if file.weight_files and file.on_disk else file.self_contained()
    if isinstance(model, bytes):
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        session = onnxruntime.InferenceSession(
            model,
            options,
            providers=[(runtime.provider, runtime.provider_options)],
            enable_fallback=False,
        )
    except Exception as error:
        why = _why_it_does_not_open(file, error, onnxruntime.__version__)
        raise InputError(f"{file.path} {why}") from error
    if session.get_providers()[0] != runtime.provider:
        raise InputError(f"{source}: `runtime.provider` {runtime.provider} did not start. Check its drivers.")
    return session


def fixed_shape(entry: Any) -> list[int]:
    """An input's or output's shape, with 1 for each open dimension."""
    return [size if isinstance(size, int) and size > 0 else 1 for size in entry.shape]


def state_pairs(session: Any) -> list[tuple[str, str]]:
    """What looks like recurrent state: after the first input and besides the action, those of equal shape."""
    pairs, outputs = [], sorted(session.get_outputs(), key=lambda e: e.name not in ("action", "actions"))[1:]
    for entry in session.get_inputs()[1:]:
        fitting = [output for output in outputs if fixed_shape(output) == fixed_shape(entry)]
        if fitting:
            output = max(fitting, key=lambda each: SequenceMatcher(None, entry.name, each.name).ratio())
            pairs.append((entry.name, output.name))
            outputs.remove(output)
    return pairs


def fixed_batch(session: Any, inputs: Sequence[str], output: str) -> int:
    """How many rows the model was exported for, each of which it answers by itself. Usually 1."""
    entries = {entry.name: entry for entry in session.get_inputs()}
    shapes = [fixed_shape(entries[name]) for name in inputs]
    rows = shapes[0][0] if shapes[0] else 1
    if rows == 1 or any(len(shape) < 2 or shape[0] != rows for shape in shapes):
        return 1
    # A history has rows too, but they act on each other.
    feed = {name: np.zeros(fixed_shape(e), _INPUT_TYPES.get(e.type, float)) for name, e in entries.items()}
    random, answers = np.random.default_rng(0), []
    for changed in (slice(None), slice(1, None), slice(None, -1)):
        for name in inputs:
            feed[name][changed] = random.uniform(-0.5, 0.5, feed[name][changed].shape)
        try:
            answers.append(np.atleast_1d(session.run([output], feed)[0]))
        except Exception:
            return 1
    first, second, third = answers
    apart = len(first) == rows and np.allclose(first[0], second[0]) and np.allclose(second[-1], third[-1])
    return rows if apart else 1


class _Buffers(NamedTuple):
    """onnxruntime reads and writes these in place."""

    binding: Any
    inputs: list[NDArray[Any]]
    output: NDArray[Any]


class OnnxModel:
    def __init__(
        self,
        file: OnnxFile,
        session: Any,
        network: Network,
        confidence: str | None,
        where: str,
        prompt: Prompt | None = None,
    ) -> None:
        name, self._prompt, self.text = file.path.name, prompt, any_prompt(prompt)
        self.session, self._name, self._where = session, name, where
        self._random, self._batch = file.random_outputs(), 1
        self._inputs = {entry.name: entry for entry in session.get_inputs()}
        outputs = [entry.name for entry in session.get_outputs()]
        for entry in self._inputs.values():
            if entry.type not in _INPUT_TYPES and not (prompt and prompt.input == entry.name):
                fix = (
                    f"Add `prompt: {{input: {entry.name}}}`."
                    if entry.type == _TEXT
                    else "Export with floats."
                )
                raise InputError(f"{where}{name} takes `{entry.name}` as {entry.type}. {fix}")
        if prompt:
            self._require(prompt.input, list(self._inputs), "prompt.input")
            if (self._inputs[prompt.input].type == _TEXT) == bool(prompt.tokens):
                fix = "Give `prompt.tokens` for an input of numbers, and none for one of text."
                raise InputError(
                    f"{where}{name} takes `{prompt.input}` as {self._inputs[prompt.input].type}. {fix}"
                )
        for pair in network.recurrent:
            self._require(pair.input, list(self._inputs), "recurrent.input")
            self._require(pair.output, outputs, "recurrent.output")
        self._state_inputs = [pair.input for pair in network.recurrent]
        self.is_recurrent = bool(network.recurrent)
        carried = [pair.output for pair in network.recurrent]
        extra = [confidence] if confidence else []
        self._free_outputs = [output for output in outputs if output not in carried + extra]
        for key, output in (("output", network.output), ("confidence.output", confidence)):
            if output:
                self._require(output, outputs, key)
        self._chosen_output = network.output
        self._other_outputs = carried + extra
        self._wanted: list[str] = []
        self._feeds: list[tuple[str, tuple[int, ...], Any]] = []
        self._feed: dict[str, NDArray[np.floating[Any]]] = {}
        self._bound: _Buffers | None = None
        # In nanoseconds, the last time that it ran.
        self.took = 0
        self.extra = math.nan

    def _require(self, name: str, known: Sequence[str], key: str) -> None:
        if name not in known:
            hint = suggest(name, known)
            raise InputError(f"{self._where}`{key}` is `{name}`, which {self._name} lacks. {hint}")

    def bind(self, observer: "Observer", shapes: Mapping[str | None, tuple[int, ...]]) -> None:
        """Give each of the observer's vectors its input, or say why the two do not fit."""
        widths, taken_already = observer.widths, [*self._state_inputs, self._prompt and self._prompt.input]
        free = [name for name in self._inputs if name not in taken_already]
        for name in widths:
            if name is not None:
                self._require(name, free, "input")
        unnamed = [name for name in free if name not in widths]
        if None in widths and not unnamed:
            raise InputError(f"{self._where}{self._name} has no input left. Give each term its `input`.")
        if unfed := unnamed[1 if None in widths else 0 :]:
            likely = state_pairs(self.session) or [(unfed[0], "…")]
            pairs = [f"{{input: {given}, output: {taken}}}" for given, taken in likely]
            raise InputError(
                f"{self._where}nothing feeds {', '.join(f'`{name}`' for name in unfed)} of {self._name}. "
                f"If that is recurrent state, it has been dropped: add `recurrent: [{', '.join(pairs)}]`. "
                "Otherwise give some terms that `input`."
            )
        if not self._chosen_output and len(self._free_outputs) != 1:
            outputs = f"{self._name} has the outputs {', '.join(self._free_outputs)}"
            raise InputError(f"{self._where}{outputs}. Name the one to use as `output`.")
        self._wanted = [self._chosen_output or self._free_outputs[0], *self._other_outputs]
        for output in self._wanted:
            if cause := self._random.get(output):
                raise InputError(self._where + refusal_of_chance(self._name, output, cause))
        entries = [self._inputs[name or unnamed[0]] for name in widths]
        if math.prod(fixed_shape(entries[0])) != next(iter(widths.values())):
            self._batch = fixed_batch(self.session, [entry.name for entry in entries], self._wanted[0])
        for entry, (name, width) in zip(entries, widths.items(), strict=True):
            declared = [1, *entry.shape[1:]] if self._batch > 1 else entry.shape
            shape = shapes.get(name) or self._image_shape(declared, observer, name)
            shape = shape or self._shape(declared, width, observer.frame_width)
            check_pixels(observer, name, _INPUT_TYPES[entry.type], self._where)
            self._feeds.append((entry.name, shape, _INPUT_TYPES[entry.type]))
        self.reset()

    def _image_shape(self, declared: list[Any], observer: "Observer", name: str | None) -> tuple[int, ...]:
        """For a named camera, whose size and layout are then known to be the model's. Else empty."""
        own = observer.shape_of(name)
        if not 3 <= len(own) <= len(declared) or not any(each.spec.camera for each in observer.cameras):
            return ()
        shape = (1,) * (len(declared) - len(own)) + own
        if any(
            isinstance(size, int) and 0 < size != ours for size, ours in zip(declared, shape, strict=True)
        ):
            problem = f"{self._name} takes `{name or STATE}` as {declared}, and its term gives {list(own)}"
            fix = "Correct its `size` or `layout`, or state `inputs.NAME.shape`."
            raise InputError(f"{self._where}{problem}. {fix}")
        return shape

    def _prompt_input(self, prompt: Prompt) -> NDArray[Any]:
        entry = self._inputs[prompt.input]
        if not prompt.tokens:
            return np.full(fixed_shape(entry), self.text, object)
        return np.array(prompt.tokens[self.text], _INPUT_TYPES[entry.type], ndmin=len(entry.shape))

    def _shape(self, declared: list[Any], width: int, frame_width: int) -> tuple[int, ...]:
        shape = [size if isinstance(size, int) and size > 0 else 0 for size in declared] or [1, 0]
        takes = math.prod(size or 1 for size in shape)
        # An open first dimension is the batch; a later one takes what is left.
        open_axes = [axis for axis, size in enumerate(shape) if not size and (axis or len(shape) == 1)]
        if open_axes and width % takes == 0:
            shape[open_axes[-1]] = width // takes
        elif takes != width:
            problem = f"{self._where}observations add up to {width} values, but {self._name} takes {takes}"
            if takes % frame_width == 0:
                frames = takes // frame_width
                key = f"`history: {frames}`"
                hint = f"Is {key} missing?" if width == frame_width else f"Set {key}."
                raise InputError(f"{problem} ({frames} \N{MULTIPLICATION SIGN} {frame_width}). {hint}")
            raise InputError(f"{problem}. Compare the terms with those used in training.")
        return tuple(size or 1 for size in shape)

    def reset(self) -> None:
        for name in self._state_inputs:
            entry = self._inputs[name]
            self._feed[name] = np.zeros(fixed_shape(entry), dtype=_INPUT_TYPES[entry.type])

    @property
    def input_types(self) -> list[Any]:
        return [kind for *_, kind in self._feeds]

    def another(self) -> "OnnxModel":
        """With the same weights, and a state of its own."""
        other = copy.copy(self)
        other._feed, other._bound = {}, None
        other.reset()
        return other

    def run_in(self, session: Any) -> None:
        """From now on `session.run` does its inference. It must have run once."""
        self.session, self._bound = session, None

    def warm_cache(self) -> None:
        """Brings the weights into the processor's cache, by running the last inputs again for nothing."""
        if self._bound:
            self.session.run_with_iobinding(self._bound.binding)
        elif len(self._feed) == len(self._inputs):
            self.session.run(self._wanted, self._feed)

    def _bind_buffers(self, output: NDArray[Any]) -> None:
        """For the usual model: on the CPU, with no state, and with one output of a fixed size."""
        session = self.session
        declared = next(entry.shape for entry in session.get_outputs() if entry.name == self._wanted[0])
        is_fixed = len(declared) == output.ndim > 0 and all(isinstance(size, int) for size in declared[1:])
        is_fixed = is_fixed and (isinstance(declared[0], int) or (output.ndim > 1 and len(output) == 1))
        is_plain = len(self._wanted) == self._batch == 1 and session.get_providers() == [_CPU]
        takes_floats = all(each.dtype.kind == "f" for each in self._feed.values()) and not self._prompt
        if not (is_fixed and is_plain and takes_floats):
            return
        binding, bound = session.io_binding(), np.full_like(output, 7)
        inputs = {name: values.copy() for name, values in self._feed.items()}
        try:
            for name, each in inputs.items():
                binding.bind_input(name, "cpu", 0, each.dtype.type, each.shape, each.ctypes.data)
            binding.bind_output(self._wanted[0], "cpu", 0, bound.dtype.type, bound.shape, bound.ctypes.data)
            session.run_with_iobinding(binding)
        except Exception:
            # Such as an output that is declared with the batch size of its training.
            return
        if np.array_equal(bound, output):
            self._bound = _Buffers(binding, [inputs[name].ravel() for name, *_ in self._feeds], bound.ravel())

    def run(self, inputs: Sequence[NDArray[np.float32]]) -> Array:
        began = time.perf_counter_ns()
        output = self._run(inputs)
        self.took = time.perf_counter_ns() - began
        return output

    def _run(self, inputs: Sequence[NDArray[np.float32]]) -> Array:
        if bound := self._bound:
            for buffer, values in zip(bound.inputs, inputs, strict=True):
                buffer[:] = values.ravel()
            self.session.run_with_iobinding(bound.binding)
            return bound.output.astype(np.float64)
        feed, is_first = self._feed, not self._feed
        for (name, shape, number_type), values in zip(self._feeds, inputs, strict=True):
            feed[name] = as_type(values.reshape(shape), number_type)
            if self._batch > 1:
                feed[name] = feed[name].repeat(self._batch, axis=0)
        if self._prompt:
            feed[self._prompt.input] = self._prompt_input(self._prompt)
        outputs = self.session.run(self._wanted, feed)
        if is_first:
            self._bind_buffers(outputs[0])
        for index, name in enumerate(self._state_inputs, 1):
            feed[name] = outputs[index]
        if len(outputs) > 1 + len(self._state_inputs):
            self.extra = float(outputs[-1].ravel()[0])
        return (outputs[0][0] if self._batch > 1 else outputs[0]).ravel().astype(np.float64)
