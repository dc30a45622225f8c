"""The limits of the warnings, and what `picker/vision` says of cameras that are wrong."""

import numpy as np
import pytest
import yaml

from sim2real_ros import pipeline
from sim2real_ros.api import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.policy.vision.calibration import Distance, limits_of, normal_of
from sim2real_ros.policy.vision.watch import Inferred, Scorer, Seen, View
from sim2real_ros.robot.description import load_robot
from sim2real_ros.workflows.warnings import blind_spots, calibration_of
from support.cell import picker_file
from support.files import write_yaml
from support.samples import PERIOD
from support.suites import evaluated


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_the_share_of_false_alarms_is_the_stated_one_whatever_the_scores_are_like(rate):
    random = np.random.default_rng(0)

    def episodes(count):
        return [{"a": random.lognormal(), "b": random.uniform(5, 6), "c": 0.2} for _ in range(count)]

    alarms = []
    for _ in range(300):
        limits = limits_of(episodes(19), episodes(19), rate)
        alarms += [any(each[name] > limits[name] for name in each) for each in episodes(20)]
    assert np.mean(alarms) == pytest.approx(rate, rel=0.2)


def test_the_distance_is_mahalanobis():
    rows = np.random.default_rng(0).standard_normal((500, 3)) @ [[1, 2, 0], [0, 1, 1], [0, 0, 3]]
    away = np.array([1, -2, 3]) - rows.mean(axis=0)
    expected = np.sqrt(away @ np.linalg.inv(np.cov(rows.T)) @ away / 3)
    assert Distance(normal_of(rows, 1e-3, False))(np.array([1, -2, 3])) == pytest.approx(expected, rel=0.01)


def test_chunks_are_compared_at_the_times_that_they_are_for():
    def episode(seed, jump=0.0):
        noise = np.random.default_rng(seed).normal(0, 0.01, (10, 8, 1))
        rows = (
            np.arange(0, 20, 2)[:, None, None]
            + np.arange(8)[:, None]
            + noise
            + jump * (np.arange(10) % 2)[:, None, None]
        )
        return [Inferred(Seen([], np.zeros(0)), 2 * tick * PERIOD, each) for tick, each in enumerate(rows)]

    calibration = calibration_of([episode(seed) for seed in range(40)], PERIOD, 0.05)

    def worst(inferred):
        scorer = Scorer(calibration, PERIOD)
        return (
            max(scorer.scores(each)["disagreement"] for each in inferred) / calibration.limits["disagreement"]
        )

    assert worst(episode(99)) < 1 < 3 < worst(episode(99, 0.2))
    with pytest.raises(InputError, match="30 of 31 episodes succeeded, and that rate takes 38"):
        calibration_of([*map(episode, range(30)), []], PERIOD, 0.05)


def apart(seed):
    """An episode whose chunks do not overlap."""
    random = np.random.default_rng(seed)
    views = ([View(random.normal(0.5, 0.1, (2, 2, 1)), 0.5, 0.1, tick)] for tick in range(10))
    return [
        Inferred(Seen(e, random.normal(size=1)), 4 * n * PERIOD, np.ones((4, 1))) for n, e in enumerate(views)
    ]


def test_disagreement_is_not_judged_if_no_chunks_overlapped_in_the_calibration():
    calibration = calibration_of(list(map(apart, range(40))), PERIOD, 0.05)
    assert ("disagreement" in calibration.limits, calibration.limits["dark 0"] < 4) == (False, True)
    assert "`chunks_disagree` is off" in "".join(blind_spots(calibration))


@pytest.mark.parametrize("ticks", [1, 5, 25])
def test_a_frozen_image_shows_however_often_the_policy_infers(ticks):
    scorer, (views, _) = (
        Scorer(calibration_of(list(map(apart, range(40))), PERIOD, 0.05), PERIOD),
        apart(0)[0].seen,
    )
    for tick in range(0, 251, ticks):
        scores = scorer.scores(Inferred(Seen(views, np.array([tick / 50])), tick * PERIOD, np.ones((4, 1))))
    assert scores["frozen 0"] == pytest.approx(5, abs=0.3)


def changed(folder, *terms):
    contract = yaml.safe_load((source := locate("picker/vision", "policies")).read_text())
    contract["model"], contract["watch"]["calibration"] = (
        str(source.parent / e) for e in ("vision.onnx", "vision.json")
    )
    for term, changes in zip(contract["observations"], terms, strict=False):
        term.update(changes)
    return write_yaml(folder / "vision.yaml", contract)


@pytest.mark.parametrize(
    ("terms", "perturbations", "cause"),
    [
        ([{"camera": "wrist"}, {"camera": "top"}], {}, "the cameras `wrist` and `top` are swapped"),
        ([{"channel_order": "bgr"}] * 2, {}, "red and blue are exchanged in `top`"),
        ([{}, {"channel_order": "bgr"}], {}, "red and blue are exchanged in `wrist`"),
        ([], {"occlusion": 0.6}, "or covered"),
        ([], {"lighting": 0.05}, "camera_unusable"),
        ([], {"frozen_cameras": 1, "failure_time": 0.3}, "is frozen"),
    ],
)
def test_a_camera_that_is_wrong_stops_the_arm_with_the_cause(tmp_path, terms, perturbations, cause):
    options = {
        "plant": "mujoco",
        "transport": "direct",
        "scenario": "picker/nominal",
        "perturbations": perturbations,
    }
    result = pipeline.run_stage("sim", "picker", changed(tmp_path, *terms), out=tmp_path / "out", **options)
    assert (result.verdict, result.metrics["collisions"]) == ("fail", 0)
    assert cause in result.reasons[0]


def test_a_calibration_of_other_terms_is_refused(tmp_path):
    contract = yaml.safe_load(changed(tmp_path).read_text())
    (tmp_path / "c.json").write_text(
        locate("picker/vision", "policies").with_suffix(".json").read_text().replace('"view 1"', '"x"')
    )
    with pytest.raises(InputError, match="is for other terms"):
        load_policy(
            write_yaml(tmp_path / "p.yaml", contract | {"watch": {"calibration": "c.json"}}),
            load_robot("picker"),
        )


def shadow(folder, policy, robot="picker", **perturbations):
    options = {"plant": "mujoco", "transport": "direct", "duration": 6, "perturbations": perturbations}
    return pipeline.run_stage("shadow", robot, policy, incumbent="picker/v1", out=folder / "out", **options)


def test_shadow_names_a_camera_that_is_wrong(tmp_path):
    assert shadow(tmp_path, "picker/vision").verdict == "pass"
    for cause, result in (
        ("are swapped", shadow(tmp_path, changed(tmp_path, {"camera": "wrist"}, {"camera": "top"}))),
        ("or covered", shadow(tmp_path, "picker/vision", occlusion=1)),
    ):
        assert (result.verdict, cause in "".join(result.reasons)) == ("fail", True)


def test_a_policy_that_only_waits_for_chunks_does_not_pass_in_shadow(tmp_path):
    robot = picker_file(tmp_path, handover={"standby": "reset"})
    result = shadow(tmp_path, "picker/vision", robot, inference_time=0.1)
    assert (result.verdict, "waiting for a chunk" in "".join(result.reasons)) == ("inconclusive", True)


def test_a_margin_of_inference_time_is_refused_for_a_policy_that_it_does_not_touch(tmp_path):
    margins = [{"perturbation": "inference_time", "up_to": 1, "resolution": 0.1}]
    suite = {
        "format": 1,
        "name": "s",
        "scenarios": [{"scenario": "picker/nominal", "class": "golden"}],
        "margins": margins,
    }
    with pytest.raises(InputError, match="margin of inference time"):
        evaluated(write_yaml(tmp_path / "suite.yaml", suite), robot="picker", policy="picker/v1", episodes=1)
