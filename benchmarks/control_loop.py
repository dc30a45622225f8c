"""Times sensor message to command message from outside, with the Go2 policy, for several set-ups in turn.

    ./run exec python benchmarks/control_loop.py [latency] [deadlines] [memory] [--work DIR]

latency    five interleaved rounds at 50 Hz: the plain node, our runner, the canary, the floor and a peer
busy       the same, beside a process that keeps a core busy
deadlines  the plain node and the canary at 200 and 500 Hz, for a minute each in five interleaved rounds
load       the canary's processor time and memory: idle, at 50 Hz and with 1 kHz sensors; also of --against
memory     the canary at 200 Hz, for ten minutes
paired     the canary of this checkout and of --against DIR, both up and fed in turns of half a second

It needs SIM2REAL_DATA and an idle computer. Each finished round is kept in DIR.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import yaml
from rounds import busy_core, interleaved
from sensor_msgs.msg import Imu, JointState
from std_srvs.srv import Trigger

from sim2real_ros.files.storage import write_json
from sim2real_ros.robot.samples import ImuSample
from sim2real_ros.ros import qos
from sim2real_ros.ros.probe import Probe
from sim2real_ros.stages.domain import PrivateDomain, on_localhost
from sim2real_ros.wire import cdr

HERE = Path(__file__).resolve().parent
GO2 = HERE.parent / "examples" / "go2"
SET_UPS = ("plain", "runner", "canary", "floor", "peer")
QUANTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}
# Every check runs, but the made-up sensors do not follow the commands, so none may be near its limit.
CANARY = {
    "envelope": {"tilt": 0.3, "tilt_rate": 3, "joint_speed": 30, "command_rate": 1e6}
    | {"saturation": 1, "oscillation": 100},
    "site": {"rehearsal": "never"},
    "limits": {"target_margin": 1000},
    "canary": {"warmup": 0, "block": 0.2, "grades": [], "steps": [{"share": 1, "seconds": 9999}]},
    # A miss is counted from outside. It must not end the measurement.
    "timing": {"missed_deadlines": 1000, "incumbent_missed_deadlines": 1000, "sensor_timeout": 1000},
    "budgets": {"latency_p99": 1},
}


def read(name: str) -> dict[str, Any]:
    return yaml.safe_load((GO2 / name).read_text(encoding="utf-8"))


@contextmanager
def running(set_up: str, rate: int, checkout: Path = HERE.parent) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        robot, old, new = (Path(folder, name) for name in ("robot.yaml", "himloco.yaml", "robot_lab.yaml"))
        write_json(robot, read(robot.name) | CANARY)
        for policy in (old, new):
            # With operating limits a twin would be fitted to the made-up sensors, and pause the candidate.
            write_json(policy, read(policy.name) | {"rate": rate, "operating_limits": None})
        model = os.path.expandvars(read(new.name)["model"])
        words = {
            "plain": [HERE / "plain_node.py", model],
            "floor": [HERE / "raw_node.py"],
            "peer": [HERE / "raw_node.py", model],
            "runner": [
                "-m",
                "sim2real_ros.nodes.policy_runner",
                "--ros-args",
                "-p",
                f"robot:={robot}",
                "-p",
                f"policy:={new}",
            ],
            "canary": [
                "-m",
                "sim2real_ros.cli.main",
                "run",
                "canary",
                "--bench",
                f"--robot={robot}",
                f"--policy={new}",
                f"--incumbent={old}",
                f"--out={folder}",
            ],
        }[set_up]
        # Each round ends in a rollback, whose latch must not outlive it.
        environment = os.environ | {"XDG_STATE_HOME": folder, "PYTHONPATH": str(checkout)}
        command = [sys.executable, *map(str, words)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment, cwd=checkout)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()


class Robot(Probe):
    """Publishes as a driver does, the IMU and then the joints, and notes when each answer is in its hands."""

    def __init__(self, topic: str, rate: int, reliable: bool = False) -> None:
        super().__init__("")
        self.period, self._due = 10**9 // rate, time.monotonic_ns()
        offered = qos.RELIABLE if reliable else qos.BEST_EFFORT
        self._imu = self.node.create_publisher(Imu, "imu", offered)
        self._joints = self.node.create_publisher(JointState, "joint_states", offered)
        self._write = cdr.JointStateWriter(list(read("robot.yaml")["joints"]))
        self._random = np.random.default_rng(0)
        self.answers: list[bytes] = []
        self._sent: dict[int, int] = {}
        self._answered: dict[int, int] = {}
        self._clients = {
            verb: self.node.create_client(Trigger, f"canary_supervisor/{verb}") for verb in ("arm", "status")
        }
        self.loop.listen(JointState, topic, self._on_answer, qos.BEST_EFFORT)

    def _on_answer(self, data: bytes, _: int) -> None:
        self._answered.setdefault(cdr.read_stamp(data), time.monotonic_ns())
        self.answers.append(data)

    def covered(self) -> set[int]:
        """The ticks of the last drive that the incumbent answered, which shows in the gains."""
        stiffness, reader = read("himloco.yaml")["actions"][0]["kp"], cdr.JointStateReader()
        return {cdr.read_stamp(each) for each in self.answers if reader(each).position[-1] == stiffness}

    def missed(self, latency: np.ndarray, of_a_canary: bool) -> float:
        """The share of the last drive's ticks. One that the incumbent covered for counts too."""
        covered = self.covered() if of_a_canary else set()
        return float(((latency > 0.8 * self.period / 1e9) | [each in covered for each in self._sent]).mean())

    def time_a_rollback(self) -> float:
        """From the sample that leaves the envelope to a command with the incumbent's gains."""
        (latency,) = self.drive(self.period / 1e9, roll_rate=9.0)
        return float(latency) if self._sent.keys() <= self.covered() else np.inf

    def drive(self, seconds: float, roll_rate: float = 0.0) -> np.ndarray:
        """Each tick's latency in seconds; infinite if no answer came."""
        self._sent.clear()
        self._answered.clear()
        self.answers.clear()
        for _ in range(round(seconds * 10**9 / self.period)):
            stamp, noise = time.time_ns(), self._random.normal(0, 0.01, (3, 12))
            imu = cdr.write_imu(ImuSample(stamp, (0, 0, 0, 1), (roll_rate, *noise[2, :2]), (0, 0, 9.81)))
            joints = self._write(stamp, noise[0] + [0, 0.8, -1.5] * 4, noise[1], noise[2])
            self._imu.publish(imu)
            self._sent[stamp] = time.monotonic_ns()
            self._joints.publish(joints)
            self._due = max(self._due + self.period, time.monotonic_ns() + self.period // 2)
            while (left := self._due - time.monotonic_ns()) > 0:
                self.loop.turn(left)
        return (
            np.array([self._answered.get(stamp, np.inf) - sent for stamp, sent in self._sent.items()]) / 1e9
        )

    def ask(self, verb: str, attempts: int = 20, quietly: bool = False) -> dict[str, Any]:
        """`quietly`: with no sensor messages meanwhile."""
        for _ in range(attempts):
            future = self._clients[verb].call_async(Trigger.Request())
            until = time.monotonic() + 0.3
            self.drive(0 if quietly else 0.3)
            while time.monotonic() < until and not future.done():
                self.loop.turn(10**8)
            if future.done():
                return json.loads(future.result().message)
        return {"authority": "unknown"}


def processes_of(stage: subprocess.Popen[bytes]) -> dict[str, psutil.Process]:
    """By the names of their nodes."""
    named = {"stage": (parent := psutil.Process(stage.pid))}
    for child in parent.children():
        named[" ".join(word[8:] for word in child.cmdline() if word.startswith("__node:="))] = child
    return named


def megabytes(stage: subprocess.Popen[bytes]) -> dict[str, float]:
    return {name: each.memory_info().rss / 1e6 for name, each in processes_of(stage).items()}


def start_driving(robot: Robot, process: subprocess.Popen[bytes], set_up: str = "canary") -> None:
    while not np.isfinite(robot.drive(0.3)).any():
        if process.poll() is not None:
            sys.exit(f"FAILED: {set_up} exited with status {process.returncode}")
        if set_up == "canary":
            robot.ask("arm", attempts=1)
    robot.drive(3)


def check_candidate(robot: Robot) -> None:
    if (status := robot.ask("status"))["authority"] != "candidate":
        sys.exit(f"FAILED: the candidate was not driving: {status}")


def measure(path: Path, set_up: str, rate: int, seconds: float, parts: int = 1) -> dict[str, Any]:
    if not path.exists():
        topic = "candidate/proposal" if set_up == "runner" else "robot_command"
        with closing(Robot(topic, rate)) as robot, running(set_up, rate) as process:
            start_driving(robot, process, set_up)
            pieces = [(robot.drive(seconds / parts), megabytes(process)) for _ in range(parts)]
            if set_up == "canary":
                check_candidate(robot)
            switch = min(robot.time_a_rollback(), 1.0) if set_up == "canary" else None
        latency = np.concatenate([piece for piece, _ in pieces])
        figures = {name: np.quantile(np.minimum(latency, 1.0), share) for name, share in QUANTILES.items()}
        write_json(path, figures | {"switch": switch, "memory": [e for _, e in pieces]})
    return json.loads(path.read_text(encoding="utf-8"))


def deadlines(set_up: str, rate: int, seconds: float) -> float:
    with closing(Robot("robot_command", rate)) as robot, running(set_up, rate) as process:
        start_driving(robot, process, set_up)
        return robot.missed(robot.drive(seconds), set_up == "canary")


def missed_deadlines(work: Path, count: int, seconds: float) -> None:
    for rate in (200, 500):
        runs = {name: partial(deadlines, name, rate, seconds) for name in ("plain", "canary")}
        rounds = interleaved(work / f"deadlines-{rate}", count, runs)
        for name in runs:
            print(
                f"{name:7}missed {np.median([e[name] for e in rounds]):.3%} of deadlines at {rate} Hz",
                flush=True,
            )


def latency(work: Path, count: int, seconds: float) -> None:
    rounds = [{e: measure(work / f"{e}-{n}.json", e, 50, seconds) for e in SET_UPS} for n in range(count)]
    for name, key in itertools.product(SET_UPS, QUANTILES):
        ratios = [each[name][key] / each["plain"][key] for each in rounds]
        took = np.median([each[name][key] for each in rounds]) * 1e6
        print(
            f"{name:7}{key} {took:6.0f} µs, "
            f"{np.median(ratios):.2f} x plain ({min(ratios):.2f} to {max(ratios):.2f})"
        )
    print("rollback, ms:", *(f"{each['canary']['switch'] * 1e3:.2f}" for each in rounds), flush=True)


def share_of_a_core(stage: subprocess.Popen[bytes], during: Callable[[], object]) -> dict[str, float]:
    """In per cent, by the scheduler's own count for each thread, which is finer than its ticks."""

    def used(process: psutil.Process) -> int:
        files = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text(encoding="ascii").split()[0]) for each in files)

    processes, began = processes_of(stage), time.monotonic_ns()
    before = {name: used(each) for name, each in processes.items()}
    during()
    elapsed = time.monotonic_ns() - began
    return {name: 100 * (used(each) - before[name]) / elapsed for name, each in processes.items()}


def load_of(checkout: Path, seconds: float) -> dict[str, dict[str, float]]:
    with closing(Robot("robot_command", 50)) as robot, running("canary", 50, checkout) as process:
        while robot.ask("status", quietly=True)["authority"] == "unknown" and process.poll() is None:
            pass
        time.sleep(5)
        figures = {"idle, %": share_of_a_core(process, lambda: time.sleep(seconds))}
        start_driving(robot, process)
        for rate in (50, 1000):
            robot.period = 10**9 // rate
            robot.drive(3)
            figures[f"{rate} Hz, %"] = share_of_a_core(process, lambda: robot.drive(seconds))
            check_candidate(robot)
            if rate == 50:
                figures["PSS, MB"] = {
                    k: e.memory_full_info().pss / 1e6 for k, e in processes_of(process).items()
                }
    return figures


def load(work: Path, count: int, seconds: float, other: Path) -> None:
    checkouts = {"this": HERE.parent} | ({} if other.resolve() == HERE.parent else {"other": other.resolve()})
    rounds = interleaved(
        work, count, {f"load-{k}": partial(load_of, e, seconds) for k, e in checkouts.items()}
    )
    for name, figures in rounds[0].items():
        for key, processes in figures.items():
            shares = (f"{node} {np.median([e[name][key][node] for e in rounds]):.1f}" for node in processes)
            total = np.median([sum(each[name][key].values()) for each in rounds])
            print(f"{name:11}{key:11}{total:6.1f}: {', '.join(shares)}", flush=True)


def paired(other: Path, turns: int, reliable: bool) -> None:
    """A computer's speed drifts over seconds, which hides a small difference between whole rounds."""
    with ExitStack() as stack:
        robots = []
        for checkout in (HERE.parent, other.absolute()):
            stack.callback((domain := PrivateDomain()).release)
            os.environ["ROS_DOMAIN_ID"] = str(domain.number)
            robots.append(robot := stack.enter_context(closing(Robot("robot_command", 50, reliable))))
            process = stack.enter_context(running("canary", 50, checkout))
            start_driving(robot, process)
        ratios = []
        for turn in range(turns):
            order = robots if turn % 2 else robots[::-1]
            medians = {robot: np.median(np.minimum(robot.drive(0.5)[3:], 1.0)) for robot in order}
            ratios.append(medians[robots[0]] / medians[robots[1]])
        for robot in robots:
            check_candidate(robot)
    resampled = np.median(np.random.default_rng(0).choice(ratios, (2000, turns)), axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    print(f"canary p50 {np.median(ratios):.3f} x that of {other} (95%: {low:.3f} to {high:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["latency", "deadlines", "memory"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-control-loop"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=10, help="of each round")
    parser.add_argument("--against", type=Path, default=HERE.parent, help="another checkout, to compare with")
    parser.add_argument("--reliable", action="store_true", help="in `paired`, the sensors are reliable")
    arguments = parser.parse_args()
    work, domain = arguments.work, PrivateDomain()
    environment = on_localhost(os.environ, domain.number) | {
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    os.environ.clear()
    os.environ.update(environment, ORT_DISABLE_TELEMETRY="1")
    if "latency" in arguments.parts:
        latency(work, arguments.rounds, arguments.seconds)
    if "busy" in arguments.parts:
        print("With one core busy:")
        with busy_core():
            latency(work / "busy", arguments.rounds, arguments.seconds)
    if "deadlines" in arguments.parts:
        missed_deadlines(work, arguments.rounds, 1.2 * arguments.seconds)
    if "load" in arguments.parts:
        load(work, arguments.rounds, arguments.seconds, arguments.against)
    if "paired" in arguments.parts:
        paired(arguments.against, 120, arguments.reliable)
    if "memory" in arguments.parts:
        minutes = measure(work / "memory.json", "canary", 200, 600, parts=10)["memory"]
        for node in minutes[0]:
            print(f"{node:18} MB by the minute: {' '.join(f'{each[node]:.1f}' for each in minutes)}")


if __name__ == "__main__":
    main()
