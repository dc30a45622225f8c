"""Builds a site's world from a Nav2 map, a 3D scan or a bag."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.twin.site import mapping, surveys
from sim2real_ros.twin.site.occupancy import write_world


class ScanCheck(NamedTuple):
    """How well the world predicts the scans that were not used to build it."""

    median_error: float
    share_within_10_cm: float
    share_missing: float


class BuiltWorld(NamedTuple):
    boxes: int
    resolution: float
    scans: ScanCheck | None = None


def _from_bag(source: Path, out: Path, robot: Robot, resolution: float, namespace: str) -> BuiltWorld:
    views = mapping.matched(mapping.views_in(source, robot, namespace))
    # Every fourth scan is kept out of the world, to check it on.
    used = [view for index, view in enumerate(views) if index % 4 != 1]
    boxes, size = write_world(out, mapping.grid_of_views(used, resolution, source))
    outline = mapping.outline_of(out, robot)
    errors = np.abs(np.concatenate([mapping.range_errors(view, outline) for view in views[1::4]]))
    check = ScanCheck(float(np.median(errors)), float((errors < 0.1).mean()), float(np.isinf(errors).mean()))
    return BuiltWorld(boxes, size, check)


def build_world(
    source: Path,
    out: Path,
    robot: Robot | None,
    resolution: float,
    up: str = "z",
    scale: float = 1.0,
    namespace: str = "",
) -> BuiltWorld:
    """Writes the world and its contract."""
    if out.suffix not in (".sdf", ".world"):
        raise InputError(f"--out {out}: a world's name ends in .sdf.")
    suffix = source.suffix.lower()
    if suffix in (".yaml", ".yml") and source.name != "metadata.yaml":
        grid = surveys.grid_of_map(source)
    elif suffix in surveys.SCAN_SUFFIXES:
        grid = surveys.grid_of_scan(source, resolution, up, scale)
    elif robot is None:
        raise InputError(f"{source} is neither a map's YAML nor a 3D scan. For a bag, add --robot.")
    else:
        return _from_bag(source, out, robot, resolution, namespace)
    return BuiltWorld(*write_world(out, grid))
