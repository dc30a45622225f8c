"""A site from a folder of photos or a video."""

import cmath
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.site import floor as floors
from sim2real_ros.twin.site.free_space import roomy_place
from sim2real_ros.twin.site.occupancy import CELL, HIGHEST, Survey, enclosed
from sim2real_ros.twin.site.photos.floor_sweep import Sweep, sweeps_of
from sim2real_ros.twin.site.photos.pictures import FEWEST, Picture, focal_pixels, listed, photos_in
from sim2real_ros.twin.site.photos.reconstruction import ENOUGH_TURNING, Reconstruction, reconstruct, turning
from sim2real_ros.twin.site.photos.scale import Distance, scale_of
from sim2real_ros.twin.site.photos.sight import sight_of
from sim2real_ros.twin.site.photos.upright import stood_up
from sim2real_ros.twin.site.photos.video import frames_of

MAX_PICTURES = 100
_ADVICE = "Walk a step between pictures, turn slowly, and keep two thirds of each picture in the next."


class PhotoOptions(NamedTuple):
    camera_height: float | None = None
    distance: Distance | None = None
    # In millimetres, as on 35 mm film.
    focal_length: float | None = None
    max_pictures: int = MAX_PICTURES
    seed: int = 0
    threads: int | None = None


def _pictures(source: Path, scratch: Path, options: PhotoOptions) -> tuple[list[Picture], list[str]]:
    spots, most = options.distance[:2] if options.distance else (), options.max_pictures
    if source.is_dir():
        pictures, notes = photos_in(source, scratch, most, [spot.picture for spot in spots])
    else:
        pictures, notes = frames_of(source, scratch, most, {spot.picture: spot.seconds for spot in spots})
    if millimetres := options.focal_length:
        pictures = [each._replace(focal_length=focal_pixels(millimetres, each.size)) for each in pictures]
    return pictures, notes


def _what_was_placed(model: Reconstruction, pictures: Sequence[Picture], source: Path) -> list[str]:
    def names(piece: int) -> str:
        return listed([pictures[index].label for index in np.flatnonzero(model.pieces == piece).tolist()])

    if len(model.pictures) < FEWEST or len(model.points) < 50:
        problem = f"The {len(pictures)} pictures of {source} could not be fitted together"
        raise InputError(f"{problem}. Bare walls, blur and turning on the spot do that. {_ADVICE}")
    notes = [f"{len(model.pictures)} of {len(pictures)} pictures were placed, by {len(model.points)} points."]
    if others := [names(piece) for piece in np.unique(model.pieces[model.pieces > 0])]:
        problem = f"The pictures fall into {len(others) + 1} pieces that do not overlap"
        notes.append(f"{problem}. The world has only the largest. It lacks: {'; '.join(others)}. {_ADVICE}")
    if (model.pieces < 0).any():
        notes.append(f"These fit nowhere, so what only they show is unseen: {names(-1)}.")
    if turning(model.rotations) <= ENOUGH_TURNING and not all(each.focal_length for each in pictures):
        problem = "The lens is not known, and cannot be measured as the camera hardly turns"
        notes.append(f"{problem}. Lengths along the walk may be off by a third. Give --focal-length.")
    return notes


def _floor_of(model: Reconstruction, sweeps: Sequence[Sweep]) -> floors.Floor:
    return floors.Floor(np.concatenate([model.points, *(each.points() for each in sweeps)]))


def _along_walls(model: Reconstruction, heights: np.ndarray) -> np.ndarray:
    """The rotation that lays most walls along the axes, with x nearest to the way that the walk led."""
    spots = model.points[(heights > 0.2) & (heights < 2 * HIGHEST), :2] @ np.array([1, 1j])
    turns = np.exp(-1j * np.radians(np.arange(0, 90, 0.25)))

    def alignment(turn: complex) -> float:
        cells = (np.round(axis / 0.1) for axis in ((spots * turn).real, (spots * turn).imag))
        return sum(float((np.unique(each, return_counts=True)[1] ** 2).sum()) for each in cells)

    walk = (model.centres[:, :2] - model.centres[0, :2]) @ np.array([1, 1j])
    turn = max(max(turns, key=alignment) * 1j ** np.arange(4), key=lambda each: (walk * each).real.max())
    return Rotation.from_euler("z", cmath.phase(turn)).as_matrix()


def _doubts(model: Reconstruction, floor: floors.Floor) -> list[str]:
    """Pictures that were matched to the wrong place still fit together, in a site that cannot be."""
    bent = floor.rise() > max(0.1, 0.02 * float(np.ptp(model.centres, axis=0).max()))
    if bent or (floor.flattened(model.points)[:, 2] < -0.3).mean() > 0.05:
        sign = "the floor is far from flat" if bent else "much lies under the floor"
        causes = "Patterns that repeat and reflections do that, as do real ramps and stairs"
        return [f"The world may be WRONG: {sign}. {causes}. Check its size against the site."]
    return []


def _moved(sweep: Sweep, turn: np.ndarray, scale: float) -> Sweep:
    view = sweep.view._replace(
        projection=sweep.view.projection @ turn.T, centre=turn @ sweep.view.centre * scale
    )
    return Sweep(view, sweep.drops * scale, sweep.compared)


def survey_of_model(
    model: Reconstruction,
    pictures: Sequence[Picture],
    source: Path,
    resolution: float | None,
    options: PhotoOptions,
) -> Survey:
    notes = _what_was_placed(model, pictures, source)
    model, more = stood_up(model, source)
    sweeps = [] if more else sweeps_of(model, pictures, _floor_of(model, []).flattened(model.centres)[:, 2])
    floor = floors.Floor(np.zeros((1, 3))) if more else _floor_of(model, sweeps)
    heights = floor.flattened(model.centres)[:, 2]
    scale, about_scale = scale_of(model, pictures, heights, options.camera_height, options.distance)
    turn = _along_walls(model, floor.flattened(model.points)[:, 2])
    model, sweeps = model.moved(turn, np.zeros(3), scale), [_moved(each, turn, scale) for each in sweeps]
    floor = floor if more else _floor_of(model, sweeps)
    # A cell's width is lost at each wall, which counts in a corridor.
    resolution = resolution or (CELL / 2 if np.ptp(model.centres, axis=0).max() < 25 else CELL)
    grid, free, ground = sight_of(model, sweeps, floor, resolution, source)
    if free.sum() * resolution**2 < 1:
        raise InputError(f"{source} shows less than 1 m² of free floor. Check the scale. {about_scale[0]}")
    cameras, glimpsed = model.centres[:, :2] @ np.array([1, 1j]), grid.centres(free & ~ground)
    notes += more + about_scale + floor.notes() + _doubts(model, floor)
    if (area := len(glimpsed) * resolution**2) > 0.5:
        problem = (
            f"In {area:.1f} m² of the free space, the cameras saw through but did not make out the floor"
        )
        notes.append(f"{problem}. Something low with little pattern may be missing there.")
    # The robot starts at the origin, so that goes where there is room, near to the first picture.
    grid = enclosed(grid, free)
    origin = roomy_place(grid, cameras[0])
    return Survey(grid._replace(corner=grid.corner - origin), notes, cameras - origin, glimpsed - origin)


def survey_of_photos(
    source: Path, resolution: float | None, options: PhotoOptions, say: Callable[[str], None]
) -> Survey:
    if not 0.05 <= (options.camera_height or 1) <= 10:
        raise InputError(f"--camera-height is {options.camera_height:g}. Give it in metres, such as 1.45.")
    if not 10 <= (options.focal_length or 26) <= 300:
        fix = "Give the 35 mm equivalent, which is about 26 for a phone's main camera."
        raise InputError(f"--focal-length is {options.focal_length:g}. {fix}")
    with tempfile.TemporaryDirectory(prefix="sim2real-photos-") as folder:
        pictures, notes = _pictures(source, Path(folder), options)
        say(f"Reconstructing from {len(pictures)} pictures. That takes a few seconds for each.")
        try:
            model = reconstruct(pictures, Path(folder), options.seed, options.threads)
            survey = survey_of_model(model, pictures, source, resolution, options)
        except InputError as error:
            raise InputError(" ".join([str(error), *notes])) from error
    return survey._replace(notes=notes + survey.notes)
