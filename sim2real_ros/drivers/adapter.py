"""What a driver adapter is: the seam between a vendor's protocol and our topics."""

from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, Protocol

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.rotations import Quaternion

ENTRY_POINTS = "sim2real_ros.drivers"
_BUILT_IN = EntryPoint("frames", "sim2real_ros.drivers.frame_adapter:FrameAdapter", ENTRY_POINTS)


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


def adapter_entry(robot: Robot) -> Any:
    assert robot.settings.driver
    name = robot.settings.driver.adapter
    installed = {entry.name: entry for entry in (*entry_points(group=ENTRY_POINTS), _BUILT_IN)}
    if name not in installed:
        hint = suggest(name, installed)
        raise robot.error("driver.adapter", f"is `{name}`, which is not installed. {hint}")
    return installed[name]


def open_adapter(robot: Robot, node: Any) -> DriverAdapter:
    assert robot.settings.driver
    entry = adapter_entry(robot)
    try:
        adapter: DriverAdapter = entry.load()(DriverContext(robot.joints, robot.settings.driver.params, node))
    except InputError:
        raise
    except Exception as error:
        problem = f"`{entry.name}` failed to start: {error!r}"
        raise InputError(f"{robot.where('driver')}: {problem}. Check `driver.params`.") from error
    return adapter
