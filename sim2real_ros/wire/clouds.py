"""sensor_msgs/PointCloud2 as rows of x, y and z, and back."""

import struct
from typing import Any

import numpy as np

from sim2real_ros.robot.samples import CloudSample
from sim2real_ros.robot.transforms import frame_name
from sim2real_ros.wire import cdr

MAX_POINTS = 1_000_000
# sensor_msgs/PointField's numbers for them.
_FLOAT32, _FLOATS = 7, {7: "f4", 8: "f8"}
# Some maps mark an empty cell with a huge height, and not with NaN. In m.
_HIGHEST = 1e4


def read_cloud(data: bytes, cloud: Any) -> CloudSample:
    """Points that are not known are left out."""
    fields, (rows, width) = {field.name: field for field in cloud.fields}, (cloud.height, cloud.width)
    if rows * width > MAX_POINTS:
        raise cdr.Unreadable(f"it has {rows * width} points, and the limit is {MAX_POINTS}")
    if missing := [axis for axis in "xyz" if axis not in fields or fields[axis].datatype not in _FLOATS]:
        raise cdr.Unreadable(f"it has no field `{missing[0]}` of the type FLOAT32 or FLOAT64")
    # Publishers of a single row often leave `row_step` at 0.
    row_step = cloud.row_step if rows > 1 else width * cloud.point_step
    order, points = ">" if cloud.is_bigendian else "<", np.zeros((0, 3))
    kinds = [(np.dtype(order + _FLOATS[fields[axis].datatype]), fields[axis].offset) for axis in "xyz"]
    if rows * width:
        fits = all(offset + kind.itemsize <= cloud.point_step for kind, offset in kinds)
        if not (fits and width * cloud.point_step <= row_step and len(cloud.data) == rows * row_step):
            raise cdr.Unreadable("its size does not match its width, height, steps and fields")
        strides, buffer = (row_step, cloud.point_step), np.frombuffer(cloud.data, np.uint8)
        axes = [np.ndarray((rows, width), kind, buffer, offset, strides).ravel() for kind, offset in kinds]
        known = np.isfinite(axes[0]) & np.isfinite(axes[1]) & (np.abs(axes[2]) < _HIGHEST)
        # Others leave it at 0, 0, 0. Only one point of a map can really be there.
        if np.count_nonzero(unset := (axes[0] == 0) & (axes[1] == 0) & (axes[2] == 0)) > 1:
            known &= ~unset
        points = np.column_stack([axis[known] for axis in axes])
    stamp, frame = cdr.read_header(data)
    return CloudSample(stamp, frame_name(frame), points)


def write_cloud(sample: CloudSample) -> bytes:
    count, points = len(sample.points), sample.points.astype("<f4").tobytes()
    data = cdr.write_header(sample.stamp, sample.frame)
    data += bytes(-len(data) % 4) + struct.pack("<3I", 1, count, 3)
    for index, name in enumerate((b"x", b"y", b"z")):
        data += struct.pack("<I4sIB3xI", 2, name, 4 * index, _FLOAT32, 1)
    return data + struct.pack("<4x3I", 12, len(points), len(points)) + points + b"\1"
