"""A user's own terrain, from a picture or an array."""

import io
import re
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import Positive, Section, doc
from sim2real_ros.files.storage import read_bytes, read_text
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.scenario.task import Point

MAX_CELLS = 160 * 160
MAX_HEIGHT = 50.0
_MAX_BYTES = 2**22
_TABLES = (".csv", ".tsv", ".txt")


class HeightField(Section, frozen=True, kw_only=True):
    file: Annotated[str | None, doc("A grey picture, or a .npy or .csv array. Its top is +y.")] = None
    heights: Annotated[list[list[float]], doc("Or the rows themselves.")] = []
    resolution: Annotated[float, msgspec.Meta(ge=0.02, le=100), doc("Width of a cell, m.")]
    scale: Annotated[Positive, doc("Metres for a value of 1, or for a picture's white.")]
    centre: Annotated[Point, doc("x and y of its middle in the world.")] = (0.0, 0.0)


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"it has {cells} cells, and the limit is {MAX_CELLS}")


def _picture(path: Path) -> Array:
    from PIL import Image

    try:
        picture = Image.open(io.BytesIO(read_bytes(path, _MAX_BYTES)), formats=("PNG", "JPEG", "PPM", "TIFF"))
    except Image.DecompressionBombError as error:
        raise ValueError(f"it has far more than {MAX_CELLS} cells") from error
    _check_size(picture.width * picture.height)
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture, dtype=float) / (1 if picture.mode == "F" else 65535)
    pixels = np.asarray(picture.convert("RGBA"), dtype=float)
    if np.ptp(pixels[:, :, :3], axis=2).max() > 8 or (pixels[:, :, 3] < 255).any():
        raise ValueError("it has colours or transparent pixels, which say no height")
    return pixels[:, :, 1] / 255


def _table(path: Path) -> Array:
    lines = read_text(path, _MAX_BYTES).replace('"', "").replace("−", "-").splitlines()
    text = "\n".join(e for line in lines if (e := line.rstrip(",;\t ").lstrip(" ")) and e[:2] != "# ")
    # Beside these separators, a comma is a decimal mark.
    text = text.replace(",", ".") if re.search(r"\d(?:[;\t]| +[-\d])", text) else text
    rows = [re.split(r" *[,;\t] *| +", line) for line in text.splitlines()]
    if "." in text and len(rows[0]) > 2 and rows[0] == [str(each) for each in range(len(rows[0]))]:
        raise ValueError("its first row numbers the columns, as a heading does")
    return _rows(rows)


def _rows(rows: list[list[str]] | list[list[float]]) -> Array:
    if len(set(map(len, rows))) > 1:
        raise ValueError("its rows differ in length")
    return np.array(rows, dtype=float)


def _read(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        return _table(path) if path.suffix.lower() in _TABLES else _picture(path)
    # Mapped, so that a header that claims a huge array costs nothing.
    values = np.lib.format.open_memmap(path, "r")
    _check_size(values.size)
    return np.array(values.astype(float, casting="same_kind"))


def with_heights(field: HeightField, scenario: Path) -> HeightField:
    """With the file's values in it, so that results and workers have them, and hashes cover them."""
    if bool(field.file) == bool(field.heights):
        raise InputError(f"{scenario}: `height_field` needs either `file` or `heights`. Give one of them.")
    path = beside(scenario, "height_field.file", field.file) if field.file else None
    try:
        heights = _read(path) if path else _rows(field.heights)
        _check_size(heights.size)
        if heights.ndim != 2 or not heights.size:
            raise ValueError(f"its shape is {heights.shape}, and not rows by columns")
        if not np.isfinite(heights).all():
            raise ValueError("it has NaN or infinity, and unknown ground cannot be simulated")
        if (highest := np.abs(heights).max() * field.scale) > MAX_HEIGHT:
            raise ValueError(f"with this `scale` it reaches {highest:g} m, and the limit is {MAX_HEIGHT:g} m")
    except (ValueError, TypeError, OSError, SyntaxError, EOFError) as error:
        problem = f"{scenario}: `height_field` cannot use {path or '`heights`'}: {str(error)[:200]}"
        raise InputError(f"{problem}. Give a grey picture, or a table of numbers.") from error
    return msgspec.structs.replace(field, file=None, heights=heights.round(6).tolist())
