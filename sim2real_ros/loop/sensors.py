"""Sensor samples merged into one state, and whether that state is fresh."""

import math
import struct
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.cell_poses import CellPoses
from sim2real_ros.loop.height_maps import HeightMaps
from sim2real_ros.loop.matched_images import MatchedImages
from sim2real_ros.loop.placement import Placement, with_context
from sim2real_ros.loop.plausibility import FASTEST, BodyReadings, JointReadings
from sim2real_ros.robot import rotations
from sim2real_ros.robot.cameras import camera_of
from sim2real_ros.robot.cell.parts import WRENCH, is_pose
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import (
    CloudSample,
    ImuSample,
    JointSample,
    NoSample,
    OdomSample,
    PackedImage,
    PoseSample,
    PosesSample,
    Sample,
    TwistSample,
    WrenchSample,
)
from sim2real_ros.robot.signals import STATUS_TOPICS, TF, TF_TOPICS
from sim2real_ros.robot.state import UNKNOWN, RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.robot.transforms import NoTransform

# Sent once and valid until replaced.
SENT_ONCE = ("goal", "path")
_UNPACED = (*SENT_ONCE, *TF_TOPICS, *STATUS_TOPICS, INCUMBENT)
_MAX_LAYOUTS = 64


@dataclass(slots=True, eq=False)
class Stream:
    """One publisher's share of a sensor: several may split the joints between them."""

    sensor: str
    timeout: int
    joints: frozenset[str]
    stamp: int = 0
    fresh_at: int = 0
    # Smoothed time between stamps; 0 until two have come.
    gap: float = 0.0
    # Of two that are both fast enough, the lower one starts the ticks.
    rank: int = 0


class _Layout(NamedTuple):
    joints: frozenset[str]
    source: list[int]
    target: list[int]
    length: int


def may_be_silent(sensor: str) -> bool:
    return sensor in ("operator", *SENT_ONCE) or is_pose(sensor)


def sensor_timeout(robot: Robot, sensor: str) -> int:
    if sensor == "height_map":
        return nanoseconds(robot.settings.height_map.timeout)
    timing, fast = robot.settings.timing, sensor in ("joint_states", "imu", WRENCH)
    return nanoseconds(timing.sensor_timeout if fast else timing.slow_sensor_timeout)


def _ticks_apart(stream: Stream, period: int) -> float:
    """Whole ones, so that jitter does not change the order. A stream with one message may be very slow."""
    return max(math.ceil(stream.gap / period - 0.1), 1) if stream.gap else math.inf


class SensorHub:
    """`now` is steady time throughout; `clock` gives the stamp of a sample that has none."""

    def __init__(
        self,
        robot: Robot,
        sensors: Collection[str],
        joints: Collection[str] = (),
        fixed_operator: Vector | None = None,
        clock: Callable[[], int] = lambda: 1,
        optional: Collection[str] = (),
        strict: bool = False,
    ) -> None:
        self._robot = robot
        self._joints = frozenset(joints)
        self._clock, self._gripper_joints = clock, robot.gripper.joints if robot.gripper else ()
        # The stream that starts the ticks, where several publishers share the joints.
        self._leader: Stream | None = None
        self.state = RobotState.unknown(len(robot.joints))
        self.state.operator = fixed_operator or (0.0, 0.0, 0.0)
        unheard = {"operator"} if fixed_operator or robot.topic("operator") is None else set()
        self.sensors = tuple(sorted(with_context(robot, {*sensors, *optional}) - unheard))
        self._periodic = [e for e in self.sensors if e not in (*_UNPACED, *optional) and not may_be_silent(e)]
        self._placement = Placement(robot) if TF in self.sensors else None
        posed = [each for each in (*sensors, *optional) if is_pose(each)]
        self._poses = (
            CellPoses(robot, posed, self._placement.tree if self._placement else None) if posed else None
        )
        self._images = MatchedImages(robot, self._periodic) if any(map(camera_of, self._periodic)) else None
        self._maps = HeightMaps(robot, self._placement) if "height_map" in self.sensors else None
        self._navigates = not set(SENT_ONCE).isdisjoint(self.sensors)
        # Of the newest sample of the pacing sensor.
        self._stamp = 0
        self._streams: dict[Hashable, Stream] = {}
        self._sufficient: list[Stream] | None = None
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._names: tuple[str, ...] = ()
        self._last_layout = self._layout_for(())
        self._operator_expires = math.inf
        self._operator_timeout = nanoseconds(robot.settings.timing.operator_timeout)
        imu = robot.settings.imu
        self._imu_mount = rotations.from_rpy(*imu.rpy) if any(imu.rpy) else None
        self._joint_readings = JointReadings(robot, self.state, sensor_timeout(robot, "joint_states"), strict)
        self.turns = self._joint_readings.turns
        # The newest image until it is decoded, and when the last good one was.
        self._packed: PackedImage | None = None
        self._unpacked_at = 0
        self._body = BodyReadings(self.state, sensor_timeout(robot, "imu"), sensor_timeout(robot, "odom"))
        # The sensors whose samples are not taken, and why.
        self.contested: dict[str, str] = {}
        # How many messages the next sample stands for, where those before it were not decoded.
        self.stands_for = 1
        # An impact may be over in a millisecond.
        self.needs_every_wrench = strict and WRENCH in sensors
        self._peak_force = 0.0
        self._mergers: dict[str, Callable[[Any, int, int], None]] = {
            "joint_states": self._merge_joints,
            "imu": self._merge_imu,
            "odom": self._merge_odom,
            "pose": self._merge_pose,
            "height_map": self._merge_height_map,
            WRENCH: self._merge_wrench,
        }

    def add(self, sensor: str, sample: Sample, now: int) -> Stream | None:
        """Merge a sample. Return its stream if it is periodic and brought news."""
        if sensor not in self.sensors or sensor in self.contested or isinstance(sample, NoSample):
            return None
        if sensor == "operator" and isinstance(sample, TwistSample):
            # What cannot be meant is a wish to stand. The one before it may be to go on at speed.
            plausible = math.hypot(*sample.velocity) < FASTEST
            self.state.operator = sample.velocity if plausible else (0.0, 0.0, 0.0)
            self._operator_expires = now + self._operator_timeout
            return None
        if self._poses and isinstance(sample, PoseSample):
            self._poses.hear(sensor, sample, now)
            return None
        stream = None
        if sensor not in _UNPACED:
            stream = self._stream_of(sensor, sample)
            if stream is None or not self._advance(stream, sample.stamp or self._clock(), now):
                return None
        if sensor == self._robot.pace and self._leader in (None, stream):
            self._stamp = sample.stamp
        if self._placement and self._placement.hear(sensor, sample, now):
            return stream
        if isinstance(sample, PackedImage) and (camera := camera_of(sensor)):
            if self._images and stream:
                self._images.hear(camera, sample, stream.stamp)
        elif isinstance(sample, PackedImage):
            # The supervisor only watches that images come.
            self._packed = sample if sensor in self._periodic else None
        elif merge := self._mergers.get(sensor):
            merge(sample, stream.stamp if stream else 0, now)
        else:
            setattr(self.state, sensor, sample)
        return stream

    def _stream_of(self, sensor: str, sample: Sample) -> Stream | None:
        joints = self._layout(sample.names).joints if isinstance(sample, JointSample) else frozenset[str]()
        if sensor == "joint_states" and not joints:
            return None
        stream = self._streams.get(joints or sensor)
        if stream is None:
            if len(self._streams) > _MAX_LAYOUTS:
                del self._streams[min(self._streams, key=lambda key: self._streams[key].fresh_at)]
            timeout = sensor_timeout(self._robot, sensor)
            stream = self._streams[joints or sensor] = Stream(sensor, timeout, joints)
            order = sorted(self._robot.joints, key=set(self._gripper_joints).__contains__)
            stream.rank = min(map(order.index, joints), default=0)
        return stream

    def _advance(self, stream: Stream, stamp: int, now: int) -> bool:
        gap, count, self.stands_for = stamp - stream.stamp, self.stands_for, 1
        # A frozen or overtaken stamp is no news. One far in the past is a clock that was set back.
        if -stream.timeout <= gap <= 0:
            return False
        if stream.stamp and 0 < gap < 10 * SECOND:
            gap //= count
            stream.gap += 0.1 * (min(gap, 2 * stream.gap) - stream.gap) if stream.gap else gap
        stream.stamp, stream.fresh_at = stamp, now
        return True

    def _layout(self, names: tuple[str, ...]) -> _Layout:
        # A reader gives the same tuple each time, and hashing it would touch every name.
        if names is not self._names:
            self._names, self._last_layout = names, self._layout_for(names)
        return self._last_layout

    def _layout_for(self, names: tuple[str, ...]) -> _Layout:
        layout = self._layouts.get(names)
        if layout is None:
            if len(self._layouts) > _MAX_LAYOUTS:
                self._layouts.clear()
            index = {joint: position for position, joint in enumerate(self._robot.joints)}
            known = {name: position for position, name in enumerate(names) if name in index}
            source, target = list(known.values()), [index[name] for name in known]
            layout = self._layouts[names] = _Layout(frozenset(known), source, target, len(names))
        return layout

    def _merge_joints(self, sample: JointSample, stamp: int, now: int) -> None:
        _, source, target, length = self._layout(sample.names)
        fields = [values.tolist() if len(values) == length else [math.nan] * length for values in sample[2:]]
        self._joint_readings.merge(source, target, fields, stamp, now)

    def _merge_imu(self, sample: ImuSample, _stamp: int, now: int) -> None:
        settings, mount = self._robot.settings.imu, self._imu_mount
        q = sample.orientation
        q = rotations.normalized((q[1], q[2], q[3], q[0]) if settings.quaternion_order == "wxyz" else q)
        spin, acceleration = sample.angular_velocity, sample.linear_acceleration
        if mount:
            q = rotations.multiply(q, rotations.inverse(mount))
            acceleration = rotations.rotate(mount, acceleration)
            if settings.gyro_frame == "sensor":
                spin = rotations.rotate(mount, spin)
        if settings.gyro_frame == "world":
            spin = rotations.unrotate(q, spin)
        self._body.merge_imu(q, spin, acceleration, now)

    def _merge_odom(self, sample: OdomSample, _stamp: int, now: int) -> None:
        state, q = self.state, rotations.normalized(sample.orientation)
        in_world = self._robot.settings.odom.velocity_frame == "world"
        velocity = rotations.unrotate(q, sample.linear_velocity) if in_world else sample.linear_velocity
        pose = (*sample.position[:2], rotations.yaw(q))
        self._body.merge_odometry(velocity, sample.angular_velocity[2], pose, now)
        if self._placement:
            self._placement.odometry_frame = sample.frame
        if self._maps:
            self._maps.hear_odometry(sample)
        if "pose" not in self.sensors:
            state.pose, state.pose_frame = pose, sample.frame
            state.odometry_height = math.nan if self._body.position_is_dead else sample.position[2]

    def _merge_pose(self, sample: PosesSample, _stamp: int, _now: int) -> None:
        x, y, yaw = sample.poses[0].tolist()
        self.state.pose, self.state.pose_frame = (x, y, yaw), sample.frame

    def _merge_height_map(self, sample: CloudSample, _stamp: int, _now: int) -> None:
        assert self._maps
        self._maps.cloud = sample

    def _merge_wrench(self, sample: WrenchSample, _stamp: int, _now: int) -> None:
        self.state.force, self.state.torque = sample[1:]
        self._peak_force = max(self._peak_force, math.hypot(*sample.force))

    def begin_tick(self) -> None:
        self.state.peak_force, self._peak_force = self._peak_force, 0.0

    def _place_height_map(self, maps: HeightMaps, now: int) -> None:
        state = self.state
        state.height_map = None
        state.unplaced.pop("height_map", None)
        try:
            for stream in filter(None, map(self._streams.get, ("height_map", "odom"))):
                if now - stream.fresh_at > stream.timeout:
                    raise NoTransform(f"nothing new has come on {self._robot.topic(stream.sensor)}")
            if self._body.position_is_dead:
                raise NoTransform("odometry's position does not change while its twist shows motion")
            state.height_map = maps.place(now, self._stamp)
        except NoTransform as error:
            state.unplaced["height_map"] = f"the height map cannot be placed: {error}"

    def _unpack(self, image: PackedImage, now: int) -> None:
        """A damaged image is a lost one."""
        self._packed = None
        try:
            self.state.camera, self._unpacked_at = image.unpack(), now
        except struct.error as error:
            self.state.unplaced["camera"] = f"the image is unusable: {error}"
            if now - self._unpacked_at > sensor_timeout(self._robot, "camera"):
                self.state.camera = None

    def return_home(self, pose: Array) -> None:
        self._joint_readings.return_home(pose)

    def current(self, now: int) -> RobotState:
        """With all that is too old made unknown."""
        if now > self._operator_expires:
            self.state.operator = (0.0, 0.0, 0.0)
        self._joint_readings.expire(now)
        self._body.expire(now)
        if self._placement:
            self._placement.place_scan(self.state, now, self._stamp)
            if self._navigates:
                self._placement.place_targets(self.state, now, self._stamp)
        if self._packed:
            self._unpack(self._packed, now)
        if self._images:
            self._images.place(self.state, self._stamp)
        if self._maps:
            self._place_height_map(self._maps, now)
        if (scan := self._streams.get("scan")) and now - scan.fresh_at > scan.timeout:
            self.state.scan = None
        if (wrench := self._streams.get(WRENCH)) and now - wrench.fresh_at > wrench.timeout:
            self.state.force = self.state.torque = UNKNOWN
        if self._poses:
            self._poses.place(self.state, now, self._stamp)
        return self.state

    def stale(self, now: int) -> str | None:
        """What is missing or too old, if anything is."""
        fresh = [stream for stream in self._streams.values() if now - stream.fresh_at <= stream.timeout]
        # On most ticks the same streams are fresh as on the last.
        if fresh == self._sufficient and not self.contested:
            return None
        sensors = {stream.sensor for stream in fresh}
        for sensor in self._periodic:
            if sensor in self.contested:
                return self.contested[sensor]
            if sensor not in sensors:
                heard = [stream.fresh_at for stream in self._streams.values() if stream.sensor == sensor]
                if heard:
                    silence = (now - max(heard)) / SECOND
                    return f"nothing new on {self._robot.topic(sensor)} for {silence:.2f} s"
                of_ours = " with this robot's joints" if sensor == "joint_states" else ""
                return f"no message on {self._robot.topic(sensor)}{of_ours}"
        missing = self._joints.difference(*(stream.joints for stream in fresh))
        if missing:
            return f"{min(missing)} is missing or stale on {self._robot.topic('joint_states')}"
        self._sufficient = fresh
        return None

    def leads(self, stream: Stream, period: int, now: int) -> bool:
        """A gripper's own messages would add ticks, or with a clock that is ahead take them away."""
        if stream.joints and (self._leader or len(stream.joints) < len(self._robot.joints)):
            fresh = (e for e in self._streams.values() if e.joints and now - e.fresh_at <= e.timeout)
            self._leader = min(fresh, key=lambda e: (_ticks_apart(e, period), e.rank), default=stream)
        return self._leader in (None, stream)

    def awaits(self, stamp: int, now: int) -> bool:
        """Whether a stream's sample for `stamp` should be on its way, as when one driver sends them all."""
        for stream in self._streams.values():
            behind = stamp - stream.stamp
            if (
                0.9 * stream.gap <= behind <= 1.5 * stream.gap
                and stream.gap
                and now - stream.fresh_at <= stream.timeout
            ):
                return True
        return False
