"""The four ways to randomize, on made-up failures."""

import ast

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.robot.description import load_robot, with_fitted
from sim2real_ros.sim.scenario.perturbations import Measured
from sim2real_ros.training.randomization.range_export import TRAINERS, ranges_text
from sim2real_ros.training.randomization.samplers import SAMPLERS, FailureSearch, Uniform
from sim2real_ros.training.randomization.sensitivity import effects_in
from sim2real_ros.training.randomization.space import Space, quantile
from support.suites import DELAYED, evaluated, write_suite

pytest.importorskip("sklearn", reason="scikit-learn is an extra")
SPACE = Space(
    {"actuator_delay": [0.0, 0.1], "payload": [0.0, 2.0], "motor_strength": [0.8, 1.2], "slope": 0.01}
)


def training_set(sampler, fails, count):
    drawn = []
    for number in range(count):
        point, values = sampler.draw(number)
        sampler.learn(point, float(fails(values)))
        drawn.append(values)
    return {name: np.array([each[name] for each in drawn]) for name in drawn[0]}


def too_late(values):
    return values["actuator_delay"] > 0.07


@pytest.mark.parametrize("method", [each for each in SAMPLERS if each != "none"])
def test_each_keeps_to_the_ranges_and_goes_on_from_its_history(method):
    first, second = (SAMPLERS[method](SPACE, 3) for _ in range(2))
    drawn = training_set(first, too_late, 60)
    assert 0 <= drawn["actuator_delay"].min() < drawn["actuator_delay"].max() <= 0.1
    assert set(drawn["slope"]) == {0.01}
    for point, failure in zip(first.points, first.failures, strict=True):
        second.learn(point, failure)
    assert [first.draw(each)[1] for each in range(60, 70)] == [second.draw(each)[1] for each in range(60, 70)]


def test_progressive_widens_only_with_success():
    failing, coping = (
        training_set(SAMPLERS["progressive"](SPACE, 0), lambda _, e=e: e, 80) for e in (True, False)
    )
    assert failing["actuator_delay"].max() <= 0.01
    assert np.abs(failing["motor_strength"] - 1).max() <= 0.02
    assert coping["actuator_delay"].max() > 0.09


def test_adaptive_concentrates_on_what_matters():
    sampler = SAMPLERS["adaptive"](SPACE, 0)
    drawn = training_set(sampler, too_late, 300)
    assert [each.matters for each in sampler.effects()] == [True, False, False]
    assert np.mean(drawn["actuator_delay"][100:] > 0.07) > 0.4
    assert np.median(drawn["payload"][100:]) < 0.6


def test_what_does_not_matter_is_seldom_said_to():
    random = np.random.default_rng(0)
    found = [effects_in(random.random((100, 4)), random.random(100).round()) for _ in range(200)]
    assert np.mean([each.matters for effects in found for each in effects]) < 0.025


def test_learned_samples_near_the_edge():
    delays = training_set(SAMPLERS["learned"](SPACE, 0), too_late, 160)["actuator_delay"][64:]
    assert np.mean(np.abs(delays - 0.07) < 0.01) > 0.6


def test_the_search_finds_more_failures_than_chance():
    def corner(values):
        return values["actuator_delay"] / 0.1 + values["payload"] / 2 > 1.7

    uniform, search = Uniform(SPACE, 0), FailureSearch(SPACE, 0)
    for sampler in (uniform, search):
        training_set(sampler, corner, 240)
    assert sum(search.failures) > 4 * sum(uniform.failures) > 0


@given(st.floats(0, 1), st.floats(0, 1))
def test_quantiles_rise_and_keep_to_the_limits(first, second):
    low, high = sorted((first, second))
    for name, spread, most in (
        ("people", [1, 3], 3),
        ("packet_loss", Measured(mean=0.9, deviation=0.5), 1),
        ("payload", Measured(samples=[2.0, 0.5]), 2),
    ):
        assert 0 <= quantile(name, spread, low) <= quantile(name, spread, high) <= most


def test_what_a_search_finds_enters_no_rate(tmp_path):
    suite = write_suite(
        tmp_path, DELAYED | {"duration": 2, "perturbations": {"actuator_delay": [0.0, 0.3]}}, episodes=3
    )
    plain, searched = evaluated(suite), evaluated(suite, search=20)
    assert [searched[key] for key in ("metrics", "verdict", "trace_sha256")] == [
        plain[key] for key in ("metrics", "verdict", "trace_sha256")
    ]
    found = searched["scenarios"][0]["search"]
    assert found["episodes"] == 20 > found["failures"] > 0
    assert found["first"][0]["id"] in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("trainer", TRAINERS)
def test_exported_ranges_hold_the_twin(trainer):
    robot = with_fitted(load_robot("balancer"), {"actuator_delay": 0.04, "joint_stiffness": 0.5})
    text = ranges_text(robot, SPACE.spreads | {"joint_stiffness": [0.8, 1.2], "push_force": [0, 30]}, trainer)
    (delay,) = (each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef))
    exec(ast.unparse(delay), names := {})
    assert list(names["delay_arguments"](0.005).values()) == [8, 28]
    for expected in ("(0.4, 0.6)", "(0.0, 2.0)", '"x": (-0.5, 0.5)', "#   slope: (0.01, 0.01)"):
        assert expected in text
