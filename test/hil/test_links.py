"""The emulator through a real pseudo-terminal, UDP socket and python-can bus."""

import os
import pty
import socket
import time
import tty

import numpy as np
import pytest

from sim2real_ros.drivers.adapter import DriverContext
from sim2real_ros.drivers.frame_adapter import FrameAdapter
from sim2real_ros.files.errors import InputError
from sim2real_ros.hil import frames
from sim2real_ros.hil.channel import Channel
from sim2real_ros.hil.emulator import ActuatorEmulator
from sim2real_ros.hil.links import Link
from sim2real_ros.metrics.records import plain
from support.commands import until
from support.files import arm
from support.links import NullModem, free_port
from support.samples import MS, targets


@pytest.fixture(params=["serial", "udp", "can"])
def ends(request, tmp_path):
    if request.param == "serial":
        with NullModem(tmp_path) as cable:
            yield cable.urls
    elif request.param == "udp":
        yield f"udp://127.0.0.1:{(port := free_port())}", f"udp-listen://127.0.0.1:{port}"
    else:
        yield "can://virtual/bench", "can://virtual/bench?tx=0x521&rx=0x520"


def test_commands_reach_an_actuator_and_its_telemetry_comes_back(tmp_path, ends):
    robot, link = arm(tmp_path), Link(ends[1])
    adapter = FrameAdapter(DriverContext(robot.joints, {"link": ends[0]}, None))
    device = ActuatorEmulator(Channel(link, frames.EMULATED), robot)

    def arrived():
        adapter.take_control()
        adapter.write(targets(0.5, -0.25))
        device.poll(time.monotonic_ns())
        state = adapter.read()
        return (
            state and state.position == pytest.approx([0.5, -0.25], abs=0.01) and adapter.telemetry().voltage
        )

    until(arrived)
    telemetry = plain(adapter.telemetry())
    adapter.close()
    link.close()
    assert (telemetry["emulated"], telemetry["voltage"], telemetry["corrupt"]) == (True, 24, 0)
    assert telemetry["round_trip"]["p50"] > 0


def test_a_serial_link_comes_back_after_an_unplug_and_garbage(tmp_path):
    channel = Channel(Link(f"serial://{tmp_path}/device"))
    for sequence in (1, 2):
        far, near = pty.openpty()
        tty.setraw(near)
        (tmp_path / "device").symlink_to(os.ttyname(near))
        wire = b"boot loader\xff" + frames.encode(
            frames.Frame(frames.STATUS, 0, sequence, 1, 0, 0, np.zeros(0))
        )
        until(lambda far=far, wire=wire: os.write(far, wire) and channel.receive(time.monotonic_ns()))
        os.close(far)
        os.close(near)
        (tmp_path / "device").unlink()
        until(lambda: not channel.receive(time.monotonic_ns()) and channel.link.error)
    assert channel.record().reconnections == 1
    assert channel.record().corrupt >= 2


def test_loss_reordering_and_the_round_trip_are_counted():
    channel = Channel(Link(f"udp-listen://127.0.0.1:{(port := free_port())}"))
    channel.receive(0)
    with socket.socket(type=socket.SOCK_DGRAM) as device:
        for sequence in (2**32 - 1, 0, 2, 1, 2, 5):
            frame = frames.Frame(frames.STATE, frames.THROTTLED, sequence, 123456789, 1000, 2000, np.zeros(0))
            device.sendto(frames.encode(frame), ("127.0.0.1", port))
    assert [frame.sequence for frame in channel.receive(10 * MS)] == [2**32 - 1, 0, 2, 5]
    record = plain(channel.record())
    channel.link.close()
    assert (record["lost"], record["reordered"], record["throttled"], record["round_trip"]["max"]) == (
        2,
        1,
        True,
        0.007,
    )


@pytest.mark.parametrize(
    "url",
    ["/dev/ttyUSB0", "udp://host", "serial:///dev/x?baud=fast", "serial:///dev/x?buad=9600", "can:///can0"],
)
def test_a_malformed_link_is_refused(url):
    with pytest.raises(InputError, match=r"is no link|Did you mean `baud`"):
        Link(url)
