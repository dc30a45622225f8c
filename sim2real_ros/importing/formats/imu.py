"""Terms that the training read from a sensor of its MJCF."""

from collections.abc import Sequence

import numpy as np

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import term, which_term
from sim2real_ros.importing.yaml_text import Tree
from sim2real_ros.robot.joints import Array


def pose_on_base(body: Body, link: str) -> Array:
    """Of a link that fixed joints hold to the base."""
    base = next(body.links[each] for each in body.ancestry(link) if each in body.links)
    return np.asarray(np.linalg.inv(base.pose) @ body.links[link].pose)


def is_level(pose: Array) -> bool:
    return np.allclose(pose[:3, :3], np.eye(3), atol=1e-3)


def imu_term(
    name: str, body: Body, sensors: Sequence[str], scale: Sequence[float] = (1.0,), clip: Sequence[float] = ()
) -> Tree:
    """`sensors` are the names that it may have. If the model has none, it is taken to be at the origin."""
    known = body.mjcf.sensors if body.mjcf else {}
    if (sensor := next((known[each] for each in sensors if each in known), None)) is None:
        return term(name, scale, clip)
    kind, site = sensor
    if kind.startswith("frame"):
        return term(which_term(f"{name} from a <{kind}>, which does not measure in the base's frame"))
    if body.joints_above(site.link):
        return term(which_term(f"{name} of {site.link}, which joints move against the base"))
    if not is_level(pose := pose_on_base(body, site.link) @ site.pose):
        return term(which_term(f"{name} at a site that is turned against the base"))
    place = pose[:3, 3].round(5) + 0.0
    return term(name, scale, clip, at=place.tolist() if name == "linear_velocity" and place.any() else None)
