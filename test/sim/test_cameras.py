"""Simulated cameras, against the pinhole model."""

import math

import numpy as np
import pytest

from sim2real_ros.api import InputError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import perturbed, scenario_for
from support.cell import gantry_file
from support.files import write_yaml
from support.samples import PERIOD

DOWN = {"rpy": [0, math.pi / 2, 0], "width": 80, "height": 60, "field_of_view": 2 * math.atan(0.5)}
CAMERAS = {"above": DOWN | {"xyz": [0, 0, 1.01]}, "wrist": DOWN | {"link": "hand", "xyz": [0.1, 0, -0.04]}}
RED = {"box": [0.05, 0.05, 0.01], "position": [0.15, -0.05, 0.005], "colour": [1, 0, 0]}


def images(folder, engine="mujoco", seed=0, cameras=CAMERAS, **perturbations):
    simulation = {"cameras": cameras, "start_spread": 0}
    robot = load_robot(gantry_file(folder, cameras={name: {} for name in cameras}, simulation=simulation))
    scenario = scenario_for(
        robot, str(write_yaml(folder / "s.yaml", {"format": 1, "name": "s", "objects": {"a": RED}}))
    )
    plant = Plant(robot, perturbed(scenario, perturbations), seed, PERIOD, engine=engine)
    samples = plant.sense(PERIOD)
    plant.close()
    return {name: samples[f"camera/{name}"].unpack().pixels for name in cameras}


def test_a_fixed_camera_and_one_on_the_wrist_see_an_object_where_it_is_in_either_engine(tmp_path):
    seen = images(tmp_path)
    # The focal length is 80 pixels. Up in the image is x, and left is y.
    for name, x, depth in (("above", 0.15, 1.0), ("wrist", 0.05, 0.25)):
        centre = np.argwhere((seen[name][:, :, 0] > 0.8) & (seen[name][:, :, 1] == 0)).mean(axis=0)
        assert centre == pytest.approx([29.5 - 80 * x / depth, 39.5 + 80 * 0.05 / depth], abs=0.6)
    assert all((each == seen[name]).all() for name, each in images(tmp_path, "gazebo").items())


@pytest.mark.parametrize("name", ["light_spread", "texture", "camera_shift", "camera_turn", "camera_noise"])
def test_a_perturbation_is_drawn_by_seed_and_repeats(tmp_path, name):
    first, again, other = (images(tmp_path, seed=seed, **{name: 0.2})["above"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_link_that_the_model_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match=r"simulation.cameras.wrist.link.*hand"):
        images(tmp_path, cameras={"wrist": {"link": "hnd"}})
