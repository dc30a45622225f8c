"""How far a fit to a robot with feet is off, because the fitted engine's contacts are not the world's.

Every step has the same error, so it neither shows between segments nor shrinks with more data.
"""

from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinds.legged import Legged
from sim2real_ros.twin.fitting import Parameter

# 95% bounds, as shares of each parameter's range: Student's t times the root mean square error on the
# seeds 0 to 5 of `benchmarks/identification.py walker`.
_MEASURED = {
    "actuator_delay": 0.02,
    "mass_scale": 0.055,
    "joint_drag": 0.2,
    "joint_friction": 0.055,
    "joint_damping": 0.07,
}
# About their mean, for the parameters that were not measured.
_OTHERS = 0.1


def has_feet(robot: Robot) -> bool:
    """One whose joints all turn without end is on wheels, which keep their contact."""
    return isinstance(robot.kind, Legged) and bool(np.isfinite(robot.joint_ranges[0]).any())


def contact_error(robot: Robot, parameters: Sequence[Parameter]) -> list[float]:
    """For each parameter, as a share of its range."""
    return [_MEASURED.get(each.name, _OTHERS) * has_feet(robot) for each in parameters]
