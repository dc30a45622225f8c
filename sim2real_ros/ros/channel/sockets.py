"""Sockets that only their owner can use, and that never make anyone wait."""

import os
import socket
import struct
from itertools import islice
from typing import Annotated

from msgspec import Meta

PREFIX = "sim2real_ros.channel."
# An announcement may come from anyone, so it cannot name another program's socket.
Address = Annotated[str, Meta(pattern=r"\Asim2real_ros\.channel\.[0-9a-f]{32}\Z")]
_CREDENTIALS = struct.Struct("iII")
_BACKLOG = 4


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)


def _if_ours(peer: socket.socket) -> socket.socket | None:
    """An abstract socket has no permissions, so each end asks the kernel who is at the other."""
    _, user, _ = _CREDENTIALS.unpack(
        peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    if user == os.geteuid():
        return peer
    peer.close()
    return None


class Listener:
    """The kernel frees an abstract socket with its process, so nothing stale is ever left."""

    def __init__(self, address: Address = "") -> None:
        """With no `address`, it draws one."""
        self.address, self._socket = address or PREFIX + os.urandom(16).hex(), _new_socket()
        self._socket.bind(f"\0{self.address}")
        self._socket.listen(_BACKLOG)

    def accept(self) -> socket.socket | None:
        try:
            peer, _ = self._socket.accept()
        except OSError:
            return None
        peer.setblocking(False)
        return _if_ours(peer)

    def accept_all(self) -> list[socket.socket]:
        """No more than can wait at one time, so that a flood ends."""
        return list(islice(iter(self.accept, None), _BACKLOG + 1))

    def close(self) -> None:
        self._socket.close()


def connect(address: Address) -> socket.socket | None:
    """None if it is on another computer, or another user's."""
    peer = _new_socket()
    if peer.connect_ex(f"\0{address}"):
        peer.close()
        return None
    return _if_ours(peer)


def send(peer: socket.socket, data: bytes) -> bool:
    """False if the other end has gone, or does not read."""
    try:
        peer.send(data, socket.MSG_NOSIGNAL)
    except OSError:
        return False
    return True


def receive(peer: socket.socket, size: int, most: int) -> list[bytes] | None:
    """All that waits. None if the other end has gone, or has sent another size or more than `most`."""
    messages: list[bytes] = []
    try:
        while len(messages) <= most and len(data := peer.recv(size + 1)) == size:
            messages.append(data)
    except BlockingIOError:
        return messages
    except OSError:
        pass
    return None
