"""The robot and the world of a scene as plain numbers, for engines that do not read SDF."""

from collections.abc import Sequence

import numpy as np

from sim2real_ros.model import frames
from sim2real_ros.model.links import Link, Shape, links_in, only_in_gazebo, reading_numbers, shape_of
from sim2real_ros.model.model_file import body_of, simulated_model
from sim2real_ros.robot.joints import Array
from sim2real_ros.sim.model.loads import load_model
from sim2real_ros.sim.world.scene import Scene, Spawn
from sim2real_ros.sim.world.world_contract import why_not_fast
from sim2real_ros.sim.world.world_file import solids_of


def shapes_of_world(scene: Scene) -> list[Shape]:
    if what := why_not_fast(scene.world, scene.path):
        raise only_in_gazebo(scene.path, what)
    with reading_numbers(scene.path):
        return [
            shape_of(e.geometry, e.pose, e.friction, scene.path) for e in solids_of(scene.world, scene.path)
        ]


def links_of(scene: Scene, spawn: Spawn) -> list[Link]:
    load_model(model := body_of(simulated_model(scene.robot)), scene.robot, scene.scenario.perturbations)
    return links_in(model, scene.robot, frames.pose_matrix(spawn.position, spawn.rpy))


def start_state(
    links: Sequence[Link], driven: Sequence[str], position: Array, velocity: Sequence[float]
) -> dict[str, tuple[float, float]]:
    """The position and velocity of each movable joint: those with a motor, and then the others."""
    joints = {link.joint.name: link.joint for link in links if link.joint.kind in frames.MOVABLE}
    state = dict(zip(driven, zip(position.tolist(), velocity, strict=True), strict=True))
    for name in (name for name in joints if name not in state):
        state[name] = float(np.clip(0.0, *joints[name].limits or (0.0, 0.0))), 0.0
    for name, joint in joints.items():
        if joint.mimic:
            (_, multiplier, offset), (place, speed) = joint.mimic, state[joint.mimic.leader]
            state[name] = multiplier * place + offset, multiplier * speed
    return state
