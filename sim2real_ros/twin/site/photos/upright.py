"""Stands a reconstruction on its floor."""

from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site import floor as floors
from sim2real_ros.twin.site.photos.reconstruction import Reconstruction

# Of a phone in a hand, in metres.
USUAL_HEIGHT = 1.5


def _up_of_cameras(model: Reconstruction) -> Array:
    """People hold the top edge level, and walk at one height. They tilt a camera up and down freely."""
    rights, tops = model.rotations[:, 0], -model.rotations[:, 1].mean(axis=0)
    path = model.centres - model.centres.mean(axis=0)
    level = rights.T @ rights / len(rights) + path.T @ path / (path**2).sum()
    up = np.linalg.solve(level + 0.003 * np.eye(3), tops)
    return up / np.linalg.norm(up)


def _below(model: Reconstruction) -> Array:
    """The points that are under the nearest camera that saw them, and not far away from it."""
    views, points = model.sightings.T
    offsets = model.points[points] - model.centres[views]
    steep = -offsets[:, 2] * 12 > np.hypot(offsets[:, 0], offsets[:, 1])
    return model.points[np.unique(points[steep])]


def _walls_end_in_view(model: Reconstruction, height: float) -> bool:
    """Else the lowest points are only the lowest that the pictures show."""
    shown, heights = [], _below(model)[:, 2] / height
    for view, lens in enumerate(model.lenses):
        points = model.points[model.seen_by(view)]
        lower = points[np.abs(points[:, 2]) < 0.1 * height] - 0.15 * height * floors.UP
        shown += (np.abs(model.pixels_of(view, lower) - lens[1:3]) < lens[1:3]).all(axis=1).tolist()
    # Where walls end, their points stop at once. At the edge of the view, they thin out.
    first, second = ((np.abs(heights - middle) < 0.05).sum() for middle in (0.05, 0.2))
    return bool(len(shown) >= 10 and np.mean(shown) > 0.6 and first > 0.5 * second)


def stood_up(model: Reconstruction, source: Path) -> tuple[Reconstruction, list[str]]:
    """With the floor at z = 0, and the cameras `USUAL_HEIGHT` above it."""
    model = model.moved(floors.levelling(_up_of_cameras(model)), model.centres.mean(axis=0))
    no_floor = InputError(f"{source} shows no floor. Tilt the camera down, so that a third of a picture is.")
    if len(low := _below(model)) < 12:
        raise no_floor
    model = model.moved(np.eye(3), np.zeros(3), USUAL_HEIGHT / max(-np.quantile(low[:, 2], 0.03), 1e-9))
    low, notes = floors.thinned(_below(model), 0.1), []
    plane = floors.lowest_plane(low, 15.0)
    if plane is None or (plane.heights(low) < -0.3).mean() > 0.1:
        model = _stood_on_walls(model)
        if not _walls_end_in_view(model, float(np.median(model.centres[:, 2]))):
            raise no_floor
        notes = ["The floor has no pattern to find it by. It was taken to be where the walls end."]
    else:
        model = model.moved(floors.levelling(plane.normal), plane.normal * plane.offset)
    if (height := float(np.median(model.centres[:, 2]))) <= 0:
        raise no_floor
    return model.moved(np.eye(3), np.zeros(3), USUAL_HEIGHT / height), notes


def _stood_on_walls(model: Reconstruction) -> Reconstruction:
    """Walls are about as dense at any height, so their count of points falls to nothing at the floor."""
    heights = np.sort(_below(model)[:, 2])
    band = heights[heights < np.quantile(heights, 0.02) + 0.4]
    first, third = np.quantile(band, [0.15, 0.75])
    return model.moved(np.eye(3), (first - (third - first) / 4) * floors.UP)
