"""The Gymnasium environments."""

import numpy as np
import pytest

from sim2real_ros.api import InputError
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim.engines import BUILT_IN
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import scenario_for
from support.training_runs import training_file

envs = pytest.importorskip("sim2real_ros.envs", reason="gymnasium is an extra")
checker = pytest.importorskip("gymnasium.utils.env_checker")


@pytest.mark.parametrize(
    ("robot", "options"),
    [
        ("balancer", {}),
        ("balancer", {"engine": "gazebo"}),
        ("balancer", {"policy": "balancer/v2", "residual": True}),
        ("amr", {"scenario": "amr/delivery"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_check_env_passes(robot, options):
    with envs.make_env(robot, **options) as env:
        checker.check_env(env.unwrapped)
        assert env.observation_space.contains(env.reset(seed=1)[0])


@pytest.mark.parametrize("engine", BUILT_IN)
def test_it_steps_as_a_stage_does(engine):
    robot = load_robot("balancer")
    policy, seen = load_policy("balancer/v3", robot), []
    with envs.make_env("balancer", "balancer/nudge", policy="balancer/v3", engine=engine) as env:
        (observation, info), over = env.reset(seed=3), False
        seed = info["seed"]
        while not over:
            seen.append(observation)
            observation, _, terminated, over, info = env.step(policy.network.model.run([observation]))
            assert not terminated
    nodes, in_stage = DirectNodes(robot, {"incumbent": policy}, policy.period), []
    nodes.watch = lambda *_: in_stage.append(policy.network.inputs[0])
    play(robot, scenario_for(robot, "balancer/nudge", seed), seed, nodes, engine)
    assert info["is_success"]
    assert len(seen) == 150
    np.testing.assert_allclose(seen, in_stage[1:151], atol=1e-5)


def test_a_fall_ends_it_and_each_reward_is_named(tmp_path):
    rewards = [
        {"term": "alive", "weight": 2},
        {"term": "failure", "weight": -7},
        {"term": "tilt", "weight": 1, "cap": 0.01},
    ]
    with envs.make_env("balancer", config=training_file(tmp_path, rewards=rewards, duration=3)) as env:
        env.reset(seed=0)
        while not (step := env.step([0.2, 0.2]))[2]:
            assert step[4]["rewards"]["failure"] == 0
    assert step[4]["rewards"] == pytest.approx({"alive": 0.04, "failure": -7, "tilt": 0.0002})
    assert (step[1], step[4]["failure"]) == (pytest.approx(-6.9598), "the robot fell")


def test_an_action_that_the_supervisor_would_refuse_is_a_failure():
    with envs.make_env("balancer") as env:
        env.reset(seed=0, options={"set": {"payload": 1}})
        with pytest.raises(InputError, match=r"shape \(2,\)"):
            env.step([0.0])
        assert env.step([1.5, 0])[4]["failure"] == "left_wheel effort is out of its limit"


@pytest.mark.parametrize(("engine", "parallel"), [("mujoco", True), ("gazebo", False)])
def test_a_vector_is_its_single_environments(engine, parallel):
    vector = envs.make_vector_env("balancer", count=2, parallel=parallel, engine=engine)
    try:
        vector.reset(seed=5)
        together = [vector.step(np.full((2, 2), 0.1))[0] for _ in range(5)][-1]
    finally:
        vector.close()
    with envs.make_env("balancer", engine=engine) as env:
        env.reset(seed=6)
        assert np.array_equal([env.step(np.full(2, 0.1))[0] for _ in range(5)][-1], together[1])
    assert not np.array_equal(*together)
