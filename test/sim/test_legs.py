"""Height and velocity from the legs, against the simulator's truth."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.legs import Legs
from sim2real_ros.robot.rotations import IDENTITY, from_rpy
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.leg_finder import legs_of
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.files import ROOT
from support.samples import PERIOD

GO2 = ROOT / "examples" / "go2"


def test_a_balancer_stands_on_its_wheels_however_they_are_turned():
    robot = load_robot("balancer")
    legs = Legs(legs_of(robot), robot.joints)
    heights = [legs.height(np.array([angle, -angle]), IDENTITY) for angle in np.linspace(0, 7, 20)]
    assert heights == pytest.approx([0.1] * 20, abs=0.002)
    assert legs.base_velocity(np.zeros(2), np.full(2, 5.0), IDENTITY, (0, 0, 0)) == pytest.approx(
        (0.5, 0, 0), abs=0.01
    )


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_height_is_unknown_if_a_reading_is(bad):
    robot = load_robot("balancer")
    legs = Legs(legs_of(robot), robot.joints)
    assert math.isnan(legs.height(np.array([0.0, bad]), IDENTITY))
    assert math.isnan(legs.height(np.zeros(2), (math.nan,) * 4))


def test_a_go2s_height_follows_from_its_thighs_and_calves(data):
    robot = load_robot(GO2 / "robot.yaml")
    found = legs_of(robot)
    assert [leg.joints[-1].name for leg in found] == [each for each in robot.joints if "calf" in each]
    legs, pose = Legs(found, robot.joints), np.tile([0.0, 0.8, -1.6], 4)
    level = 2 * 0.213 * math.cos(0.8) + 0.022
    assert legs.height(pose, from_rpy(0, 0, 2.0)) == pytest.approx(level, abs=0.003)
    # Nose down, the front feet are the lowest.
    pitched = (level - 0.022) * math.cos(0.2) + 0.1934 * math.sin(0.2) + 0.022
    assert legs.height(pose, from_rpy(0, 0.2, 0)) == pytest.approx(pitched, abs=0.003)


def test_a_walking_go2s_legs_tell_its_height_and_speed(data):
    robot = load_robot(GO2 / "robot.yaml")
    legs, errors = Legs(legs_of(robot), robot.joints), []
    nodes = DirectNodes(robot, {INCUMBENT: load_policy(GO2 / "himloco.yaml", robot)}, PERIOD)

    def compare(samples, *_):
        it, odom = nodes.guard.supervisor.situation.state, samples["odom"]
        moving = legs.base_velocity(it.joint_position, it.joint_velocity, it.orientation, it.angular_velocity)
        height = legs.height(it.joint_position, it.orientation)
        errors.append((height - odom.position[2], moving[0] - odom.linear_velocity[0]))

    nodes.watch = compare
    play(robot, replace(scenario_for(robot), duration=5), 0, nodes, "mujoco")
    height, speed = np.abs(errors[-100:]).mean(axis=0)
    assert height < 0.01
    assert speed < 0.1
