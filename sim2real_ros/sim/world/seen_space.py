"""In a world from a scan or photos, a robot starts and has its goals only where the floor was seen."""

from collections.abc import Sequence

import msgspec
import numpy as np

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.model.frames import numbers
from sim2real_ros.sim.scenario.scenario_file import Scenario, perturbed
from sim2real_ros.sim.scenario.task import Goal, Point
from sim2real_ros.sim.world.world_contract import WorldContract, contract_path
from sim2real_ros.sim.world.world_file import Solid, world_path


def at_own_start(scenario: Scenario, contract: WorldContract) -> Scenario:
    given = scenario.perturbations
    if contract.start is None or given.start_x or given.start_y:
        return scenario
    x, y, yaw = contract.start
    return perturbed(scenario, {"start_x": x, "start_y": y, "start_yaw": given.start_yaw or yaw})


def with_own_goals(scenario: Scenario) -> Scenario:
    """For a robot's default scenario, whose goals are places in another world."""
    file = contract_path(world_path(scenario))
    if not (file.is_file() and any(goal.position for goal in scenario.goals)):
        return scenario
    goals = [Goal(position=each) for each in schema.load(file, WorldContract).goals]
    return msgspec.structs.replace(scenario, goals=goals or scenario.goals)


def _is_free(place: Point, boxes: Sequence[Solid]) -> bool:
    """The boxes of such a world are upright, turned alike, and fence it in."""
    turn = boxes[0].pose[:2, :2]
    halves = np.array([numbers(box.geometry, "size", "1 1 1")[:2] / 2 for box in boxes])
    offsets = (np.array(place) - [box.pose[:2, 3] for box in boxes]) @ turn
    within_fence = ((offsets < halves).any(axis=0) & (offsets > -halves).any(axis=0)).all()
    return bool(within_fence and not (np.abs(offsets) <= halves + 1e-3).all(axis=1).any())


def check_places(scenario: Scenario, contract: WorldContract, solids: Sequence[Solid]) -> None:
    boxes = [each for each in solids if each.geometry.tag == "box"]
    given, path = scenario.perturbations, world_path(scenario)
    places = {"its start": (given.start_x, given.start_y)}
    places |= {f"`goals[{index}]`": e.position for index, e in enumerate(scenario.goals) if e.position}
    for name, (x, y) in places.items():
        if boxes and not _is_free((x, y), boxes):
            offered = f", such as {list(contract.goals[0])}" if contract.goals else ""
            raise InputError(
                f"The scenario `{scenario.name}` has {name} at ({x:g}, {y:g}). In {path.name}, that is in an "
                f"obstacle or was never seen. Choose a place that is free in its .seen.png{offered}."
            )
