"""Terms that the training read from a sensor of its MJCF."""

from collections.abc import Sequence

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import term
from sim2real_ros.importing.yaml_text import Tree


def imu_term(
    name: str, body: Body, sensors: Sequence[str], scale: Sequence[float] = (1.0,), clip: Sequence[float] = ()
) -> Tree:
    return term(name, scale, clip)
