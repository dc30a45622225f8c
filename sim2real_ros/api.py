"""The public Python interface, for your own terms, conditions and driver adapters. See docs/extending.md."""

from sim2real_ros.drivers.adapter import CorruptFrameError, DriverAdapter, DriverContext, DriverState
from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Unobservable
from sim2real_ros.robot.state import RobotState
from sim2real_ros.sim.task.state import TaskState

__all__ = [
    "CorruptFrameError",
    "DriverAdapter",
    "DriverContext",
    "DriverState",
    "InputError",
    "Memory",
    "RobotState",
    "TaskState",
    "TermContext",
    "TermReader",
    "Unobservable",
]
