"""The observer's vectors and the prompt, in the shapes and types that a model or a server takes."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.policy.settings import ContractFile, Input, Prompt

if TYPE_CHECKING:
    from sim2real_ros.policy.observations import Observer

# The name of the input whose terms name none.
STATE = "state"


def as_type(values: NDArray[Any], kind: Any) -> NDArray[Any]:
    """Integers are rounded, and kept from wrapping round."""
    if np.issubdtype(kind, np.integer):
        values = np.rint(values).clip(max(np.iinfo(kind).min, -(2**62)), min(np.iinfo(kind).max, 2**62))
    return values.astype(kind, copy=False)


def check_pixels(observer: "Observer", name: str | None, kind: Any, where: str) -> None:
    for spec in (each.spec for each in observer.cameras if each.spec.input == name):
        if np.issubdtype(kind, np.integer) and spec.scale == 1:
            problem = f"`{name or STATE}` takes integers, and its image goes from 0 to 1"
            raise InputError(f"{where}{problem}. Add `scale: 255` to the term.")


def shapes_given(
    contract: ContractFile, observer: "Observer", where: str
) -> dict[str | None, tuple[int, ...]]:
    """Those that `inputs` states."""
    names, prompt = {name or STATE: name for name in observer.widths}, contract.prompt
    if len(names) < len(observer.widths) or (prompt and prompt.input in names):
        raise InputError(f"{where}two inputs have one name. Give each of them its own `input`.")
    for key in sorted(contract.inputs.keys() - {*names, prompt and prompt.input}):
        raise InputError(f"{where}`inputs.{key}` is the `input` of no term. {suggest(key, names)}")
    shapes = {own: tuple(e) for name, own in names.items() if (e := contract.inputs.get(name, Input()).shape)}
    for name, shape in shapes.items():
        if math.prod(shape) != observer.widths[name]:
            problem = f"holds {math.prod(shape)} values, and its terms give {observer.widths[name]}"
            raise InputError(f"{where}`inputs.{name or STATE}.shape` {problem}. Correct one of them.")
    return shapes


def any_prompt(prompt: Prompt | None) -> str:
    """For a run on made-up inputs."""
    return "" if prompt is None else prompt.text or next(iter(prompt.tokens), "do the task")
