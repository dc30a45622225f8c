"""TorchScript to ONNX. State that the module keeps to itself becomes inputs and outputs."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # noqa: F401 - torch's exporter needs it, and says so only halfway through.
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.onnx_file import refusal_of_chance
from sim2real_ros.robot.joints import Array

_RANDOM = r"aten::(rand|normal|uniform|bernoulli|multinomial|\w*dropout)\w*"
_STATISTIC = re.compile(r"(?:^|[._])(?:mean|var|std)$")


def _cause(error: Exception) -> str:
    return (str(error).strip().splitlines() or [repr(error)])[-1][:300]


def _action_place(output: Any) -> int:
    """An actor-critic may give its value, which is one number, first."""
    parts = output if isinstance(output, tuple | list) else ()
    wide = (index for index, each in enumerate(parts) if torch.is_tensor(each) and each.numel() > 1)
    return next(wide, 0)


def _action(output: Any) -> Any:
    return output[_action_place(output)] if isinstance(output, tuple | list) else output


def _overwritten(
    whole: Any, part: Any, axis: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    start, end, _ = slice(start, end, step).indices(whole.shape[axis])
    pieces = (whole.narrow(axis, 0, start), part, whole.narrow(axis, end, whole.shape[axis] - end))
    return torch.cat([piece for piece in pieces if piece.shape[axis]], axis)


# What `state[...] = value` becomes, in operators that ONNX has.
_EXPORTABLE: Any = {
    torch.ops.aten.copy.default: lambda target, source, *_: source.expand_as(target).clone(),
    torch.ops.aten.slice_scatter.default: _overwritten,
    torch.ops.aten.select_scatter.default: lambda whole, part, axis, index: _overwritten(
        whole, part.unsqueeze(axis), axis, index, index + 1 or None
    ),
}


class TorchScript:
    def __init__(self, path: Path, width: int | None) -> None:
        self._path = path
        self._width = self._find_width(width)
        self._states = self._find_states()
        self._refuse_chance()
        # As state they would start from zero, and the normalizer would be lost.
        if learning := next(filter(_STATISTIC.search, self._states), None):
            cause = f"a normalizer in training mode, which changes `{learning}` on every call"
            raise InputError(refusal_of_chance(path, "actions", cause))

    def _load(self) -> Any:
        # Never torch.load: a checkpoint is a pickle, and can run anything.
        try:
            with warnings.catch_warnings(action="ignore"):
                module = torch.jit.load(io.BytesIO(self._path.read_bytes()), map_location="cpu").eval()
        except (RuntimeError, ValueError) as error:
            fix = "Copy it again, or export ONNX from your training code."
            raise InputError(f"{self._path} does not load as TorchScript ({_cause(error)}). {fix}") from error
        for weights in module.parameters():
            weights.requires_grad_(False)
        return module

    def _find_width(self, stated: int | None) -> int:
        module, failures = self._load(), []
        sizes = [tensor.shape[-1] for tensor in module.state_dict().values() if tensor.dim()]
        for width in dict.fromkeys(filter(None, [stated, *sizes])):
            try:
                _action(module(torch.zeros(1, width))).ravel()
                return int(width)
            except Exception as error:
                failures.append(_cause(error))
        # Most of the widths that were tried are wrong, and their errors say only that.
        failure = min(failures, key=lambda each: "shapes" in each, default="it has no weights")
        raise InputError(f"{self._path} does not run on one row of observations ({failure}). Export ONNX.")

    @staticmethod
    def _tensors(module: Any) -> dict[str, tuple[Any, str]]:
        """Buffers and plain attributes, as their owner and their name in it."""
        found = {}
        for prefix, owner in module.named_modules():
            attributes = torch._C._jit_debug_module_iterators(owner._c)["named_attributes"]
            weights = dict(owner.named_parameters(recurse=False))
            for name, value in attributes:
                if isinstance(value, torch.Tensor) and name not in weights:
                    found[f"{prefix}.{name}".lstrip(".")] = (owner, name)
        return found

    def _find_states(self) -> list[str]:
        module = self._load()
        tensors = self._tensors(module)
        before = {key: getattr(*place).clone() for key, place in tensors.items()}
        module(torch.linspace(-0.5, 0.5, self._width)[None])
        return [key for key, place in tensors.items() if not torch.equal(getattr(*place), before[key])]

    def _refuse_chance(self) -> None:
        """The exporter drops some random operators in silence, so the original is asked twice."""
        rows = np.random.default_rng(0).uniform(-0.5, 0.5, (20, self._width))
        if not np.array_equal(self.run(rows), self.run(rows), equal_nan=True):
            found = re.search(_RANDOM, str(self._load().inlined_graph))
            cause = found[0] if found else "a random operator"
            cause += " in training mode" * ("dropout" in cause)
            raise InputError(refusal_of_chance(self._path, "actions", cause))

    def run(self, rows: Array) -> Array:
        """The original's outputs for a sequence, from a reset."""
        module = self._load()
        tensors = self._tensors(module)
        for key in self._states:
            getattr(*tensors[key]).zero_()
        outputs = (_action(module(torch.tensor(row, dtype=torch.float32)[None])) for row in rows)
        return np.array([each.ravel().tolist() for each in outputs])

    def to_onnx(self) -> bytes:
        module = self._load()
        tensors = self._tensors(module)
        places = [tensors[key] for key in self._states]

        def step(observation: Any, *states: Any) -> tuple[Any, ...]:
            for (owner, name), state in zip(places, states, strict=True):
                setattr(owner, name, state.clone())
            action = _action(module(observation))
            return (action, *(getattr(*place).clone() for place in places))

        examples = (torch.zeros(1, self._width), *(torch.zeros_like(getattr(*place)) for place in places))
        skipped = [] if places else [f"value_{e}" for e in range(_action_place(module(examples[0])))]
        stream = io.BytesIO()
        try:
            # Traced below TorchScript, operator by operator, where its own state is a tensor like any other.
            with (
                warnings.catch_warnings(action="ignore"),
                torch.backends.mkldnn.flags(enabled=False),
                torch.jit.optimized_execution(False),
            ):
                graph = (
                    make_fx(torch.func.functionalize(make_fx(step)(*examples)), _EXPORTABLE)(*examples)
                    if places
                    else module
                )
                torch.onnx.export(
                    graph,
                    examples,
                    stream,
                    input_names=["obs", *(f"{key}_in" for key in self._states)],
                    output_names=[*skipped, "actions", *(f"{key}_out" for key in self._states)],
                    opset_version=17,
                    dynamo=False,
                )
        except Exception as error:
            fix = "Export ONNX from your training code."
            raise InputError(f"{self._path} cannot be converted ({_cause(error)}). {fix}") from error
        return stream.getvalue()
