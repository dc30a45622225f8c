"""A trained network as one ONNX file, with its recurrent state and reference pairs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.policy.model_kinds import is_torchscript
from sim2real_ros.policy.onnx_file import MAX_MODEL_BYTES, OnnxFile, refusal_of_chance
from sim2real_ros.policy.onnx_model import NUMBER_TYPES, fixed_batch, fixed_shape, session_of, state_pairs
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.policy.tracking.clip_files import FRAME_INPUT
from sim2real_ros.robot.joints import Array

# Three pairs show whether state is carried. The conversion is checked on many more.
_REFERENCES, _CHECKED = 3, 200
_WIDEST_REFERENCE = 10_000
CONVERSION_TOLERANCE = 1e-4
_NO_ACTION = re.compile(
    r"(?i)(?<!e)val|critic|std|sigma|var\b|variance|log_?p|prob|entropy|shape|version|size"
)
_ACTION = re.compile(r"action|mean|\bmus?\b", re.IGNORECASE)


class ImportedNetwork(NamedTuple):
    onnx: bytes
    metadata: dict[str, str]
    inputs: dict[str, int]
    # The first is taken for the action.
    outputs: dict[str, int]
    recurrent: list[tuple[str, str]]
    references: list[dict[str, list[float]]]
    # Against the TorchScript original, if there was one.
    conversion_error: float | None


class _Probe:
    """Runs a model for which there is no contract yet."""

    def __init__(self, path: Path, data: bytes, width: int | None) -> None:
        self._path, self.file = path, OnnxFile(path, {path.name: data})
        self.session = session = session_of(self.file, Runtime(), str(path))
        every = {each.name: each for each in session.get_inputs()}
        for name, entry in every.items():
            if entry.type not in NUMBER_TYPES:
                raise InputError(f"{path} takes `{name}` as {entry.type}. Export it with only float inputs.")
        self.recurrent = [pair for pair in state_pairs(session) if pair[0] != FRAME_INPUT]
        self.inputs = [name for name in every if name not in dict(self.recurrent)]
        tensors = [each.name for each in session.get_outputs() if each.type.startswith("tensor")]
        self.outputs = [name for name in tensors if name not in dict(self.recurrent).values()]
        if not (self.inputs and self.outputs):
            raise InputError(f"{path} has no input, or no tensor as an output. Is it the policy?")
        self._zeros = {name: np.zeros(fixed_shape(e), NUMBER_TYPES[e.type]) for name, e in every.items()}
        first = every[self.inputs[0]]
        self._open = not first.shape or not isinstance(first.shape[-1], int)
        if self._open and width and len(self.inputs) == 1:
            leading = fixed_shape(first)[:-1] if first.shape else [1]
            self._zeros[first.name] = np.zeros([*leading, width], NUMBER_TYPES[first.type])
        certain = [name for name in self.outputs if name not in self.file.random_outputs()]
        self.batch = max((fixed_batch(session, self.inputs, name) for name in certain[:4]), default=1)
        self.widths = {name: self._zeros[name].size // self.batch for name in self.inputs}

    def run(self, output: str, rows: Array) -> Array:
        feed, results = dict(self._zeros), []
        ends = np.cumsum(list(self.widths.values()))
        for row in rows:
            for name, values in zip(self.inputs, np.split(row, ends[:-1]), strict=True):
                feed[name] = np.tile(values, self.batch).reshape(feed[name].shape).astype(feed[name].dtype)
            try:
                answer, *states = self.session.run([output, *(name for _, name in self.recurrent)], feed)
            except Exception as error:
                problem = f"{self._path} does not run ({' '.join(str(error).split())[-300:]})"
                fix = "Its input has no size: give --config, or export it" if self._open else "Export it"
                raise InputError(f"{problem}. {fix} with fixed sizes.") from error
            feed |= {name: state for (name, _), state in zip(self.recurrent, states, strict=True)}
            results.append((answer[0] if answer.shape[:1] == (self.batch,) else answer).ravel())
        return np.array(results, dtype=float)


def _for_one_row(path: Path, probe: _Probe) -> _Probe:
    """A batch of thousands takes as long as thousands of ticks. Most graphs run on one row too."""
    model = library("onnx", "import").load_model_from_string(probe.file.data)
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        sizes = value.type.tensor_type.shape.dim
        if value.name in probe.inputs + probe.outputs and sizes and sizes[0].dim_value == probe.batch:
            sizes[0].dim_value = 1
    rows = _rows(probe, _REFERENCES)
    try:
        single = _Probe(path, model.SerializeToString(), None)
        if single.widths != probe.widths:
            return probe
        pairs = [(single.run(name, rows), probe.run(name, rows)) for name in probe.outputs]
    except InputError:
        return probe
    same = all(a.shape == b.shape and np.allclose(a, b, atol=CONVERSION_TOLERANCE) for a, b in pairs)
    return single if same else probe


def _rows(probe: _Probe, count: int) -> Array:
    return np.random.default_rng(0).uniform(-0.5, 0.5, (count, sum(probe.widths.values()))).round(2) + 0.0


def _action_first(results: dict[str, Array]) -> list[str]:
    """A value is one number, and a learned deviation is the same for every observation."""

    def unlikeliness(name: str) -> tuple[bool, ...]:
        constant, single = bool((results[name] == results[name][0]).all()), results[name].shape[1] == 1
        named = bool(_NO_ACTION.search(name)), "deterministic" not in name.lower(), not _ACTION.search(name)
        return *named, constant, single

    return sorted(results, key=unlikeliness)


def _describe(
    path: Path, data: bytes, width: int | None, original: Callable[[Array], Array] | None
) -> ImportedNetwork:
    probe = _Probe(path, data, width)
    if probe.batch > 1:
        probe = _for_one_row(path, probe)
    rows = _rows(probe, _CHECKED if original else _REFERENCES)
    results = {name: probe.run(name, rows) for name in probe.outputs}
    outputs = sorted(results, key=lambda name: name != "actions") if original else _action_first(results)
    random, actions = probe.file.random_outputs(), results[outputs[0]]
    for name in (outputs[0], *dict(probe.recurrent).values()):
        if name in random:
            raise InputError(refusal_of_chance(path, name, random[name]))
    error_found = None
    if original:
        converted, actions = actions, original(rows)
        error_found = float((np.abs(converted - actions) / np.maximum(np.abs(actions), 1.0)).max())
        if not error_found <= CONVERSION_TOLERANCE:
            raise InputError(f"{path}: the conversion is off by {error_found:.3g}. Export ONNX yourself.")
    # With several inputs, the contract decides their order, so no reference pair can be written yet.
    ordered = probe.inputs[1:] in ([], [FRAME_INPUT])
    usable = ordered and rows.shape[1] <= _WIDEST_REFERENCE and np.isfinite(actions).all()
    pairs = zip(rows[:_REFERENCES].tolist(), actions.round(6).tolist(), strict=False) if usable else ()
    return ImportedNetwork(
        probe.file.data,
        dict(probe.session.get_modelmeta().custom_metadata_map),
        probe.widths,
        {name: results[name].shape[1] for name in outputs},
        probe.recurrent,
        [{"input": given, "output": expected} for given, expected in pairs],
        error_found,
    )


def needs_conversion(path: Path) -> bool:
    return is_torchscript(read_bytes(path, MAX_MODEL_BYTES))


def import_network(path: Path, width: int | None) -> ImportedNetwork:
    """`width` is the config's idea of the input's size, which TorchScript does not record."""
    # PyTorch may be installed on demand, so only a file that needs it gets as far as importing it.
    if not needs_conversion(path):
        return _describe(path, OnnxFile(path).self_contained(), width, None)
    try:
        from sim2real_ros.importing.torchscript import TorchScript
    except ImportError as error:
        fix = "On your workstation: pip install 'sim2real_ros[torch]'."
        raise InputError(f"{path} is a PyTorch file, which needs torch and onnx ({error}). {fix}") from error
    script = TorchScript(path, width)
    return _describe(path, script.to_onnx(), None, script.run)
