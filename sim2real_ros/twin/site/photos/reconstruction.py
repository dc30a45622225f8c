"""Where each picture was taken, and the points that they share. COLMAP finds both, in a child process."""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.site.photos.pictures import Picture

JOB, RESULT = "job.json", "result.npz"
# A lens can be measured only from pictures whose directions differ by this much, in radians RMS.
ENOUGH_TURNING = 0.25


class Shot(msgspec.Struct, frozen=True):
    file: str
    size: tuple[int, int]
    focal_length: float | None


class Job(msgspec.Struct, frozen=True):
    shots: list[Shot]
    seed: int
    threads: int


class Reconstruction(NamedTuple):
    """The largest connected piece. Its unit of length and its axes are arbitrary, until it is moved."""

    # For each view: the index of its picture, where it was taken, and its axes right, down and ahead as rows.
    pictures: NDArray[np.intp]
    centres: Array
    rotations: Array
    # Focal length, the centre's x and y, and radial distortion.
    lenses: Array
    points: Array
    # Rows of a view and a point that it saw.
    sightings: NDArray[np.intp]
    # For each picture: 0 if it is in this piece, a higher number for another piece, or -1.
    pieces: NDArray[np.intp]

    def moved(self, rotation: Array, origin: Array, scale: float = 1.0) -> "Reconstruction":
        centres, points = ((each - origin) @ rotation.T * scale for each in (self.centres, self.points))
        return self._replace(centres=centres, points=points, rotations=self.rotations @ rotation.T)

    def seen_by(self, view: int) -> NDArray[np.intp]:
        return self.sightings[self.sightings[:, 0] == view, 1]

    def shared_points(self) -> Array:
        """How many each view has in common with each other one."""
        seen = np.zeros((len(self.centres), len(self.points)), np.float32)
        seen[tuple(self.sightings.T)] = 1
        return (seen @ seen.T * (1 - np.eye(len(seen)))).astype(float)

    def pixels_of(self, view: int, points: Array) -> Array:
        """NaN for a point behind the camera, or far outside its picture."""
        focal, x, y, bend = self.lenses[view]
        local = (points - self.centres[view]) @ self.rotations[view].T
        flat = local[..., :2] / np.where(local[..., 2:] > 1e-9, local[..., 2:], np.nan)
        spread = (flat**2).sum(axis=-1, keepdims=True)
        in_reach = spread < 2 * (x**2 + y**2) / focal**2
        return np.where(in_reach, flat * (1 + bend * spread) * focal + (x, y), np.nan)

    def rays_of(self, view: int, pixels: Array) -> Array:
        focal, x, y, bend = self.lenses[view]
        bent = flat = (pixels - (x, y)) / focal
        for _ in range(8):
            flat = bent / (1 + bend * (flat**2).sum(axis=-1, keepdims=True))
        return np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1) @ self.rotations[view]


def turning(rotations: Array) -> float:
    """How much the cameras' directions differ, in radians RMS."""
    return float(np.sqrt(rotations[:, 2].var(axis=0).sum()))


def reconstruct(pictures: Sequence[Picture], scratch: Path, seed: int, threads: int | None) -> Reconstruction:
    """The pictures' files are in `scratch`. COLMAP ignores Ctrl-C for minutes, so it is a child."""
    if not find_spec("pycolmap"):
        raise InputError("pycolmap was not found. Install it: pip install 'sim2real_ros[photos]'.")
    shots = [Shot(each.file.name, each.size, each.focal_length) for each in pictures]
    (scratch / JOB).write_bytes(
        msgspec.json.encode(Job(shots, seed, threads or len(os.sched_getaffinity(0))))
    )
    words = [sys.executable, "-m", "sim2real_ros.twin.site.photos.colmap_job", str(scratch)]
    settings = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(scratch)}
    with (
        (scratch / "log").open("wb") as log,
        subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=log, stderr=log, env=settings, start_new_session=True
        ) as child,
    ):
        try:
            status = child.wait()
        finally:
            child.kill()
            child.wait()
    if status:
        last = (scratch / "log").read_text(errors="replace").strip().rpartition("\n")[2][:300]
        raise InputError(f"COLMAP ended with status {status} ({last!r}). Try a lower --max-pictures.")
    with np.load(scratch / RESULT) as result:
        return Reconstruction(**result)
