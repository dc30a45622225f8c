"""The process that speaks Unitree's DDS, and writes rt/lowcmd at 500 Hz.

The robot may hold its last command for good. So this is a process of its own, which damps the motors when
the bridge hangs or is killed. It also keeps its Cyclone DDS apart from the one that rclpy may have loaded.
"""

import gc
import math
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import numpy as np

from sim2real_ros.drivers.unitree import motion_switcher as switcher
from sim2real_ros.drivers.unitree.channel import LONGEST_END, Channel, Instruction, Report
from sim2real_ros.drivers.unitree.dds import Participant, Reader, Writer
from sim2real_ros.drivers.unitree.handover import Handover
from sim2real_ros.drivers.unitree.messages import (
    BATTERY_TOPIC,
    COMMAND_TOPIC,
    FAMILIES,
    HG_BATTERY,
    ODOMETRY,
    STATE_TOPIC,
    command_in,
)
from sim2real_ros.drivers.unitree.params import Setup
from sim2real_ros.drivers.unitree.readings import Readings
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.time import SECOND
from sim2real_ros.wire.cdr import Malformed

PERIOD = SECOND // 500
_COMPLAIN_AGAIN = SECOND // 2
_DISCOVERY = 3 * SECOND


class Link:
    def __init__(self, setup: Setup, channel: Channel[Instruction], now: int) -> None:
        self._setup, self._channel, self._family = setup, channel, FAMILIES[setup.family]
        self._readings = Readings(setup)
        self.handover = Handover(setup, self._readings)
        dds = self._dds = Participant(setup.interface, setup.domain)
        self._states = dds.reader(STATE_TOPIC, self._family.state.struct)
        self._rivals = dds.reader(COMMAND_TOPIC, self._family.command.struct)
        self._slow: list[tuple[Reader, Callable[[bytes, int], None]]] = []
        if self._family.is_hg:
            self._slow.append((dds.reader(BATTERY_TOPIC, HG_BATTERY.struct), self._readings.hear_battery))
        if setup.odometry:
            self._slow.append((dds.reader(setup.odometry, ODOMETRY.struct), self._readings.hear_odometry))
        if setup.motion_switcher and not setup.listens_only:
            self._slow.append((dds.reader(switcher.REPLY_TOPIC, switcher.REPLY_TYPE), self._hear_reply))
            self._requests = dds.writer(switcher.REQUEST_TOPIC, switcher.REQUEST_TYPE)
        # It exists only while we write, so that nobody sees a writer before the robot is armed.
        self._commands: Writer | None = None
        self._observed: Command | None = None
        self._slot = 0
        self._complain_at = now + _DISCOVERY

    @property
    def writing(self) -> bool:
        return self._commands is not None

    def _hear_reply(self, data: bytes, now: int) -> None:
        self.handover.hear_reply(switcher.read_reply(data), now)

    def _hear_bridge(self) -> None:
        for each in self._channel.receive():
            if each.verb == "write":
                self.handover.command(np.array(each.command), each.sent)
            elif each.verb == "take_control":
                self.handover.want_control(each.sent)
            else:
                self.handover.let_lapse(each.sent)

    def _hear_rival(self, now: int) -> None:
        for data in list(self._rivals.take())[-1:]:
            self._observed = None
            with suppress(Malformed):
                self._observed = command_in(self._family.command.read(data))
            self.handover.hear_rival(self._observed, now)

    def _write(self, command: Command | None) -> None:
        # A unitree_hg robot ignores a frame that does not echo its `mode_machine`.
        if command is None or (self._family.is_hg and self._readings.heard_at == -math.inf):
            self._commands, self.handover.has_reader = None, False
            return
        self._commands = self._commands or self._dds.writer(COMMAND_TOPIC, self._family.command.struct)
        frame = self._family.write_command(command, self._setup.modes, self._readings.mode_machine)
        self._commands.write(frame)
        if not self.handover.in_control:
            self.handover.has_reader = self._commands.has_reader()

    def step(self, now: int) -> None:
        news = sum(
            self._readings.hear(data, now, sender) for data, sender in self._states.take_with_senders()
        )
        self._hear_rival(now)
        self._hear_bridge()
        # By the wall clock, whose slots the nodes tick in: a tick then starts on a state that has just come.
        slot = time.time_ns() // self._setup.state_period
        reports = news and slot != self._slot
        for reader, hear in self._slow if reports else ():
            for data in reader.take():
                with suppress(Malformed):
                    hear(data, now)
        command, request = self.handover.step(now)
        self._write(command)
        if request:
            self._requests.write(switcher.write_request(request))
        if reports:
            self._slot, self._complain_at = slot, now + _COMPLAIN_AGAIN
            self._report(now, "")
        elif now >= self._complain_at:
            self._complain_at = now + _COMPLAIN_AGAIN
            self._report(now, self._why_silent())

    def _why_silent(self) -> str:
        setup, ours = self._setup, self._family.state.type_name
        if self._readings.problem:
            return f"{STATE_TOPIC} is dropped: {self._readings.problem}"
        if others := self._dds.published_types(STATE_TOPIC) - {ours}:
            return f"{STATE_TOPIC} is {min(others)}, but the robot file describes a robot that sends {ours}"
        return f"nothing comes on {STATE_TOPIC}, on the interface {setup.interface} in domain {setup.domain}"

    def _report(self, now: int, error: str) -> None:
        readings, handover, state = self._readings, self.handover, None
        if not error:
            observed = None if self._observed is None else self._observed[:, self._setup.slots].tolist()
            parallel = "`mode_pr` is AB, so the ankles' and the waist's angles are those of their motors"
            warning = handover.warning or readings.other_variant() or readings.motor_fault()
            warning = warning or parallel * readings.in_parallel_mode
            state = readings.state(now, handover.in_control)._replace(
                observed_command=observed, warning=warning
            )
            self._observed = None
        counts = readings.received, readings.corrupt, self._states.lost()
        self._channel.send(Report(now, state, error, self.writing, *counts))


def _silence_cyclone() -> None:
    """With the network gone it prints a line for each frame, and a full pipe would block the writing."""
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def run(setup: Setup, channel: Channel[Instruction]) -> None:
    """Until the bridge has gone. A signal leaves the supervisor the time for its stop sequence."""
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signalled.append(time.monotonic_ns()))
    link = Link(setup, channel, time.monotonic_ns())
    _silence_cyclone()
    gc.collect()
    gc.freeze()
    # On a busy computer the frames would otherwise come late.
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    due, end = time.monotonic_ns(), math.inf
    while (now := time.monotonic_ns()) < end:
        overdue = signalled and now > signalled[0] + setup.longest_stop + SECOND
        if end == math.inf and (channel.closed or overdue):
            link.handover.end(now)
            end = now + LONGEST_END
        if end < math.inf and link.handover.may_exit(now):
            return
        link.step(now)
        # Frames that are late are not made up for with a burst, and the processor is always given back.
        due = max(due + PERIOD, time.monotonic_ns() + PERIOD // 4)
        time.sleep(max(due - time.monotonic_ns(), 0) / SECOND)


if __name__ == "__main__":
    run(msgspec.json.decode(sys.argv[1], type=Setup), Channel(socket.socket(fileno=0), Instruction))
