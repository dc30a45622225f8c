"""Fits a bag's scans to each other, also across a jump or a silence of its odometry."""

import cmath
import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.world.outline import Points
from sim2real_ros.twin.site.mapping import Drive, PlacedScan
from sim2real_ros.twin.site.odometry_jumps import Jump

_VOXEL = 0.05
_MATCHES_WITHIN = (0.4, 0.3, 0.2, 0.15, 0.1, 0.1, 0.07, 0.07)
# How many matches the odometry is worth. It decides along a corridor, where the walls do not.
_ODOMETRY = 2.0
# Where a robot is looked for after a silence: turned by so much, and so far ahead, in radians and metres.
_TURNS, _STEPS = (0.0, -0.35, 0.35, -0.7, 0.7), (0.0, -0.4, 0.4, 0.8)
_MOST_NOTES = 5


class Match(NamedTuple):
    view: PlacedScan
    # The share of its returns that lie on known points.
    fit: float


def _rows(points: Points) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


class _Walls:
    def __init__(self, points: Points) -> None:
        self._points, self._tree = points, KDTree(_rows(points))
        around = points[self._tree.query(_rows(points), range(1, min(8, len(points)) + 1))[1]]
        offsets = around - around.mean(axis=1, keepdims=True)
        self._normals = 1j * np.exp(0.5j * np.angle((offsets**2).sum(axis=1)))

    def aligned(self, view: PlacedScan) -> Match:
        """By point-to-line ICP. What is near the lidar has many returns, and is thinned."""
        returns = view.returns[np.unique(np.round(view.returns / _VOXEL), return_index=True)[1]]
        place, heading = view.place, view.heading
        for reach in _MATCHES_WITHIN:
            distances, nearest = self._tree.query(
                _rows(place + heading * returns), distance_upper_bound=reach
            )
            if (found := np.isfinite(distances)).sum() < max(10, len(returns) // 4):
                return Match(view, 0.0)
            arms, normals = heading * returns[found], self._normals[nearest[found]]
            gaps = ((self._points[nearest[found]] - place - arms) * normals.conj()).real
            slopes = np.column_stack([normals.real, normals.imag, (1j * arms * normals.conj()).real])
            weighted = slopes.T / (1 + (3 * gaps / reach) ** 2)
            x, y, angle = np.linalg.solve(weighted @ slopes + _ODOMETRY * np.eye(3), weighted @ gaps)
            place, heading = place + complex(x, y), heading * cmath.rect(1.0, angle)
        return Match(view._replace(place=place, heading=heading), float(found.mean()))

    def searched(self, match: Match, last: PlacedScan) -> Match:
        """Around where the robot was last. Another place must be clearly better."""
        guesses = (
            match.view._replace(
                place=last.place + step * last.heading, heading=last.heading * cmath.rect(1.0, turn)
            )
            for turn, step in itertools.product(_TURNS, _STEPS)
        )
        best = max(map(self.aligned, guesses), key=lambda each: each.fit)
        return best if best.fit > match.fit + 0.15 else match


def _sentence(jump: Jump, start: int) -> str:
    seconds, what = (jump.after - jump.before) / SECOND, []
    if seconds > 1 or not jump.is_reset:
        what.append(f"is silent for {seconds:.1f} s")
    if jump.is_reset:
        what.append(f"jumps by {jump.metres:.2f} m and {np.degrees(jump.radians):.0f} degrees")
    return f"After {max(0, jump.before - start) / SECOND:.1f} s, the odometry {' and '.join(what)}."


def mapped(drive: Drive) -> tuple[list[PlacedScan], list[str]]:
    """The matched scans, up to a jump after which they no longer fit; and what became of each jump."""
    voxels: dict[complex, complex] = {}
    matches: list[Match] = []
    kept: list[PlacedScan] = []
    walls, turn, shift, jumps, joins, lost = None, 1 + 0j, 0j, list(drive.jumps), [], []
    for index, view in enumerate(drive.views):
        match, unsure = Match(view.moved(turn, shift), 1.0), bool(jumps) and view.stamp > jumps[0].before
        if walls:
            match, usual = walls.aligned(match.view), float(np.median([each.fit for each in matches[-8:]]))
            # Also for wheels that slip, and for a jump too small to tell from driving.
            if match.fit < (0.85 if unsure else 0.6) * usual:
                match = walls.searched(match, matches[-1].view)
            if unsure and match.fit < 0.75 * usual:
                rest = (
                    f"The {len(drive.views) - index} scans from there on do not fit the others, and are lost."
                )
                lost = [f"{_sentence(jumps[0], drive.views[0].stamp)} {rest}"]
                break
        while jumps and view.stamp >= jumps[0].after:
            jump = jumps.pop(0)
            blind = jump.is_reset and jump.after - jump.before > SECOND
            how = "by the scans alone, so what follows may be shifted along a wall" if blind else "again"
            joins.append(f"{_sentence(jump, drive.views[0].stamp)} The two stretches were joined {how}.")
        matches.append(match)
        # With no odometry to go by, a scan only keeps track of the robot.
        if not (jumps and jumps[0].before < view.stamp and jumps[0].after - jumps[0].before > SECOND):
            kept.append(match.view)
        turn = match.view.heading / view.heading
        shift = match.view.place - view.place * turn
        if index % 4 == 0 and kept:
            points = kept[-1].points
            voxels = dict(zip(np.round(points / _VOXEL).tolist(), points.tolist(), strict=True)) | voxels
            walls = _Walls(np.array(list(voxels.values())))
    more = [f"The same was done at {len(joins) - _MOST_NOTES} more places."] * (len(joins) > _MOST_NOTES)
    return kept, [*drive.notes, *joins[:_MOST_NOTES], *more, *lost]
