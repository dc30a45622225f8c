"""Finds a robot file's driver adapter, built in or installed, and opens it."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any

from sim2real_ros.drivers.adapter import DriverAdapter, DriverContext
from sim2real_ros.drivers.unitree.adapter import UnitreeAdapter, checked_setup
from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.robot.description import Robot

ENTRY_POINTS = "sim2real_ros.drivers"
UNITREE = "unitree"
_FRAMES = EntryPoint("frames", "sim2real_ros.drivers.frame_adapter:FrameAdapter", ENTRY_POINTS)


def _entry(robot: Robot) -> EntryPoint | None:
    """None for our `unitree`. A package that took that name before it was built in keeps it."""
    assert robot.settings.driver
    name = robot.settings.driver.adapter
    installed = {UNITREE: None} | {each.name: each for each in (*entry_points(group=ENTRY_POINTS), _FRAMES)}
    if name not in installed:
        hint = suggest(name, installed)
        raise robot.error("driver.adapter", f"is `{name}`, which is not installed. {hint}")
    return installed[name]


def check_adapter(robot: Robot, period: int) -> None:
    """Raises what can be known before any node starts."""
    if _entry(robot) is None:
        checked_setup(robot, period)


def open_adapter(robot: Robot, node: Any, period: int, listens_only: bool = False) -> DriverAdapter:
    assert robot.settings.driver
    if (entry := _entry(robot)) is None:
        return UnitreeAdapter(checked_setup(robot, period, listens_only))
    try:
        adapter: DriverAdapter = entry.load()(DriverContext(robot.joints, robot.settings.driver.params, node))
    except InputError:
        raise
    except Exception as error:
        problem = f"`{entry.name}` failed to start: {error!r}"
        raise InputError(f"{robot.where('driver')}: {problem}. Check `driver.params`.") from error
    return adapter
