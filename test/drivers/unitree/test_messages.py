"""The fixed values were computed by unitree_sdk2_python 37116c5, on Cyclone DDS 0.10.2."""

import contextlib
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.drivers.unitree import motion_switcher as switcher
from sim2real_ros.drivers.unitree.dds import topic_type
from sim2real_ros.drivers.unitree.layout import crc32
from sim2real_ros.drivers.unitree.messages import FAMILIES, HG_BATTERY, ODOMETRY, command_in
from sim2real_ros.wire.cdr import Malformed

GO, HG = FAMILIES.values()


def bit_by_bit(words):
    crc = 0xFFFFFFFF
    for word in words:
        crc ^= word
        for _ in range(32):
            crc = (crc << 1 ^ 0x04C11DB7 * (crc >> 31)) & 0xFFFFFFFF
    return crc


@given(st.lists(st.integers(0, 2**32 - 1), max_size=40))
def test_the_crc_is_the_polynomials(words):
    assert crc32(struct.pack(f"<{len(words)}I", *words)) == bit_by_bit(words)


def ramp(family):
    return (np.arange(5)[:, None] * 40 + np.arange(family.slots)) / 8 - 3


@pytest.mark.parametrize(
    ("family", "size", "crc", "digest"),
    [(GO, 812, 0xFEF1CA07, 0x501C5FF3), (HG, 1004, 0x02E6AF75, 0xBC81C924)],
)
def test_a_command_is_the_sdks_byte_for_byte(family, size, crc, digest):
    frame = family.write_command(ramp(family), [1] * family.slots, mode_machine=5)
    message = family.command.read(frame)
    assert (family.command.size, message["crc"], zlib.crc32(frame)) == (size, crc, digest)
    assert (command_in(message) == ramp(family)).all()


@pytest.mark.parametrize(
    ("family", "size", "crc", "digest"),
    [(GO, 1180, 0xBF28B0E4, 0x41444643), (HG, 2092, 0xAC42E76F, 0xB14BB391)],
)
def test_a_state_is_the_sdks_byte_for_byte(family, size, crc, digest):
    state, slots = family.state.blank(), np.arange(family.slots)
    state["tick"], state["wireless_remote"] = 7, range(40)
    state["imu_state"]["quaternion"] = (0.5, 0.5, -0.5, 0.5)
    motors = state["motor_state"]
    motors["q"], motors["dq"], motors["tau_est"] = slots / 8, -slots / 4, slots / 2
    if family.is_hg:
        state["mode_machine"], motors["temperature"] = 5, slots[:, None] + (30, 50)
    else:
        state["bms_state"]["soc"], motors["temperature"] = 77, slots + 30
    frame = family.state.sealed(state)
    assert (family.state.size, state["crc"], zlib.crc32(frame)) == (size, crc, digest)
    assert family.state.read(frame) == state


@pytest.mark.parametrize(
    ("kind", "digest"),
    [
        (GO.command.struct, "52cc8eb0d427d692aa2b20a90540"),
        (GO.state.struct, "08f239c471d3a27e67e7c7723184"),
        (HG.command.struct, "42b0283aa7e1bb592ec898a0dbed"),
        (HG.state.struct, "2be9706c9587e8d8afd8bfc6de7b"),
        (HG_BATTERY.struct, "0cdba6862498f554ba927ba18de0"),
        (ODOMETRY.struct, "e59749630fff75cc170afb238783"),
        (switcher.REQUEST_TYPE, "c47a4429fcbf539486498753c48f"),
        (switcher.REPLY_TYPE, "d1c32cc02214901a464a6c51325d"),
    ],
)
def test_dds_is_told_the_same_type_as_by_the_sdk(kind, digest):
    """The hash covers the name, type and order of every field."""
    assert bytes(topic_type(kind).__idl__.get_type_id().value).hex() == digest


def test_the_motion_switchers_messages_are_the_sdks():
    request = switcher.Request(123456789012, switcher.CHECK_MODE)
    head = bytes.fromhex("00010000141a99be1c000000e903000000000000")
    assert switcher.write_request(request) == head + bytes(16) + b"\3\0\0\0{}" + bytes(6)
    reply = head + bytes(4) + b'\x19\0\0\0{"form":"0","name":"ai"}' + bytes(8)
    assert switcher.read_reply(reply) == (request, 0, "ai")


@pytest.mark.parametrize("text", [b"", b"null", b"[]", b'{"name": null}', b"{}", b"\xff"])
def test_a_reply_that_names_nothing_does_not_say_that_no_controller_runs(text):
    reply = b"\0\1\0\0" + struct.pack("<qqiI", 1, switcher.CHECK_MODE, 0, len(text) + 1) + text + bytes(8)
    assert switcher.read_reply(reply).controller is None


def test_nor_does_an_error():
    reply = switcher.Reply(switcher.Request(1, switcher.CHECK_MODE), 3104, "")
    assert switcher.read_reply(switcher.write_reply(reply)).controller is None


@given(st.binary(max_size=80))
def test_nonsense_is_malformed(data):
    with pytest.raises(Malformed):
        GO.state.read(b"\0\1\0\0" + data)
    with contextlib.suppress(Malformed):
        assert switcher.read_reply(b"\0\1\0\0" + data).controller is None


def test_the_makers_marks_for_no_target_are_not_targets():
    command = np.ones((5, 20))
    command[0, 1], command[1, 2] = 2.146e9, 16000.0
    read = command_in(GO.command.read(GO.write_command(command, [1, 1, 1, 0] * 5, 0)))
    assert read[:, :4].T.tolist() == [[1] * 5, [0, 1, 1, 0, 1], [1, 0, 1, 1, 0], [0] * 5]
