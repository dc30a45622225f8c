"""The public interface for a physics engine of your own. See examples/pybullet_engine/README.md."""

from sim2real_ros.files.errors import InputError
from sim2real_ros.model.links import Joint, Link, Shape
from sim2real_ros.sim.engines.interface import Engine, Setup, Simulation
from sim2real_ros.sim.physics import GroundTruth, MotorControl

__all__ = [
    "Engine",
    "GroundTruth",
    "InputError",
    "Joint",
    "Link",
    "MotorControl",
    "Setup",
    "Shape",
    "Simulation",
]
