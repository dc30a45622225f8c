"""What is learned, and what a training file may say."""

import numpy as np
import pytest

from sim2real_ros.cli.main import main
from sim2real_ros.training.episode import TrainingEpisode
from sim2real_ros.training.models.networks import family_of
from sim2real_ros.training.rollouts import RolloutRequest, actor_of, roll_out
from sim2real_ros.workflows.train import Training, recipe_for
from support.files import ROOT
from support.recordings import shipped_robot
from support.training_runs import SHIPPED, recipe, training_file

RANDOM = np.random.default_rng(0)


def some_actor(made):
    width = made.slots[-1].start + made.slots[-1].width
    family = family_of(made, RANDOM.normal(1, 2, (50, width)), 0)
    return actor_of(family.model_at(RANDOM.normal(0, 0.1, len(family.start)))), width


def test_a_mirrored_policy_acts_alike_on_both_sides(tmp_path):
    actor, width = some_actor(recipe(tmp_path))
    seen = RANDOM.normal(size=width).astype(np.float32)
    mirrored = seen[[0, 1, 2, 3, 4, 5, 7, 6, 8, 9, 11, 10, 13, 12]] * [
        1,
        -1,
        1,
        -1,
        1,
        -1,
        1,
        1,
        1,
        -1,
        1,
        1,
        1,
        1,
    ]
    np.testing.assert_allclose(actor(mirrored.astype(np.float32)), actor(seen)[::-1], atol=1e-6)
    assert np.ptp(actor(seen)) > 1e-3


@pytest.mark.parametrize("kind", ["linear", "mlp", "per_joint"])
def test_a_correction_starts_as_none(tmp_path, kind):
    made = recipe(tmp_path, {"correction": {"network": {"kind": kind}}}, base="balancer/v2")
    seen = RANDOM.normal(size=(20, made.slots[-1].start + made.slots[-1].width))
    family = family_of(made, seen, 0)
    assert not actor_of(family.model_at(family.start))(seen[0].astype(np.float32)).any()
    assert actor_of(family.model_at(family.start + 0.1))(seen[0].astype(np.float32)).any()


@pytest.mark.parametrize("config", ["amr", None])
def test_the_steering_network_drives_before_it_is_tuned(tmp_path, config):
    robot = shipped_robot(tmp_path, "amr")
    robot.write_text(robot.read_text().replace("name: amr", "name: mine"))
    made = recipe_for(Training(robot=str(robot), config=config))
    family = family_of(made, np.ones((2, 50)), 0)
    episode = TrainingEpisode(made.robot, made.policy, made.rewards, "mujoco")
    assert roll_out(
        episode, RolloutRequest(made.curriculum.setup(0, 3, {}), family.model_at(family.start))
    ).succeeded


def test_an_outside_robot_needs_no_training_file(data):
    made = recipe_for(Training(robot=str(ROOT / "examples/go2/robot.yaml")))
    episode = TrainingEpisode(made.robot, made.policy, made.rewards, "mujoco")
    rollout = roll_out(episode, RolloutRequest(made.curriculum.setup(0, 0, {}), None))
    assert (rollout.ticks, episode.failure) == (200, None)


@pytest.mark.parametrize(
    ("changes", "words", "message"),
    [
        ({"rewards": [{"term": "alife", "weight": 1}]}, [], "`alife`. Did you mean `alive`"),
        ({"rewards": [{"term": "tilt", "weight": 1}] * 2}, [], "`tilt` twice"),
        ({"optimiser": {}}, [], "`optimiser` is not a known key"),
        ({"commands": {"vx": [1, 0]}}, [], "`commands.vx` is not a range"),
        (
            {"randomization": {"ranges": {"payload": [2, 1]}}},
            [],
            "`randomization.ranges.payload` is no range",
        ),
        ({"randomization": {"ranges": {"dead_beams": [0, 1]}}}, [], "`simulation.lidar`"),
        ({"scenarios": ["missing.yaml"]}, [], "`scenarios[0]` names"),
        (
            {"policy": SHIPPED["policy"] | {"observations": [{"term": "base_action"}]}},
            [],
            "only a `correction`",
        ),
        ({"policy": SHIPPED["policy"] | {"observations": [{"term": "estimates"}]}}, [], "no `estimator`"),
        ({}, ["--learn", "estimator"], "Name it with --base"),
        ({}, ["--optimizer", "hindsight"], "learns only corrections"),
        (
            {"estimator": {"estimates": ["slope"]}},
            ["--base", "balancer/v3", "--learn", "estimator"],
            "has no range",
        ),
        ({"correction": {"bound": -1}}, ["--base", "balancer/v3"], "`correction.bound` is negative"),
    ],
)
def test_refusals(tmp_path, capsys, changes, words, message):
    config, out = training_file(tmp_path, **changes), tmp_path / "out"
    assert main(["train", "--robot", "balancer", "--config", str(config), "--out", str(out), *words]) == 2
    assert message in capsys.readouterr().err
    assert not out.exists()


def test_nobodys_policy_is_replaced(tmp_path, capsys):
    (tmp_path / "policy.yaml").write_text("mine")
    assert main(["train", "--robot", "balancer", "--out", str(tmp_path)]) == 2
    assert "holds policy.yaml" in capsys.readouterr().err
    assert (tmp_path / "policy.yaml").read_text() == "mine"
