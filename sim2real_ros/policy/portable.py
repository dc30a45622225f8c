"""A policy as a set of files that work from any folder."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import read_bytes, with_companions
from sim2real_ros.policy.onnx_model import MAX_MODEL_BYTES
from sim2real_ros.policy.settings import ContractFile, parts_of

CONTRACT = "policy.yaml"


def as_json(value: Any) -> bytes:
    """JSON without the defaults. The YAML reader can load it."""
    return json.dumps(without_defaults(value), indent=1, ensure_ascii=False).encode() + b"\n"


def policy_files(contract: ContractFile, path: Path) -> dict[str, bytes]:
    files = {}

    def moved(network: Any, folder: str) -> Any:
        model = beside(path, "model", network.model)
        files[f"{folder}/model.onnx"] = data = read_bytes(model, MAX_MODEL_BYTES)
        # A large model keeps its weights in files beside it.
        for name, weights in with_companions(model, data, MAX_MODEL_BYTES).items():
            if re.search(b"location\x12.{1,2}" + re.escape(name.encode()), data, re.DOTALL):
                files[f"{folder}/{name}"] = weights
        return msgspec.structs.replace(network, model=f"{folder}/model.onnx")

    parts = {key: moved(part, key) for key, part in parts_of(contract).items()}
    return {CONTRACT: as_json(moved(msgspec.structs.replace(contract, **parts), "network"))} | files
