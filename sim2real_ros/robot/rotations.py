"""Quaternions as (x, y, z, w) tuples, for code that runs on every tick or feeds a simulation.

Plain floats are ten times faster than numpy here, and keep traces the same bit for bit. Elsewhere, use
transforms3d.
"""

import math

from sim2real_ros.files.schema import Vector

Quaternion = tuple[float, float, float, float]

IDENTITY: Quaternion = (0.0, 0.0, 0.0, 1.0)


def from_rpy(roll: float, pitch: float, yaw: float) -> Quaternion:
    about_x = (math.sin(roll / 2), 0.0, 0.0, math.cos(roll / 2))
    about_y = (0.0, math.sin(pitch / 2), 0.0, math.cos(pitch / 2))
    about_z = (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
    return multiply(about_z, multiply(about_y, about_x))


def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(q: Quaternion) -> Quaternion:
    return (-q[0], -q[1], -q[2], q[3])


def normalized(q: Quaternion) -> Quaternion:
    """NaN if `q` is not a rotation, such as the zeros from an IMU that gives no orientation."""
    norm = math.hypot(*q)
    if not 0.9 < norm < 1.1:
        norm = math.nan
    return (q[0] / norm, q[1] / norm, q[2] / norm, q[3] / norm)


def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def rotate(q: Quaternion, v: Vector) -> Vector:
    x, y, z, w = q
    tx, ty, tz = 2 * (y * v[2] - z * v[1]), 2 * (z * v[0] - x * v[2]), 2 * (x * v[1] - y * v[0])
    return (v[0] + w * tx + y * tz - z * ty, v[1] + w * ty + z * tx - x * tz, v[2] + w * tz + x * ty - y * tx)


def unrotate(q: Quaternion, v: Vector) -> Vector:
    return rotate(inverse(q), v)


def gravity(q: Quaternion) -> Vector:
    """The direction of gravity in the body frame: (0, 0, -1) upright."""
    x, y, z, w = q
    return (2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1)


def tilt(q: Quaternion) -> float:
    gx, gy, gz = gravity(q)
    return math.atan2(math.hypot(gx, gy), -gz)


def yaw(q: Quaternion) -> float:
    x, y, z, w = q
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def matrix(q: Quaternion) -> tuple[Vector, Vector, Vector]:
    x, y, z = rotate(q, (1.0, 0.0, 0.0)), rotate(q, (0.0, 1.0, 0.0)), rotate(q, (0.0, 0.0, 1.0))
    return (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])
