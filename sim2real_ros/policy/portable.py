"""A policy as a set of files that work from any folder."""

import json
from pathlib import Path
from typing import Any

import msgspec

from sim2real_ros.files import schema
from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.settings import ContractFile, parts_of
from sim2real_ros.policy.tracking.clip_files import MAX_CLIP_BYTES, is_model
from sim2real_ros.policy.tracking.settings import Motion

CONTRACT, CALIBRATION = "policy.yaml", "watch/calibration.json"


def as_json(value: Any) -> bytes:
    """JSON without the defaults. The YAML reader can load it."""
    return json.dumps(without_defaults(value), indent=1, ensure_ascii=False).encode() + b"\n"


def clip_files(path: Path) -> dict[str, bytes]:
    if not is_model(path):
        return {path.name: read_bytes(path, MAX_CLIP_BYTES)}
    model = OnnxFile(path)
    return model.weights() | {path.name: model.data}


def _with_motion(motion: Motion, path: Path, model: Path, files: dict[str, bytes]) -> Motion:
    """Adds the clip and the standing policy to `files`."""
    clip, name = beside(path, "motion.file", motion.file), "network/model.onnx"
    if clip != model:
        own = "model.onnx" if is_model(clip) else "clip"
        files.update({f"motion/{own if e == clip.name else e}": data for e, data in clip_files(clip).items()})
        name = f"motion/{own}"
    if motion.standing:
        other = beside(path, "motion.standing", motion.standing)
        files.update(
            {
                f"standing/{e}": data
                for e, data in policy_files(schema.load(other, ContractFile), other).items()
            }
        )
    return msgspec.structs.replace(motion, file=name, standing=motion.standing and f"standing/{CONTRACT}")


def policy_files(contract: ContractFile, path: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def moved(network: Any, folder: str) -> Any:
        if not network.model:
            return network
        model = OnnxFile(beside(path, "model", network.model))
        files[f"{folder}/model.onnx"] = model.data
        files.update({f"{folder}/{name}": weights for name, weights in model.weights().items()})
        return msgspec.structs.replace(network, model=f"{folder}/model.onnx")

    parts = {key: moved(part, key) for key, part in parts_of(contract).items()}
    if contract.motion:
        model = beside(path, "model", contract.model) if contract.model else path
        parts["motion"] = _with_motion(contract.motion, path, model, files)
    if contract.watch:
        files[CALIBRATION] = read_bytes(beside(path, "watch.calibration", contract.watch.calibration), 2**26)
        parts["watch"] = msgspec.structs.replace(contract.watch, calibration=CALIBRATION)
    return {CONTRACT: as_json(moved(msgspec.structs.replace(contract, **parts), "network"))} | files
