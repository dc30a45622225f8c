"""Two published walking policies on the Unitree Go2."""

import pytest

from support.commands import run_stage
from support.files import ROOT

GO2 = ROOT / "examples" / "go2"
pytestmark = pytest.mark.usefixtures("data")
DELAYED = ("--set", "actuator_delay=0.04")
BESIDE_HIMLOCO = ("--plant", "gazebo", "--incumbent", GO2 / "himloco.yaml")


def walk(out, stage, policy, *words, transport="direct"):
    files = ("--robot", GO2 / "robot.yaml", "--policy", GO2 / f"{policy}.yaml")
    return run_stage(out, stage, *files, "--transport", transport, *words)[1]


@pytest.mark.parametrize(
    ("policy", "transport", "yaw"), [("himloco", "topics", 0), ("robot_lab", "direct", 3.14)]
)
def test_it_walks_at_the_speed_asked_for(tmp_path, policy, transport, yaw):
    result = walk(
        tmp_path, "sim", policy, "--duration", "8", "--set", f"start_yaw={yaw}", transport=transport
    )
    assert result["verdict"] == "pass"
    assert 0.4 < result["metrics"]["mean_speed"] < 0.6


@pytest.mark.parametrize(("policy", "falls"), [("himloco", 0), ("robot_lab", 1)])
@pytest.mark.thorough
def test_only_himloco_tolerates_40_ms_of_delay(tmp_path, policy, falls):
    assert walk(tmp_path, "sim", policy, *DELAYED)["metrics"]["falls"] == falls


def test_a_canary_with_that_delay_rolls_robot_lab_back(tmp_path):
    assert walk(tmp_path, "canary", "robot_lab", *BESIDE_HIMLOCO, *DELAYED)["metrics"]["rollbacks"] == 1


def test_robot_lab_passes_in_himlocos_shadow_on_implied_torque(tmp_path):
    result = walk(tmp_path, "shadow", "robot_lab", *BESIDE_HIMLOCO, "--duration", "8")
    assert result["verdict"] == "pass"
    assert {joint["quantity"] for joint in result["shadow"]["joints"]} == {"implied torque"}
