"""Tells by its content what a file is that was given as a model. Nothing in it is unpickled or run."""

import io
import zipfile

_EXPORT = "Export the policy as ONNX or TorchScript first, as play.py does."
_CHECKPOINT = f"is not TorchScript or ONNX, but a training checkpoint, which holds no network. {_EXPORT}"
_STARTS = {
    b"\x80": _CHECKPOINT,
    b"\x93NUMPY": f"is a NumPy array, and no network. {_EXPORT}",
    b"\x89HDF": "is a Keras or HDF5 file. Convert it to ONNX, as with tf2onnx.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it.",
    b"/annex/": "is only a git-annex pointer. Run `git annex get` in its repository.",
    b"<": "is a web page or XML. If it was saved from a repository's site, download the raw file.",
}


def is_lfs_pointer(data: bytes) -> bool:
    return data[:40].removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs")


def _members(data: bytes) -> set[str]:
    """The last parts of the names in a zip archive. Empty for any other file, or one that is cut off."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return set()


def is_torchscript(data: bytes) -> bool:
    return data[:2] == b"PK" and "constants.pkl" in _members(data)


def _archive(members: set[str]) -> str:
    if not members:
        return "is not TorchScript or ONNX, but a zip archive that is cut off. Copy it again."
    if "constants.pkl" in members:
        return "is a PyTorch file. Convert it with `sim2real import`."
    if not members.isdisjoint({"archive_format", "serialized_exported_program.json"}):
        return "is a program of torch.export. Convert it with torch.onnx.export."
    if "policy.pth" in members:
        return "is a training checkpoint of Stable-Baselines3. Export its actor with deterministic=True."
    return _CHECKPOINT if "data.pkl" in members else f"is an archive, and no network. {_EXPORT}"


def why_not_onnx(data: bytes) -> str:
    """What to say after the name of a file that does not read as ONNX."""
    if is_lfs_pointer(data):
        return "is only a Git LFS pointer. Run `git lfs pull` in its repository."
    if data[:2] == b"PK":
        return _archive(_members(data))
    if data[8:10] == b'{"':
        return f"is a safetensors checkpoint, which holds weights and no network. {_EXPORT}"
    if data[4:8] == b"TFL3":
        return "is a TensorFlow Lite model. Convert it to ONNX, as with tf2onnx."
    known = (text for start, text in _STARTS.items() if data[:200].lstrip().startswith(start))
    what = "is not a usable ONNX model, and is not TorchScript" if data else "is empty"
    return next(known, f"{what}. Is it cut off? Copy or export it again.")
