"""One servo's log, with its angles made continuous."""

import math
from pathlib import Path

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.dead_fields import Dead, frozen, rate_of, unrecorded
from sim2real_ros.loop.turns import is_wrap
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.tables import FEWEST_ROWS, Names, Table, read_table, topic_paths

# Friction may hold a servo while its goal moves, but not for so far, in rad. And seconds to obey.
_STUCK, _LATE = 1.0, 0.3
# In seconds. Across a longer gap, a position is not interpolated.
_LONGEST_GAP = 0.1


def _columns(robot: Robot, namespace: str) -> Names:
    joint, command = robot.joints[0], robot.topic("command")
    measured = topic_paths(robot.topic("joint_states"), namespace, f"{joint}/position")
    targets = topic_paths(command, namespace, f"{joint}/position", "data/0", "points/0/positions/0")
    return {
        "time": ("timestamp", "t", "seconds", "__time"),
        "position": ("angle", "present_position", *measured),
        "goal_position": ("goal", "target", "target_position", "command", *targets),
        "torque_enable": ("enabled", "torque_enabled"),
        "kp": ("gain",),
        "mass": (),
        "length": (),
    }


def _unwrapped(column: Array) -> tuple[Array, bool]:
    filled, column = np.flatnonzero(~np.isnan(column)), column.copy()
    values, steps = column[filled], np.zeros(len(filled))
    for at in np.flatnonzero(np.abs(np.diff(values)) > math.pi):
        steps[at + 1] = round((values[at] - values[at + 1]) / math.tau) * is_wrap(values[at], values[at + 1])
    column[filled] += math.tau * np.cumsum(steps)
    return column, bool(steps.any())


def _continuous(table: Table) -> Table:
    (position, wraps), goal = _unwrapped(table.columns["position"]), table.columns["goal_position"]
    if not wraps:
        return table
    table = table._replace(
        columns=table.columns | {"position": position, "goal_position": _unwrapped(goal)[0]}
    )
    measured, asked = table.track("position"), table.track("goal_position")
    apart = np.median(asked.held(measured.times, asked.values[0]) - measured.values)
    table.columns["position"] += math.tau * round(apart / math.tau)
    table.warnings.append(f"{table.path.name}: `position` jumps by a whole turn, and is unwrapped.")
    return table


def _held(table: Table) -> Table:
    """From when the goal and the position are both known. A goal holds until the next, and is no ramp."""
    times, measured, asked = table.columns["time"], table.track("position"), table.track("goal_position")
    tracks = {name: table.track(name) for name in table.columns.keys() - {"time", "position"}}
    columns = table.columns | {name: each.held(times, each.values[0]) for name, each in tracks.items()}
    # As in a table with every cell filled, it changes over the time of one position.
    until_next = np.append(asked.times, np.inf)[np.searchsorted(asked.times, times)] - times
    columns["goal_position"][(until_next > 0) & (until_next < 0.99 * measured.gap)] = np.nan
    start = max(measured.times[0], asked.times[0])
    if (measured.times >= start).sum() < FEWEST_ROWS:
        raise InputError(f"{table.path}: `position` ends before `goal_position` begins. Record both at once.")
    kept = (times >= start) & (times <= measured.times[-1])
    if (lost := times[-1] - measured.times[-1] + start) > max(_LONGEST_GAP, 3 * measured.gap):
        table.warnings.append(f"{table.path.name}: {lost:.1f} s at its ends lack a position or a goal.")
    columns["time"] = times - start
    return table._replace(columns={name: values[kept] for name, values in columns.items()})


def read_servo_log(path: Path, robot: Robot, namespace: str) -> Table:
    """It gets the column `unknown`, which is 1 where the position is dead or was not recorded."""
    table = read_table(path, _columns(robot, namespace), ("time", "position", "goal_position"))
    table = _held(_continuous(table))
    measured, asked, powered = (
        table.track("position"),
        table.track("goal_position"),
        table.track("torque_enable", 1),
    )
    times, position = measured.times, measured.values[:, None]
    goal = asked.held(times, asked.values[0])[:, None]
    is_on = powered.held(times, powered.values[0])[:, None] != 0
    dead = frozen(times, position, rate_of(times, goal) * is_on, _STUCK, _LATE)
    dead |= not np.ptp(position) and np.ptp(goal * is_on) > 0.1
    found = Dead("", "`position`", "does not change while the goal does", dead, slice(0))
    # A servo that is released swings less and less. One that swings on has a goal that was not logged.
    early, late = (np.ptp(half) for half in np.array_split(position, 2))
    if not np.ptp(goal) and is_on.all() and late > max(0.3, 0.8 * early):
        found = Dead("", "`goal_position`", "does not change while the servo moves on", is_on[:, 0], slice(0))
    sentence = found.sentence(f"in {path.name}")
    if found.when.mean() > 0.8 or found.when[0]:
        raise InputError(f"{sentence} Record it again, or leave this log out.")
    if found.when.any():
        table.warnings.append(sentence)
    # A row's value holds until the next row, so it is judged by the time between the two.
    rows = table.columns["time"]
    gaps = unrecorded((rows + np.append(rows[1:], rows[-1])) / 2, times, _LONGEST_GAP)
    if gaps.any():
        table.warnings.append(f"{path.name}: `position` has gaps, which are left out.")
    table.columns["unknown"] = np.maximum(np.interp(rows, times, found.when).round(), gaps)
    return table
