"""One of our policies' model, as a server offers it."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.contract import Policy, checked_prompt
from sim2real_ros.policy.inputs import STATE
from sim2real_ros.policy.onnx_model import OnnxModel
from sim2real_ros.policy.served.connections import RESET, TAKES_RESET
from sim2real_ros.policy.settings import ContractFile, Input, Server, parts_of
from sim2real_ros.policy.term_types import Unobservable
from sim2real_ros.serving.server import Infer, numbers_in


class OwnPolicy:
    def __init__(self, policy: Policy) -> None:
        if not isinstance(model := policy.network.model, OnnxModel):
            raise InputError(f"{policy.path} names a `server` itself. Give a contract with a `model`.")
        self._policy, self._model, observer = policy, model, policy.network.observer
        self.metadata: dict[str, Any] = {
            "policy": policy.name,
            "model_sha256": policy.network.sha256(),
            "inputs": {name or STATE: observer.shape_of(name) for name in observer.widths},
            "actions": policy.actuator.names,
            TAKES_RESET: model.is_recurrent,
        }

    def _inputs(self, observation: dict[Any, Any]) -> list[NDArray[np.float32]]:
        inputs, observer = [], self._policy.network.observer
        for name, width in observer.widths.items():
            values, shape = numbers_in(observation, name or STATE), observer.shape_of(name)
            if values.size != width or (len(shape) > 1 < values.ndim and values.shape[-3:] != shape[-3:]):
                raise ValueError(
                    f"`{name or STATE}` is {list(values.shape)}, and the model takes {list(shape)}"
                )
            inputs.append(values.astype(np.float32).ravel())
        return inputs

    def session(self) -> Infer:
        model, prompt = self._model.another(), self._policy.contract.prompt

        def infer(observation: dict[Any, Any]) -> NDArray[Any]:
            if observation.get(RESET) is True:
                model.reset()
            if prompt:
                try:
                    model.text = checked_prompt(prompt, str(observation.get(prompt.input, prompt.text or "")))
                except Unobservable as error:
                    raise ValueError(str(error)) from error
            return model.run(self._inputs(observation)).reshape(-1, self._policy.actuator.width)

        return infer

    def contract_for(self, address: str, key: str | None) -> ContractFile:
        """For a runner, with which the contract's other files stay."""
        contract, policy = self._policy.contract, self._policy
        if policy.bundle and (parts_of(contract) or contract.watch or contract.motion):
            raise InputError(
                f"{policy.path} holds files that its runner needs. Serve its contract in its place."
            )

        def found(name: str) -> str:
            return name if name.startswith("$") else str((policy.path.parent / name).absolute())

        changes: dict[str, Any] = {
            key: replace(e, model=found(e.model)) for key, e in parts_of(contract).items()
        }
        if watch := contract.watch:
            changes["watch"] = replace(watch, calibration=found(watch.calibration))
        if motion := contract.motion:
            changes["motion"] = replace(
                motion, file=found(motion.file), standing=motion.standing and found(motion.standing)
            )
        if prompt := contract.prompt:
            changes["prompt"] = replace(prompt, tokens={})
        # As bytes, an image is a quarter of the size.
        kinds = zip(policy.network.observer.widths, self._model.input_types, strict=True)
        images = {each.spec.input for each in policy.network.observer.cameras}
        inputs = {
            name or STATE: Input(type="uint8" if kind == np.uint8 else "float32")
            for name, kind in kinds
            if kind == np.uint8 or name in images
        }
        server = Server(protocol="openpi", address=address, api_key_variable=key)
        return replace(
            contract,
            model="",
            server=server,
            inputs=inputs,
            recurrent=[],
            output=None,
            confidence=None,
            **changes,
        )
