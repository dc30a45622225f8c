"""A base's poses and commands, from a table or a bag. A pose that is dead is NaN."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.dead_fields import DEAD_AFTER, Dead, frozen, rate_of, unrecorded
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.recording import Recording, Track
from sim2real_ros.twin.tables import Names, Table, missing_column, read_table, topic_paths

_NEEDED = ("time", "x", "y", "vx", "wz")
_QUATERNION = ("qx", "qy", "qz", "qw")
# Seconds that a base may take to obey. And how far it then goes on unasked, in m or rad.
_LATE, _COASTING = 1.5, 1.0
# In rad/m. Uneven wheels turn a base less than this.
_VEERING = 1.0
# In seconds. Across a longer gap, a pose is not interpolated.
_LONGEST_GAP = 0.5


class DriveLog(NamedTuple):
    name: str
    # x, y and a continuous yaw.
    poses: Track
    commands: Track
    warnings: list[str]


def _columns(robot: Robot, namespace: str) -> Names:
    def of_pose(field: str) -> tuple[str, ...]:
        return topic_paths(robot.topic("odom"), namespace, f"pose/pose/{field}", f"pose/{field}")

    def of_command(field: str) -> tuple[str, ...]:
        return topic_paths(robot.topic("command"), namespace, field, f"twist/{field}")

    return {
        "time": ("timestamp", "t", "__time"),
        "x": of_pose("position/x"),
        "y": of_pose("position/y"),
        "yaw": ("theta", "heading", *of_pose("orientation/yaw")),
        "yaw_deg": of_pose("orientation/yaw_deg"),
        "vx": ("command_vx", *of_command("linear/x")),
        "wz": ("command_wz", *of_command("angular/z")),
    } | {name: of_pose(f"orientation/{name[1]}") for name in _QUATERNION}


def _headings(table: Table, names: Names) -> Track:
    columns = table.columns
    if "yaw" not in columns and columns.keys() >= set(_QUATERNION):
        x, y, z, w = (columns[name] for name in _QUATERNION)
        yaw = np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        is_unset = x * x + y * y + z * z + w * w < 0.5
        if is_unset.sum() == np.isfinite(yaw).sum() > 0:
            raise InputError(f"{table.path}: Dead field: `yaw` has only quaternions of 0. Record it again.")
        table = table._replace(columns=columns | {"yaw": np.where(is_unset, np.nan, yaw)})
    elif "yaw" not in columns and "yaw_deg" in columns:
        table = table._replace(columns=columns | {"yaw": np.radians(columns["yaw_deg"])})
    if len(track := table.track("yaw")) < 2:
        raise missing_column(table.path, "yaw", names, (*_NEEDED[:3], "yaw", *_NEEDED[3:]))
    return Track(track.times, np.unwrap(track.values))


def _without_dead(log: DriveLog, robot: Robot) -> DriveLog:
    """A log may have no second sensor to hold a field against, but it has the commands."""
    name, poses, commands, warnings = log
    times, values, timeout = poses.times, poses.values.copy(), robot.settings.command.timeout or np.inf
    since = times - Track(commands.times, commands.times).held(times, np.nan)
    forward, _, turn = np.where((since < timeout)[:, None], commands.held(times, np.nan), np.nan).T
    yaw, rates = np.nan_to_num(values[:, 2]), np.nan_to_num(rate_of(times, values))
    speed, asked = np.hypot(rates[:, 0], rates[:, 1]), "does not change while the base is told to move"
    unasked_turn = np.sign(rates[:, 2]) * (np.abs(rates[:, 2]) - _VEERING * speed).clip(0)
    # The heading is first. Without it, nothing says along which axis the base should have gone.
    checks: list[tuple[str, Array, Array, float, str]] = [
        ("yaw", values[:, 2], turn, DEAD_AFTER, asked),
        ("x", values[:, 0], forward * np.cos(yaw), DEAD_AFTER, asked),
        ("y", values[:, 1], forward * np.sin(yaw), DEAD_AFTER, asked),
        ("vx", forward, speed * (forward == 0), _COASTING, "stays 0 while the base drives"),
        ("wz", turn, unasked_turn * (turn == 0), 2 * _COASTING, "stays 0 while the base turns"),
    ]
    dead, warnings = np.zeros(len(times), dtype=bool), list(warnings)
    for field, column, motion, least, sign in checks:
        if (when := frozen(times, column[:, None], motion[:, None], least, _LATE) & ~dead).any():
            warnings.append(Dead("", f"`{field}`", sign, when, slice(0)).sentence("in this log"))
            dead |= when
    values[dead] = np.nan
    return DriveLog(name, Track(times, values), commands, warnings)


def drive_in(path: Path, robot: Robot, namespace: str = "") -> DriveLog:
    table = read_table(path, names := _columns(robot, namespace), _NEEDED)
    (x, y, forward, turn), yaw = map(table.track, _NEEDED[1:]), _headings(table, names)
    poses = np.column_stack([np.interp(x.times, each.times, each.values) for each in (x, y, yaw)])
    for name, each in (("y", y), ("yaw", yaw)):
        if (when := unrecorded(x.times, each.times, _LONGEST_GAP)).any():
            table.warnings.append(Dead("", f"`{name}`", "is empty", when, slice(0)).sentence("in this log"))
            poses[when] = np.nan
    times = np.union1d(forward.times, turn.times)
    commands = np.column_stack([forward.held(times, 0.0), 0 * times, turn.held(times, 0.0)])
    return _without_dead(
        DriveLog(path.name, Track(x.times, poses), Track(times, commands), table.warnings), robot
    )


def drive_of(recording: Recording, robot: Robot) -> DriveLog:
    """Wheel odometry does not show wheel wear, so the heading is the IMU's where there is one."""
    odom, imu = recording.odom, recording.imu
    poses = odom.values[:, :3].copy()
    if len(imu) > 10 and np.isfinite(imu.values[:, 2]).all():
        turned = np.interp(odom.times, imu.times, imu.values[:, 2])
        moves = np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(1j * (turned - poses[:, 2]))[1:]
        places = np.concatenate([[0], np.cumsum(np.nan_to_num(moves))])
        known = np.isfinite(poses).all(axis=1, keepdims=True)
        poses = np.where(known, np.column_stack([places.real, places.imag, turned]), np.nan)
    log = DriveLog(recording.name, Track(odom.times, poses), recording.commands, recording.warnings)
    return _without_dead(log, robot)
