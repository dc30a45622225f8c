"""Finds where new recordings differ from the twin: in the dynamics, and in the layout of the site."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

from sim2real_ros.files.xml_tree import Element
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.world.outline import Outline, Points
from sim2real_ros.sim.world.world_file import read_world, solids_of
from sim2real_ros.twin.fitting import Model, robust_cost
from sim2real_ros.twin.identification import Fit
from sim2real_ros.twin.records import Drift
from sim2real_ros.twin.site import mapping
from sim2real_ros.twin.site.mapping import PlacedScan
from sim2real_ros.twin.site.occupancy import add_boxes, empty_grid

# A new fit always does a little better on its own data.
_CLEARLY_BETTER = 0.8
_CELL = 0.1
_APART = 0.2
_LEAST_CELLS, _LEAST_VIEWS = 4, 8
# An obstacle is fixed, and not a person, if it is in this share of the scans of its place.
_FIXED_SHARE = 0.7


def dynamics_drift(model: Model, fit: Fit) -> list[Drift]:
    if robust_cost(model.residuals(fit.after)) > _CLEARLY_BETTER * robust_cost(model.residuals(fit.before)):
        return []
    found = []
    for parameter in model.parameters:
        estimate, twin = fit.estimates.get(parameter.name), fit.before[parameter.name]
        if not (estimate and estimate.determined) or estimate.lower <= twin <= estimate.upper:
            continue
        if abs(estimate.value - twin) > (parameter.matters or 0.25 * abs(twin)):
            interval = f"{estimate.lower:.4g} to {estimate.upper:.4g}"
            text = f"{parameter.name} is {estimate.value:.4g} ({interval}), and the twin has {twin:.4g}."
            found.append(Drift("dynamics", parameter.name, text))
    return found


class LayoutDrift(NamedTuple):
    findings: list[Drift]
    # The `sdf` element of the world as it now seems to be.
    proposal: Element


def _along(outline: Outline) -> Points:
    pieces = [np.linspace(a, b, int(abs(b - a) / 0.02) + 2) for a, b in outline.segments]
    return np.concatenate([np.zeros(0, dtype=complex), *pieces])


def _surfaces(world: Element, path: Path, height: float) -> dict[Element, Points]:
    found = {}
    for model in world.findall("model"):
        alone = Element("world")
        alone.extend([*world.findall("frame"), model])
        found[model] = _along(Outline(solids_of(alone, path), [height]))
    return found


def layout_drift(robot: Robot, path: Path, views: Sequence[PlacedScan]) -> LayoutDrift:
    root, outline = read_world(path, visuals=True), mapping.outline_of(path, robot)
    world, known = root.findall("world")[0], _along(outline)
    views = mapping.matched(views, known) if len(known) else views
    grid = empty_grid(np.concatenate([known, *(view.points for view in views)]), _CELL, path)
    hits, passes = mapping.hits_and_passes(views, grid, 1.5 * _APART)
    expected = np.zeros_like(grid.occupied)
    expected[grid.cells_of(known)] = True
    explained = scipy.ndimage.binary_dilation(expected, np.ones((3, 3)), round(_APART / _CELL))
    new = ~explained & (hits >= _LEAST_VIEWS) & (hits > _FIXED_SHARE * (hits + passes))
    # A beam that grazes a surface passes through its cells too, but others end there.
    gone = expected & (passes >= _LEAST_VIEWS) & (scipy.ndimage.maximum_filter(hits, 3) < 0.1 * passes)
    height = max(robot.settings.simulation.spawn_height + robot.settings.lidar.xyz[2], 0.01)
    surfaces, findings, redrawn = _surfaces(world, path, height), [], np.zeros_like(new)
    for verb, cells in (("is gone from", gone), ("stands at", new)):
        near = np.ones((3, 3))
        labels, count = scipy.ndimage.label(scipy.ndimage.binary_dilation(cells, near), near)
        for cluster in (cells & (labels == number) for number in range(1, count + 1)):
            if cluster.sum() < _LEAST_CELLS:
                continue
            centres, name = grid.centres(cluster), "Something"
            if cells is gone:
                model = max(surfaces, key=lambda each: int(cluster[grid.cells_of(surfaces[each])].sum()))
                if cluster[grid.cells_of(surfaces[model])].mean() > 0.1:
                    name = f"`{model.get('name')}`"
                if name != "Something" and model in list(world):
                    world.remove(model)
                    redrawn[grid.cells_of(surfaces[model])] = True
            x, y = centres.mean().real, centres.mean().imag
            length = np.hypot(np.ptp(centres.real), np.ptp(centres.imag))
            text = f"{name} {verb} x {x:.1f}, y {y:.1f}, over {length + _CELL:.1f} m."
            findings.append(Drift("layout", name.strip("`"), text, x=float(x), y=float(y)))
    near_removed = scipy.ndimage.binary_dilation(redrawn, np.ones((3, 3)), 2)
    still_seen = near_removed & (hits >= _LEAST_VIEWS) & (hits > passes)
    add_boxes(world, grid._replace(occupied=new | still_seen), f"seen_{len(world)}")
    return LayoutDrift(findings, root)
