"""Three namespaced robots, their agents and a coordinator, over real DDS."""

import json
import socket
import urllib.request
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from sensor_msgs.msg import BatteryState

from support.commands import SIM2REAL, interrupt, node, sim2real, stage, started, until
from support.files import ROVER, rover_file
from support.peers import Peer, Rover
from support.releases import ROBOTS, SPEEDS


@contextmanager
def fleet_of_three(site):
    with ExitStack() as stack:
        rovers = []
        for name in ROBOTS:
            peer = stack.enter_context(Peer(namespace=f"/{name}"))
            words = ["--robot", site.robot, "--trust", site.trust, "--policy", site.bundle("old"), "--rearm"]
            stack.enter_context(
                started(
                    [
                        *SIM2REAL,
                        "rollout",
                        "agent",
                        "--namespace",
                        name,
                        "--store",
                        site.folder / name,
                        *words,
                    ]
                )
            )
            rovers.append((peer, Rover(peer)))
        for peer, rover in rovers:
            peer.arm()
            until(lambda rover=rover: SPEEDS["old"] in rover.speeds)
        yield [rover for _, rover in rovers]


@contextmanager
def one_robot(site):
    """Its agent has no --rearm."""
    site.fleet_file(soak=3, sites=[{"name": "lab", "class": "lab", "robots": [{"namespace": "solo"}]}])
    words = ["--robot", site.robot, "--trust", site.trust, "--policy", site.bundle("old")]
    agent = [*SIM2REAL, "rollout", "agent", "--namespace", "solo", "--store", site.folder / "solo", *words]
    with Peer(namespace="/solo") as peer, started(agent):
        yield peer, Rover(peer)


def rollout():
    return json.loads(sim2real("rollout", "status", "--json", "--timeout", 60).stdout)


def on_trial(peer, rover, driving="new"):
    until(lambda: peer.ask("status")["canary"])
    peer.arm()
    until(lambda: SPEEDS[driving] in rover.speeds)


def supervisors_in(namespace):
    wanted = {"__node:=canary_supervisor", f"__ns:={namespace}"}
    return [each for each in psutil.Process().children(recursive=True) if wanted <= set(each.cmdline())]


def coordinator(site, name, *words):
    files = ["--fleet", site.folder / "fleet.yaml", "--bundle", site.bundle(name), "--trust", site.trust]
    return started([*SIM2REAL, "rollout", "start", *files, "--key", site.key("coordinator"), *words])


def drive_at(rovers, name):
    return until(lambda: all(set(rover.speeds[-5:]) == {SPEEDS[name]} for rover in rovers))


@pytest.mark.timeout(400)
def test_a_bad_policy_is_stopped_in_the_first_wave_and_then_a_good_one_goes_through(site):
    site.approved("bad")
    site.fleet_file(soak=1)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with fleet_of_three(site) as rovers:
        with coordinator(site, "bad", "--until-settled", "--metrics-port", 0) as process:
            assert process.wait(120) == 1
        drive_at(rovers, "old")
        assert [0.0 in rover.speeds for rover in rovers] == [True, False, False]
        assert SPEEDS["bad"] not in rovers[0].speeds

        with coordinator(site, "new", "--metrics-port", port) as process:
            assert sim2real("rollout", "pause", "--timeout", 60).returncode == 0
            process.kill()
        with coordinator(site, "new", "--metrics-port", port) as process:
            resumed = sim2real(
                "rollout", "resume", "--key", site.key("operations_owner"), "--json", "--timeout", 60
            )
            assert json.loads(resumed.stdout)["state"] == "under_way"

            def metrics():
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}"
                ) as page:
                    return page.read().decode()

            until(lambda: 'state="complete"} 1.0' in metrics(), 180)
            assert "sim2real_candidate_seconds{" in metrics()
            listening = [
                each.laddr.ip
                for each in psutil.Process(process.pid).net_connections("tcp")
                if each.status == "LISTEN"
            ]
            assert listening == ["127.0.0.1"]
        drive_at(rovers, "new")

        assert sim2real("rollout", "revert", "--robot", "r3").returncode == 0
        drive_at(rovers[2:], "old")


@pytest.mark.parametrize("cause", ["the policy", "the coordinator", "a person, once it is kept"])
def test_without_rearm_a_rollback_leaves_the_robot_driving_under_the_incumbent(site, cause):
    name = "bad" if cause == "the policy" else "new"
    if name == "bad":
        site.approved(name)
    with one_robot(site) as (peer, rover), coordinator(site, name, "--metrics-port", 0):
        on_trial(peer, rover, "old" if name == "bad" else name)
        before, (supervisor,) = len(rover.speeds), supervisors_in(peer.namespace)
        if cause == "the coordinator":
            assert sim2real("rollout", "revert", "--timeout", 60).returncode == 0
        elif name == "new":
            until(lambda: rollout()["robots"][0]["last_good"] == site.digest("new"))
            peer.ask("rollback")
        until(lambda: rollout()["robots"][0]["condition"] == "rolled_back")
        # For longer than the agent waits for any answer.
        until(lambda: set(rover.speeds[-130:]) == {SPEEDS["old"]} and len(rover.speeds) > before + 130)
        assert (0.0 in rover.speeds[before:], supervisor.is_running()) == (False, True)


def test_a_low_battery_pauses_a_trial_and_neither_reverts_it_nor_downgrades_a_released_robot(site):
    charge = [0.9]
    rover_file(site.folder, topics=ROVER["topics"] | {"battery": "battery"}, site={"battery": 0.3})

    with one_robot(site) as (peer, rover), coordinator(site, "new", "--metrics-port", 0):
        peer.repeat(BatteryState, "battery", lambda: BatteryState(percentage=charge[0]))
        on_trial(peer, rover)
        charge[0] = 0.2
        until(lambda: peer.ask("status")["canary"]["paused"] == "battery_low")
        drive_at([rover], "old")
        charge[0] = 0.9
        until(lambda: rollout()["robots"][0]["last_good"] == site.digest("new"))
        charge[0] = 0.2
        until(lambda: not peer.ask("status")["conditions"])
        before = len(rover.speeds)
        until(lambda: len(rover.speeds) > before + 40)
        assert set(rover.speeds[-30:]) == {SPEEDS["new"]}
        assert (rollout()["state"], rollout()["metrics"]["rollbacks"]) == ("complete", 0)


def test_only_an_approved_bundle_commands_a_robot_and_its_result_can_promote(site, peer, tmp_path):
    rover = Rover(peer)
    site.tested("next", ("eval", "hil", "shadow"))
    words = [
        "canary",
        "--robot",
        site.robot,
        "--policy",
        site.bundle("next"),
        "--incumbent",
        site.bundle("old"),
    ]
    words += ["--trust", site.trust, "--namespace", peer.namespace, "--ledger", site.folder / "ledger.db"]
    refused = sim2real("run", *words, "--out", tmp_path / "out")
    assert (refused.returncode, "lacks the approval" in refused.stderr) == (1, True)
    for key in ("ml_owner", "operations_owner"):
        site.promoter("next", key).approve("canary")
    with stage(tmp_path / "out", *words) as process:
        peer.arm()
        until(lambda: peer.ask("status")["canary"]["completed"] and rover.x > 1)
        assert interrupt(process, tmp_path / "out")[0] == 0
    words = [
        "promote",
        site.bundle("next"),
        tmp_path / "out",
        "--trust",
        site.trust,
        "--key",
        site.key("tester"),
    ]
    assert "only 0 comparisons decided" in sim2real(*words).stderr
    site.change(minimums={"canary": {"seconds": 1, "distance": 0.1, "comparisons": 0}})
    signed = sim2real(*words)
    assert "It may enter canary. For rollout it lacks:" in signed.stdout, signed.stderr


def test_a_runner_verifies_for_itself(site):
    site.change(revoked_bundles=[site.digest("new")])
    with node(
        "policy_runner", robot=str(site.robot), policy=str(site.bundle("new")), trust=str(site.trust)
    ) as runner:
        assert runner.wait(60) == 2
