"""The wheel, built from the sdist, holds everything that a checkout does."""

import configparser
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sim2real_ros import __version__

ROOT = Path(__file__).resolve().parents[2]
ASSETS = ("launch", "config", "worlds", "examples")
DATA = f"sim2real_ros-{__version__}.data/data"
NODES = {
    "policy_runner",
    "latency_monitor",
    "shadow_comparator",
    "canary_supervisor",
    "motion_recorder",
    "rehearsal",
    "driver_bridge",
    "gz_bridge",
    "hil_bridge",
    "flight_recorder",
    "fleet_agent",
    "rollout_coordinator",
}


def files_under(*folders):
    paths = (path.relative_to(ROOT) for folder in folders for path in (ROOT / folder).rglob("*"))
    return {str(path) for path in paths if (ROOT / path).is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("wheel")
    top = ("setup.py", "setup.cfg", "pyproject.toml", "MANIFEST.in", "package.xml", "LICENSE")
    for name in (*top, *files_under("sim2real_ros", "resource", "environment", *ASSETS)):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as archive:
        yield archive


@pytest.fixture
def entry_points(wheel):
    parser = configparser.ConfigParser()
    parser.read_string(wheel.read(f"sim2real_ros-{__version__}.dist-info/entry_points.txt").decode())
    return parser


def test_wheel_holds_the_package_and_its_assets_and_nothing_else(wheel):
    expected = files_under("sim2real_ros")
    expected |= {f"{DATA}/share/sim2real_ros/{name}" for name in ("package.xml", *files_under(*ASSETS))}
    expected.add(f"{DATA}/share/ament_index/resource_index/packages/sim2real_ros")
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_wheel_declares_the_commands(entry_points):
    assert set(entry_points["console_scripts"]) == {"sim2real", *NODES}
    assert set(entry_points["ros2cli.command"]) == {"sim2real"}


def test_entry_points_name_code_that_is_in_the_wheel(wheel, entry_points):
    for target in (*entry_points["console_scripts"].values(), *entry_points["ros2cli.command"].values()):
        module, name = target.split(":")
        assert re.search(rf"\b{name}\b", wheel.read(f"{module.replace('.', '/')}.py").decode()), target


def test_manifest_has_the_package_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == __version__


def test_ros_wheels_extra_matches_the_pins(wheel):
    metadata = wheel.read(f"sim2real_ros-{__version__}.dist-info/METADATA").decode()
    extra = {pin.replace(" ", "") for pin in re.findall(r"ros-jazzy-[\w-]+ ?==[\d.]+", metadata)}
    pins = (ROOT / "environment" / "pins" / "pip.txt").read_text().split()
    assert extra == {pin for pin in pins if pin.startswith("ros-jazzy-")}


@pytest.mark.parametrize("name", sorted(files_under("environment/pins")))
def test_pins_are_a_name_and_a_version(name):
    for line in (ROOT / name).read_text().splitlines():
        assert re.fullmatch(r"#.*|[a-z0-9-]+==[\w.]+", line)
