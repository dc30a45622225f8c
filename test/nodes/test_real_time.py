"""Priority, cores, locked memory, garbage collection, and nodes that share a process."""

import json
import os
import resource
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.samples import OdomSample
from sim2real_ros.ros import qos
from sim2real_ros.ros.process import scheduling
from sim2real_ros.wire import cdr
from support.commands import node, until
from support.floor import Floor
from support.users import as_nobody


def test_cores_are_written_as_for_taskset():
    assert scheduling.cores_in("0, 2-4,3") == {0, 2, 3, 4}


@pytest.mark.parametrize("text", ["all", "3-1", "1,", "-1", "0x3", "1-99999", "1;2"])
def test_other_spellings_of_cores_are_refused(text):
    with pytest.raises(InputError, match="`cpus`"):
        scheduling.cores_in(text)


def test_a_user_without_the_rights_is_told_how_to_get_them():
    def refusals():
        for limit in (resource.RLIMIT_RTPRIO, resource.RLIMIT_MEMLOCK):
            resource.setrlimit(limit, (0, 0))
        return scheduling.raise_priority(50, ()), scheduling.lock_memory()

    priority, memory = as_nobody(refusals)
    assert ("`rtprio`" in priority, "`memlock`" in memory) == (True, True)


def test_each_setting_takes_effect_or_is_reported(peer):
    diagnostics, core = peer.diagnostics(), max(os.sched_getaffinity(0))
    settings = {"robot": "balancer", "priority": 7, "cpus": core, "lock_memory": True}
    with node("canary_supervisor", "-r", f"__ns:={peer.namespace}", **settings) as process:
        message = until(lambda: diagnostics.get("canary_supervisor")).message
        threads = [each.id for each in psutil.Process(process.pid).threads()]
        assert [os.sched_getaffinity(each) for each in threads] == [{core}] * len(threads)
        ordinary = sum(os.sched_getscheduler(each) != os.SCHED_FIFO for each in threads)
        assert ordinary == (len(threads) if "`priority`" in message else 1)
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            locked = next(int(line.split()[1]) for line in status if line.startswith("VmLck"))
        assert (locked > 0) != ("`lock_memory`" in message)


def test_a_core_that_is_not_there_is_reported_and_the_node_runs(peer, capfd):
    diagnostics = peer.diagnostics()
    with node("latency_monitor", "-r", f"__ns:={peer.namespace}", cpus="999"):
        assert "`cpus` is 999" in until(lambda: diagnostics.get("latency_monitor")).message
    assert "`cpus` is 999" in capfd.readouterr().err


@pytest.mark.parametrize("setting", [{"priority": 100}, {"priority": -1}, {"cpus": "two"}])
def test_an_impossible_setting_is_bad_input(setting, capfd):
    with node("canary_supervisor", robot="balancer", **setting) as process:
        assert process.wait(60) == 2
    assert f"`{next(iter(setting))}`" in capfd.readouterr().err


def run_program(text, *parameters):
    words = ["--ros-args", "--disable-external-lib-logs", *(e for each in parameters for e in ("-p", each))]
    command = [sys.executable, "-c", text, *words]
    return subprocess.run(command, timeout=60, check=False, capture_output=True, text=True)


MAKES_GARBAGE = """
import gc
from sim2real_ros.nodes.policy_runner import PolicyRunner

class Littering(PolicyRunner):
    steps = 0

    def step(self, now):
        before = sum(each["collections"] for each in gc.get_stats())
        for _ in range(5000):
            (cycle := []).append(cycle)
        print(sum(each["collections"] for each in gc.get_stats()) - before, gc.get_count()[0] < 10_000)
        self.steps += 1
        self.done, self._housekeep_at = self.steps == 5, 0

Littering.main()
"""


def test_garbage_is_collected_but_never_in_a_tick():
    done = run_program(MAKES_GARBAGE, "robot:=balancer", "policy:=balancer/v1")
    assert done.stdout.splitlines() == ["0 True"] * 5


RECORDER_FAILS = """
from sim2real_ros.nodes.flight_recorder import FlightRecorder
from sim2real_ros.nodes.latency_monitor import LatencyMonitor
from sim2real_ros.nodes.motion_recorder import MotionRecorder
from sim2real_ros.ros.process.running import run_nodes

recorders = []
FlightRecorder.housekeep = lambda self, now: recorders.append(self.node) or 1 / 0

def close(self):
    queues = [each.queues for each in self.node.shared_topics.shared.values()]
    print("The recorder still holds", sum(recorders[0] in each for each in queues))

MotionRecorder.close = close
raise SystemExit(run_nodes(LatencyMonitor, MotionRecorder, FlightRecorder))
"""


def test_a_flight_recorder_that_fails_leaves_the_monitor_running(tmp_path):
    names = ("latency_monitor", "motion_recorder", "flight_recorder")
    records = [f"{name}:record_file:={tmp_path / name}.json" for name in names]
    records.append("motion_recorder:niceness:=3")
    done = run_program(RECORDER_FAILS, "robot:=balancer", f"folder:={tmp_path}", "duration:=1.0", *records)
    assert (done.returncode, "flight_recorder]: it has failed" in done.stderr) == (0, True)
    # What it held could not follow a topic to another type.
    assert "The recorder still holds 0" in done.stdout
    assert "[motion_recorder]: its `niceness` and `cpus` are those of latency_monitor" in done.stderr
    assert sorted(each.stem for each in tmp_path.glob("*.json")) == list(names[:2])
    assert json.loads((tmp_path / "motion_recorder.json").read_text())["parameters"]["duration"] == 1


SILENT_DRIVER = """
from sim2real_ros.drivers.adapter import DriverState
from sim2real_ros.nodes import driver_bridge

class Adapter:
    state = None
    def read(self):
        state, Adapter.state = Adapter.state, None
        return state
    def close(self): pass

class Asking(driver_bridge.DriverBridge):
    def step(self, now):
        for seconds, in_control in ((0, None), (2, None), (3, False), (5, None), (6, True), (8, None)):
            if in_control is not None:
                Adapter.state = DriverState([0, 0], [0, 0], in_control)
            print((super().step(then := now + seconds * 10**9) - then) // 10**6)
        self.done = True

driver_bridge.open_adapter = lambda *_: Adapter()
Asking.main()
"""


def test_a_silent_driver_is_seldom_asked_unless_the_robot_obeys_it():
    done = run_program(SILENT_DRIVER, "robot:=balancer", "device:=udp://127.0.0.1:9")
    assert done.stdout.split()[:6] == ["1", "50", "1", "50", "1", "1"]


@pytest.mark.real_time
def test_a_canary_ticks_at_its_own_rate_on_sensors_that_come_much_faster(tmp_path, peer):
    floor = Floor(tmp_path, peer)
    floor.parameters["/**"]["use_sim_time"], floor.rover.publishing = False, False
    clock, publisher = peer.node.get_clock(), peer.node.create_publisher(Odometry, "odom", qos.BEST_EFFORT)
    stamps, over = [], threading.Event()

    def publish():
        while not over.wait(0.002):
            stamps.append(stamp := clock.now().nanoseconds)
            publisher.publish(
                cdr.write_odometry(OdomSample(stamp, (0, 0, 0), (0, 0, 0, 1), *[(0, 0, 0)] * 2))
            )

    (driver := threading.Thread(target=publish)).start()
    try:
        with floor.running():
            applied = peer.heard(JointState, "canary_supervisor/applied", qos.BEST_EFFORT)
            until(lambda: len(applied) > 40)
            assert (status := peer.ask("status"))["authority"] == "candidate", status
            ticks = [e.header.stamp.sec * 10**9 + e.header.stamp.nanosec for e in applied[:40]]
    finally:
        over.set()
        driver.join()
    period = round(np.median(np.diff(ticks)), -7)
    assert set(ticks) <= set(stamps)
    assert len({each // period for each in ticks}) == 40
    assert sum(ticks[0] <= each <= ticks[-1] for each in stamps) > 4 * 40
