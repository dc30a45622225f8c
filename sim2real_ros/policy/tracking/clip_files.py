"""Reads a reference clip as it is stored: CSV, NPZ, or inside an ONNX model."""

import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.archives import files_in
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.policy.model_kinds import is_lfs_pointer
from sim2real_ros.policy.onnx_file import OnnxFile
from sim2real_ros.policy.onnx_model import NUMBER_TYPES, fixed_shape, session_of
from sim2real_ros.policy.settings import Runtime
from sim2real_ros.robot.joints import Array

MAX_CLIP_BYTES, MAX_FRAMES = 2**28, 200_000
# The input by which a tracker's export is asked for a frame of its clip.
FRAME_INPUT = "time_step"
# As BeyondMimic and mjlab name them, both in an NPZ file and among a model's outputs.
ARRAYS = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w")
_ROOT_COLUMNS = 7
# An empty row or a comment. A spreadsheet's #DIV/0! is neither.
_SKIPPED = re.compile(r"[\s,;]*(#(?![A-Z/0]{3}).*)?")
# numpy.savetxt puts a # before the header. It must not be lost as a comment, since it names the joints.
_COMMENTED_HEADER = re.compile(r"\A# *(?=\S*x[,;\s]+\S*y[,;\s]+\S*z[,;\s])", re.IGNORECASE)


class StoredClip(NamedTuple):
    """Frames by joints, and frames by bodies. What the file does not say is None."""

    angles: Array
    speeds: Array | None
    positions: Array
    quaternions: Array
    rate: float | None = None
    joints: list[str] | None = None
    quaternion_order: str | None = None
    # Of this form of file, if it has one.
    usual_order: str | None = None


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _header(names: list[str], path: Path) -> tuple[list[str] | None, str | None]:
    axes = "".join(name[-1:] for name in names[:_ROOT_COLUMNS]).lower()
    if axes not in ("xyzxyzw", "xyzwxyz"):
        wanted = "the base's x, y and z and its quaternion, with names that end in those letters"
        raise InputError(f"{path}: the header starts with {', '.join(names[:7])}. Start it with {wanted}.")
    return names[_ROOT_COLUMNS:], axes[3:]


def _from_csv(path: Path, data: bytes) -> StoredClip:
    text = _COMMENTED_HEADER.sub("", read_text(path, MAX_CLIP_BYTES, data))
    numbered = enumerate(text.split("\n"), 1)
    lines = [(number, line.strip()) for number, line in numbered if not _SKIPPED.fullmatch(line)]
    if not 2 <= len(lines) <= MAX_FRAMES + 1:
        raise InputError(f"{path} has {len(lines)} rows. A clip has 2 to {MAX_FRAMES} frames.")
    separator = next((each for each in ";\t," if each in lines[0][1]), None)
    joints, order, rows, width = None, None, list[list[float]](), 0
    for number, line in lines:
        cells = [cell.strip().strip('"') for cell in line.removesuffix(separator or "").split(separator)]
        values = list(map(_number, cells))
        if width and len(cells) != width:
            problem = f"this row has {len(cells)} values, and the first has {width}"
            raise InputError(f"{path}:{number}: {problem}. Is the file cut off?")
        if not width and set(values) == {None}:
            joints, order = _header(cells, path)
        elif bad := [
            cell for cell, e in zip(cells, values, strict=True) if e is None or not math.isfinite(e)
        ]:
            raise InputError(
                f"{path}:{number}: `{bad[0][:40] or '(empty)'}` is no finite number. Correct it."
            )
        else:
            rows.append([value or 0.0 for value in values])
        width = len(cells)
    if width <= _ROOT_COLUMNS:
        wanted = "the base's x, y and z, its quaternion, and then one angle for each joint"
        raise InputError(f"{path} has {width} columns. Each row should hold {wanted}.")
    table = np.array(rows)
    return StoredClip(table[:, 7:], None, table[:, None, :3], table[:, None, 3:7], None, joints, order)


def _from_arrays(path: Path, arrays: Mapping[str, Any]) -> StoredClip:
    for name in ARRAYS:
        if name in arrays and (arrays[name].dtype.kind not in "fiu" or not np.isfinite(arrays[name]).all()):
            raise InputError(f"{path}: `{name}` holds values that are no finite numbers. Write it again.")
    angles, speeds, positions, quaternions = (
        arrays.get(name, arrays["joint_pos"]).astype(float) for name in ARRAYS
    )
    bodies = positions.shape[:2]
    fits = angles.ndim == 2 and speeds.shape == angles.shape and bodies[:1] == angles.shape[:1]
    if not (fits and positions.shape == (*bodies, 3) and quaternions.shape == (*bodies, 4)):
        found = ", ".join(f"{name} {arrays[name].shape}" for name in ARRAYS if name in arrays)
        raise InputError(f"{path} has {found}. They should be frames by joints, or by bodies by 3 and 4.")
    return StoredClip(
        angles, speeds if "joint_vel" in arrays else None, positions, quaternions, usual_order="wxyz"
    )


def _require(path: Path, found: list[str], kind: str) -> None:
    if missing := [name for name in ARRAYS if name not in found and name != "joint_vel"]:
        fix = "Convert the clip with the training's csv_to_npz.py, or give it as CSV."
        raise InputError(f"{path} has no {kind} `{missing[0]}`, only {', '.join(found[:12])}. {fix}")


def _from_npz(path: Path, data: bytes) -> StoredClip:
    members = {name.removesuffix(".npy"): e for name, e in files_in(data, str(path), MAX_CLIP_BYTES).items()}
    _require(path, list(members), "array")
    arrays = {}
    for name in members.keys() & {*ARRAYS, "fps", "joint_names"}:
        try:
            arrays[name] = np.lib.format.read_array(io.BytesIO(members[name]), allow_pickle=False)
        except Exception as error:
            fix = "Pickled objects are not read: save plain arrays of numbers or text."
            raise InputError(f"{path}: `{name}` cannot be read ({str(error)[:100]}). {fix}") from error
    rates = arrays["fps"].ravel() if "fps" in arrays else None
    if rates is not None and not (len(rates) == 1 and rates.dtype.kind in "fiu" and 1 <= rates[0] <= 2000):
        raise InputError(f"{path}: `fps` should be one number from 1 to 2000. Write it again.")
    names = arrays["joint_names"].ravel().tolist() if "joint_names" in arrays else []
    joints = [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in names]
    rate = None if rates is None else float(rates[0])
    return _from_arrays(path, arrays)._replace(rate=rate, joints=joints or None)


def _from_model(file: OnnxFile) -> StoredClip:
    """The model does not say how long its clip is, but repeats the last frame for every later one."""
    session, path = session_of(file, Runtime(), str(file.path)), file.path
    feed = {e.name: np.zeros(fixed_shape(e), NUMBER_TYPES.get(e.type, float)) for e in session.get_inputs()}
    if FRAME_INPUT not in feed:
        raise InputError(f"{path} has no input `{FRAME_INPUT}`, so it holds no clip. Name a CSV or NPZ file.")
    _require(path, outputs := [each.name for each in session.get_outputs()], "output")
    names = [name for name in ARRAYS if name in outputs]

    def frame(index: int) -> list[Any]:
        feed[FRAME_INPUT][...] = index
        try:
            return [values[0] for values in session.run(names, feed)]
        except Exception as error:
            fix = "Export it so that it clamps `time_step`, or name the clip's own file."
            raise InputError(f"{path} does not give frame {index} of its clip. {fix}") from error

    def is_last(index: int) -> bool:
        return all(map(np.array_equal, frame(index), last))

    last = frame(MAX_FRAMES)
    # A clip may pass through its last frame earlier, as one that begins and ends at rest does.
    probes = np.unique(np.geomspace(1, MAX_FRAMES, 400).astype(int)).tolist()
    moving = next((probe for probe in reversed(probes) if not is_last(probe)), 0)
    count = next(probe for probe in probes if probe > moving)
    if count == MAX_FRAMES:
        raise InputError(f"{path}: its clip has no end within {MAX_FRAMES} frames. Name the clip's own file.")
    while count > 1 and is_last(count - 1):
        count -= 1
    columns = zip(*map(frame, range(count + 1)), strict=True)
    return _from_arrays(path, {name: np.array(each) for name, each in zip(names, columns, strict=True)})


def is_model(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def read_clip(path: Path, files: Mapping[str, bytes]) -> StoredClip:
    """`files` has the clip under its name, and a model's further files."""
    data = files[path.name]
    if is_lfs_pointer(data):
        raise InputError(f"{path} is only a Git LFS pointer. Run `git lfs pull` in its repository.")
    if is_model(path):
        return _from_model(OnnxFile(path, files))
    if re.match(b"\x80|\x93NUMPY", data):
        raise InputError(f"{path} is a pickle or a single array, which is not read. Save it as CSV or NPZ.")
    return _from_npz(path, data) if data[:2] == b"PK" else _from_csv(path, data)
