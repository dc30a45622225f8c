"""The adapter's side in the bridge: it starts the link's process, talks to it, and replaces it if it dies."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

import msgspec
import psutil

from sim2real_ros.drivers.adapter import CorruptFrameError, DriverState
from sim2real_ros.drivers.unitree.channel import LONGEST_END, Channel, Instruction, Report
from sim2real_ros.drivers.unitree.params import LOOPBACK, Setup, setup_of
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

_RESTART_AGAIN = SECOND
# A link that is this long silent hangs. It reports twice a second at the least, once it has started.
_HUNG, _HUNG_AT_START = SECOND, 10 * SECOND
# Of a longer gap between two reads no more is counted, as the whole computer may have stalled.
_LONGEST_POLL = SECOND // 20


def checked_setup(robot: Robot, period: int, listens_only: bool = False) -> Setup:
    """With what it needs of this computer. Nothing is opened."""
    setup = setup_of(robot, period, listens_only)
    # Not imported: its library must not be loaded beside rclpy's.
    if find_spec("cyclonedds") is None:
        fix = "Install it: pip install 'sim2real_ros[unitree]'."
        raise robot.error("driver.adapter", f"is `unitree`, which needs cyclonedds. {fix}")
    key, name, addresses = "driver.params.interface", setup.interface, psutil.net_if_addrs()
    if name not in addresses:
        raise robot.error(
            key, f"is `{name}`, and this computer has {', '.join(addresses)}. Name the robot's."
        )
    if all(each.family != socket.AF_INET for each in addresses[name]):
        fix = "Connect the robot, and give the interface an address in its network, 192.168.123.0/24."
        raise robot.error(key, f"is `{name}`, which has no IPv4 address. {fix}")
    return setup


class UnitreeAdapter:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        # No robot is on loopback, so a run there must never count as one on hardware.
        link = f"unitree on {setup.interface}, domain {setup.domain}"
        self._record = DeviceRecord(link, emulated=setup.interface == LOOPBACK, corrupt=0)
        self._unraised = 0
        self._start()

    def _start(self, damps_at_once: bool = False) -> None:
        setup = msgspec.json.encode(msgspec.structs.replace(self._setup, damps_at_once=damps_at_once))
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._channel, self._started_at = Channel(ours, Report), time.monotonic_ns()
        self._read_at, self._patience = self._started_at, _HUNG_AT_START
        self._last = Report(0, None, "", damps_at_once, 0, 0, 0)
        words = [sys.executable, "-P", "-m", "sim2real_ros.drivers.unitree.link", setup.decode()]
        with theirs:
            # In a session of its own, so that what kills the bridge's group does not kill the damping.
            self._process = subprocess.Popen(words, stdin=theirs.fileno(), start_new_session=True)

    def _count(self, report: Report) -> None:
        record, last = self._record, self._last
        record.received += report.received - last.received
        record.lost += report.lost - last.lost
        record.corrupt = (record.corrupt or 0) + report.corrupt - last.corrupt
        record.error, self._last = report.error, report
        self._unraised += report.corrupt - last.corrupt

    def read(self) -> DriverState | None:
        if self._unraised:
            self._unraised -= 1
            raise CorruptFrameError
        for report in self._channel.receive():
            self._count(report)
            self._patience = _HUNG
            if report.error:
                raise OSError(report.error)
            # What waited while the bridge hung would be stamped as new.
            if time.monotonic_ns() - report.sent <= self._setup.state_timeout:
                return report.state
        now = time.monotonic_ns()
        self._read_at, self._patience = now, self._patience - min(now - self._read_at, _LONGEST_POLL)
        if self._patience < 0 and self._last.writing:
            self._process.kill()
        if self._channel.closed:
            self._replace_link()
        return None

    def _replace_link(self) -> None:
        if (status := self._process.poll()) is None:
            return
        if time.monotonic_ns() - self._started_at >= _RESTART_AGAIN:
            self._channel.close()
            self._record.restarts += 1
            self._start(damps_at_once=self._last.writing)
        self._record.error = f"the link to the robot ended with status {status}, and is started again"
        raise OSError(self._record.error)

    def take_control(self) -> None:
        self._channel.send(Instruction(time.monotonic_ns(), "take_control"))

    def write(self, command: Array) -> None:
        self._channel.send(Instruction(time.monotonic_ns(), "write", command.tolist()))

    def let_lapse(self) -> None:
        self._channel.send(Instruction(time.monotonic_ns(), "let_lapse"))

    def release_control(self) -> None:
        """The robot is left in damping, which the link writes when it is closed."""

    def telemetry(self) -> DeviceRecord:
        record = self._record
        sent = record.received + record.lost
        record.loss = (record.lost + (record.corrupt or 0)) / sent if sent else None
        return record

    def close(self) -> None:
        self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(LONGEST_END / SECOND + 1)
        self._process.kill()
        self._process.wait()
