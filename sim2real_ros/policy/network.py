"""One model of a contract with its observations: the policy itself, or one of its parts."""

import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.policy.inputs import shapes_given
from sim2real_ros.policy.observations import Observer
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.onnx_model import OnnxModel, session_of
from sim2real_ros.policy.portable import as_json
from sim2real_ros.policy.served.model import ServedModel
from sim2real_ros.policy.settings import ContractFile, Network, Term
from sim2real_ros.policy.term_types import Memory, TermContext
from sim2real_ros.robot.state import RobotState

WARM_UP_RUNS = 3


def in_folder_of(model: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """By their paths from the model's folder."""
    folder = model.removesuffix(Path(model).name)
    return {name.removeprefix(folder): data for name, data in files.items() if name.startswith(folder)}


class LoadedNetwork:
    def __init__(
        self,
        contract: ContractFile,
        key: str,
        path: Path,
        context: Callable[[Term, str], TermContext],
        files: Mapping[str, bytes] | None = None,
    ) -> None:
        """`key` names the part, and is empty for the contract's own model."""
        network: Network = getattr(contract, key) if key else contract
        prefix = f"{key}." if key else ""
        self._where = f"{path}: {f'in `{key}`, ' if key else ''}"
        self.inputs: list[NDArray[np.float32]] = []
        places = (f"{path}: `{prefix}observations[{index}]`" for index in itertools.count())
        self.observer = Observer(network, map(context, network.observations, places), self._where)
        self.model: OnnxModel | ServedModel
        self.model_bytes: bytes | None = None
        self._weights: tuple[Sequence[str], dict[str, bytes] | None] = (), None
        # 0 for a server, which is not asked until the policy runs.
        self.output_width = 0
        if bool(network.model) == bool(contract.server and not key):
            problem = (
                "has both `model` and `server`. Keep one"
                if network.model
                else f"lacks `{prefix}model`. Add it"
            )
            raise InputError(f"{path} {problem}.")
        if network.model:
            self._open(contract, key, path, files)
        else:
            self.model, self.model_path = ServedModel(contract, self.observer, self._where), path
            self.model_bytes = as_json(contract.server)

    def _open(self, contract: ContractFile, key: str, path: Path, files: Mapping[str, bytes] | None) -> None:
        network: Network = getattr(contract, key) if key else contract
        held, name = None, f"{key}.model".lstrip(".")
        if files is None:
            self.model_path = beside(path, name, network.model)
        elif network.model in files:
            self.model_path, self.model_bytes = path / network.model, files[network.model]
            held = in_folder_of(network.model, files)
        else:
            raise InputError(f"{path}: `{name}` is not in the bundle. Make the bundle again.")
        confidence = contract.confidence.output if contract.confidence and not key else None
        file, prompt = OnnxFile(self.model_path, held), None if key else contract.prompt
        self._weights, session = (file.weight_files, held), session_of(file, contract.runtime, str(path))
        self.model = model = OnnxModel(file, session, network, confidence, self._where, prompt)
        model.bind(self.observer, {} if key else shapes_given(contract, self.observer, self._where))
        self.output_width = self._warm_up()
        self._check_references(network, contract.reference_tolerance)
        self.reset()

    def sha256(self) -> str:
        data = self.model_bytes
        return hashlib.sha256(data).hexdigest() if data else sha256_of(self.model_path)

    def weights_sha256(self) -> list[str]:
        """Of the further files that its weights are in."""
        names, held = self._weights
        folder = self.model_path.parent
        return [hashlib.sha256(held[e]).hexdigest() if held else sha256_of(folder / e) for e in names]

    def reset(self) -> None:
        self.observer.reset()
        self.model.reset()

    def observe(self, state: RobotState, memory: Memory) -> list[NDArray[np.float32]]:
        self.observer.read(state, memory)
        self.inputs = self.observer.commit()
        return self.inputs

    def _warm_up(self) -> int:
        """The first inferences are slow, so they happen before the policy takes part."""
        zeros = [np.zeros(width, dtype=np.float32) for width in self.observer.widths.values()]
        try:
            return max(len(self.model.run(zeros)) for _ in range(WARM_UP_RUNS))
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            problem = f"{self._where}{self.model_path.name} does not run on these inputs ({cause})"
            raise InputError(f"{problem}. Check `recurrent` and the terms.") from error

    def _check_references(self, network: Network, tolerance: float) -> None:
        self.model.reset()
        ends = np.cumsum(list(self.observer.widths.values()))
        for index, reference in enumerate(network.references):
            where = f"{self._where}`references[{index}]`"
            if (len(reference.input), len(reference.output)) != (ends[-1], self.output_width):
                ours = f"{where} has {len(reference.input)} inputs and {len(reference.output)} outputs"
                theirs = f"the model has {ends[-1]} and {self.output_width}"
                raise InputError(f"{ours}, but {theirs}. Is it the right model?")
            output = self.model.run(np.split(np.array(reference.input, dtype=np.float32), ends[:-1]))
            error = float(np.abs(output - reference.output).max())
            if not error <= tolerance:
                cause = (
                    "The first pair matched, so recurrent state is dropped or miswired: check `recurrent`, "
                    "and that the export has the state as inputs and outputs."
                    if index
                    else "Is it the right model, and was the observation normalizer exported with it?"
                )
                raise InputError(f"{where}: {self.model_path.name} is off by {error:.3g}. {cause}")
