"""Builds a site's world from a Nav2 map, a bag, a 3D scan, photos or a video."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.twin.site import mapping
from sim2real_ros.twin.site.nav2_map import survey_of_map
from sim2real_ros.twin.site.occupancy import CELL, Survey
from sim2real_ros.twin.site.photos.photo_site import PhotoOptions, survey_of_photos
from sim2real_ros.twin.site.photos.pictures import PHOTO_SUFFIXES, files_in
from sim2real_ros.twin.site.photos.video import VIDEO_SUFFIXES
from sim2real_ros.twin.site.scan_matching import mapped
from sim2real_ros.twin.site.surveys import SCAN_SUFFIXES, survey_of_scan
from sim2real_ros.twin.site.world_files import check_writable, picture_path, write_what_was_seen, write_world

Kind = Literal["a map", "a bag", "a 3D scan", "photos or a video"]
_BAG_SUFFIXES = (".mcap", ".db3", ".zstd")
_USUAL = PhotoOptions()


class ScanCheck(NamedTuple):
    """How well the world predicts the scans that were not used to build it."""

    median_error: float
    share_within_10_cm: float
    share_missing: float


class BuiltWorld(NamedTuple):
    boxes: int
    resolution: float
    scans: ScanCheck | None = None
    # What was assumed, changed, left out or never seen.
    notes: tuple[str, ...] = ()


def _kind_of(source: Path, has_robot: bool) -> Kind:
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a map, a bag, a 3D scan, photos or a video.")
    files = files_in(source) if source.is_dir() else [source]
    suffixes = {each.suffix.lower() for each in files}
    if suffixes.isdisjoint(_BAG_SUFFIXES) and all(each.name != "metadata.yaml" for each in files):
        if source.is_dir() and not suffixes.isdisjoint(PHOTO_SUFFIXES):
            return "photos or a video"
        usable = [e for e in files if e.suffix.lower() in (".yaml", ".yml", *SCAN_SUFFIXES, *VIDEO_SUFFIXES)]
        if usable and source.is_dir():
            raise InputError(f"{source} has no photos and is no bag. Name a file in it, such as {usable[0]}.")
        if usable:
            suffix = source.suffix.lower()
            return (
                "photos or a video"
                if suffix in VIDEO_SUFFIXES
                else "a 3D scan"
                if suffix in SCAN_SUFFIXES
                else "a map"
            )
        if not suffixes.isdisjoint(PHOTO_SUFFIXES):
            raise InputError(f"{source} is one picture. Give a folder of photos, or the YAML file of a map.")
    if not has_robot:
        kinds = f"a map's YAML nor a 3D scan ({' '.join(SCAN_SUFFIXES)}), photos or a video"
        raise InputError(f"{source} is neither {kinds}. For a bag, add --robot.")
    return "a bag"


def _written(out: Path, survey: Survey) -> BuiltWorld:
    boxes, size = write_world(out, survey.grid)
    if survey.grid.unseen is None:
        # It would show an earlier world of this name.
        picture_path(out).unlink(missing_ok=True)
        return BuiltWorld(boxes, size, None, tuple(survey.notes))
    return BuiltWorld(boxes, size, None, (*survey.notes, *write_what_was_seen(out, survey)))


def _from_bag(
    source: Path, out: Path, robot: Robot, resolution: float, namespace: str, blocked: bool
) -> BuiltWorld:
    views, notes = mapped(mapping.drive_in(source, robot, namespace))
    if len(views) < 2:
        raise InputError(" ".join([f"{source} has no scans that fit together.", *notes]))
    # Every fourth scan is kept out of the world, to check it on.
    used = [view for index, view in enumerate(views) if index % 4 != 1]
    built = _written(out, Survey(mapping.grid_of_views(used, resolution, source, blocked), notes))
    outline = mapping.outline_of(out, robot)
    errors = np.abs(np.concatenate([mapping.range_errors(view, outline) for view in views[1::4]]))
    check = ScanCheck(float(np.median(errors)), float((errors < 0.1).mean()), float(np.isinf(errors).mean()))
    return built._replace(scans=check)


def build_world(
    source: Path,
    out: Path,
    robot: Robot | None,
    resolution: float | None,
    up: str | None = None,
    scale: float | None = None,
    namespace: str = "",
    unseen: Literal["blocked", "free"] | None = None,
    photos: PhotoOptions = _USUAL,
    say: Callable[[str], None] = lambda _: None,
) -> BuiltWorld:
    """Writes the world and its contract. If unseen space is blocked, a picture of that too."""
    check_writable(out)
    kind = _kind_of(source, robot is not None)
    if kind != "photos or a video":
        for name in (name for name, value in photos._asdict().items() if value != getattr(_USUAL, name)):
            raise InputError(
                f"--{name.replace('_', '-')} is for photos, and {source} is {kind}. Leave it out."
            )
    if kind == "a map":
        return _written(out, survey_of_map(source, unseen == "blocked"))
    if kind == "a 3D scan":
        return _written(
            out, survey_of_scan(source, resolution or CELL, up, scale, unseen and unseen == "blocked")
        )
    if kind == "a bag" and robot:
        return _from_bag(source, out, robot, resolution or CELL, namespace, unseen == "blocked")
    if up or scale:
        raise InputError("--up and --scale are for 3D scans. For photos, give --camera-height or --distance.")
    if unseen == "free":
        raise InputError("Photos show a wall only where it has a pattern, so --unseen free would open it.")
    return _written(out, survey_of_photos(source, resolution, photos, say))
