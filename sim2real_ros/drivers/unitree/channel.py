"""What the adapter and its link's process tell each other over a socket pair."""

import socket
from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeVar

import msgspec

from sim2real_ros.drivers.adapter import DriverState
from sim2real_ros.robot.time import SECOND

T = TypeVar("T")
# From closing the channel until the link has ended.
LONGEST_END = 4 * SECOND
_LARGEST = 65536


class Instruction(msgspec.Struct, array_like=True):
    # Steady time, which both processes share.
    sent: int
    verb: Literal["take_control", "write", "let_lapse"]
    command: list[list[float]] = []


class Report(msgspec.Struct, array_like=True):
    sent: int
    state: DriverState | None
    # Why there is no state.
    error: str
    writing: bool
    received: int
    corrupt: int
    lost: int


class Channel(Generic[T]):
    """Nothing blocks. Each end learns that the other has gone, however it ended."""

    def __init__(self, end: socket.socket, receives: type[T]) -> None:
        end.setblocking(False)
        self._socket, self._decoder = end, msgspec.msgpack.Decoder(receives)
        self.closed = False

    def send(self, message: Any) -> None:
        """If the other end does not read, the message is lost. It would be too old by then."""
        try:
            self._socket.send(msgspec.msgpack.encode(message))
        except (BlockingIOError, ConnectionError):
            return

    def receive(self) -> Iterator[T]:
        while not self.closed:
            try:
                data = self._socket.recv(_LARGEST)
            except BlockingIOError:
                return
            except ConnectionError:
                data = b""
            self.closed = not data
            if data:
                yield self._decoder.decode(data)

    def close(self) -> None:
        self.closed = True
        self._socket.close()
