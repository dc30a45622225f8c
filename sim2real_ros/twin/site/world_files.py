"""Writes a site's world, its contract, and the picture of what was seen."""

import cmath
import io
import os
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.xml_tree import read_xml, to_text
from sim2real_ros.sim.world.world_contract import contract_path
from sim2real_ros.twin.site.free_space import Route, largest_rectangle, openings, reached_from, route_in
from sim2real_ros.twin.site.occupancy import Grid, Survey, add_boxes, coarsened

_CONTRACT = """\
format: 1
fidelity: [fast, physics]
perturbations: [delay, start, pushes, traction, terrain, load, motors, sensors, clutter, crowd]
"""
_WHOLE_SITE = """\
# The whole site. Narrow it to the free floor on which people and clutter should be.
area: {area}
"""
_SEEN_PART = """\
# The largest rectangle of floor that was seen to be free.
area: {area}
# What was never seen is filled with boxes, and no start or goal may be there.
unseen_is_blocked: true
start: {start}
goals: {goals}
"""
_COLOURS = {
    "free": "#ffffff",
    "free, but the floor was not made out": "#ffe9a8",
    "obstacle": "#111111",
    "never seen, so blocked": "#9db2c9",
}


def _rounded(*values: float) -> list[float]:
    return [round(float(each), 2) + 0.0 for each in values]


def _contract(grid: Grid) -> str:
    if grid.unseen is None:
        least, most = grid.bounds()
        return _WHOLE_SITE.format(area=[_rounded(*least), _rounded(*np.minimum(most, least + 999))])
    if grid.blocked.all():
        raise InputError("No free floor is left once unseen space is blocked. Lower --resolution.")
    start, goal, _ = route_in(grid)
    least, most = largest_rectangle(reached_from(grid, start))
    return _SEEN_PART.format(
        area=[_rounded(*least), _rounded(*np.minimum(most, least + 999))],
        start=_rounded(start.real, start.imag, cmath.phase(goal - start) if start else 0.0),
        goals=[_rounded(each.real, each.imag) for each in (goal, start)],
    )


def check_writable(path: Path) -> None:
    """Before minutes of work."""
    if path.suffix not in (".sdf", ".world"):
        raise InputError(f"--out {path}: a world's name ends in .sdf.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written. Choose another folder.")


def write_world(path: Path, grid: Grid) -> tuple[int, float]:
    """With its contract beside it. Returns the number of boxes, and the size of a cell."""
    root, grid = read_xml(share_directory() / "worlds" / "flat.sdf"), coarsened(grid)
    world = root.findall("world")[0]
    world.set("name", "site")
    boxes, contract = add_boxes(world, grid, "site"), _CONTRACT + _contract(grid)
    write_atomically(path, to_text(root) + "\n")
    write_atomically(contract_path(path), contract)
    return boxes


def picture_path(world: Path) -> Path:
    return world.with_suffix(".seen.png")


def _picture(survey: Survey, route: Route) -> bytes:
    # Imported here, as it is slow and most verbs draw nothing.
    from matplotlib import colors, figure, patches, transforms

    grid, (least, most) = survey.grid, survey.grid.bounds() + np.array([[-0.5], [0.5]])
    kinds = np.zeros(grid.occupied.shape, np.uint8)
    if survey.glimpsed is not None:
        kinds[grid.cells_of(survey.glimpsed)] = 1
    kinds[grid.blocked], kinds[grid.occupied] = 3, 2
    size = (most - least) * min(24 / max(most - least), 8 / min(most - least))
    drawing = figure.Figure((max(size[0] + 1, 10), size[1] + 1.5), layout="constrained")
    axes, shades = drawing.add_subplot(), [*_COLOURS.values()]
    frame = transforms.Affine2D().scale(grid.resolution).rotate(grid.yaw)
    image = axes.imshow(kinds.T, colors.ListedColormap(shades), vmin=0, vmax=3, origin="lower")
    image.set_extent((0, len(kinds), 0, len(kinds.T)))
    image.set_transform(frame.translate(grid.corner.real, grid.corner.imag) + axes.transData)
    ends = np.array(route[:2])
    marks = axes.plot(ends.real, ends.imag, "go-", markevery=[0], label="start and goal")
    if survey.cameras is not None:
        marks += axes.plot(survey.cameras.real, survey.cameras.imag, "r.", label="camera")
    axes.set(xlim=(least[0], most[0]), ylim=(least[1], most[1]), xlabel="x (m)", ylabel="y (m)")
    axes.set_facecolor(shades[3])
    names = [name for kind, name in enumerate(_COLOURS) if kind != 1 or (kinds == 1).any()]
    keys = [patches.Patch(facecolor=_COLOURS[name], edgecolor="grey", label=name) for name in names]
    drawing.legend(handles=[*keys, *marks], loc="outside lower center", ncols=3)
    drawing.savefig(file := io.BytesIO(), format="png", dpi=100)
    return file.getvalue()


def write_what_was_seen(world: Path, survey: Survey) -> list[str]:
    """Draws it, and returns the same in sentences."""
    survey = survey._replace(grid=(grid := coarsened(survey.grid)))
    route, gaps = route_in(grid), openings(grid)
    write_atomically(picture_path(world), _picture(survey, route))
    free, unseen = (e.sum() * grid.resolution**2 for e in (~grid.blocked, grid.blocked & ~grid.occupied))
    width, depth = np.ptp(grid.bounds(), axis=0)
    areas = f"{free:.1f} m² was seen to be free, and {unseen:.1f} m² was never seen"
    blocked = f"Unseen space is blocked. {picture_path(world)} shows it."
    lines = [f"Of {width:.1f} x {depth:.1f} m, {areas}. {blocked}"]
    if gaps:
        places = [f"({e.middle.real:.1f}, {e.middle.imag:.1f}) for {e.length:.1f} m" for e in gaps[:5]]
        more = f", and at {len(gaps) - 5} shorter places" if len(gaps) > 5 else ""
        lines.append(f"The seen floor ends without a wall near {', '.join(places)}{more}.")
    if route.start:
        x, y = route.start.real, route.start.imag
        lines.append(f"There is no room at the origin, so a robot starts at ({x:.2f}, {y:.2f}).")
    if route.clearance < 0.35:
        lines.append("No free place is 0.7 m wide, so few robots will fit.")
    return lines
