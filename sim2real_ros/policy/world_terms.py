"""Observation terms about the robot's surroundings."""

import math

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.settings import Grid, Term
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Unobservable
from sim2real_ros.robot import rotations, scans
from sim2real_ros.robot.height_maps import HeightLookup, NoGround
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.paths import points_ahead
from sim2real_ros.robot.samples import PosesSample
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.transforms import Transform

MAX_GRID_POINTS = 20_000


def scan(context: TermContext) -> TermReader:
    """The nearest return around each bearing, from the base."""
    count, farthest = context.required("count"), context.required("max_range")
    first, last = context.spec.angles or (-math.pi, math.pi - math.tau / count)
    if count > 1 and first >= last:
        raise InputError(f"{context.where}: `angles` must rise. Write [first, last], counter-clockwise.")
    bearings, lidar = np.linspace(first, last, count), context.robot.settings.lidar

    def read(state: RobotState, _: Memory) -> Array:
        if state.scan is None:
            raise Unobservable(state.unplaced.get("scan", "no scan yet"))
        return scans.resample(state.scan, lidar, bearings, farthest)

    return TermReader(count, ("scan",), read)


def _grid_points(grid: Grid, where: str) -> Array:
    """Rows of x and y, in the order of the term's values."""
    if grid.size and grid.resolution and grid.x is None and grid.y is None:
        # From one edge, as Isaac Lab does: a size that is no multiple of the resolution is not centred.
        counts = [int(min(side / grid.resolution + 1e-6, MAX_GRID_POINTS)) + 1 for side in grid.size]
        x, y = (grid.resolution * np.arange(n) - side / 2 for n, side in zip(counts, grid.size, strict=True))
    elif grid.x and grid.y and grid.size is None and grid.resolution is None:
        x, y = np.array(grid.x), np.array(grid.y)
    else:
        raise InputError(
            f"{where}: `grid` is not complete. Give `size` and `resolution`, or else `x` and `y`."
        )
    if len(x) * len(y) > MAX_GRID_POINTS:
        raise InputError(f"{where}: `grid` has over {MAX_GRID_POINTS} points. Are its values in metres?")
    axes = np.meshgrid(x, y, indexing="xy" if grid.ordering == "xy" else "ij")
    return np.stack(axes, axis=-1).reshape(-1, 2) + np.array(grid.centre)


def reach_of(spec: Term, where: str) -> float:
    """How far from the base a `height_scan` looks."""
    assert spec.grid
    return float(np.hypot(*_grid_points(spec.grid, where).T).max()) + math.hypot(*(spec.at or ()))


def height_scan(context: TermContext) -> TermReader:
    """How far the ground is below the base, on a level grid that turns with its heading."""
    spec, points = context.spec, _grid_points(context.required("grid"), context.where)
    at, deepest = spec.at or (0.0, 0.0, 0.0), spec.max_range or math.inf
    lookup = HeightLookup(reach_of(spec, context.where), context.robot.settings.height_map.max_gap)

    def read(state: RobotState, _: Memory) -> Array:
        if (ground := state.height_map) is None:
            raise Unobservable(state.unplaced.get("height_map", "no height map yet"))
        x, y, z = ground.base.then(Transform(at)).translation
        heading = 0.0 if spec.frame == "world" else rotations.yaw(ground.base.rotation)
        cos, sin = math.cos(heading), math.sin(heading)
        places = points[:, :1] * (cos, sin) + points[:, 1:] * (-sin, cos) + (x, y)
        try:
            return np.minimum(z - lookup.heights(ground, places), deepest)
        except NoGround as error:
            raise Unobservable(str(error)) from error

    return TermReader(len(points), ("height_map", "odom"), read)


def _from_base(state: RobotState, sample: PosesSample | None, what: str) -> Array:
    if sample is None or not len(sample.poses):
        raise Unobservable(state.unplaced.get(what) or state.navigation or f"no {what} yet")
    if sample.frame and state.pose_frame and sample.frame != state.pose_frame:
        frames = f"frame `{sample.frame}` but the base in `{state.pose_frame}`"
        raise Unobservable(f"the {what} is in {frames}; add `tf: {{}}` to the robot file, or `topics.pose`")
    x, y, heading = state.pose
    if not math.isfinite(x + y + heading):
        raise Unobservable("the base's pose is not finite")
    cos, sin = math.cos(heading), math.sin(heading)
    east, north = sample.poses[:, 0] - x, sample.poses[:, 1] - y
    turn = (sample.poses[:, 2] - heading + math.pi) % math.tau - math.pi
    return np.column_stack([cos * east + sin * north, cos * north - sin * east, turn])


def _pose_sensor(context: TermContext) -> str:
    return "pose" if context.robot.settings.topics.pose and not context.robot.tf else "odom"


def goal(context: TermContext) -> TermReader:
    """The goal in the base frame."""
    form = context.spec.form or "xy"

    def read(state: RobotState, _: Memory) -> tuple[float, ...]:
        x, y, turn = _from_base(state, state.goal, "goal")[0]
        return {"xy": (x, y), "xy_yaw": (x, y, turn), "polar": (math.hypot(x, y), math.atan2(y, x))}[form]

    return TermReader(3 if form == "xy_yaw" else 2, ("goal", _pose_sensor(context)), read)


def path(context: TermContext) -> TermReader:
    """x and y of points ahead along the path, in the base frame."""
    ahead = context.required("spacing") * np.arange(1, context.required("count") + 1)

    def read(state: RobotState, _: Memory) -> Array:
        return points_ahead(_from_base(state, state.path, "path")[:, :2], ahead).ravel()

    return TermReader(2 * len(ahead), ("path", _pose_sensor(context)), read)
