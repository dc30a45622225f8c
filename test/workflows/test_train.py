"""Whole training runs, kept short."""

import itertools
import shutil

import numpy as np
import pytest
import yaml

from sim2real_ros.api import InputError
from sim2real_ros.cli.main import main
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from sim2real_ros.training.episode import EpisodeSetup, TrainingEpisode
from sim2real_ros.training.models.graphs import Normalizer
from sim2real_ros.training.rollouts import RolloutRequest, actor_of, roll_out
from sim2real_ros.training.settings import Optimizer
from sim2real_ros.workflows.train import Training, recipe_for
from support.files import write_yaml
from support.recordings import commands_of
from support.training_runs import trained, training_file

pytest.importorskip("sklearn", reason="scikit-learn is an extra")


class CutOffError(Exception):
    pass


def cut_off(_figures):
    raise CutOffError


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    config = training_file(folder)
    return config, folder / "out", trained(folder / "out", config)


def model_in(out, name="policy"):
    return (out / f"{name}.onnx").read_bytes()


def test_it_writes_a_policy_that_bundles_with_its_lineage(reference, tmp_path):
    _, out, result = reference
    words = ["--robot", "balancer", "--policy", str(out / "policy.yaml"), "--out", str(tmp_path / "a.s2r")]
    assert main(["bundle", *words]) == 0
    bundle = read_bundle(tmp_path / "a.s2r")
    assert bundle.lineage["training_config"]["steps"] == result.metrics["steps"] >= 600
    assert len(bundle.contract.references) == 2
    assert str(out.parent) not in str(bundle.lineage)
    assert "Return of an episode" in (out / "report.html").read_text()


def test_a_run_that_was_cut_off_ends_as_an_unbroken_one_on_any_workers(reference, tmp_path):
    config, out, _ = reference
    with pytest.raises(CutOffError):
        trained(tmp_path, config, cut_off)
    with pytest.raises(InputError, match="another seed"):
        trained(tmp_path, config, seed=1)
    rounds = []
    assert len(trained(tmp_path, config, rounds.append, workers=2).curve) == len(rounds) + 1
    assert model_in(tmp_path) == model_in(out)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_trains_the_same_and_another_seed_does_not(reference, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=2, threads_per_worker=1, **options
    ) as cluster:
        for seed in (0, 1):
            trained(tmp_path / f"{seed}", reference[0], scheduler=cluster.scheduler_address, seed=seed)
    assert model_in(tmp_path / "0") == model_in(reference[1]) != model_in(tmp_path / "1")


def test_a_damaged_checkpoint_is_refused(reference, tmp_path):
    out = shutil.copytree(reference[1], tmp_path / "out")
    (out / "checkpoint.zip").write_bytes((out / "checkpoint.zip").read_bytes()[:500])
    with pytest.raises(InputError, match=r"damaged.*--restart"):
        trained(out, reference[0])
    assert model_in(out) == model_in(reference[1])


def test_policy_runner_acts_as_training_did(reference, tmp_path):
    config, out, _ = reference
    recipe = recipe_for(Training(robot="balancer", config=str(config)))
    scenario = recipe.curriculum.setup(0, 0, {"actuator_delay": 0.03}).scenario
    episode = TrainingEpisode(recipe.robot, recipe.policy, recipe.rewards, "mujoco")
    actions = roll_out(
        episode, RolloutRequest(EpisodeSetup(scenario, 7), model_in(out), keeps_steps=True)
    ).steps.actions
    efforts = commands_of(tmp_path, out / "policy.yaml", scenario, 7)[:, 2]
    assert len(actions) == 25
    assert np.ptp(actions) > 1e-3
    np.testing.assert_allclose(efforts[:25] / 3, actions, atol=1e-5, rtol=0)


@pytest.mark.parametrize("method", [pytest.param("es", marks=pytest.mark.thorough), None])
def test_a_correction_is_bounded_and_its_base_is_frozen(tmp_path, method):
    overlay = write_yaml(
        tmp_path / "o.yaml", {"format": 1, "robot": "balancer", "fitted": {"actuator_delay": 0.06}}
    )
    optimizer = {
        "steps": 300,
        "episodes": 4,
        "population": 4,
        "spread": 5,
        "learning_rate": 0.1,
        "method": method,
    }
    config = training_file(
        tmp_path, correction={"bound": 0.01, "network": {"hidden": [8]}}, optimizer=optimizer
    )
    result = trained(tmp_path / "out", config, base="balancer/v2", overlay=overlay)
    assert result.provenance.optimizer == (method or "hindsight")
    recipe = recipe_for(Training(robot="balancer", config=str(config), base="balancer/v2"))
    policy = load_policy(tmp_path / "out/policy.yaml", recipe.robot)
    assert policy.network.sha256() == recipe.base.network.sha256()
    assert (
        recipe.base.network.sha256()
        in yaml.safe_load((tmp_path / "out/lineage.yaml").read_text())["base_model"]
    )
    episode, changes = TrainingEpisode(recipe.robot, policy, [], "mujoco"), []
    episode.start(recipe.curriculum.setup(0, 0, {}))
    for output in itertools.chain([np.array([50.0, -50.0])], [None] * 10):
        base = policy.memory.base_action
        episode.step(policy.infer(episode.inputs) if output is None else output)
        changes.append(policy.memory.last_action - base)
    np.testing.assert_allclose(changes[0], [0.01, -0.01])
    assert 0 < np.abs(changes[1:]).max() <= 0.01 + 1e-12


@pytest.mark.parametrize("delay", [0.0, 0.04])
def test_hindsight_asks_for_what_the_base_would_do_later(tmp_path, delay):
    recipe = recipe_for(Training(robot="balancer", config=str(training_file(tmp_path)), base="balancer/v2"))
    episode = TrainingEpisode(recipe.robot, recipe.policy, [], "mujoco")
    episode.uncorrected = recipe.base
    request = RolloutRequest(
        recipe.curriculum.setup(0, 0, {"actuator_delay": delay}), None, keeps_steps=True, hindsight=True
    )
    wanted = roll_out(episode, request).steps.corrections
    assert len(wanted) == 25 - delay * 50
    assert (np.abs(wanted).max() > 1e-3) == bool(delay)


def test_ppo_exports_its_actor():
    torch = pytest.importorskip("torch", reason="PPO is an extra")
    from sim2real_ros.training.optimizers.ppo import Ppo

    random = np.random.default_rng(0)
    normalizer = Normalizer(random.normal(size=5), random.uniform(0.1, 3, 5))
    learner = Ppo(normalizer, [8, 8], 2, Optimizer(), 0)
    with torch.no_grad():
        learner.algorithm.policy.action_net.weight *= 200
    for seen in random.normal(size=(20, 5)).astype(np.float32):
        expected, _ = learner.algorithm.predict(normalizer.apply(seen), deterministic=True)
        np.testing.assert_allclose(actor_of(learner.model())(seen), expected, atol=1e-5, rtol=0)


def test_ppo_resumes_as_if_unbroken(tmp_path):
    pytest.importorskip("stable_baselines3", reason="PPO is an extra")
    config = training_file(tmp_path, optimizer={"method": "ppo", "steps": 500, "episodes": 4})
    trained(tmp_path / "whole", config)
    with pytest.raises(CutOffError):
        trained(tmp_path / "broken", config, cut_off)
    assert len(trained(tmp_path / "broken", config).curve) > 1
    assert model_in(tmp_path / "broken") == model_in(tmp_path / "whole")
    assert load_policy(tmp_path / "whole/policy.yaml", load_robot("balancer")).contract.references
