"""What all our nodes share: parameters, diagnostics, a record, and a clean exit."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros.files.errors import BAD_INPUT_STATUS, InputError
from sim2real_ros.files.journal import Journal
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.metrics.records.nodes import NodeFacts
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.ros import qos
from sim2real_ros.ros.event_loop import EventLoop
from sim2real_ros.ros.parameters import CommonParameters, declare

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
FINISHED_TOPIC = "plant/finished"
# Also how long a signal can go unnoticed.
HOUSEKEEPING = SECOND // 10
_LAST_WRITES, _LONGEST_TEARDOWN = 2.0, 8
_RATES = (1.0, 1000.0)


class Diagnosis(NamedTuple):
    level: bytes
    message: str
    values: Mapping[str, Any] = {}


def _lower_priority(niceness: int) -> None:
    # Linux shares the processor between sessions first, and only then by the niceness within each.
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
    # Each thread has its own, and DDS has started its threads by now.
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)


class StageNode:
    NAME: ClassVar[str]
    Parameters: ClassVar[type[CommonParameters]]

    def __init__(self, node: Node, settings: CommonParameters, rate: float | None = None) -> None:
        self.node = node
        self.settings = settings
        self.loop = EventLoop(node)
        self.ros_time = self.loop.ros_time
        self.lockstep = settings.lockstep
        rate = settings.rate if rate is None else rate
        if not _RATES[0] <= rate <= _RATES[1]:
            raise InputError(f"The parameter `rate` is {rate:g}. Give 1 to 1000 Hz.")
        self.period = nanoseconds(1 / rate)
        self.hang_timeout = nanoseconds(settings.hang_timeout)
        # For what is published and read every tick.
        self.qos = qos.LOCKSTEP if self.lockstep else qos.BEST_EFFORT
        self.reliable = qos.LOCKSTEP if self.lockstep else qos.RELIABLE
        self.done = self.ended_cleanly = False
        self.journal = Journal()
        if settings.niceness:
            _lower_priority(settings.niceness)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)

    @classmethod
    def main(cls) -> int:
        return run_node(cls)

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        """As a Trigger service. `answer` gives its success and its message."""

        def respond(_request: Any, response: Any) -> Any:
            response.success, response.message = answer()
            return response

        self.node.create_service(Trigger, f"{self.NAME}/{name}", respond)

    def step(self, now: int) -> int | None:
        """Act on what has come, and return the steady time at which to be called at the latest."""
        return None

    def housekeep(self, now: int) -> None:
        """Slow work, ten times a second."""

    def diagnose(self, now: int) -> Diagnosis:
        raise NotImplementedError

    def record(self) -> object:
        raise NotImplementedError

    def facts(self) -> NodeFacts:
        return NodeFacts()

    def close(self) -> None:
        """The last thing done while the node can still publish."""

    def exit_status(self) -> int:
        return 0

    def on_finished(self, data: bytes, arrival: int) -> None:
        self.done = True

    def _publish_diagnostics(self, now: int) -> None:
        level, message, values = self.diagnose(now)
        status = DiagnosticStatus(
            level=level,
            name=self.node.get_fully_qualified_name(),
            message=message,
            hardware_id=Path(self.settings.robot).stem,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.node.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def spin(self, signals: list[int]) -> None:
        # Subscribed last, because the plant takes it as the sign that this node is ready.
        if self.settings.simulated:
            self.loop.listen(String, FINISHED_TOPIC, self.on_finished, qos.RELIABLE)
        # Otherwise every full collection walks all that the imports made, for tens of milliseconds.
        gc.collect()
        gc.freeze()
        housekeep_at = diagnose_at = 0
        while not (signals or self.done):
            now = time.monotonic_ns()
            wake = self.step(now)
            if now >= housekeep_at:
                housekeep_at = now + HOUSEKEEPING
                self.housekeep(now)
                if now >= diagnose_at:
                    diagnose_at = now + SECOND
                    self._publish_diagnostics(now)
            self.loop.turn(min(wake or housekeep_at, housekeep_at) - time.monotonic_ns())


def run_node(kind: type[StageNode]) -> int:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    try:
        # rclpy's handlers would shut the context down before the supervisor has published its stop.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        # rcl reads less than YAML allows: no aliases, and no lists of mixed types.
        cause = str(error).partition(", at /")[0].strip()
        print(f"{kind.NAME}: {cause}. Correct the node's ROS arguments.", file=sys.stderr)
        return BAD_INPUT_STATUS
    node = Node(kind.NAME)
    record_file = ""
    try:
        settings = declare(node, kind.Parameters)
        record_file = settings.record_file
        running = kind(node, settings)
        try:
            running.spin(signals)
            running.ended_cleanly = True
        finally:
            running.close()
            running.journal.flush(_LAST_WRITES)
        if record_file:
            facts = running.facts()
            facts.parameters = vars(settings) | {"use_sim_time": node.get_parameter("use_sim_time").value}
            facts.default_parameters = settings.at_default()
            write_json(Path(record_file), plain(facts) | plain(running.record()))
        return running.exit_status()
    except InputError as error:
        if not _left_for_the_stage(record_file, error):
            print(f"{node.get_name()}: {error}", file=sys.stderr)
        return BAD_INPUT_STATUS
    finally:
        # Destroying a node can spin for ever below rclpy. All is written by now, so SIGALRM may end us.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_LONGEST_TEARDOWN)
        node.destroy_node()
        rclpy.try_shutdown()
        signal.alarm(0)
        # DDS frees the rest when the interpreter exits.
        atexit.register(signal.alarm, _LONGEST_TEARDOWN)


def _left_for_the_stage(record_file: str, error: InputError) -> bool:
    try:
        if record_file:
            write_json(Path(record_file), {"error": str(error)})
    except InputError:
        return False
    return bool(record_file)
