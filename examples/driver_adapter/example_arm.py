"""A driver adapter for a made-up arm with its own UDP protocol, and an observation term.

Every datagram is little-endian and ends in the CRC-32 of what comes before.

    to the arm    "H"                                   hello: send state here
                  "M", mode                             0 its own controller, 1 outside commands
                  "C", (q, dq, tau, kp, kd) per motor   floats
    from the arm  "S", mode, (q, dq) per motor
"""

import math
import socket
import struct
import time
import zlib

from numpy.typing import NDArray

from sim2real_ros.api import (
    CorruptFrameError,
    DriverContext,
    DriverState,
    Memory,
    RobotState,
    TermContext,
    TermReader,
)

MOTORS = ("elbow", "shoulder")
OWN_CONTROLLER, OUTSIDE_COMMANDS = 0, 1
STATE = struct.Struct(f"<cB{2 * len(MOTORS)}f")


def sealed(payload: bytes) -> bytes:
    return payload + struct.pack("<I", zlib.crc32(payload))


class ExampleArm:
    def __init__(self, context: DriverContext) -> None:
        # The robot file's order is ours; the wire has the arm's.
        self._motor_of = [MOTORS.index(joint) for joint in context.joints]
        self._joint_of = [context.joints.index(motor) for motor in MOTORS]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.connect((context.params["host"], context.params["port"]))
        self._socket.setblocking(False)
        self._greet_at = 0.0

    def read(self) -> DriverState | None:
        if time.monotonic() >= self._greet_at:
            self._greet_at = time.monotonic() + 0.5
            self._socket.send(sealed(b"H"))
        try:
            datagram = self._socket.recv(1024)
        except BlockingIOError:
            return None
        if len(datagram) != STATE.size + 4 or sealed(datagram[:-4]) != datagram:
            raise CorruptFrameError
        _, mode, *values = STATE.unpack(datagram[:-4])
        return DriverState(
            position=[values[2 * motor] for motor in self._motor_of],
            velocity=[values[2 * motor + 1] for motor in self._motor_of],
            in_control=mode == OUTSIDE_COMMANDS,
        )

    def take_control(self) -> None:
        self._socket.send(sealed(b"M" + bytes([OUTSIDE_COMMANDS])))

    def write(self, command: NDArray) -> None:
        self._socket.send(sealed(b"C" + command.T[self._joint_of].astype("<f4").tobytes()))

    def release_control(self) -> None:
        self._socket.send(sealed(b"M" + bytes([OWN_CONTROLLER])))

    def close(self) -> None:
        self._socket.close()


def reach(context: TermContext) -> TermReader:
    """The distance from the shoulder to the hand, for two links of `params.length`."""
    length, elbow = context.required("params")["length"], context.robot.joints.index("elbow")

    def read(state: RobotState, _: Memory) -> list[float]:
        return [2 * length * math.cos(state.joint_position[elbow] / 2)]

    return TermReader(width=1, sensors=("joint_states",), read=read)
