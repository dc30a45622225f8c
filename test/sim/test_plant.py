"""The simulated driver and its link, on Gazebo in injected time."""

import numpy as np
import pytest

from sim2real_ros.robot.commands import EFFORT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.real_time import RealTimePlant
from sim2real_ros.sim.scenario.scenario_file import scenario_for, with_settings
from support.samples import MS, PERIOD

ROBOT = load_robot("balancer")
EXACT = ["sensor_noise=0", "start_spread=0"]
TURN = np.zeros((5, 2))
TURN[EFFORT] = (-0.5, 0.5)


@pytest.fixture
def plant_with():
    plants = []

    def make(*settings, **options):
        plants.append(Plant(ROBOT, with_settings(scenario_for(ROBOT), settings), 0, PERIOD, **options))
        plants[-1].release()
        return plants[-1]

    yield make
    for plant in plants:
        plant.close()


def spins(plant, ticks, commands=0):
    seen = []
    for tick in range(ticks):
        if tick < commands:
            plant.receive(TURN, plant.time, plant.time)
        plant.advance()
        seen.append(plant.sense(plant.time)["imu"].angular_velocity)
    return np.array(seen)


@pytest.mark.parametrize(("delay", "still"), [(0, 0), (0.06, 3)])
def test_a_command_waits_out_the_actuator_delay(plant_with, delay, still):
    turning = spins(plant_with(*EXACT, f"actuator_delay={delay}"), 6, commands=6)[:, 2] > 0.01
    assert turning.tolist() == [False] * still + [True] * (6 - still)


def test_the_driver_times_out_when_commands_stop(plant_with):
    plant = plant_with(*EXACT)
    turn = spins(plant, 25, commands=1)[:, 2]
    assert turn.argmax() in (11, 12)
    assert plant.record().driver_timeouts == 1


def test_noise_and_pushes_change_what_is_sensed(plant_with):
    assert np.abs(spins(plant_with(*EXACT), 20)).max() < 1e-3
    assert spins(plant_with("start_spread=0"), 20)[:, 2].std() == pytest.approx(0.01, rel=0.5)
    assert np.abs(spins(plant_with(*EXACT, "push_force=20", "push_interval=0.2"), 20)).max() > 0.1


def test_the_link_delays_and_loses_samples(plant_with):
    link = with_settings(scenario_for(ROBOT), ["link_delay=0.03", "link_loss=0.25"]).perturbations
    paced = RealTimePlant(plant_with(*EXACT, folds_link=False), link, 0, 0, 0)
    ages = [now - stamp for now in range(0, 4000 * MS, MS) for stamp, _ in paced.poll(now)]
    assert set(ages) == {30 * MS}
    assert len(ages) == pytest.approx(150, abs=15)


def test_a_stalled_bench_says_how_far_it_slipped(plant_with):
    paced = RealTimePlant(plant_with(*EXACT), None, 0, 0, 0)
    for now in (PERIOD, 2 * PERIOD, 3 * PERIOD + 500 * MS):
        paced.poll(now)
    assert paced.record().slipped_seconds == 0.5
