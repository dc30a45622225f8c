"""The example adapter, installed by pip, against an emulator of its arm on a UDP socket."""

import contextlib
import shutil
import socket
import struct
import subprocess
import sys
import threading
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from sim2real_ros.drivers.session import Driver
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.commands import interrupt, stage, until
from support.files import ROOT, ROVER, write_policy, write_yaml
from support.samples import state

EXAMPLE = ROOT / "examples" / "driver_adapter"


class Arm(threading.Thread):
    """It takes ten requests to change its mode, and every fifth state that it sends is damaged."""

    def __init__(self):
        super().__init__()
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(0.01)
        self.elbow_and_shoulder, self.mode, self.requests, self.targets = [0.4, -0.3], 0, 0, []
        self.unasked_commands, self.running = 0, True

    def take(self, datagram):
        assert zlib.crc32(datagram[:-4]) == int.from_bytes(datagram[-4:], "little")
        if datagram[:1] == b"M":
            self.requests += datagram[1]
            self.mode = int(datagram[1] and self.requests >= 10)
        if datagram[:1] == b"C":
            self.unasked_commands += self.requests < 10
            self.elbow_and_shoulder = list(struct.unpack("<10f", datagram[1:-4])[::5])
            self.targets.append(self.elbow_and_shoulder)

    def run(self):
        host, sent = None, 0
        while self.running:
            with contextlib.suppress(TimeoutError, ConnectionRefusedError):
                datagram, host = self.socket.recvfrom(1024)
                self.take(datagram)
            if host:
                sent += 1
                payload = struct.pack(
                    "<cB4f", b"S", self.mode, self.elbow_and_shoulder[0], 0, self.elbow_and_shoulder[1], 0
                )
                self.socket.sendto(payload + struct.pack("<I", zlib.crc32(payload) ^ (sent % 5 == 0)), host)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    source = shutil.copytree(EXAMPLE, folder / "source")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return folder / "site"


@pytest.fixture
def arm():
    emulator = Arm()
    emulator.start()
    yield emulator
    emulator.running = False
    emulator.join()
    emulator.socket.close()


def reaching_policy(folder):
    contract = {
        "observations": [{"term": "example_reach", "params": {"length": 0.5}}],
        "joints": ["shoulder", "elbow"],
    }
    return write_policy(
        folder, "reach", [[0.25, 0]], rate=20, actions=[{"type": "position", "kp": 10, "kd": 1}], **contract
    )


def test_a_term_of_ones_own(installed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    policy = load_policy(reaching_policy(tmp_path), load_robot(EXAMPLE / "robot.yaml"))
    assert policy.act(state((0, 1.0)))[0, 0] == pytest.approx(0.25 * np.cos(0.5))


def test_control_is_taken_at_arming_and_given_back(installed, tmp_path, monkeypatch, peer, arm):
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=":")
    robot = yaml.safe_load((EXAMPLE / "robot.yaml").read_text()) | {
        "timing": ROVER["timing"] | {"sensor_timeout": 2}
    }
    robot["driver"]["params"]["port"] = arm.socket.getsockname()[1]
    files = ("--robot", write_yaml(tmp_path / "robot.yaml", robot), "--policy", reaching_policy(tmp_path))
    with stage(
        tmp_path / "out", "hil", "--plant", "external", "--bench", "--namespace", peer.namespace, *files
    ) as process:
        until(lambda: peer.ask("status")["cannot_arm"] is None)
        assert (arm.requests, arm.targets) == (0, [])
        peer.arm()
        until(lambda: arm.elbow_and_shoulder == pytest.approx([0, 0.25]))
        # The ramp begins where the arm was when it began to obey, not where it would have got to meanwhile.
        assert (arm.unasked_commands, arm.targets[0]) == (0, pytest.approx([0.4, -0.3], abs=0.2))

        arm.mode = 0
        assert until(lambda: peer.ask("status")["stop"])["trigger"] == "driver_lost_control"
        peer.arm()
        until(lambda: peer.ask("status")["state"] == "driving")
        interrupt(process, tmp_path / "out")
    until(lambda: arm.mode == 0)
    assert '"corrupt": 0' not in (tmp_path / "out" / "nodes" / "driver_bridge.json").read_text()


def test_telemetry_that_cannot_be_read_does_not_cost_the_record():
    adapter = SimpleNamespace(telemetry=lambda: {"temperature": [40, 41]})
    assert "temperature" in Driver(load_robot("balancer"), adapter).record().device.error
