"""Finds the legs in a robot's model. It needs no simulator."""

import itertools
from collections.abc import Iterator

import numpy as np

from sim2real_ros.model.links import Link, Shape
from sim2real_ros.robot.description import Robot, with_fitted
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.legs import Leg, LegJoint, Legs
from sim2real_ros.robot.rotations import IDENTITY
from sim2real_ros.sim.engines.bodies import links_of
from sim2real_ros.sim.scenario.scenario_file import FAST, Scenario
from sim2real_ros.sim.world.scene import Scene, Spawn

# A foot is what comes this near to the floor in the start pose, as a share of the base's height.
_NEAR_THE_FLOOR = 0.3
_DIRECTIONS = np.array([each for each in itertools.product((-1, 0, 1), repeat=3) if any(each)])
_RIM = np.array([(np.cos(each), np.sin(each), 0.0) for each in np.arange(24) * np.pi / 12])


def _balls(shape: Shape) -> Array:
    """Rows of x, y, z and radius, in the link's frame."""
    ends = np.array([[0, 0, 0.5], [0, 0, -0.5]]) * shape.length
    if shape.kind == "mesh":
        points = shape.size[np.unique((shape.size @ _DIRECTIONS.T).argmax(axis=0))]
    elif shape.kind == "box":
        points = _DIRECTIONS[_DIRECTIONS.all(axis=1)] * shape.size / 2
    elif shape.kind == "cylinder":
        points = (ends[:, None] + shape.radius * _RIM).reshape(-1, 3)
    else:
        points = np.unique(ends, axis=0)
    radius = shape.radius if shape.kind in ("sphere", "capsule") else 0.0
    return np.column_stack([points @ shape.pose[:3, :3].T + shape.pose[:3, 3], np.full(len(points), radius)])


def _motion(link: Link, sign: int) -> Array:
    """The three matrices of a `LegJoint`, for the joint alone."""
    joint, twist = link.joint, np.zeros((4, 4))
    if joint.kind == "prismatic":
        twist[:3, 3] = joint.axis
    else:
        twist[:3, :3], twist[:3, 3] = np.cross(np.eye(3), joint.axis), np.cross(joint.anchor, joint.axis)
    return np.array([np.eye(4), sign * twist, twist @ twist])


def _chains(links: list[Link], driven: tuple[str, ...]) -> Iterator[Leg]:
    """From the base to each link that can touch the floor. A joint with no motor counts as fixed at 0."""
    by_name = {link.name: link for link in links}

    def ancestry(link: Link) -> list[Link]:
        return [*ancestry(by_name[link.parent]), link] if link.parent else []

    above_base = {link.name: link for link in ancestry(next(link for link in links if link.is_base))}
    for foot in (link for link in links if link.shapes):
        above_foot = {link.name: link for link in ancestry(foot)}
        way = [(above_base[name], -1) for name in reversed(above_base) if name not in above_foot]
        way += [(link, 1) for name, link in above_foot.items() if name not in above_base]
        joints, fixed = [], np.eye(4)
        for link, sign in way:
            fixed = fixed @ link.pose if sign > 0 else fixed
            if link.joint.name in driven:
                pose, fixed = (fixed @ _motion(link, sign)).round(6), np.eye(4)
                joints.append(
                    LegJoint(link.joint.name, link.joint.kind == "prismatic", pose.ravel().tolist())
                )
            fixed = fixed if sign > 0 else fixed @ np.linalg.inv(link.pose)
        balls = np.concatenate([_balls(shape._replace(pose=fixed @ shape.pose)) for shape in foot.shapes])
        if joints:
            yield Leg(joints, list(map(tuple, balls.round(4).tolist())))


def legs_of(robot: Robot) -> list[Leg]:
    """Empty for a robot that does not stand on its joints. Raises InputError if the model cannot be read."""
    scene = Scene(with_fitted(robot, {}), Scenario(format=1, name="legs"), 0, FAST, 1.0)
    links = links_of(scene, Spawn((0.0, 0.0, 0.0), (0.0, 0.0, 0.0)))
    chains, pose = list(_chains(links, robot.joints)), np.nan_to_num(robot.start_pose)
    depths = [Legs([each], robot.joints).height(pose, IDENTITY) for each in chains]
    legs: dict[str, Leg] = {}
    for chain, depth in zip(chains, depths, strict=True):
        if links[0].joint.kind == "free" and depth > (1 - _NEAR_THE_FLOOR) * max(depths) > 0:
            legs.setdefault(chain.joints[-1].name, Leg(chain.joints, [])).balls += chain.balls
    return list(legs.values())
