"""Pictures do not show how large a site is. A measured distance, the camera's height or GPS does."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.site.photos.pictures import Picture
from sim2real_ros.twin.site.photos.reconstruction import Reconstruction
from sim2real_ros.twin.site.photos.upright import USUAL_HEIGHT

_EARTH_RADIUS = 6_371_000.0
# GPS is used if it gives the scale to this share, though a phone is metres off.
_GPS_TOLERANCE, _GPS_ERROR = 0.05, 3.0
_MEASURE = "For a true scale, give --camera-height or --distance."


class Spot(NamedTuple):
    """Where a picture was taken, or the place on the floor at one of its pixels."""

    picture: str
    pixel: tuple[float, float] | None = None

    @property
    def seconds(self) -> float:
        """In a video."""
        text = {"start": "0", "end": "inf"}.get(self.picture, self.picture.removesuffix("s"))
        if not re.fullmatch(r"\d+\.?\d*|inf", text):
            raise InputError(
                f"--distance has `{self.picture}`. For a video, write seconds, `start` or `end`."
            )
        return float(text)


class Distance(NamedTuple):
    first: Spot
    second: Spot
    metres: float


def read_distance(first: str, second: str, metres: str) -> Distance:
    def spot(text: str) -> Spot:
        found = re.fullmatch(r"(.+):(\d+\.?\d*), ?(\d+\.?\d*)", text)
        return Spot(found[1], (float(found[2]), float(found[3]))) if found else Spot(text)

    if not re.fullmatch(r"\d*\.?\d+", metres) or not 0.1 <= float(metres) <= 10_000:
        raise InputError(f"--distance ends in `{metres}`. Write FROM TO METRES, such as 01.jpg 09.jpg 4.25.")
    if spot(first) == spot(second):
        raise InputError(f"--distance has `{first}` twice. Name two places.")
    return Distance(spot(first), spot(second), float(metres))


def _place_of(spot: Spot, model: Reconstruction, pictures: Sequence[Picture], heights: np.ndarray) -> complex:
    labels = [pictures[index].label for index in model.pictures]
    if spot.picture not in labels:
        raise InputError(
            f"--distance names `{spot.picture}`, which could not be placed. Use another picture."
        )
    view = labels.index(spot.picture)
    picture, place = pictures[model.pictures[view]], complex(*model.centres[view, :2])
    if spot.pixel is None:
        return place
    pixel = np.array(spot.pixel) * picture.shrink
    ray = model.rays_of(view, pixel)
    if (pixel > picture.size).any() or -ray[2] * 10 < math.hypot(*ray[:2]):
        where = f"{spot.picture}:{spot.pixel[0]:g},{spot.pixel[1]:g}"
        raise InputError(f"--distance: {where} is not on the floor nearby. Count pixels from the top left.")
    return place + complex(*ray[:2]) * heights[view] / -ray[2]


def _by_gps(model: Reconstruction, pictures: Sequence[Picture]) -> tuple[float, float] | None:
    """The scale, and its standard error as a share."""
    fixes = {view: each for view, index in enumerate(model.pictures) if (each := pictures[index].position)}
    if len(fixes) < 5:
        return None
    north, east = np.radians(list(fixes.values())).T
    theirs = _EARTH_RADIUS * (np.unwrap(east) * math.cos(north.mean()) + 1j * north)
    ours = model.centres[list(fixes), :2] @ np.array([1, 1j])
    theirs, ours = theirs - theirs.mean(), ours - ours.mean()
    factor = np.vdot(ours, theirs) / np.vdot(ours, ours)
    error = max(_GPS_ERROR, float(np.std(theirs - factor * ours)))
    # Errors of GPS last for minutes, so many fixes are worth no more than a few.
    share = error / (2 * max(float(np.std(factor * ours)), 1e-9))
    return (float(abs(factor)), share) if share < _GPS_TOLERANCE else None


def scale_of(
    model: Reconstruction,
    pictures: Sequence[Picture],
    heights: np.ndarray,
    camera_height: float | None,
    distance: Distance | None,
) -> tuple[float, list[str]]:
    """Metres for each unit of `model`, in which the cameras are `heights` above the floor."""
    height, notes = float(np.median(heights)), []
    if distance:
        first, second = (_place_of(spot, model, pictures, heights) for spot in distance[:2])
        if abs(first - second) < 0.1 * height:
            raise InputError("The two places of --distance are nearly the same. Measure a few metres.")
        scale = distance.metres / abs(first - second)
        notes.append(f"The scale is from --distance. By it, the camera was {scale * height:.2f} m high.")
        if camera_height and abs(scale * height / camera_height - 1) > 0.1:
            raise InputError(f"{notes[0]} But --camera-height is {camera_height:g}. Check both.")
        if not camera_height and not 0.8 < scale * height < 2.2:
            notes.append("That is odd for a camera in a hand. Check --distance.")
        return scale, notes
    if (spread := float(np.ptp(np.quantile(heights, [0.1, 0.9]))) / height) > 0.2:
        notes.append(f"The camera's height varied by {spread:.0%}, so --distance would give a better scale.")
    if camera_height:
        return camera_height / height, [f"The scale is from --camera-height {camera_height:g}.", *notes]
    if (gps := _by_gps(model, pictures)) and 0.3 < gps[0] * height < 4:
        source = f"The scale is from the photos' GPS, to about {gps[1]:.0%}"
        return gps[0], [f"{source}. By it, the camera was {gps[0] * height:.2f} m high. {_MEASURE}"]
    assumed = f"The scale is ASSUMED: the camera was taken to be {USUAL_HEIGHT} m above the floor."
    return USUAL_HEIGHT / height, [f"{assumed} {_MEASURE}", *notes]
