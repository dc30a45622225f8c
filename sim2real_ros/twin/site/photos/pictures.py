"""A folder of photos, made ready for reconstruction: upright, small, and in the order taken."""

import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.storage import reading

LONG_SIDE = 1024
FEWEST = 3
MAX_FILES = 5000
MAX_PIXELS = 120_000_000
_READABLE = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm", ".avif")
_NEED_EXPORT = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jxl")
PHOTO_SUFFIXES = (*_READABLE, *_NEED_EXPORT)
_SMALLEST_SIDE = 120
_FILM_DIAGONAL = math.hypot(36, 24)


class Picture(NamedTuple):
    # What the user calls it: a photo's name, or the seconds into a video.
    label: str
    file: Path
    size: tuple[int, int]
    # Its pixels for each of the original's.
    shrink: float = 1.0
    # In its pixels.
    focal_length: float | None = None
    # Latitude and longitude, in degrees.
    position: tuple[float, float] | None = None


def focal_pixels(millimetres: float, size: tuple[int, int]) -> float:
    """From the focal length that would give the same diagonal view on 35 mm film."""
    return millimetres / _FILM_DIAGONAL * math.hypot(*size)


def listed(names: Collection[str]) -> str:
    return ", ".join([*names][:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def files_in(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._NAME.jpg` that macOS leaves. 2.jpg comes before 10.jpg."""
    with reading(folder):
        files = [each for each in folder.iterdir() if each.is_file() and not each.name.startswith(".")]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda found: found[0].zfill(20), file.name))


def _position(exif: Image.Exif) -> tuple[float, float] | None:
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    try:
        north, east = (sum(float(e) / 60**n for n, e in enumerate(gps[key])) for key in (2, 4))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    # A phone with no fix writes zeros.
    if not (0 < north <= 90 and 0 <= east <= 180):
        return None
    return -north if gps.get(1) == "S" else north, -east if gps.get(3) == "W" else east


def _time_taken(path: Path) -> str:
    with Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS or min(image.size) < _SMALLEST_SIDE:
            raise ValueError(f"it has {image.width} x {image.height} pixels")
        return str(image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))


def _prepared(path: Path, target: Path) -> Picture:
    with Image.open(path) as image:
        exif, long_side = image.getexif(), max(image.size)
        image.draft("L", (LONG_SIDE, LONG_SIDE))
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    grey = upright.convert("L")
    grey.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
    grey.info.clear()
    grey.save(target, compress_level=1)
    millimetres = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    focal = focal_pixels(millimetres, grey.size) if isinstance(millimetres, int) and millimetres else None
    return Picture(path.name, target, grey.size, max(grey.size) / long_side, focal, _position(exif))


_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def photos_in(
    folder: Path, scratch: Path, most: int, needed: Collection[str]
) -> tuple[list[Picture], list[str]]:
    """Writes copies to `scratch`. Also returns sentences that name the files that were left out."""
    files, times, damaged, notes = files_in(folder), {}, [], []
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} has over {MAX_FILES} files. Give a folder with one walk's photos.")
    for path in (each for each in files if each.suffix.lower() in _READABLE):
        try:
            times[path] = _time_taken(path)
        except _UNREADABLE:
            damaged.append(path.name)
    names = [path.name for path in times]
    if absent := [name for name in needed if name not in names]:
        raise InputError(f"--distance names `{absent[0]}`, no photo in {folder}. {suggest(absent[0], names)}")
    order = sorted(times, key=times.__getitem__) if all(times.values()) else list(times)
    kept = set(np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int).tolist())
    if len(order) > most:
        notes.append(f"Only {most} of the {len(order)} photos were used. Raise --max-pictures to use more.")
    pictures = []
    for index, path in enumerate(order):
        try:
            if index in kept or path.name in needed:
                pictures.append(_prepared(path, scratch / f"{index:05}.png"))
        except _UNREADABLE:
            damaged.append(path.name)
    if damaged:
        notes.append(f"Left out, as they are damaged, tiny or huge: {listed(damaged)}.")
    if raw := [each.name for each in files if each.suffix.lower() in _NEED_EXPORT]:
        notes.append(f"Left out, as their format cannot be read: {listed(raw)}. Export them as JPEG.")
    if others := [each.name for each in files if each.suffix.lower() not in PHOTO_SUFFIXES]:
        notes.append(f"Left out, as they are no photos: {listed(others)}.")
    if len(pictures) < FEWEST:
        problem = f"{folder} has {len(pictures)} photos that can be read. Give at least {FEWEST}."
        raise InputError(" ".join([problem, *notes]))
    return pictures, notes
