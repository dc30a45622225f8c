"""An envelope for a stated rate of false alarms."""

import numpy as np
import pytest
import yaml

from sim2real_ros.metrics.tails import level_for
from sim2real_ros.workflows.calibrate import by_rate
from support.commands import run_stage, sim2real
from support.files import ROOT


@pytest.mark.parametrize("draw", ["exponential", "normal", "uniform", "gumbel"])
def test_the_level_is_exceeded_no_more_often_than_asked(draw):
    random = np.random.default_rng(0)
    sample = getattr(random, draw)
    later, levels = sample(size=1_000_000), [level_for(sample(size=200).tolist(), 1e-3) for _ in range(41)]
    assert (later > np.median(levels)).mean() <= 1.5e-3
    assert np.median(levels) < 1.8 * np.quantile(later, 1 - 1e-3)


def test_a_rarer_alarm_means_a_wider_limit_and_none_is_under_a_peak():
    peaks = {"tilt": np.random.default_rng(0).uniform(0.1, 0.2, 100).tolist()}
    limits = [by_rate([peaks], rate, fall_tilt=0)["tilt"] for rate in (1e6, 1, 0.01)]
    assert max(peaks["tilt"]) - 1e-3 < limits[0] < limits[1] < limits[2]


def test_an_incumbent_that_hardly_moves_gives_no_hair_trigger():
    assert by_rate([{"tilt": [0.0] * 50, "saturation": [0.0] * 50}], 0.1, 0.8) == {
        "tilt": 0.2,
        "saturation": 0.3,
    }


@pytest.mark.parametrize(("peak", "limit"), [(0.3, 1.0), (1.0, 2.0), (1.7, 3.0), (4.6, 4.6)])
def test_a_smooth_incumbent_leaves_room_for_a_gait_that_sways_more(peak, limit):
    assert by_rate([{"tilt_rate": [peak] * 50}], 0.1, fall_tilt=1.0) == {"tilt_rate": limit}


def test_a_share_is_never_widened_past_the_whole():
    assert by_rate([{"saturation": [0.5] * 50}], 0.1, 0.8, widen=3) == {"saturation": 1}


@pytest.mark.parametrize("rate", ["0", "1e-320", "1e9", "nan"])
def test_an_absurd_rate_is_refused_with_the_range(tmp_path, rate):
    done = sim2real("calibrate", tmp_path, "--false-alarms", rate, "--out", tmp_path / "envelope.yaml")
    assert (done.returncode, "from 1e-9 to under 1e8" in done.stderr) == (2, True)


def test_a_result_of_the_first_release_gives_factors_on_its_peaks(tmp_path):
    text = (ROOT / "test/formats/result-1.json").read_text()
    (tmp_path / "result.json").write_text(text.replace('"stage": "canary"', '"stage": "sim"'))
    done = sim2real("calibrate", tmp_path, "--out", tmp_path / "envelope.yaml")
    assert (done.returncode, "Factors on the peaks" in done.stdout) == (0, True), done.stderr
    assert yaml.safe_load((tmp_path / "envelope.yaml").read_text())["limits"]["tilt_rate"] == 2.36


def test_the_balancers_envelope_lets_another_good_policy_through_without_widening(tmp_path):
    words = ("--robot", "balancer", "--transport", "direct", "--plant", "mujoco")
    for seed in "123":
        run_stage(
            tmp_path / seed, "sim", *words, "--policy", "balancer/v1", "--seed", seed, "--duration", "20"
        )
    out = tmp_path / "envelope.yaml"
    assert sim2real("calibrate", *(tmp_path / seed for seed in "123"), "--out", out).returncode == 0
    calibration = yaml.safe_load(out.read_text())
    assert calibration["false_alarms"] == 0.1
    _, other = run_stage(tmp_path / "v3", "sim", *words, "--policy", "balancer/v3", "--duration", "20")
    assert {"tilt", "tilt_rate", "command_rate", "oscillation"} <= calibration["limits"].keys()
    assert [
        name for name, limit in calibration["limits"].items() if other["peaks"].get(name, 0) > limit
    ] == []


@pytest.mark.parametrize("rate", ["0", "-1", "nan", "often"])
def test_a_rate_that_is_none_is_refused(tmp_path, rate):
    done = sim2real("calibrate", tmp_path, "--false-alarms", rate, "--out", tmp_path / "envelope.yaml")
    assert (done.returncode, "--false-alarms" in done.stderr) == (2, True)
