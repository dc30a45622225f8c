"""The adapter against our emulator of the robot, over Cyclone DDS on loopback."""

import json
import signal
import threading
import time
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
import pytest
from geometry_msgs.msg import Twist
from rclpy.serialization import serialize_message
from sensor_msgs.msg import BatteryState, JointState

from sim2real_ros.drivers.loading import open_adapter
from sim2real_ros.drivers.unitree.emulator import UnitreeEmulator
from sim2real_ros.drivers.unitree.motion_switcher import RELEASE_MODE
from sim2real_ros.robot.commands import KD, KP, POSITION
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages.domain import PrivateDomain
from sim2real_ros.wire.commands import TargetsCodec
from support.commands import interrupt, node, nodes_of, stage, until
from support.files import write_policy
from support.unitree import MS, remote, robot_file

# Wide, so that no result depends on how busy the computer is.
PATIENT = {
    "command": {"timeout": 1},
    "timing": {
        "sensor_timeout": 2,
        "slow_sensor_timeout": 2,
        "deadline": 0.04,
        "incumbent_missed_deadlines": 99,
    },
    "site": {"heartbeat_timeout": 2, "stop_temperature": 80, "stop_battery": 0.1},
}


@pytest.fixture
def domain():
    private = PrivateDomain()
    yield private.number
    private.release()


@contextmanager
def emulated(path):
    emulator, over = UnitreeEmulator(load_robot(path)), threading.Event()

    def spin():
        while not over.wait(0.002):
            emulator.poll(time.monotonic_ns())

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield emulator
    finally:
        over.set()
        thread.join()


def is_damped(emulator):
    command = emulator.command
    return not command[:KD].any() and command[KD].all()


def newest(adapter):
    state = None
    with suppress(OSError):
        while newer := adapter.read():
            state = newer
    return state


def zero_policy(folder, robot):
    gains = {"type": "position", "kp": 33, "kd": 1}
    contract = {"observations": [{"term": "gravity"}], "default_pose": robot.start_pose.tolist()}
    return write_policy(
        folder, "stand", np.zeros((3, 12)), rate=20, joints=list(robot.joints), actions=[gains], **contract
    )


def test_a_g1_is_driven_and_damped_when_its_link_hangs_or_closes(tmp_path, domain):
    path = robot_file(tmp_path, "g1", {"domain": domain}, **PATIENT)
    command, others = load_robot(path).resting_command(), set(psutil.Process().children())
    command[POSITION, 3] = 0.9

    def drives():
        adapter.take_control()
        adapter.write(command)
        state = newest(adapter)
        return (
            state
            and state.in_control
            and state.position[3] == pytest.approx(0.9, abs=0.01)
            and g1.command[KP].any()
        )

    with emulated(path) as g1:
        with closing(open_adapter(load_robot(path), None, 20 * MS)) as adapter:
            state = until(lambda: (state := newest(adapter)) and state.battery and state)
            assert (state.battery, state.temperatures["left_knee_joint"], state.in_control) == (
                0.8,
                40,
                False,
            )
            assert (g1.requests, g1.accepted + g1.rejected) == ([], 0)
            until(drives)
            assert (g1.requests.count(RELEASE_MODE), g1.rejected) == (1, 0)

            (link,) = set(psutil.Process().children()) - others
            # The adapter must notice, kill it, and start another.
            link.suspend()
            until(lambda: newest(adapter) and is_damped(g1))
            until(drives)
        assert (is_damped(g1), g1.rejected, adapter.telemetry().restarts) == (True, 0, 1)


@pytest.mark.thorough
def test_the_other_family_is_named(tmp_path, domain):
    go2, g1 = (robot_file(tmp_path, model, {"domain": domain}) for model in ("go2", "g1"))
    named = pytest.raises(OSError, match="rt/lowstate is unitree_hg")
    with emulated(g1), closing(open_adapter(load_robot(go2), None, 20 * MS)) as adapter, named:
        until(adapter.read)


def test_a_go2_obeys_its_remote_and_is_damped_when_the_bridge_is_killed(tmp_path, domain, peer):
    start = {
        "pose": {"*_hip_joint": 0, "*_thigh_joint": 0.8, "*_calf_joint": -1.5},
        "kp": 60,
        "kd": 1,
        "speed": 5,
    }
    path, out = robot_file(tmp_path, "go2", {"domain": domain}, start=start, **PATIENT), tmp_path / "out"
    files = ("--robot", path, "--policy", zero_policy(tmp_path, load_robot(path)))
    wishes, batteries = peer.heard(Twist, "remote/cmd_vel"), peer.heard(BatteryState, "battery_state")
    with (
        emulated(path) as go2,
        stage(out, "hil", "--plant", "external", "--bench", "--namespace", peer.namespace, *files) as process,
    ):
        # With the site's limits, this needs the temperatures, the battery and the stop button's heartbeat.
        until(lambda: peer.ask("status")["cannot_arm"] is None)
        assert (go2.requests, go2.accepted + go2.rejected) == ([], 0)
        peer.arm()
        until(lambda: go2.command[KP, 0] == 33)
        assert (go2.rejected, until(lambda: batteries)[0].percentage) == (0, pytest.approx(0.8))

        go2.remote = remote(left_y=1)
        until(lambda: wishes and wishes[-1].linear.x == 0.8)
        go2.remote = remote("L2", "B")
        assert until(lambda: peer.ask("status")["stop"])["trigger"] == "emergency_stop"
        until(lambda: is_damped(go2) and wishes[-1].linear.x == 0)

        go2.remote = remote()
        peer.arm()
        until(lambda: go2.command[KP, 0] == 33)
        bridge = nodes_of(process)["driver_bridge"]
        bridge.send_signal(signal.SIGKILL)
        until(lambda: is_damped(go2) and peer.ask("status")["stop"])
        until(
            lambda: (
                nodes_of(process).get("driver_bridge", bridge) != bridge
                and peer.ask("status")["cannot_arm"] is None
            )
        )
        _, result = interrupt(process, out)
        assert is_damped(go2)
    assert result["provenance"]["device"]["emulated"]
    assert json.loads((out / "nodes" / "canary_supervisor.json").read_text())["stop"]


def test_shadow_hears_whoever_writes_and_sends_nothing(tmp_path, domain, peer):
    path, out = robot_file(tmp_path, "go2", {"domain": domain}, **PATIENT), tmp_path / "out"
    files = ("--robot", path, "--policy", zero_policy(tmp_path, load_robot(path)))
    commands = peer.heard(JointState, "robot_command")
    with emulated(path) as go2, stage(out, "shadow", "--namespace", peer.namespace, *files) as process:
        go2.command[KP] = 25
        read = TargetsCodec(load_robot(path)).read
        assert read(serialize_message(until(lambda: commands)[-1]))[1][KP].tolist() == [25] * 12
        interrupt(process, out)
    assert (go2.requests, go2.accepted + go2.rejected) == ([], 0)
    assert json.loads((out / "nodes" / "driver_bridge.json").read_text())["parameters"]["listens_only"]


def test_in_shadow_the_sticks_steer_no_program_of_the_users(tmp_path, domain, peer):
    path = robot_file(tmp_path, "go2", {"domain": domain}, topics={}, site={})
    wishes, diagnostics = peer.heard(Twist, "cmd_vel"), peer.diagnostics()
    bridge = node("driver_bridge", "-r", f"__ns:={peer.namespace}", robot=str(path), listens_only=True)
    with emulated(path) as go2, bridge:
        until(lambda: "driver_bridge" in diagnostics)
        # Past the time that it allows for discovery.
        for step in range(50):
            go2.remote = remote(left_y=0.5 + step / 100)
            time.sleep(0.1)
        assert peer.node.count_publishers(f"{peer.namespace}/joint_states") == 1
    assert wishes == []
