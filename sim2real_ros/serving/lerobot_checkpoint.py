"""A LeRobot checkpoint, as a server offers it. It runs in a child, since lerobot needs another numpy."""

import json
import math
import os
import subprocess
import threading
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes, sha256_of
from sim2real_ros.serving import lerobot_process
from sim2real_ros.serving.server import Infer, numbers_in

_KINDS, _WEIGHTS = ("act", "diffusion"), "model.safetensors"


class _Config(msgspec.Struct):
    type: str


def checkpoint_in(folder: Path) -> Path | None:
    """In a training's output, the last one."""
    places = (folder / each for each in ("", "pretrained_model", "checkpoints/last/pretrained_model"))
    return next((each for each in places if (each / "config.json").is_file()), None)


class LerobotCheckpoint:
    def __init__(self, folder: Path, python: str) -> None:
        try:
            kind = msgspec.json.decode(read_bytes(folder / "config.json", 2**20), type=_Config).type
        except msgspec.DecodeError as error:
            raise InputError(
                f"{folder / 'config.json'} is not LeRobot's ({error}). Name a checkpoint."
            ) from error
        if kind not in _KINDS or not (folder / _WEIGHTS).is_file():
            raise InputError(
                f"{folder} holds `{kind}`, or no {_WEIGHTS}. Give a checkpoint of {' or '.join(_KINDS)}."
            )
        words, environment = (
            [python, "-I", lerobot_process.__file__, str(folder)],
            os.environ | {"HF_HUB_OFFLINE": "1"},
        )
        try:
            # It ends when its input does.
            self._child = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
        except OSError as error:
            raise InputError(
                f"--python {python}: {error.strerror}. Name a Python that has lerobot."
            ) from error
        self._lock = threading.Lock()
        try:
            facts = json.loads(str(self._exchange(None)["facts"]))
            self._inputs, self._frames = facts["inputs"], facts["frames"]
            # The first inference is slow.
            self._exchange(
                {name: np.zeros((self._frames, *e), np.float32) for name, e in self._inputs.items()}
            )
        except ValueError as error:
            self.close()
            raise InputError(
                f"{python} cannot run {folder}: {error}. Is it a Python with lerobot?"
            ) from error
        statistics = {each.name: sha256_of(each) for each in sorted(folder.glob("*.safetensors"))}
        self.metadata: dict[str, Any] = {"policy": f"lerobot/{kind}", "sha256": statistics} | facts

    def _exchange(self, inputs: dict[str, Any] | None) -> dict[str, Any]:
        assert self._child.stdin
        assert self._child.stdout
        with self._lock:
            try:
                if inputs is not None:
                    lerobot_process.send(self._child.stdin, inputs)
                answer = lerobot_process.receive(self._child.stdout)
            except OSError:
                answer = None
        if answer is None or "error" in answer:
            raise ValueError(str(answer["error"])[:500] if answer else "its process has ended")
        return answer

    def _input(self, observation: dict[Any, Any], name: str, shape: list[int]) -> NDArray[np.float32]:
        values = numbers_in(observation, name, name.rpartition(".")[2])
        given = list(values.shape)
        if len(shape) == 3:
            values = values / 255 if values.dtype == np.uint8 else values
            values = np.moveaxis(values, -1, -3) if given[-3:] == [*shape[1:], shape[0]] else values
        if values.size != self._frames * math.prod(shape) or (
            len(shape) == 3 and list(values.shape[-3:]) != shape
        ):
            history = f", in {self._frames} frames; give the contract that `history`, oldest first" * (
                self._frames > 1
            )
            raise ValueError(f"`{name}` is {given}, and the checkpoint takes {shape}{history}")
        if len(shape) == 3 and values.max() > 1.001:
            raise ValueError(f"`{name}` goes past 1; send it as uint8, or from 0 to 1")
        return values.reshape(self._frames, *shape).astype(np.float32)

    def session(self) -> Infer:
        return lambda seen: self._exchange({e: self._input(seen, e, self._inputs[e]) for e in self._inputs})[
            "actions"
        ]

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
