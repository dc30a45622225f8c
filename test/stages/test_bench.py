"""HIL with an emulated device in the loop, both ways round, and what follows from a HIL run."""

import pytest
import yaml

from support.commands import SIM2REAL, interrupt, result_in, run_stage, sim2real, stage, started, until
from support.files import ROVER, arm, arm_policy, rover_file, rover_policy
from support.links import NullModem, free_port

V3 = ("--robot", "balancer", "--policy", "balancer/v3")


@pytest.mark.real_time
def test_a_controller_board_balances_the_simulated_robot_over_serial(tmp_path):
    with (
        NullModem(tmp_path) as cable,
        started([*SIM2REAL, "emulate", "controller", *V3, "--link", cable.urls[1]]),
    ):
        _, result = run_stage(
            tmp_path / "out",
            "hil",
            *V3,
            "--device",
            cable.urls[0],
            "--duration",
            "3",
            "--set",
            "link_delay=0.01",
        )
    assert result["provenance"]["device"] == {"link": cable.urls[0], "emulated": True}
    assert (result["metrics"]["falls"], result["metrics"]["device_temperature"]) == (0, 40)
    assert result["metrics"]["round_trip_p50"] > 0.019
    assert "was emulated" in (tmp_path / "out" / "report.html").read_text()

    measured = tmp_path / "out" / "perturbations.yaml"
    _, replayed = run_stage(
        tmp_path / "sim", "sim", *V3, "--transport", "direct", "--duration", "2", "--perturbations", measured
    )
    assert replayed["metrics"]["round_trip_p50"] == pytest.approx(
        2 * result["metrics"]["link_delay"], abs=0.003
    )


@pytest.mark.parametrize(("kind", "holds"), [("arm", False), ("base", False), ("arm", True)])
def test_the_drivers_time_out_is_measured_and_one_that_holds_fails(tmp_path, peer, kind, holds):
    if kind == "arm":
        robot = arm(tmp_path, timing=ROVER["timing"] | {"sensor_timeout": 2}, command={"timeout": 0.5})
        robot, policy = robot.path, arm_policy(tmp_path, robot, rate=20).path
    else:
        robot, policy = rover_file(tmp_path), rover_policy(tmp_path, "new", 0.25)
    address, out = f"127.0.0.1:{free_port()}", tmp_path / "out"
    emulator = [
        *SIM2REAL,
        "emulate",
        "actuator",
        "--robot",
        robot,
        "--link",
        f"udp-listen://{address}",
        *["--holds-commands"] * holds,
    ]
    words = ("--plant", "external", "--bench", "--device", f"udp://{address}", "--namespace", peer.namespace)
    with started(emulator), stage(out, "hil", "--robot", robot, "--policy", policy, *words) as process:
        peer.arm()
        until(lambda: peer.ask("status")["state"] != "starting")
        _, result = interrupt(process, out)
    (check,) = (each for each in result["checks"] if each["name"] == "driver")
    assert check["outcome"] == ("fail" if holds else "pass"), check
    assert result["metrics"]["driver_timeout"] == (None if holds else pytest.approx(0.6, abs=0.4))
    assert (result["metrics"]["candidate_seconds"] == 0) == holds


@pytest.mark.real_time
def test_latency_is_right_although_the_benchs_clock_is_hours_off(tmp_path):
    _, result = run_stage(
        tmp_path, "hil", *V3, "--duration", "4", "--set", "clock_offset=-7200", "--set", "link_delay=0.02"
    )
    assert result["metrics"]["clock_offset"] == pytest.approx(-7200, abs=0.01)
    assert 0.019 < result["metrics"]["link_delay"] < 0.1


def test_a_sweep_finds_the_delay_margin(tmp_path):
    words = ("--seeds", "1", "--duration", "5", "--resolution", "0.02", "--out", tmp_path)
    assert sim2real("sweep", "--robot", "balancer", "--policy", "balancer/v2", *words).returncode == 0
    assert 0 < result_in(tmp_path)["metrics"]["delay_margin"] < 0.06


def test_an_envelope_is_calibrated_from_one_incumbents_runs(tmp_path):
    for name in ("v1", "v3"):
        _, result = run_stage(
            tmp_path / name,
            "sim",
            "--robot",
            "balancer",
            "--policy",
            f"balancer/{name}",
            "--transport",
            "direct",
        )
    assert sim2real("calibrate", tmp_path / "v3", "--out", tmp_path / "envelope.yaml").returncode == 0
    limits = yaml.safe_load((tmp_path / "envelope.yaml").read_text())["limits"]
    assert result["peaks"]["tilt_rate"] < limits["tilt_rate"] <= round(3 * result["limits"]["fall_tilt"], 2)
    mixed = sim2real("calibrate", tmp_path / "v1", tmp_path / "v3", "--out", tmp_path / "envelope.yaml")
    assert (mixed.returncode, "one incumbent" in mixed.stderr) == (2, True)


@pytest.mark.real_time
def test_a_cut_link_stops_the_robot_and_its_return_does_not_start_it(tmp_path, peer):
    robot, address = rover_file(tmp_path), f"127.0.0.1:{free_port()}"
    files = (
        "--robot",
        robot,
        "--policy",
        rover_policy(tmp_path, "new", 0.3),
        "--incumbent",
        rover_policy(tmp_path, "old", 0.2),
    )
    emulator = [*SIM2REAL, "emulate", "actuator", "--robot", robot, "--link", f"udp-listen://{address}"]
    with stage(
        tmp_path / "out",
        "canary",
        "--bench",
        "--device",
        f"udp://{address}",
        "--namespace",
        peer.namespace,
        *files,
    ):
        with started(emulator):
            peer.arm()
            until(lambda: peer.ask("status")["state"] == "driving")
        assert until(lambda: peer.ask("status")["stop"])["trigger"] == "sensors_stale"
        with started(emulator):
            until(lambda: peer.ask("status")["cannot_arm"] is None)
            assert peer.ask("status")["state"] == "stopped"
