"""A trained network as one ONNX file, with its recurrent state and reference pairs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.policy.onnx_model import (
    MAX_MODEL_BYTES,
    NUMBER_TYPES,
    fixed_shape,
    open_session,
    state_pairs,
)
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.robot.joints import Array

# Three pairs show whether state is carried. The conversion is checked on many more.
_REFERENCES, _CHECKED = 3, 200
_WIDEST_REFERENCE = 10_000
CONVERSION_TOLERANCE = 1e-4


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


def _self_contained(path: Path) -> bytes:
    """Newer exporters put the weights into a second file."""
    data = read_bytes(path, MAX_MODEL_BYTES)
    open_session(path, Runtime(), str(path))
    onnx = library("onnx", "import")
    model = onnx.load_model_from_string(data)
    if not any(tensor.external_data for tensor in model.graph.initializer):
        return data
    return bytes(onnx.load(path).SerializeToString())


def _run(
    session: Any, inputs: list[Any], recurrent: list[tuple[str, str]], output: str, rows: Array
) -> Array:
    every = session.get_inputs()
    feed = {each.name: np.zeros(fixed_shape(each), NUMBER_TYPES.get(each.type, np.float32)) for each in every}
    ends, results = np.cumsum([feed[each.name].size for each in inputs]), []
    for row in rows:
        for entry, values in zip(inputs, np.split(row, ends[:-1]), strict=True):
            feed[entry.name][...] = values.reshape(feed[entry.name].shape)
        action, *states = session.run([output, *(name for _, name in recurrent)], feed)
        feed |= {name: state for (name, _), state in zip(recurrent, states, strict=True)}
        results.append(action.ravel())
    return np.array(results, dtype=float)


def _describe(path: Path, data: bytes, original: Callable[[Array], Array] | None) -> ImportedNetwork:
    session = open_session(Path("policy.onnx"), Runtime(), str(path), {"policy.onnx": data})
    recurrent = state_pairs(session)
    inputs = [each for each in session.get_inputs() if each.name not in dict(recurrent)]
    outputs = [each.name for each in session.get_outputs() if each.name not in dict(recurrent).values()]
    outputs.sort(key=lambda name: "action" not in name.lower())
    widths = {each.name: int(np.prod(fixed_shape(each))) for each in inputs}
    count = _CHECKED if original else _REFERENCES
    rows = np.random.default_rng(0).uniform(-0.5, 0.5, (count, sum(widths.values()))).round(2) + 0.0
    try:
        results = {name: _run(session, inputs, recurrent, name, rows) for name in outputs}
        actions = results[outputs[0]]
    except Exception as error:
        problem = f"{path} does not run ({' '.join(str(error).split())[:300]})"
        raise InputError(f"{problem}. Export it with fixed sizes and float inputs.") from error
    error_found = None
    if original:
        converted, actions = actions, original(rows)
        error_found = float((np.abs(converted - actions) / np.maximum(np.abs(actions), 1.0)).max())
        if not error_found <= CONVERSION_TOLERANCE:
            raise InputError(f"{path}: the conversion is off by {error_found:.3g}. Export ONNX yourself.")
    # With several inputs, the contract decides their order, so no reference pair can be written yet.
    usable = len(inputs) == 1 and rows.shape[1] <= _WIDEST_REFERENCE and np.isfinite(actions).all()
    pairs = zip(rows[:_REFERENCES].tolist(), actions.round(6).tolist(), strict=False) if usable else ()
    return ImportedNetwork(
        data,
        dict(session.get_modelmeta().custom_metadata_map),
        widths,
        {name: each.shape[1] for name, each in results.items()},
        recurrent,
        [{"input": given, "output": expected} for given, expected in pairs],
        error_found,
    )


def import_network(path: Path, width: int | None) -> ImportedNetwork:
    """`width` is the config's idea of the input's size, which TorchScript does not record."""
    if read_bytes(path, MAX_MODEL_BYTES)[:2] != b"PK" and path.suffix not in (".pt", ".pth", ".jit"):
        return _describe(path, _self_contained(path), None)
    try:
        from sim2real_ros.importing.torchscript import TorchScript
    except ImportError as error:
        fix = "On your workstation: pip install 'sim2real_ros[torch]'."
        raise InputError(f"{path} is a PyTorch file, which needs torch and onnx ({error}). {fix}") from error
    script = TorchScript(path, width)
    return _describe(path, script.to_onnx(), script.run)
