"""Runs a LeRobot checkpoint, in a Python that has lerobot and need not have this package.

It reads requests from its input and writes answers to its output. Each is a length, and a file of numpy's.
"""

import io
import json
import os
import struct
import sys
from importlib import import_module
from typing import IO, Any

import numpy as np

_LENGTH = struct.Struct("<Q")


def send(pipe: IO[bytes], arrays: dict[str, Any]) -> None:
    np.savez(file := io.BytesIO(), **arrays)
    pipe.write(_LENGTH.pack(file.tell()) + file.getvalue())
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, Any] | None:
    """None once the other side has ended."""
    if len(head := pipe.read(_LENGTH.size)) < _LENGTH.size:
        return None
    return dict(np.load(io.BytesIO(pipe.read(_LENGTH.unpack(head)[0])), allow_pickle=False))


class Checkpoint:
    def __init__(self, folder: str) -> None:
        torch = self._torch = import_module("torch")
        factory = import_module("lerobot.policies.factory")
        config = import_module("lerobot.configs.policies").PreTrainedConfig.from_pretrained(folder)
        # The checkpoint holds the backbone's weights, which would otherwise be downloaded first.
        config.device, config.pretrained_backbone_weights = (
            "cuda" if torch.cuda.is_available() else "cpu",
            None,
        )
        self._policy = factory.get_policy_class(config.type).from_pretrained(folder, config=config).eval()
        overrides = {"device_processor": {"device": config.device}}
        self._before, self._after = factory.make_pre_post_processors(
            config, folder, preprocessor_overrides=overrides
        )
        self._stacks = config.type == "diffusion"
        self.facts = {
            "inputs": {name: list(each.shape) for name, each in config.input_features.items()},
            "frames": config.n_obs_steps,
            "chunk": config.n_action_steps if self._stacks else config.chunk_size,
        }

    def infer(self, inputs: dict[str, Any]) -> Any:
        """Each input has its frames first, the oldest one first."""
        with self._torch.inference_mode():
            batch = self._before({name: self._torch.from_numpy(each) for name, each in inputs.items()})
            batch = {name: batch[name][None] if self._stacks else batch[name] for name in inputs}
            return self._after(self._policy.predict_action_chunk(batch)[0]).cpu().numpy()


def main() -> None:
    # What a library prints must not get into the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        checkpoint = Checkpoint(sys.argv[1])
    except Exception as error:
        send(answers, {"error": repr(error)})
        return
    send(answers, {"facts": json.dumps(checkpoint.facts)})
    while (inputs := receive(sys.stdin.buffer)) is not None:
        try:
            send(answers, {"actions": checkpoint.infer(inputs)})
        except Exception as error:
            send(answers, {"error": repr(error)})


if __name__ == "__main__":
    main()
