"""The child process that runs COLMAP on the pictures in a folder."""

import itertools
import math
import os
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.twin.site.photos.reconstruction import (
    ENOUGH_TURNING,
    JOB,
    RESULT,
    Job,
    Reconstruction,
    turning,
)

# Of a phone's main camera, as a share of the picture's long side.
_USUAL_FOCAL_LENGTH = 0.8
_PIXELS_PER_FEATURE, _FEWEST_FEATURES = 128, 1500
# Each picture is matched with those so many places later, and with the few that look most like it.
_STEPS, _LOOKALIKES = (1, 2, 3, 5), 4
_LARGEST_FEATURES = 400
# A point that was seen from nearly one direction, in degrees, has no reliable distance.
_LEAST_ANGLE = 1.0
colmap = library("pycolmap", "photos")


def _extract(job: Job, folder: Path, database: Path) -> None:
    colmap.Database.open(database).close()
    names = [shot.file for shot in job.shots]
    for size, focal in dict.fromkeys((shot.size, shot.focal_length) for shot in job.shots):
        group = [shot.file for shot in job.shots if (shot.size, shot.focal_length) == (size, focal)]
        lens = f"{focal},{size[0] / 2},{size[1] / 2},0" if focal else ""
        reader = {"camera_params": lens, "default_focal_length_factor": _USUAL_FOCAL_LENGTH}
        # Imported apart from extraction, whose threads would number the pictures by chance.
        colmap.import_images(database, folder, colmap.CameraMode.SINGLE, group, reader)
    features = max(_FEWEST_FEATURES, *(math.prod(shot.size) // _PIXELS_PER_FEATURE for shot in job.shots))
    options = {"num_threads": job.threads, "sift": {"max_num_features": features, "peak_threshold": 0.005}}
    colmap.extract_features(database, folder, names, extraction_options=options, device=colmap.Device.cpu)


def _pairs(job: Job, database: Path) -> list[tuple[int, int]]:
    """Matching all with all takes too long, and photos need not be in order."""
    count, features = len(job.shots), []
    with colmap.Database.open(database) as stored:
        for shot in job.shots:
            image = stored.read_image_with_name(shot.file).image_id
            # COLMAP lists the features from the smallest to the largest.
            rows = np.array(stored.read_descriptors(image).data[-_LARGEST_FEATURES:], np.float32)
            features.append(rows.reshape(-1, 128) / 512)
    alike = np.zeros((count, count))
    for first, second in itertools.combinations(range(count), 2):
        if len(features[first]) and len(features[second]) > 1:
            gaps = 1 - features[first] @ features[second].T
            nearest = gaps.min(axis=1)
            gaps[np.arange(len(gaps)), gaps.argmin(axis=1)] = 1
            alike[first, second] = alike[second, first] = (nearest < 0.5 * gaps.min(axis=1)).sum()
    pairs = {(first, first + step) for step in _STEPS for first in range(count - step)}
    for first, row in enumerate(alike):
        others = [int(e) for e in np.argsort(-row, kind="stable") if abs(e - first) not in (0, *_STEPS)]
        pairs |= {(min(first, e), max(first, e)) for e in others[:_LOOKALIKES] if row[e] >= 5}
    return sorted(pairs)


def _match(job: Job, folder: Path, database: Path) -> None:
    lines = (f"{job.shots[first].file} {job.shots[second].file}\n" for first, second in _pairs(job, database))
    (folder / "pairs").write_text("".join(lines))
    matching, pairing = {"num_threads": job.threads}, {"match_list_path": folder / "pairs"}
    checking = {"ransac": {"random_seed": job.seed}}
    colmap.match_image_pairs(database, matching, pairing, checking, colmap.Device.cpu)


def _map(job: Job, folder: Path, database: Path, attempt: int) -> list[Any]:
    """The pieces, largest first."""
    # On a straight walk, a wrong lens fits as well as the right one. So one that is known is kept.
    unknown = not all(shot.focal_length for shot in job.shots)
    mapper = {
        # COLMAP's defaults refuse to start from a step ahead, which is how people walk.
        "init_max_forward_motion": 1.0,
        "init_min_tri_angle": (4.0, 2.0, 12.0)[attempt],
        "init_min_num_inliers": 50,
        # What lies far ahead is seen from nearly one direction, and is all that links three pictures.
        "filter_min_tri_angle": 0.5,
        "ba_local_min_tri_angle": 2.0,
        "abs_pose_min_num_inliers": 15,
        "abs_pose_refine_focal_length": unknown,
        "abs_pose_refine_extra_params": False,
    }
    options = {
        # With more threads, sums are taken in another order each time.
        "num_threads": 1,
        "random_seed": job.seed + attempt,
        "min_model_size": 3,
        "extract_colors": False,
        "ba_refine_focal_length": unknown,
        "ba_refine_extra_params": attempt == 2,
        "ba_global_frames_ratio": 1.3,
        "ba_global_points_ratio": 1.3,
        "ba_global_max_refinements": 2,
        "ba_global_function_tolerance": 1e-5,
        "ba_local_function_tolerance": 1e-4,
        "triangulation": {"ignore_two_view_tracks": False, "min_angle": 0.5},
        "mapper": mapper,
    }
    pieces = colmap.incremental_mapping(database, folder, folder / f"attempt_{attempt}", options).values()
    return sorted((e for e in pieces if e.num_reg_images() >= 3), key=lambda piece: -piece.num_reg_images())


def _images(piece: Any) -> list[Any]:
    return sorted((piece.images[each] for each in piece.reg_image_ids()), key=lambda image: image.name)


def _rotations(piece: Any) -> np.ndarray:
    return np.array([image.cam_from_world().rotation.matrix() for image in _images(piece)])


def _refine(piece: Any) -> None:
    options = colmap.BundleAdjustmentOptions(print_summary=False)
    options.refine_focal_length = options.refine_extra_params = turning(_rotations(piece)) > ENOUGH_TURNING
    options.ceres.loss_function_type = colmap.LossFunctionType.SOFT_L1
    solver = options.ceres.solver_options
    solver.num_threads, solver.function_tolerance = 1, 1e-6
    colmap.bundle_adjustment(piece, options)
    colmap.ObservationManager(piece).filter_all_points3D(2.0, _LEAST_ANGLE)


def _as_arrays(job: Job, pieces: list[Any]) -> Reconstruction:
    index_of, piece_of = {shot.file: n for n, shot in enumerate(job.shots)}, np.full(len(job.shots), -1)
    for number, piece in reversed(list(enumerate(pieces))):
        piece_of[[index_of[image.name] for image in _images(piece)]] = number
    images = _images(pieces[0]) if pieces else []
    points = [point for _, point in sorted(pieces[0].points3D.items())] if pieces else []
    view_of = {image.image_id: view for view, image in enumerate(images)}
    sightings = [(view_of[e.image_id], n) for n, point in enumerate(points) for e in point.track.elements]
    return Reconstruction(
        np.array([index_of[image.name] for image in images], np.intp),
        np.array([image.projection_center() for image in images]),
        _rotations(pieces[0]) if pieces else np.zeros((0, 3, 3)),
        np.array([image.camera.params for image in images]),
        np.array([point.xyz for point in points]).reshape(-1, 3),
        np.array(sightings, np.intp).reshape(-1, 2),
        piece_of,
    )


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    job, database = msgspec.json.decode((folder / JOB).read_bytes(), type=Job), folder / "database.db"
    colmap.logging.logtostderr = True
    colmap.set_random_seed(job.seed)
    _extract(job, folder, database)
    _match(job, folder, database)
    best: list[Any] = []
    # Much depends on the first two pictures that COLMAP picks.
    for attempt in range(3):
        pieces = _map(job, folder, database, attempt)
        best = max(best, pieces, key=lambda each: each[0].num_reg_images() if each else 0)
        if best and best[0].num_reg_images() >= 0.95 * len(job.shots):
            break
    if best:
        _refine(best[0])
    np.savez(folder / RESULT, **_as_arrays(job, best)._asdict())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
