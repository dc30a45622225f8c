"""A site from a map of Nav2's map_server: a YAML file and a picture."""

import io
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.schema import Fraction, Section, Vector
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.twin.site.occupancy import MAX_CELLS, Cells, Grid, Survey, enclosed
from sim2real_ros.twin.site.point_files import MAX_BYTES

Shades = NDArray[np.float32]
# The grey of unknown cells. Many releases of map_saver write a `free_thresh` of 0.25, which makes it free.
_UNKNOWN = 205


class Nav2Map(Section, frozen=True, kw_only=True):
    image: str
    resolution: Annotated[float, msgspec.Meta(ge=1e-3, le=10)]
    origin: Vector
    negate: Literal["0", "1", "false", "true", "False", "True"] = "0"
    occupied_thresh: Fraction = 0.65
    free_thresh: Fraction = 0.25
    mode: Literal["trinary", "scale", "raw", "Trinary", "Scale", "Raw", "TRINARY", "SCALE", "RAW"] = "trinary"


def _shades(file: Path) -> tuple[Shades, Cells]:
    """From 0 for black to 1 for white, whatever the depth; and which pixels are opaque."""
    try:
        image = Image.open(io.BytesIO(read_bytes(file, MAX_BYTES)))
        if image.width * image.height > MAX_CELLS:
            raise InputError(f"{file} has over {MAX_CELLS} pixels. Give a coarser map.")
        # Pillow's conversion to colour would cut these off at 255. It has scaled a PGM by its maxval.
        if image.mode == "F" or image.mode.startswith("I"):
            values, white = np.asarray(image), 1 if image.mode == "F" else 2**16 - 1
            if not 0 <= values.min() <= values.max() <= white:
                raise ValueError(f"it has values outside 0 to {white}")
            return (values / white).astype(np.float32), values != image.info.get("transparency", -1)
        pixels = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} is no image that can be read ({error}). Save the map again.") from error
    return pixels[:, :, :3].mean(axis=2, dtype=np.float32) / 255, pixels[:, :, 3] == 255


def survey_of_map(path: Path, blocked: bool = False) -> Survey:
    """`blocked` says whether the unknown pixels are."""
    settings = schema.load(path, Nav2Map)
    file = beside(path, "image", settings.image)
    shade, known = _shades(file)
    occupancy = shade if settings.negate.lower() in ("1", "true") else 1 - shade
    if settings.mode.lower() == "raw":
        # A pixel is a percentage, whatever `negate` says.
        occupancy = np.rint(shade * 255).astype(np.float32) / np.float32(100)
        known = occupancy <= 1
    occupied = known & (occupancy >= settings.occupied_thresh)
    free = known & ~occupied
    if settings.mode.lower() == "trinary":
        free &= (occupancy <= settings.free_thresh) & (np.rint(shade * 255) != _UNKNOWN)
    if not occupied.any():
        raise InputError(f"{file} has no occupied pixel. Check the map's `negate` and `occupied_thresh`.")
    if occupied.all():
        raise InputError(f"{file} has only occupied pixels. Check its bit depth, and the map's `negate`.")
    grid = Grid(complex(*settings.origin[:2]), settings.resolution, occupied[::-1].T, settings.origin[2])
    if blocked:
        return Survey(enclosed(grid, free[::-1].T), [])
    area = (~occupied & ~free).sum() * settings.resolution**2
    note = (
        f"{area:.1f} m² of the map is unknown, and is free in the world. To block it, add --unseen blocked."
    )
    return Survey(grid, [note] * bool(area >= 0.1))
