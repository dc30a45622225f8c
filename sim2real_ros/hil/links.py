"""Bytes to and from a device, over serial, UDP or CAN, without blocking."""

import contextlib
import importlib
import ipaddress
import os
import socket
from collections.abc import Callable
from typing import Any, Protocol
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.robot.time import SECOND

_RETRY = SECOND // 5
_MOST_BYTES = 65536
_FORMS = "serial:///dev/ttyUSB0?baud=921600, udp://HOST:PORT, udp-listen://HOST:PORT or can://socketcan/can0"
# Each scheme's options and their defaults.
_OPTIONS: dict[str, dict[str, int]] = {
    "serial": {"baud": 921600},
    "udp": {},
    "udp-listen": {},
    "can": {"tx": 0x520, "rx": 0x521},
}


class _Port(Protocol):
    """Each method raises OSError once the device has gone."""

    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"This link needs the Python module `{name}`. Install sim2real_ros[hil].") from error


class _Serial:
    def __init__(self, path: str, baud: int) -> None:
        try:
            self._port = _library("serial").Serial(path, baud, timeout=0, exclusive=True)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path} does not take {baud} baud. Choose a rate that it has.") from error

    def read(self) -> bytes:
        return bytes(self._port.read(_MOST_BYTES))

    def write(self, data: bytes) -> None:
        # pyserial would wait for room. A frame that is cut short is only lost.
        with contextlib.suppress(BlockingIOError):
            os.write(self._port.fileno(), data)

    def close(self) -> None:
        self._port.close()


class _Udp:
    def __init__(self, host: str, port: int, listens: bool) -> None:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._peer = None if listens else address
        try:
            (self._socket.bind if listens else self._socket.connect)(address)
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        data = b""
        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
            while len(data) < _MOST_BYTES:
                datagram, self._peer = self._socket.recvfrom(_MOST_BYTES)
                data += datagram or b"\0"
        return data

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
            if self._peer:
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class _Can:
    """The same bytes, eight to a CAN frame. A lost piece costs the frame that it was part of."""

    def __init__(self, interface: str, channel: str, tx: int, rx: int) -> None:
        self._can, self._tx, self._rx = _library("can"), tx, rx
        self._bus = self._call(lambda: self._can.Bus(channel, interface, ignore_config=True))

    def _call(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except self._can.CanError as error:
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        data = b""
        for _ in range(_MOST_BYTES // 8):
            if (message := self._call(lambda: self._bus.recv(0))) is None:
                break
            data += message.data if message.arbitration_id == self._rx and not message.is_error_frame else b""
        return data

    def write(self, data: bytes) -> None:
        with contextlib.suppress(self._can.CanOperationError):
            for start in range(0, len(data), 8):
                piece, extended = data[start : start + 8], self._tx > 0x7FF
                message = self._can.Message(arbitration_id=self._tx, is_extended_id=extended, data=piece)
                self._bus.send(message, 0)

    def close(self) -> None:
        self._bus.shutdown()


def _parsed(url: str) -> tuple[SplitResult, dict[str, int]]:
    try:
        parts = urlsplit(url)
        options = _OPTIONS[parts.scheme] | {key: int(value, 0) for key, value in parse_qsl(parts.query)}
        complete = parts.hostname and parts.port if parts.scheme.startswith("udp") else parts.path.strip("/")
    except (KeyError, ValueError):
        complete = None
    if not complete or (parts.scheme == "can" and not parts.netloc):
        raise InputError(f"`{url}` is no link. Write {_FORMS}.")
    for key in options.keys() - _OPTIONS[parts.scheme].keys():
        raise InputError(f"`{url}` has the unknown option `{key}`. {suggest(key, _OPTIONS[parts.scheme])}")
    return parts, options


class Link:
    """It opens when it can, and again after an unplug. Meanwhile nothing is read, and writes are dropped."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._parts, self._options = _parsed(url)
        self._port: _Port | None = None
        self._retry_at = 0
        self.connections = 0
        self.error = ""

    @property
    def stays_on_this_computer(self) -> bool:
        """Then no real device can be at its other end."""
        parts = self._parts
        if parts.scheme == "serial":
            return os.path.realpath(unquote(parts.path)).startswith("/dev/pts/")
        if parts.scheme == "can":
            return parts.netloc in ("virtual", "udp_multicast") or parts.path.startswith("/vcan")
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(parts.hostname or "").is_loopback
        return parts.hostname == "localhost"

    def _open(self) -> _Port:
        parts = self._parts
        if parts.scheme == "serial":
            return _Serial(unquote(parts.path), **self._options)
        if parts.scheme == "can":
            return _Can(parts.netloc, unquote(parts.path[1:]), **self._options)
        return _Udp(parts.hostname or "", parts.port or 0, listens=parts.scheme == "udp-listen")

    def _use(self, action: Callable[[_Port], bytes | None], now: int) -> bytes:
        try:
            if self._port is None and now >= self._retry_at:
                self._port, self.error = self._open(), ""
                self.connections += 1
            return (self._port and action(self._port)) or b""
        except OSError as error:
            self.close()
            self._retry_at, self.error = now + _RETRY, f"{self.url}: {error}"
            return b""

    def read(self, now: int) -> bytes:
        return self._use(lambda port: port.read(), now)

    def write(self, data: bytes, now: int) -> None:
        self._use(lambda port: port.write(data), now)

    def close(self) -> None:
        port, self._port = self._port, None
        with contextlib.suppress(OSError):
            if port:
                port.close()
