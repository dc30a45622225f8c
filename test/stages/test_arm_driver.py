"""A canary by episode on a driver that is not ours, over real DDS."""

import numpy as np
import pytest
import yaml
from std_msgs.msg import Float64MultiArray

from sim2real_ros.incidents.bags import Bag
from support.arm_driver import ARM, KEYS, GantryDriver
from support.browser import console, shows
from support.cell import BALL, HOME, gantry_file, reaching_policy
from support.commands import interrupt, run_stage, sim2real, stage, until
from support.files import write_yaml
from support.servers import Server


def canary(folder, peer, offset):
    files = ["--robot", gantry_file(folder, **KEYS, arm=ARM)]
    files += [
        "--policy",
        reaching_policy(folder, "new", offset),
        "--incumbent",
        reaching_policy(folder, "old"),
    ]
    return stage(folder / "out", "canary", "--bench", "--namespace", peer.namespace, *files)


def arm_when_ready(peer):
    """An episode that begins while the candidate is paused is the incumbent's."""
    peer.arm()
    until(lambda: not peer.ask("status")["conditions"])


def test_a_candidate_that_dives_is_rolled_back_and_the_incumbent_gets_the_next_episode(tmp_path, peer):
    driver, diagnostics = GantryDriver(peer), peer.diagnostics()
    # Both are left over from before the nodes began. The goal holds, and the word must start nothing.
    driver.aim(0.1, 0, 0.2), driver.say("start")
    with canary(tmp_path, peer, (0, 0, -0.3)) as process:
        until(lambda: "flight_recorder" in diagnostics)
        arm_when_ready(peer)
        until(lambda: peer.ask("status")["state"] == "driving" and len(driver.arm) > 20)
        assert (peer.ask("status")["episodes"]["running"], driver.is_at(*HOME, 0.04)) == ("", True)

        driver.say(" Start\n")
        assert until(lambda: peer.ask("status")["rollback"])["trigger"] == "table"
        until(lambda: driver.is_at(*HOME, 0))
        assert "no episode is running" in sim2real("episode", "success", "--namespace", peer.namespace).stdout
        assert sim2real("episode", "start", "--namespace", peer.namespace).returncode == 0
        until(lambda: driver.is_at(0.1, 0, 0.2))
        driver.say("success")
        until(lambda: driver.is_at(*HOME))

        driver.say("start")
        until(lambda: driver.is_at(0.1, 0, 0.2))
        driver.force = 50.0
        assert until(lambda: peer.ask("status")["stop"])["trigger"] == "contact_force"
        count = len(driver.jaw)
        until(lambda: len(driver.jaw) > count + 5)
        assert driver.is_at(0.1, 0, 0.2, 0)
        status, result = interrupt(process, tmp_path / "out")
    assert np.min(driver.path, axis=0)[2] > BALL
    outcomes = [(each["role"], each["outcome"]) for each in result["episodes"]]
    assert outcomes == [("candidate", "failure"), ("incumbent", "success"), ("incumbent", "failure")]
    assert (status, result["episodes"][1]["tool_error"]) == (1, pytest.approx(0, abs=0.005))
    recorded = {
        each.topic.name.rpartition("/")[2] for each in Bag(min((tmp_path / "out/incidents").iterdir()))
    }
    assert {"task_goal", "wrench", "jaw", "episode"} <= recorded


def test_a_new_supervisor_leaves_the_gripper_alone_until_a_policy_drives(tmp_path, peer):
    driver = GantryDriver(peer)
    # An earlier run has left the jaw closed on a part.
    driver.aim(0.1, 0, 0.2)
    driver.position = np.array([0.1, 0, 0.2, 0.015])
    with canary(tmp_path, peer, (0, 0, 0)):
        arm_when_ready(peer)
        until(lambda: driver.is_at(*HOME))
        assert peer.ask("stop")["stop"]["trigger"] == "operator_stop"
        until(lambda: peer.ask("status")["state"] == "stopped")
        arm_when_ready(peer)
        until(lambda: peer.ask("status")["state"] == "driving")
        assert not driver.jaw
        driver.say("start")
        until(lambda: driver.is_at(0.1, 0, 0.2, 0))


def test_an_operator_starts_and_judges_episodes_in_the_console(page, tmp_path, peer):
    driver = GantryDriver(peer)
    driver.aim(0.1, 0, 0.2)
    with (
        canary(tmp_path, peer, (0, 0.05, 0)),
        console("--namespace", peer.namespace, cwd=tmp_path) as running,
    ):
        arm_when_ready(peer)
        page.goto(running.url)
        shows(page, "#headline", "Between episodes")
        assert page.is_disabled("[data-episode=episode_success]")
        page.click("[data-episode=episode_start]")
        until(lambda: driver.is_at(0.1, 0.05, 0.2))
        page.click("[data-episode=episode_failure]")
        shows(page, "#outcome", "Counted as a failure")
        assert peer.ask("status")["episodes"]["outcomes"] == {"candidate": {"failure": 1}}
        until(lambda: driver.is_at(*HOME))


def test_doctor_names_a_gripper_with_no_reader_a_pose_in_another_frame_and_a_server_that_is_down(
    tmp_path, peer
):
    server = Server("openpi", None)
    server.close()
    contract = yaml.safe_load(reaching_policy(tmp_path, "new").read_text()) | {
        "model": None,
        "server": server.keys,
    }
    GantryDriver(peer).aim(0.1, 0, 0.2, "camera_optical")
    robot = gantry_file(tmp_path, **KEYS | {"topics": {"gripper": "claw"}}, arm=ARM)
    files = "--robot", robot, "--policy", write_yaml(tmp_path / "served.yaml", contract)
    done = sim2real("doctor", *files, "--namespace", peer.namespace, "--duration", "2")
    said = " ".join(done.stdout.split())
    for problem in ("Nobody reads the gripper's topic claw", "is in `camera_optical`", "server_lost"):
        assert (done.returncode, problem in said) == (1, True), said


def test_someone_elses_command_is_unknown_until_the_grippers_part_has_come(tmp_path, peer):
    robot = gantry_file(tmp_path, **KEYS, arm=ARM)
    GantryDriver(peer).aim(0.1, 0, 0.2)
    peer.repeat(Float64MultiArray, "robot_command", lambda: Float64MultiArray(data=[0.1, 0.0, 0.2]))
    files = "--robot", robot, "--policy", reaching_policy(tmp_path, "new")
    status, result = run_stage(
        tmp_path / "out", "shadow", *files, "--namespace", peer.namespace, "--duration", 2
    )
    assert (status, "needs a message on jaw" in "".join(result["reasons"])) == (3, True)
