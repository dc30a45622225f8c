"""Sees the floor between COLMAP's few points: where two pictures agree on a level surface, there is one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site.floor import UP
from sim2real_ros.twin.site.photos.pictures import Picture
from sim2real_ros.twin.site.photos.reconstruction import Reconstruction

_LONG_SIDE, _WINDOW = 400, 9
# The least correlation of a match, and the least contrast in grey levels that can be matched.
_MATCH, _CONTRAST = 0.6, 2.0
# Floor that is farther than this many camera heights is seen too flatly.
REACH = 8.0
Grey = NDArray[np.float32]


class Small(NamedTuple):
    """A picture without distortion, at the size at which it is compared."""

    image: Image.Image
    # From a direction in the site to a pixel.
    projection: Array
    centre: Array

    def directions(self) -> Array:
        x, y = np.meshgrid(*(np.arange(each) + 0.5 for each in self.image.size))
        return np.stack([x, y, np.ones_like(x)], axis=-1) @ np.linalg.inv(self.projection).T


class Sweep(NamedTuple):
    view: Small
    # For each pixel: how far below the camera its surface is, or NaN; and whether a partner had it in view.
    drops: Array
    compared: NDArray[np.bool_]

    def points(self, stride: int = 4) -> Array:
        rays, drops = self.view.directions()[::stride, ::stride], self.drops[::stride, ::stride]
        found = np.isfinite(drops)
        return self.view.centre + rays[found] * (drops[found] / -rays[found, 2])[:, None]


def _small(model: Reconstruction, view: int, picture: Picture) -> Small:
    with Image.open(picture.file) as image:
        image.thumbnail((_LONG_SIDE, _LONG_SIDE), Image.Resampling.LANCZOS)
        factor, grey = image.width / picture.size[0], np.asarray(image, np.float32)
    focal, x, y, _ = model.lenses[view] * factor
    lens = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    small = Small(Image.fromarray(grey), lens @ model.rotations[view], model.centres[view])
    pixels = np.nan_to_num(model.pixels_of(view, small.centre + small.directions())) * factor - 0.5
    straight = ndimage.map_coordinates(grey, [pixels[..., 1], pixels[..., 0]], order=1, mode="nearest")
    return small._replace(image=Image.fromarray(straight))


def _mean(values: Grey) -> Grey:
    return ndimage.uniform_filter(values, _WINDOW)


def _scores(own: Small, other: Small, top: int, drops: Array) -> Grey:
    """For each drop and each pixel from the row `top` down: the correlation, or -2 if it is out of view."""
    grey = np.asarray(own.image)[top:] - np.float32(128)
    mean = _mean(grey)
    variance, scores = np.maximum(_mean(grey * grey) - mean * mean, 0), []
    to_ray = np.linalg.inv(own.projection) @ [[1, 0, 0], [0, 1, top], [0, 0, 1]]
    x, y = np.arange(grey.shape[1], dtype=np.float32), np.arange(len(grey), dtype=np.float32)[:, None]
    for drop in drops:
        warp = other.projection @ (np.eye(3) - np.outer(own.centre - other.centre, UP) / drop) @ to_ray
        how = Image.Transform.PERSPECTIVE, (warp / warp[2, 2]).ravel()[:8].tolist(), Image.Resampling.BILINEAR
        seen = np.asarray(other.image.transform(grey.shape[::-1], *how, fillcolor=-1))
        ahead = np.float32(warp[2, 0]) * x + np.float32(warp[2, 1]) * y + np.float32(warp[2, 2]) > 0
        inside = _mean(((seen >= 0) & ahead).astype(np.float32)) > 0.999
        seen_mean = _mean(seen := seen - np.float32(128))
        spread = np.maximum(_mean(seen * seen) - seen_mean * seen_mean, 0)
        both = np.sqrt(np.maximum(variance, _CONTRAST**2) * np.maximum(spread, _CONTRAST**2))
        scores.append(np.where(inside, (_mean(grey * seen) - mean * seen_mean) / both, np.float32(-2)))
    return np.array(scores)


def _sweep(own: Small, partners: Sequence[Small], drops: Array) -> Sweep:
    rays = own.directions()
    down = -rays[..., 2] * REACH > np.hypot(rays[..., 0], rays[..., 1])
    found, compared, best = np.full(down.shape, np.nan), np.zeros_like(down), np.zeros(down.shape)
    top = int(down.any(axis=1).argmax())
    for other in partners if down.any() else ():
        scores = _scores(own, other, top, drops)
        at, peak = scores.argmax(axis=0), scores.max(axis=0)
        # A match must be a peak: an edge along the walk, or a small step, fits every height.
        lowest = np.where(scores < -1, np.float32(1), scores).min(axis=0)
        before, after = (
            np.take_along_axis(scores, (at + e).clip(0, len(drops) - 1)[None], 0)[0] for e in (-1, 1)
        )
        good = (
            (peak > np.maximum(best[top:], _MATCH))
            & (peak - lowest > 0.25)
            & (at > 0)
            & (at < len(drops) - 1)
        )
        good &= down[top:] & (np.minimum(before, after) > -1)
        between = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)
        found[top:][good] = np.interp((at + between)[good], np.arange(len(drops)), drops)
        best[top:][good] = peak[good]
        compared[top:] |= down[top:] & (scores > -1).all(axis=0)
    # A window matches though only its edge has a pattern, as at the foot of a bare wall.
    grey = np.asarray(own.image)
    found[ndimage.maximum_filter(grey, 3) - ndimage.minimum_filter(grey, 3) < 4 * _CONTRAST] = np.nan
    # A true surface is as high in the pixels around, where a chance match is alone.
    filled = np.nan_to_num(found)
    steady = np.abs(
        ndimage.median_filter(filled[::3, ::3], 5).repeat(3, 0).repeat(3, 1)[: len(found), : len(found.T)]
        - filled
    )
    return Sweep(own, np.where(steady < 0.04 * filled, found, np.nan), compared)


def sweeps_of(model: Reconstruction, pictures: Sequence[Picture], drops: Array) -> list[Sweep]:
    """`model` has z up. `drops` is about how far the floor is below each camera."""
    views = [_small(model, view, pictures[index]) for view, index in enumerate(model.pictures)]
    shared, sweeps = model.shared_points(), []
    for view, own in enumerate(views):
        apart = np.linalg.norm(model.centres - own.centre, axis=1) > 0.15 * drops[view]
        partners = [e for e in np.argsort(-shared[view], kind="stable") if apart[e] and shared[view, e] >= 10]
        tried = drops[view] * 1.015 ** np.arange(-10, 11)
        sweeps.append(_sweep(own, [views[each] for each in partners[:2]], tried))
    return sweeps
