"""A small case of each long check."""

import shutil
import subprocess
import sys

import pytest

from support.files import ROOT


def benchmark(name, *words):
    command = [sys.executable, ROOT / "benchmarks" / f"{name}.py", *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.thorough
def test_no_falls(tmp_path):
    lines = benchmark(
        "no_falls", "brittle", "good", "--robots", "balancer", "--share", 0.02, "--work", tmp_path
    )
    assert ("brittle: falls 0 of 1" in lines, "good: rolled back 0 of 2" in lines) == (True, True)


@pytest.mark.thorough
def test_rehearsal_cost(tmp_path, data):
    assert "go2, rehearsed: " in benchmark("rehearsal_cost", "go2", "--rounds", 1, "--work", tmp_path)


@pytest.mark.thorough
def test_invariants(tmp_path):
    assert "10000 steps broke no invariant" in benchmark("invariants", "--steps", 10000, "--work", tmp_path)


@pytest.mark.thorough
def test_rough_terrain(data):
    if not (data / "policies/go2_rough/policy.onnx").is_file():
        pytest.skip("SIM2REAL_DATA lacks the policy that examples/go2_rough/README.md names")
    lines = benchmark("rough_terrain", "--engines", "mujoco", "--heights", 0.1, "--seeds", 1)
    assert "as trained, 0.1 m: at the top in 1 of 1" in lines


def test_sequential_test():
    lines = benchmark("sequential_test", "--comparisons", 10, "--blocks", 20, "--supervised", 1)
    assert ("spread 0.1: false rollbacks" in lines, "with interventions: 0 of 1" in lines) == (True, True)


@pytest.mark.thorough
def test_canary_verdicts(tmp_path, data):
    words = ("robot_lab", "--engine", "mujoco", "--seeds", 1, "--work", tmp_path)
    assert "rolled back in 0 of 1" in benchmark("canary_verdicts", *words)


@pytest.mark.thorough
def test_useless_policies(tmp_path):
    words = ("balancer", "--stages", "sim", "--engine", "mujoco", "--work", tmp_path)
    assert "| balancer | sim | pass | fail | fail | fail | fail | fail |" in benchmark(
        "useless_policies", *words
    )


@pytest.mark.skipif(shutil.which("cc") is None, reason="no C compiler")
def test_fuzzing():
    assert "agree on 1000 frames" in benchmark("fuzz_frames", "--streams", 2, "--no-sanitizers")


@pytest.mark.thorough
def test_control_loop(tmp_path, data):
    assert "canary p99" in benchmark(
        "control_loop", "latency", "--rounds", 1, "--seconds", 1, "--work", tmp_path
    )


@pytest.mark.parametrize(
    ("part", "line"),
    [
        pytest.param("search", "times as many distinct failures", marks=pytest.mark.thorough),
        pytest.param("release", "seed 0: trained in", marks=pytest.mark.thorough),
        pytest.param("randomization", "| none |", marks=pytest.mark.thorough),
        pytest.param("correction", "corrected, 40 ms: up in", marks=pytest.mark.thorough),
        pytest.param("estimator", "after 2 s", marks=pytest.mark.thorough),
    ],
)
def test_hardening(tmp_path, data, part, line):
    assert line in benchmark("hardening", part, "--small", "--work", tmp_path)


def test_crashes(tmp_path):
    assert "4 kills: 0 records lost, 0 bundles half installed" in benchmark(
        "crashes", "--kills", 4, "--work", tmp_path
    )


def test_fleet_scale(tmp_path):
    assert "per decision" in benchmark("fleet_scale", "--robots", 200, "--rounds", 1, "--work", tmp_path)


@pytest.mark.thorough
def test_incidents(tmp_path):
    assert "1 of 1 reproduced" in benchmark(
        "incidents", "sensor dropout", "--each", 1, "--first-seed", 100, "--work", tmp_path
    )


@pytest.mark.thorough
def test_identification(tmp_path, data):
    assert "mean validation_mae" in benchmark(
        "identification", "servo", "--generations", 1, "--work", tmp_path
    )


@pytest.mark.thorough
def test_evaluation(tmp_path, data):
    assert "ten times the episodes" in benchmark(
        "evaluation", "growth", "--rounds", 1, "--episodes", 1, "--work", tmp_path
    )
