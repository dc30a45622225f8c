"""What is wrong with the fields of a robot's own sensors, judged over a whole stretch of their samples."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sim2real_ros.incidents import dead_fields
from sim2real_ros.incidents.dead_fields import Dead
from sim2real_ros.loop.turns import is_wrap
from sim2real_ros.robot import rotations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import ImuSample, JointSample, OdomSample, Sample
from sim2real_ros.robot.time import SECOND

SENSORS = ("joint_states", "imu", "odom")
MAX_SAMPLES = 200_000
_NAMED = 4


def _angles(q: rotations.Quaternion) -> tuple[float, float, float]:
    x, y, z = rotations.gravity(q)
    return math.atan2(-y, -z), math.atan2(x, math.hypot(y, z)), rotations.yaw(q)


def _continuous(angles: Array) -> Array:
    for column in angles.T:
        known = np.isfinite(column)
        turns = np.cumsum(np.round(np.diff(column[known], prepend=column[known][:1]) / math.tau))
        # Whole turns, and not np.unwrap's sums, so that equal values stay equal.
        column[known] -= math.tau * turns
    return angles


def wrap_sentence(robot: Robot, joint: str) -> str:
    is_limited = robot.settings.joints[joint].position is not None
    effect = "It has a range, so that is a fault" if is_limited else "It is unwrapped"
    fix = f"If its driver wraps it, set `joints.{joint}.wraps: true` in {robot.path.name}"
    return f"{joint} is off or jumps by a whole turn on {robot.topic('joint_states')}. {effect}. {fix}."


class Survey:
    """Times are those of arrival, in ns."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._index = robot, {name: index for index, name in enumerate(robot.joints)}
        self._mount = rotations.from_rpy(*robot.settings.imu.rpy)
        self._times: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._rows: defaultdict[str, list[Array]] = defaultdict(list)
        self._joints, self._heard = np.full((3, len(robot.joints)), np.nan), set[str]()

    def _row(self, sample: Sample) -> Array | None:
        settings = self._robot.settings
        if isinstance(sample, JointSample):
            theirs = [index for index, name in enumerate(sample.names) if name in self._index]
            ours = [self._index[sample.names[index]] for index in theirs]
            self._heard.update(sample.names[index] for index in theirs)
            for row, values in zip(self._joints, sample[2:], strict=True):
                row[ours] = values[theirs] if len(values) == len(sample.names) else np.nan
            return self._joints.flatten() if ours else None
        if isinstance(sample, ImuSample):
            x, y, z, w = sample.orientation
            q = rotations.normalized(
                (y, z, w, x) if settings.imu.quaternion_order == "wxyz" else (x, y, z, w)
            )
            spin, is_turned = sample.angular_velocity, settings.imu.gyro_frame == "sensor"
            spin = rotations.rotate(self._mount, spin) if is_turned else spin
            angles = _angles(rotations.multiply(q, rotations.inverse(self._mount)))
            return np.array([*angles, *spin, *sample.linear_acceleration])
        if isinstance(sample, OdomSample):
            pose = *sample.position[:2], rotations.yaw(rotations.normalized(sample.orientation))
            return np.array([*pose, *sample.linear_velocity, sample.angular_velocity[2]])
        return None

    def add(self, sensor: str, sample: Sample, now: int) -> None:
        if len(self._rows[sensor]) < MAX_SAMPLES and (row := self._row(sample)) is not None:
            self._times[sensor].append((now, sample.stamp))
            self._rows[sensor].append(row)

    def arrivals(self, sensor: str) -> Array:
        return np.array([now for now, _ in self._times[sensor]], dtype=np.int64)

    def _seconds(self, sensor: str) -> Array:
        """By the stamps if they rise, since a simulator's clock has a pace of its own."""
        arrivals, stamps = np.array(self._times[sensor], dtype=np.int64).T
        steps = np.diff(stamps)
        times = stamps if (steps >= 0).all() and np.median(steps) > 0 else arrivals
        return (times - times[0]) / SECOND

    def _has(self, sensor: str) -> bool:
        return len(self._rows[sensor]) > 3

    def wrapping_joints(self) -> list[str]:
        if not self._has("joint_states"):
            return []
        rows, found = np.array(self._rows["joint_states"]), []
        steps, count = np.diff(self._seconds("joint_states")), len(self._index)
        for name, index in self._index.items():
            position, moved = rows[:, index], np.nan_to_num(rows[1:, count + index]) * steps
            jumps = np.flatnonzero(np.abs(np.diff(position)) > math.pi)
            # One that does not wrap shows that by going past every seam, and a wrap is then a reset.
            is_inside = not (np.abs(position) > math.tau + 0.01).any()
            crosses = any(is_wrap(position[at], position[at + 1], moved[at]) for at in jumps)
            if is_inside and (crosses or self._is_a_turn_off(position, index)):
                found.append(name)
        return found

    def _is_a_turn_off(self, position: Array, index: int) -> bool:
        """Whether a joint is mostly outside its range, and a whole turn would put it inside."""
        lowest, highest = self._robot.joint_ranges[:, index]
        inside = [
            (position + turn >= lowest) & (position + turn <= highest) for turn in (0, math.tau, -math.tau)
        ]
        return bool((~inside[0] & (inside[1] | inside[2])).mean() > 0.5)

    def dead(self) -> list[Dead]:
        found, rows = [], {sensor: np.array(self._rows[sensor]) for sensor in SENSORS if self._has(sensor)}
        if "joint_states" in rows and (joints := self._robot.joints):
            _continuous(rows["joint_states"][:, : len(joints)])
            unheard = [index for name, index in self._index.items() if name not in self._heard]
            of_joints = dead_fields.dead_joint_fields(
                self._seconds("joint_states"), rows["joint_states"], joints
            )
            found += [each for each in of_joints if each.columns.start % len(joints) not in unheard]
        if "odom" in rows:
            _continuous(rows["odom"][:, 2:3])
            found += dead_fields.dead_odometry_fields(self._seconds("odom"), rows["odom"])
        if "imu" in rows:
            _continuous(rows["imu"][:, :3])
            turning = np.zeros(len(rows["imu"]))
            if "odom" in rows:
                rates = dead_fields.rate_of(self._seconds("odom"), rows["odom"][:, 2:3])[:, 0]
                turning = np.interp(self.arrivals("imu"), self.arrivals("odom"), rates, 0.0, 0.0)
            found += dead_fields.dead_imu_fields(self._seconds("imu"), rows["imu"], turning)
        return found

    def sentences(self, dead: list[Dead]) -> Iterator[tuple[Dead, str]]:
        """One for each kind of field, whatever the number of joints."""
        groups = defaultdict(list)
        for each in dead:
            groups[each.sensor, each.field.partition(" of ")[0], each.sign].append(each)
        for (sensor, field, _), group in groups.items():
            names = [each.field.partition(" of ")[2] for each in group]
            more = f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
            first = group[0]._replace(
                field=f"{field} of {', '.join(names[:_NAMED])}{more}" if names[0] else field
            )
            yield first, first.sentence(f"on {self._robot.topic(sensor)}")
