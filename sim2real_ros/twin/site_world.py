"""A site's world from what there is of it."""

from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.twin import mapping, surveys
from sim2real_ros.twin.occupancy import write_world


def _from_bag(source: Path, out: Path, robot: Robot, resolution: float, namespace: str) -> dict[str, Any]:
    views = mapping.matched(mapping.views_in(source, robot, namespace))
    # Every fourth scan is kept out of the world, to check it on.
    boxes, size = write_world(
        out, mapping.grid_of_views([e for i, e in enumerate(views) if i % 4 != 1], resolution, source)
    )
    outline = mapping.outline_of(out, robot)
    errors = np.abs(np.concatenate([mapping.range_errors(view, outline) for view in views[1::4]]))
    median = float(np.median(errors))
    return {
        "boxes": boxes,
        "resolution": size,
        "scan_error_p50": median if np.isfinite(median) else None,
        "scan_share_within_10_cm": float((errors < 0.1).mean()),
        "scan_share_missing": float(np.isinf(errors).mean()),
    }


def build_world(
    source: Path,
    out: Path,
    robot: Robot | None,
    resolution: float,
    up: str = "z",
    scale: float = 1.0,
    namespace: str = "",
) -> dict[str, Any]:
    """Writes the world and its contract, and returns their figures."""
    suffix = source.suffix.lower()
    if suffix in (".yaml", ".yml") and source.name != "metadata.yaml":
        grid = surveys.grid_of_map(source)
    elif suffix in surveys.SCAN_SUFFIXES:
        grid = surveys.grid_of_scan(source, resolution, up, scale)
    elif robot is None:
        raise InputError(
            f"{source} is no map's YAML and no 3D scan. For a bag, add --robot: it says where the lidar is."
        )
    else:
        return _from_bag(source, out, robot, resolution, namespace)
    return dict(zip(("boxes", "resolution"), write_world(out, grid), strict=True))
