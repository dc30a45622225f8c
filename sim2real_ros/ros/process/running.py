"""Runs one node, or several that only watch, from the command line to their records."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from sim2real_ros.files.errors import BAD_INPUT_STATUS, InputError
from sim2real_ros.files.memory import release_unused
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.ros.parameters import declare
from sim2real_ros.ros.process.shared_topics import SharedTopics, SharingNode

if TYPE_CHECKING:
    from sim2real_ros.ros.stage_node import StageNode

# A guest that reads the same topics as its host needs no wake-up of its own.
_SLACK = 2_000_000
_LAST_WRITES, _LONGEST_TEARDOWN = 2.0, 8


def _wake_on_a_signal(host: "StageNode") -> None:
    """A wait set sleeps through signals, and Python's handlers run only when it returns."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)

    def wake() -> None:
        os.read(heard, 1)
        host.loop.interrupt()

    threading.Thread(target=wake, daemon=True).start()


def _served(guest: "StageNode") -> bool:
    """False if it has failed. Where the others can do without it, they must not end with it."""
    try:
        guest.loop.turn(0)
        guest.work()
    except Exception:
        if not guest.IS_DISPENSABLE:
            raise
        guest.journal.log(f"[ERROR] [{guest.NAME}]: it has failed, and stays off.\n{traceback.format_exc()}")
        guest.has_failed = True
        # Its subscriptions would hold each topic to its present type, for the whole process.
        guest.loop.forget_all()
        return False
    return True


def _spin(running: Sequence["StageNode"], signals: list[int]) -> None:
    """The first node waits. The others read in batches, whenever it wakes."""
    host, *guests = running
    _wake_on_a_signal(host)
    release_unused()
    # Otherwise every full collection walks all that the imports made, for tens of milliseconds.
    gc.freeze()
    for each in running:
        each.begin()
    while not (signals or host.done):
        wake_at = host.work()
        for guest in tuple(guests):
            if _served(guest):
                wake_at, host.done = min(wake_at, guest.loop.read_by + _SLACK), host.done or guest.done
            else:
                guests.remove(guest)
        if not host.done:
            host.wait(wake_at - time.monotonic_ns())


def _finish(running: "StageNode") -> None:
    if not running.has_failed:
        running.close()
    running.journal.flush(_LAST_WRITES)


def _write_record(running: "StageNode") -> None:
    settings, facts = running.settings, running.facts()
    facts.parameters = vars(settings) | {"use_sim_time": running.node.get_parameter("use_sim_time").value}
    facts.ended_by_itself = running.done
    facts.default_parameters = settings.at_default()
    write_json(Path(settings.record_file), plain(facts) | plain(running.record()))


def _left_for_the_stage(record_file: str, error: InputError) -> bool:
    try:
        if record_file:
            write_json(Path(record_file), {"error": str(error)})
    except InputError:
        return False
    return bool(record_file)


def _tear_down(nodes: Sequence[Node]) -> None:
    # Destroying a node can spin for ever below rclpy. All is written by now, so SIGALRM may end us.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_LONGEST_TEARDOWN)
    for node in nodes:
        node.destroy_node()
    rclpy.try_shutdown()
    signal.alarm(0)
    # DDS frees the rest when the interpreter exits.
    atexit.register(signal.alarm, _LONGEST_TEARDOWN)


def _nodes_for(names: Sequence[str]) -> list[Node]:
    (host, *guests), topics = names, SharedTopics()
    if not guests:
        return [Node(host)]
    # A guest keeps its own name, whatever the process is called.
    others = (SharingNode(name, topics, ["--ros-args", "-r", f"__node:={name}"]) for name in guests)
    return [SharingNode(host, topics, None), *others]


def run_nodes(*kinds: type["StageNode"]) -> int:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    try:
        # rclpy's handlers would shut the context down before the supervisor has published its stop.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        # rcl reads less than YAML allows: no aliases, and no lists of mixed types.
        cause = str(error).partition(", at /")[0].strip()
        print(f"{kinds[0].NAME}: {cause}. Correct the node's ROS arguments.", file=sys.stderr)
        return BAD_INPUT_STATUS
    nodes = _nodes_for([kind.NAME for kind in kinds])
    running: list[StageNode] = []
    record_file, node = "", nodes[0]
    try:
        with ExitStack() as stack:
            for kind, node in zip(kinds, nodes, strict=True):
                settings = declare(node, kind.Parameters)
                record_file = settings.record_file
                running.append(kind(node, settings))
                stack.callback(_finish, running[-1])
                running[-1].schedule(running[0])
            _spin(running, signals)
            for each in running:
                each.ended_cleanly = True
        for each in running:
            if each.settings.record_file and not each.has_failed:
                _write_record(each)
        return running[0].exit_status()
    except InputError as error:
        if not _left_for_the_stage(record_file, error):
            print(f"{node.get_name()}: {error}", file=sys.stderr)
        return BAD_INPUT_STATUS
    finally:
        _tear_down(nodes)
