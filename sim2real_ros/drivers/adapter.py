"""What a driver adapter is: the seam between a vendor's protocol and our topics."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion


class DriverContext(NamedTuple):
    joints: tuple[str, ...]
    params: Mapping[str, Any]
    # An rclpy node, for a protocol that is itself made of ROS topics.
    node: Any


class DriverState(NamedTuple):
    """One reading. Joint values are in the order of `DriverContext.joints`; the rest is in the base frame."""

    position: Sequence[float]
    velocity: Sequence[float]
    # Whether the robot obeys `write` now, and not its maker's controller or a remote control.
    in_control: bool
    effort: Sequence[float] = ()
    # x, y, z, w.
    orientation: Quaternion | None = None
    angular_velocity: Vector = (0.0, 0.0, 0.0)
    linear_acceleration: Vector = (0.0, 0.0, 0.0)
    linear_velocity: Vector | None = None
    # This class is public, so a new field goes last. None means that the robot does not tell.
    # x, y and yaw in the frame `odom`.
    pose: Vector | None = None
    # What a remote control asks for: vx, vy and wz.
    operator: Vector | None = None
    emergency_stop: bool | None = None
    # In °C, by motor.
    temperatures: Mapping[str, float] | None = None
    # Charge, from 0 to 1.
    battery: float | None = None
    # What another controller has just told the robot, in the form that `write` takes.
    observed_command: Sequence[Any] | None = None
    # For a person, such as why the robot does not obey.
    warning: str = ""


class CorruptFrameError(Exception):
    """A frame failed its checksum. It is counted and dropped."""


class DriverAdapter(Protocol):
    """No method may block. Each may raise OSError, which is reported and tried again."""

    def read(self) -> DriverState | None:
        """The next reading that has come, if any."""

    def take_control(self) -> None:
        """Ask for the mode in which `write` is obeyed. Repeated until a reading says `in_control`."""

    def write(self, command: Array) -> None:
        """Rows of position, velocity, effort, kp and kd, a column per joint. For a base: vx, vy, wz."""

    def release_control(self) -> None:
        """Give the robot back. The safe command has been written before."""

    def close(self) -> None: ...
