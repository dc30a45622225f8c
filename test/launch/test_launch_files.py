"""The launch files under launch_pytest."""

import pytest

pytest.importorskip(
    "launch_ros", reason="launch_ros is not installed; test/stages runs the same stages without it"
)
launch_pytest = pytest.importorskip("launch_pytest")

from launch import LaunchDescription  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402
from launch.launch_description_sources import PythonLaunchDescriptionSource  # noqa: E402

from support.commands import result_in, run_stage, sim2real, until  # noqa: E402
from support.files import ROOT  # noqa: E402
from support.releases import Site  # noqa: E402

BESIDE_V1 = {"plant": "gazebo", "incumbent": "balancer/v1"}
ARGUMENTS = {
    "sim": {"duration": "3", "namespace": "bay_2", "set": "actuator_delay=0.02 push_force=3"},
    "hil": {"duration": "3"},
    "shadow": BESIDE_V1 | {"duration": "6"},
    "canary": BESIDE_V1,
}


@pytest.fixture(params=ARGUMENTS)
def stage(request):
    return request.param


@launch_pytest.fixture
def description(stage, tmp_path):
    arguments = {"robot": "balancer", "policy": "balancer/v3", "out": str(tmp_path / "launched")} | ARGUMENTS[
        stage
    ]
    source = PythonLaunchDescriptionSource(str(ROOT / "launch" / f"{stage}.launch.py"))
    return LaunchDescription(
        [
            IncludeLaunchDescription(source, launch_arguments=arguments.items()),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=description)
def test_the_launch_file_runs_what_sim2real_run_does(stage, tmp_path):
    until((tmp_path / "launched" / "report.html").exists, timeout=120)
    launched = result_in(tmp_path / "launched")
    assert launched["stage"] == stage
    if stage == "hil":
        assert launched["metrics"]["round_trip_p50"] > 0.058
        return
    words = [f"--{name}={value}" for name, value in ARGUMENTS[stage].items()]
    _, direct = run_stage(
        tmp_path / "direct", stage, "--robot=balancer", "--policy=balancer/v3", "--transport=direct", *words
    )
    assert (launched["verdict"], launched["trace_sha256"]) == ("pass", direct["trace_sha256"])


@launch_pytest.fixture
def coordinator(tmp_path):
    site = Site(tmp_path)
    files = {"fleet": site.fleet_file(), "bundle": site.approved("new"), "trust": site.trust}
    arguments = files | {"key": site.key("coordinator"), "metrics_port": 0, "namespace": "plant_a"}
    source = PythonLaunchDescriptionSource(str(ROOT / "launch" / "rollout.launch.py"))
    included = IncludeLaunchDescription(source, launch_arguments=[(k, str(v)) for k, v in arguments.items()])
    return LaunchDescription([included, launch_pytest.actions.ReadyToTest()])


@pytest.mark.launch(fixture=coordinator)
def test_the_rollout_launch_file_starts_a_coordinator():
    assert "3 silent" in sim2real("rollout", "status", "--namespace", "plant_a", "--timeout", 60).stdout
