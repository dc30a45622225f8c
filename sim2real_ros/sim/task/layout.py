"""The objects and the goal of one episode, drawn by seed."""

from typing import NamedTuple

import numpy as np

from sim2real_ros.files.extras import library
from sim2real_ros.model.frames import pose_matrix
from sim2real_ros.model.hulls import hull_of
from sim2real_ros.model.links import Shape
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.physics import Body
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.scenario.scenario_file import Scenario
from sim2real_ros.sim.task.keys import Drawn, Placement, SceneObject


class Layout(NamedTuple):
    """In the base frame."""

    bodies: list[Body]
    goal: Array | None


def _value(given: Drawn, random: np.random.Generator) -> float:
    """It draws also for a fixed value, so that fixing one leaves the others alone."""
    low, high = given if isinstance(given, list) else (given, given)
    return low + (high - low) * random.random()


def _pose(given: Placement, random: np.random.Generator) -> Array:
    return pose_matrix(*([_value(each, random) for each in part] for part in (given.position, given.rpy)))


def _solid(given: SceneObject, friction: float) -> tuple[Shape, Array, Array]:
    """With its centre of mass, and its inertia for each kilogram."""
    shape, centre = Shape("box", np.eye(4), friction, np.zeros(3), 0.0, 0.0), np.zeros(3)
    if given.box:
        squares = np.square(given.box)
        return shape._replace(size=np.array(given.box)), centre, np.diag(squares.sum() - squares) / 12
    if given.sphere:
        return shape._replace(kind="sphere", radius=given.sphere), centre, 0.4 * given.sphere**2 * np.eye(3)
    if given.cylinder:
        radius, length = given.cylinder
        moments = [(3 * radius**2 + length**2) / 12] * 2 + [radius**2 / 2]
        return shape._replace(kind="cylinder", radius=radius, length=length), centre, np.diag(moments)
    hull = library("trimesh", "meshes").Trimesh(*hull_of(np.array(given.points)))
    return (
        shape._replace(kind="mesh", size=np.array(given.points)),
        hull.center_mass,
        hull.moment_inertia / hull.mass,
    )


def layout_of(scenario: Scenario, seed: int, episode: int) -> Layout:
    bodies, given, task = [], scenario.perturbations, scenario.task
    for name, each in scenario.objects.items():
        # What is fixed stays where it is for the whole run.
        random = stream(seed, f"object {name} {episode * (not each.fixed)}")
        pose, mass = _pose(each, random), _value(each.mass, random) * given.object_mass_scale
        friction = _value(each.friction, random) * (1.0 if each.fixed else given.object_friction_scale)
        shape, centre, inertia = _solid(each, friction)
        bodies.append(Body(name, shape, pose, mass, centre, mass * inertia, each.fixed))
    return Layout(bodies, _pose(task.goal, stream(seed, f"goal {episode}")) if task and task.goal else None)
