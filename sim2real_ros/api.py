"""The public Python interface: what a term or a driver adapter of your own needs. See docs/extending.md."""

from sim2real_ros.drivers.adapter import CorruptFrameError, DriverAdapter, DriverContext, DriverState
from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Unobservable
from sim2real_ros.robot.state import RobotState

__all__ = [
    "CorruptFrameError",
    "DriverAdapter",
    "DriverContext",
    "DriverState",
    "InputError",
    "Memory",
    "RobotState",
    "TermContext",
    "TermReader",
    "Unobservable",
]
