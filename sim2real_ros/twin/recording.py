"""A bag as arrays on the sensors' own clock."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from transforms3d.euler import quat2euler

from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import APPLIED, COMMAND, Examined, Playback
from sim2real_ros.loop.sensors import SensorHub
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.signals import TF
from sim2real_ros.robot.time import SECOND
from sim2real_ros.twin.recorded_ground import UNEVEN, views_in
from sim2real_ros.twin.site.placed_goals import PlacedGoals

MAX_SAMPLES = 200_000
_ROLES = ("joint_states", "imu", "odom", "operator", "goal", COMMAND, APPLIED)


@dataclass(frozen=True)
class Track:
    """Rows of values, at rising times in seconds."""

    times: Array
    values: Array

    def __len__(self) -> int:
        return len(self.times)

    @property
    def gap(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self) > 1 else np.inf

    def at(self, times: Array, width: int) -> Array:
        """Interpolated, and NaN where no sample is near."""
        if len(self) < 2:
            return np.full((len(times), width), np.nan)
        after = np.searchsorted(self.times, times).clip(1, len(self) - 1)
        near = np.minimum(np.abs(self.times[after] - times), np.abs(self.times[after - 1] - times))
        values = np.column_stack([np.interp(times, self.times, column) for column in self.values.T])
        return np.where((near <= 0.6 * self.gap)[:, None], values, np.nan)

    def held(self, times: Array, before: Any) -> Array:
        """The latest row at each time."""
        rows = np.concatenate([[np.broadcast_to(before, self.values.shape[1:])], self.values])
        return rows[np.searchsorted(self.times, times + 1e-9)]


@dataclass(frozen=True)
class Recording:
    name: str
    # The stamp of time 0.
    origin: int
    # Positions and velocities.
    joints: Track
    # Roll, pitch, yaw and the angular velocity, of the base.
    imu: Track
    # x, y, yaw, and the velocity in the base frame.
    odom: Track
    operator: Track
    goal: Track
    # At the time of the observation that each answers, where it says so.
    commands: Track
    # Who gave each of them. Empty without our supervisor.
    sources: list[str]
    warnings: list[str]
    # 1 where a height map shows uneven ground under the robot. Empty without one.
    uneven: Track = field(default_factory=lambda: Track(np.zeros(0), np.zeros(0)))

    @property
    def hints(self) -> str:
        """For the end of an error about too little data."""
        return "".join(f" {each}" for each in self.warnings)

    def seconds(self, stamp: int) -> float:
        return (stamp - self.origin) / SECOND


def _row(role: str, hub: SensorHub, sample: Any, now: int) -> Any:
    if role in (COMMAND, APPLIED):
        return None if sample[1] is None else hub.turns.near(sample[1])
    if role == "goal":
        return sample.poses[0]
    if role == "operator":
        return sample.velocity
    if hub.add(role, sample, now) is None:
        return None
    state = hub.state
    if role == "joint_states":
        return np.concatenate([state.joint_position, state.joint_velocity])
    if role == "odom":
        return (*state.pose, *state.linear_velocity)
    x, y, z, w = state.orientation
    # transforms3d would give a yaw of 0 for an unknown orientation.
    return (*((np.nan,) * 3 if np.isnan(w) else quat2euler((w, x, y, z))), *state.angular_velocity)


def _leave_out_dead(rows: Array, arrivals: Array, role: str, examined: Examined) -> None:
    """A track's row is the start of the survey's row for that sensor."""
    for dead in (each for each in examined.dead if each.sensor == role and len(rows)):
        sample = np.searchsorted(examined.arrivals[role], arrivals).clip(0, len(dead.when) - 1)
        rows[dead.when[sample], dead.columns] = np.nan


def _track(times: list[float], values: Array, angles: tuple[int, ...]) -> Track:
    seconds = np.array(times)
    rising = seconds >= np.maximum.accumulate(seconds) if len(seconds) else np.zeros(0, dtype=bool)
    seconds, values = seconds[rising], values[rising]
    for column in angles if len(seconds) else ():
        known = np.isfinite(values[:, column])
        values[known, column] = np.unwrap(values[known, column])
    return Track(seconds, values)


def read_recording(path: Path, robot: Robot, namespace: str = "") -> Recording:
    bag, now = Bag(path), 0
    goals = PlacedGoals(robot)
    playback = Playback(bag, goals.robot, {*_ROLES, *goals.sensors, "height_map"}, namespace)
    # A simulated stage has no TF, whatever the robot file says of the site.
    by_tf = TF in playback.topics
    given = APPLIED if APPLIED in playback.topics else COMMAND
    pace = robot.pace if robot.pace != "scan" else "odom"
    playback.require(pace, given)
    examined = playback.examine()
    hub = SensorHub(examined.robot.wired(robot.wiring), _ROLES[:3], clock=lambda: now)
    received: defaultdict[str, list[tuple[int, int, Any, str | None]]] = defaultdict(list)
    if "height_map" in playback.topics:
        views = views_in(path, robot, namespace)
        received["uneven"] = [(each.stamp, each.arrival, each.relief > UNEVEN, None) for each in views]
    for role, now, value in playback:
        if by_tf and (goal := goals.new_goal(role, value, now)) is not None:
            received["goal"].append((value[0], now, goal, None))
        if role in (given, *_ROLES[: 4 if by_tf else 5]) and (row := _row(role, hub, value, now)) is not None:
            received[role].append((value[0], now, row, getattr(value, "source", None)))
        if len(received[role]) >= MAX_SAMPLES:
            bag.findings.warn(f"Only the start of {path.name} is used: {MAX_SAMPLES} messages of a topic.")
            break
    if len(paced := received[pace]) < 10 or not received[given]:
        raise InputError(f"{path} has under 10 usable samples, or no command. Record while the robot drives.")
    # What has no stamp is put on the sensors' clock, which may be a simulator's and run at another rate.
    origin, first = paced[0][0] or paced[0][1], paced[0][1]
    arrivals = np.array([(now - first) / SECOND for _, now, _, _ in paced])
    lags = arrivals - np.array([((stamp or now) - origin) / SECOND for stamp, now, _, _ in paced])
    trend = np.polyfit(arrivals, lags, 1) if np.ptp(arrivals) else np.zeros(2)

    def track(role: str, *angles: int) -> Track:
        late = np.array([(now - first) / SECOND for _, now, _, _ in received[role]])
        guessed = late - np.polyval(trend, late)
        stamped = ((stamp - origin) / SECOND if stamp else np.nan for stamp, _, _, _ in received[role])
        times = [e if abs(e - guess) < 10 else guess for e, guess in zip(stamped, guessed, strict=True)]
        rows = np.array([row for _, _, row, _ in received[role]], dtype=float)
        _leave_out_dead(rows, np.array([now for _, now, _, _ in received[role]]), role, examined)
        return _track(times, rows, angles)

    commands = track(given)
    sources = [str(source) for _, _, _, source in received[given]] if given == APPLIED else []
    tracks = track("joint_states"), track("imu", 2), track("odom", 2), track("operator"), track("goal")
    sources, uneven = sources[: len(commands)], track("uneven")
    return Recording(path.name, origin, *tracks, commands, sources, bag.findings.warnings, uneven)
