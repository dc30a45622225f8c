"""A policy as a set of files that work from any folder."""

import json
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.settings import ContractFile, parts_of

CONTRACT = "policy.yaml"


def as_json(value: Any) -> bytes:
    """JSON without the defaults. The YAML reader can load it."""
    return json.dumps(without_defaults(value), indent=1, ensure_ascii=False).encode() + b"\n"


def policy_files(contract: ContractFile, path: Path) -> dict[str, bytes]:
    files = {}

    def moved(network: Any, folder: str) -> Any:
        model = OnnxFile(beside(path, "model", network.model))
        files[f"{folder}/model.onnx"] = model.data
        files.update({f"{folder}/{name}": weights for name, weights in model.weights().items()})
        return msgspec.structs.replace(network, model=f"{folder}/model.onnx")

    parts = {key: moved(part, key) for key, part in parts_of(contract).items()}
    return {CONTRACT: as_json(moved(msgspec.structs.replace(contract, **parts), "network"))} | files
