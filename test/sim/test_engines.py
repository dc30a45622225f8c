"""The conformance tests on the built-in engines, and the PyBullet example as an outside package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sim2real_ros.engine_testing import EngineConformance
from sim2real_ros.files.errors import InputError
from sim2real_ros.sim import engines

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "pybullet_engine"


class TestGazebo(EngineConformance):
    engine = "gazebo"


class TestMujoco(EngineConformance):
    engine = "mujoco"


def test_an_unknown_engine_gets_a_suggestion():
    with pytest.raises(InputError, match=r"No engine is named `mujocco`.*mujoco"):
        engines.find("mujocco")


@pytest.mark.parametrize("target", ["absent_module:Engine", "pathlib:Path"])
def test_an_engine_that_does_not_load_is_named(tmp_path, monkeypatch, target):
    (folder := tmp_path / "broken-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: broken\n")
    (folder / "entry_points.txt").write_text(f"[sim2real_ros.engines]\nbroken = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert engines.names()[:2] == engines.BUILT_IN
    assert "broken" in engines.names()
    with pytest.raises(InputError, match=f"`broken` .{target}. failed to load"):
        engines.find("broken")


@pytest.fixture(scope="module")
def with_pybullet(tmp_path_factory):
    """Runs a Python module with the example installed."""
    pytest.importorskip("pybullet")
    folder = tmp_path_factory.mktemp("pybullet")
    source, site = shutil.copytree(EXAMPLE, folder / "source"), folder / "site"
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(site), str(EXAMPLE.parents[1]), *sys.path])
    }

    def run(*words):
        command = [sys.executable, "-P", "-m", *map(str, words)]
        return subprocess.run(command, cwd=source, env=environment, check=False).returncode

    assert (
        run("pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site, ".") == 0
    )
    return run


def test_the_example_conforms(with_pybullet):
    assert with_pybullet("pytest", "test_conformance.py") == 0


@pytest.mark.parametrize(
    ("suite", "policy", "verdict"),
    [
        ("smoke", "v3", "pass"),
        pytest.param("release", "v3", "pass", marks=pytest.mark.thorough),
        pytest.param("release", "v2", "fail", marks=pytest.mark.thorough),
    ],
)
@pytest.mark.timeout(1800)
def test_the_example_runs_a_suite(with_pybullet, tmp_path, suite, policy, verdict):
    words = f"--robot balancer --policy balancer/{policy} --suite balancer/{suite} --engine pybullet"
    with_pybullet("sim2real_ros.cli.main", "eval", *words.split(), "--out", tmp_path)
    result = json.loads((tmp_path / "result.json").read_bytes())
    assert result["verdict"] == verdict
    assert result["provenance"]["simulator"].startswith("PyBullet")
    assert result["provenance"]["software"]["pybullet"]["engine_sha256"]


def test_the_example_is_the_plant_of_a_stage(with_pybullet, tmp_path):
    words = "sim --robot balancer --policy balancer/v3 --plant pybullet --transport direct"
    assert with_pybullet("sim2real_ros.cli.main", "run", *words.split(), "--out", tmp_path) == 0
    assert json.loads((tmp_path / "result.json").read_bytes())["provenance"]["plant"] == "pybullet"
