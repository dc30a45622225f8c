"""One run as the data of its replay."""

from contextlib import suppress
from functools import partial

import numpy as np
from msgspec import Struct

from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.supervisor import EventRecord
from sim2real_ros.metrics.records.timing import Curves
from sim2real_ros.metrics.records.trace import ChannelTrace, Column, QuantityTrace, TraceRecord
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.replay.shapes import Body, Drawn, body_of, shape_of_track, world_around, zones_of
from sim2real_ros.sim.scenario.scenario_file import FAST, PHYSICS, RENDERED, Scenario
from sim2real_ros.sim.world.scene import Scene

# Further apart than this, the heights around a frame say nothing of it.
_LONGEST_GAP = 0.35
_MOST_EVENTS = 100


class Curve(Struct):
    name: str
    times: list[float]
    values: Column
    limit: float | None


class Moving(Struct):
    """An object, or the goal. Each pose is x, y, z and a quaternion, and holds until the next."""

    name: str
    shape: Drawn
    times: list[float]
    poses: list[list[float]]


class Replay(Struct, kw_only=True):
    """Times are seconds, as in the result. A column that is empty was never known."""

    times: list[float]
    # x, y and z of the base. With no z, the robot is drawn on the floor.
    position: list[Column]
    orientation: list[Column]
    joints: list[Column]
    channels: list[ChannelTrace]
    quantities: list[QuantityTrace]
    fall_tilt: float | None
    fall_height: float | None
    # When each source got authority.
    authority: list[tuple[float, str]]
    # In shadow, how far the candidate is from the incumbent.
    divergence: Curve | None
    latency: Curve | None
    events: list[EventRecord]
    # The policy drives alone.
    is_alone: bool
    is_shadow: bool
    is_a_base: bool
    body: Body | None
    world: list[Drawn]
    goals: list[tuple[float, float]]
    # Why there is no body.
    note: str
    objects: list[Moving] = []
    # Those to keep out of.
    zones: list[Drawn] = []


def _seconds(evidence: Evidence, stamps: list[int] | list[int | float | None]) -> list[float]:
    return [round(evidence.seconds(int(each or 0)), 4) for each in stamps]


def _curve(evidence: Evidence, name: str, series: Curves, column: str, limit: float | None) -> Curve | None:
    return (
        Curve(name, _seconds(evidence, series["stamp"]), series[column], limit)
        if series.get("stamp")
        else None
    )


def _latency(evidence: Evidence) -> Curve | None:
    deadline = evidence.robot.deadline(evidence.period) / SECOND
    timed = {} if evidence.lockstep else evidence.monitor.loop.series
    own = _curve(evidence, "observation to command", timed, "latency", deadline)
    return own or _curve(evidence, "sensor to motor", evidence.plant.round_trips, "round_trip", None)


def _position(evidence: Evidence, times: list[float]) -> Array:
    """Rows of x, y and z. Only a simulation knows how high the base is."""
    series, position = evidence.motion.series, np.full((len(times), 3), np.nan)
    known = np.array(_seconds(evidence, series.get("stamp", [])))
    for axis, name in enumerate("xyz" if evidence.simulated else "xy"):
        values = np.array(series.get(name, []), dtype=float)
        if (finite := np.isfinite(values)).any():
            position[:, axis] = np.interp(times, known[finite], values[finite])
    if len(known) > 1 and np.median(np.diff(known)) > _LONGEST_GAP:
        position[:, 2] = np.nan
    return position


def _trace(evidence: Evidence) -> TraceRecord | None:
    return evidence.comparator.trace or evidence.supervisor.trace


def _scene(evidence: Evidence, scenario: Scenario, seed: int) -> Scene:
    """The shapes are the same at each fidelity, but a world or a scenario may allow only one."""
    build = partial(Scene, evidence.robot, scenario, seed, period=evidence.period / SECOND)
    for fidelity in (PHYSICS, FAST):
        with suppress(InputError):
            return build(fidelity)
    return build(RENDERED if scenario.fidelity == RENDERED else PHYSICS)


def replay_of(evidence: Evidence, scenario: Scenario | None, seed: int) -> Replay | None:
    """`scenario` is None on a robot, whose world is not known. None if nothing was recorded."""
    if (trace := _trace(evidence)) is None:
        return None
    robot, times, body, world, note = evidence.robot, _seconds(evidence, trace.stamps), None, [], ""
    position, is_alone = _position(evidence, times), evidence.tested_role == INCUMBENT
    try:
        scene = _scene(evidence, scenario or Scenario(format=1, name=""), seed)
        body = body_of(scene)
        world = world_around(scene, np.nan_to_num(position[::10, :2])) if scenario else []
    except InputError as error:
        note = str(error)
    return Replay(
        times=times,
        position=[each.round(3).tolist() if np.isfinite(each).all() else [] for each in position.T],
        orientation=trace.orientation,
        joints=trace.joints,
        channels=trace.channels,
        quantities=trace.quantities,
        fall_tilt=robot.settings.fall.tilt,
        fall_height=robot.settings.fall.height,
        authority=[
            (round(evidence.seconds(stamp), 4), source) for stamp, source in evidence.supervisor.timeline
        ],
        divergence=_curve(evidence, "divergence", evidence.comparator.series, "ratio", 1.0),
        latency=_latency(evidence),
        events=[each for each in evidence.events() if each.kind != "arm"][:_MOST_EVENTS],
        is_alone=is_alone,
        is_shadow=evidence.stage == "shadow",
        is_a_base=robot.kind.takes_twist,
        body=body,
        world=world,
        goals=[goal.position for goal in scenario.goals if goal.position] if scenario else [],
        note=note,
        objects=[
            Moving(each.name, shape_of_track(each), _seconds(evidence, each.stamps), each.poses)
            for each in evidence.task.objects
            if each.poses
        ],
        zones=zones_of(robot) if body else [],
    )
