"""Terms that the training read from a sensor of its MJCF."""

from collections.abc import Sequence

import numpy as np

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import term, which_term
from sim2real_ros.importing.yaml_text import Tree


def imu_term(
    name: str, body: Body, sensors: Sequence[str], scale: Sequence[float] = (1.0,), clip: Sequence[float] = ()
) -> Tree:
    """`sensors` are the names that it may have. If the model has none, it is taken to be at the origin."""
    known = body.mjcf.sensors if body.mjcf else {}
    if (site := next((known[each].site for each in sensors if each in known), None)) is None:
        return term(name, scale, clip)
    if body.joints_above(site.link):
        return term(which_term(f"{name} of {site.link}, which joints move against the base"))
    if not np.allclose(site.pose[:3, :3], np.eye(3), atol=1e-3):
        return term(which_term(f"{name} at a site that is turned against the base"))
    place = site.pose[:3, 3].round(5) + 0.0
    return term(name, scale, clip, at=place.tolist() if name == "linear_velocity" and place.any() else None)
