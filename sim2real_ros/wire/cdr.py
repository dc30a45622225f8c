"""The messages of the control path as bytes. Building rclpy's objects would cost more than inference.

Decoders raise `Malformed`. The tests hold every function here against rclpy's own serialization.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import from_rpy
from sim2real_ros.robot.samples import (
    GoalsSample,
    GoalStatus,
    ImageSample,
    ImuSample,
    JointSample,
    OdomSample,
    PackedImage,
    PoseSample,
    PosesSample,
    ScanSample,
    TransformsSample,
    TwistSample,
    WrenchSample,
)
from sim2real_ros.robot.time import SECOND
from sim2real_ros.robot.transforms import Link, Transform, frame_name

Malformed = struct.error
LITTLE_ENDIAN = b"\0\1\0\0"
_STAMP = struct.Struct("<iI")
_COUNT = struct.Struct("<I")
_AFTER_STAMP = 12
_IMU = struct.Struct("<4dd64x3dd64x3dd64x")
_ODOMETRY = struct.Struct("<7d288x6d288x")
_TWIST = struct.Struct("<6d")
_TRANSFORM = struct.Struct("<7d")
_STAMP_AND_STATUS = struct.Struct("<iIb")
_NOTHING = np.zeros(0)
_MAX_PREAMBLES = 8


class Unreadable(Malformed):
    """A well-formed message that cannot be used, with the reason."""


def _aligned(offset: int, size: int) -> int:
    # Alignment counts from the end of the four bytes that name the encoding.
    return offset + -(offset - 4) % size


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    start = _aligned(offset, 4) + 4
    (length,) = _COUNT.unpack_from(data, start - 4)
    if start + length > len(data):
        raise Malformed("a string runs past the end")
    return data[start : start + length - 1].decode(errors="replace"), start + length


def _with_strings(data: bytes, *texts: str) -> bytes:
    for text in texts:
        encoded = text.encode(errors="replace").replace(b"\0", b" ") + b"\0"
        data = _padded(data) + _COUNT.pack(len(encoded)) + encoded
    return data


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def write_clock(stamp: int) -> bytes:
    """Also how every message with a header begins."""
    return LITTLE_ENDIAN + _STAMP.pack(*divmod(stamp, SECOND))


def _before_doubles(stamp: int, *texts: str) -> bytes:
    data = _with_strings(write_clock(stamp), *texts)
    return data.ljust(_aligned(len(data), 8), b"\0")


def read_stamp(data: bytes) -> int:
    """Of any message that starts with a header."""
    seconds, nanoseconds = _STAMP.unpack_from(data, 4)
    return int(seconds * SECOND + nanoseconds)


def read_header(data: bytes) -> tuple[int, str]:
    return read_stamp(data), _read_string(data, _AFTER_STAMP)[0]


def write_header(stamp: int, frame: str) -> bytes:
    return _with_strings(write_clock(stamp), frame)


class _Preamble(NamedTuple):
    data: bytes
    frame: str
    names: tuple[str, ...]


class JointStateReader:
    """Remembers the names that it has parsed, as a publisher sends the same ones every time."""

    def __init__(self) -> None:
        self._known: list[_Preamble] = []
        self.frame = ""

    def _preamble(self, data: bytes) -> _Preamble:
        for preamble in self._known:
            if data.startswith(preamble.data, _AFTER_STAMP):
                return preamble
        frame, offset = _read_string(data, _AFTER_STAMP)
        offset = _aligned(offset, 4) + 4
        names = []
        for _ in range(_COUNT.unpack_from(data, offset - 4)[0]):
            name, offset = _read_string(data, offset)
            names.append(name)
        preamble = _Preamble(data[_AFTER_STAMP:offset], frame, tuple(names))
        self._known = [preamble, *self._known[:_MAX_PREAMBLES]]
        return preamble

    def part(self, data: bytes) -> bytes:
        """The same for all messages with the same names."""
        return self._preamble(data).data

    def __call__(self, data: bytes) -> JointSample:
        preamble = self._preamble(data)
        self.frame = preamble.frame
        offset = _aligned(_AFTER_STAMP + len(preamble.data), 4)
        arrays = []
        for _ in range(3):
            (count,) = _COUNT.unpack_from(data, offset)
            offset = _aligned(offset + 4, 8) if count else offset + 4
            if offset + 8 * count > len(data):
                raise Malformed("an array runs past the end")
            arrays.append(np.frombuffer(data, "<f8", count, offset) if count else _NOTHING)
            offset += 8 * count
        return JointSample(read_stamp(data), preamble.names, *arrays)


class JointStateWriter:
    def __init__(self, names: Sequence[str], frame: str = "") -> None:
        data = _with_strings(_padded(write_header(0, frame)) + _COUNT.pack(len(names)), *names)
        self._preamble = _padded(data)[_AFTER_STAMP:]

    def __call__(self, stamp: int, *arrays: Array) -> bytes:
        """`arrays` are position, velocity and effort; without them all three are empty."""
        data = write_clock(stamp) + self._preamble
        for values in arrays or (_NOTHING,) * 3:
            data += _COUNT.pack(values.size)
            if values.size:
                data += bytes(-(len(data) - 4) % 8) + values.tobytes()
        return data


def read_imu(data: bytes) -> ImuSample:
    values = _IMU.unpack_from(data, _aligned(_read_string(data, _AFTER_STAMP)[1], 8))
    # REP 145: a covariance of -1 says that the IMU does not give that quantity.
    orientation = (math.nan,) * 4 if values[4] == -1 else values[:4]
    spin = (math.nan,) * 3 if values[8] == -1 else values[5:8]
    acceleration = (math.nan,) * 3 if values[12] == -1 else values[9:12]
    return ImuSample(read_stamp(data), orientation, spin, acceleration)


def write_imu(sample: ImuSample) -> bytes:
    values = (*sample.orientation, 0.0, *sample.angular_velocity, 0.0, *sample.linear_acceleration, 0.0)
    return _before_doubles(sample.stamp, "imu_link") + _IMU.pack(*values)


def read_odometry(data: bytes) -> OdomSample:
    frame, offset = _read_string(data, _AFTER_STAMP)
    values = _ODOMETRY.unpack_from(data, _aligned(_read_string(data, offset)[1], 8))
    return OdomSample(read_stamp(data), values[:3], values[3:7], values[7:10], values[10:], frame)


def write_odometry(sample: OdomSample) -> bytes:
    values = (*sample.position, *sample.orientation, *sample.linear_velocity, *sample.angular_velocity)
    return _before_doubles(sample.stamp, sample.frame, "base_link") + _ODOMETRY.pack(*values)


def read_twist(data: bytes) -> TwistSample:
    vx, vy, _, _, _, wz = _TWIST.unpack_from(data, 4)
    return TwistSample(0, (vx, vy, wz))


def write_twist(sample: TwistSample) -> bytes:
    vx, vy, wz = sample.velocity
    return LITTLE_ENDIAN + _TWIST.pack(vx, vy, 0.0, 0.0, 0.0, wz)


def read_twist_stamped(data: bytes) -> TwistSample:
    vx, vy, _, _, _, wz = _TWIST.unpack_from(data, _aligned(_read_string(data, _AFTER_STAMP)[1], 8))
    return TwistSample(read_stamp(data), (vx, vy, wz))


def write_twist_stamped(sample: TwistSample) -> bytes:
    return _before_doubles(sample.stamp, "base_link") + write_twist(sample)[4:]


def write_scan(sample: ScanSample) -> bytes:
    _, first, increment, nearest, farthest, ranges = sample
    geometry = (first, first + increment * (len(ranges) - 1), increment, 0.0, 0.0, nearest, farthest)
    header = _padded(write_header(sample.stamp, "lidar"))
    return header + struct.pack("<7fI", *geometry, len(ranges)) + ranges.astype("<f4").tobytes() + bytes(4)


def write_image(image: ImageSample | PackedImage) -> bytes:
    sample = image.unpack() if isinstance(image, PackedImage) else image
    height, width, _ = sample.pixels.shape
    size = _padded(write_header(image.stamp, "camera")) + struct.pack("<2I", height, width)
    pixels = np.rint(sample.pixels * 255).astype(np.uint8).tobytes()
    return _padded(_with_strings(size, "rgb8") + b"\0") + struct.pack("<2I", 3 * width, len(pixels)) + pixels


def write_pose(sample: PosesSample) -> bytes:
    x, y, yaw = sample.poses[0].tolist()
    pose = struct.pack("<7d", x, y, 0.0, *from_rpy(0.0, 0.0, yaw))
    return _before_doubles(sample.stamp, sample.frame) + pose


def read_whole_pose(data: bytes) -> PoseSample:
    frame, offset = _read_string(data, _AFTER_STAMP)
    values = _TRANSFORM.unpack_from(data, _aligned(offset, 8))
    return PoseSample(read_stamp(data), frame_name(frame), Transform(values[:3], values[3:]))


def write_whole_pose(sample: PoseSample) -> bytes:
    translation, rotation = sample.pose
    return _before_doubles(sample.stamp, sample.frame) + _TRANSFORM.pack(*translation, *rotation)


def read_wrench(data: bytes) -> WrenchSample:
    values = _TWIST.unpack_from(data, _aligned(_read_string(data, _AFTER_STAMP)[1], 8))
    return WrenchSample(read_stamp(data), values[:3], values[3:])


def write_wrench(sample: WrenchSample) -> bytes:
    return _before_doubles(sample.stamp, "tool") + _TWIST.pack(*sample.force, *sample.torque)


def read_transforms(data: bytes) -> TransformsSample:
    links, offset = [], 8
    for _ in range(_COUNT.unpack_from(data, 4)[0]):
        seconds, nanoseconds = _STAMP.unpack_from(data, offset)
        parent, offset = _read_string(data, offset + _STAMP.size)
        child, offset = _read_string(data, offset)
        offset = _aligned(offset, 8) + _TRANSFORM.size
        values = _TRANSFORM.unpack_from(data, offset - _TRANSFORM.size)
        frames = frame_name(parent), frame_name(child)
        links.append(Link(seconds * SECOND + nanoseconds, *frames, Transform(values[:3], values[3:])))
    return TransformsSample(0, links)


def write_transforms(links: Sequence[Link]) -> bytes:
    data = LITTLE_ENDIAN + _COUNT.pack(len(links))
    for stamp, parent, child, (translation, rotation) in links:
        data = _with_strings(data + _STAMP.pack(*divmod(stamp, SECOND)), parent, child)
        data = data.ljust(_aligned(len(data), 8), b"\0") + _TRANSFORM.pack(*translation, *rotation)
    return data


def read_goal_statuses(data: bytes) -> GoalsSample:
    goals, offset = [], 8
    for _ in range(_COUNT.unpack_from(data, 4)[0]):
        # The next goal's id follows a status at once, and only the stamp is aligned.
        stamped = _aligned(offset + 16, 4)
        seconds, nanoseconds, status = _STAMP_AND_STATUS.unpack_from(data, stamped)
        goals.append(GoalStatus(seconds * SECOND + nanoseconds, data[offset : offset + 16], status))
        offset = stamped + _STAMP_AND_STATUS.size
    return GoalsSample(0, goals)


def write_string(text: str) -> bytes:
    return _with_strings(LITTLE_ENDIAN, text)


def write_diagnostics(stamp: int, level: bytes, texts: Sequence[str], values: Mapping[str, object]) -> bytes:
    """An array of one status. `texts` are its name, its message and its hardware_id."""
    data = _padded(_with_strings(_padded(write_header(stamp, "")) + _COUNT.pack(1) + level, *texts))
    return _with_strings(data + _COUNT.pack(len(values)), *(str(e) for pair in values.items() for e in pair))


def read_string(data: bytes) -> str:
    return _read_string(data, 4)[0]
