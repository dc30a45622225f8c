"""Starts a stage's nodes as processes, and leaves none behind."""

import importlib.util
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.memory import release_unused
from sim2real_ros.stages import graph
from sim2real_ros.stages.child_processes import node_command, start_tied
from sim2real_ros.stages.plan import Plan
from sim2real_ros.stages.workspace import Workspace

# Seconds that a node has to write its record before it is killed.
_GRACE = 10.0
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Noted, not raised, so that a second Ctrl-C cannot cut the clean-up short."""
    received: list[int] = []
    before = {e: signal.signal(e, lambda number, _: received.append(number)) for e in _ENDING_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _start(plan: Plan, workspace: Workspace, node: graph.NodeSpec) -> subprocess.Popen[bytes]:
    words = node_command(node.executable, plan.request.namespace, {}, node.guests)
    # The first name counts. The others let `ps` and `pgrep` find a guest.
    for name in (node.name, *node.guests):
        words += ["-r", f"__node:={name}"]
    for path in workspace.parameter_files:
        words += ["--params-file", str(path)]
    return start_tied(words, env=workspace.environment)


def _end(processes: dict[str, subprocess.Popen[bytes]], stopping: float) -> None:
    limit = time.monotonic() + 2 * stopping + _GRACE
    # The supervisor first: the robot is stopped on request, not because its policy went silent.
    for name in sorted(processes, key=lambda each: each != "canary_supervisor"):
        processes[name].send_signal(signal.SIGTERM)
        if name == "canary_supervisor":
            _wait(processes[name], time.monotonic() + stopping + 1)
    for process in processes.values():
        if not _wait(process, limit):
            process.kill()
            process.wait()


def _wait(process: subprocess.Popen[bytes], until: float) -> bool:
    try:
        process.wait(max(until - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        return False
    return True


def run_nodes(plan: Plan, workspace: Workspace) -> tuple[dict[str, int], Counter[str], int | None]:
    """Each node's exit status and number of restarts, and the signal that ended the stage, if one did."""
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("rclpy was not found. Source ROS 2 first, or use ./run.")
    processes: dict[str, subprocess.Popen[bytes]] = {}
    restarts: Counter[str] = Counter()

    def keeps_going(node: graph.NodeSpec) -> bool:
        if (status := processes[node.name].poll()) is None:
            return True
        if graph.is_restarted(plan, node.name, status, restarts[node.name]):
            restarts[node.name] += 1
            processes[node.name] = _start(plan, workspace, node)
            return True
        return not graph.ends_stage(plan, node.name, status, restarts[node.name])

    with _signals_noted() as signals:
        try:
            for node in workspace.processes:
                processes[node.name] = _start(plan, workspace, node)
            release_unused()
            while not signals and all(map(keeps_going, workspace.processes)):
                time.sleep(0.1)
        finally:
            _end(processes, plan.robot.longest_stop)
    statuses = {name: process.returncode for name, process in processes.items()}
    return statuses, restarts, next(iter(signals), None)
