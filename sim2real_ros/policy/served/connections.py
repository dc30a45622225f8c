"""One connection to a server. Each call is bounded in time and in bytes, and raises a `PolicyFault`."""

import contextlib
import os
import socket
import struct
import uuid
from typing import Any
from urllib.parse import urlsplit

from sim2real_ros.files.extras import library
from sim2real_ros.policy.served.arrays import MAX_BYTES, packed, unpacked
from sim2real_ros.policy.served.model import too_slow
from sim2real_ros.policy.settings import Server
from sim2real_ros.policy.term_types import PolicyFault
from sim2real_ros.robot.commands import SERVER_LOST, WRONG_SERVER

# In the metadata of `sim2real serve`, for a model that has a state. openpi itself has no reset.
TAKES_RESET, RESET = "takes_reset", "reset"
_TOO_BIG = 1009


class _Connection:
    metadata: Any

    def __init__(self, server: Server) -> None:
        self._server, self._key = server, os.environ.get(server.api_key_variable or "")

    def _fault(self, trigger: str, what: str) -> PolicyFault:
        return PolicyFault(trigger, f"{self._server.address} {what}")

    def _slow(self) -> PolicyFault:
        return too_slow(self._server)

    def _read(self, data: bytes) -> Any:
        try:
            return unpacked(data)
        except ValueError as error:
            raise self._fault(
                WRONG_SERVER, f"sent what is no answer of `{self._server.protocol}` ({error})"
            ) from error


class Openpi(_Connection):
    def __init__(self, server: Server) -> None:
        super().__init__(server)
        client, address = library("websockets.sync.client", "serve"), urlsplit(server.address)
        self._errors, self._stack = library("websockets.exceptions", "serve"), contextlib.ExitStack()
        try:
            # With a socket of ours, neither a proxy nor a redirection leads to another address.
            self._socket = socket.create_connection((address.hostname, address.port), server.timeout)
        except OSError as error:
            raise self._fault(SERVER_LOST, f"cannot be reached ({error})") from error
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            seconds = struct.pack("ll", *divmod(round(server.timeout * 1e6), 10**6))
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, seconds)
            options = {"compression": None, "max_size": MAX_BYTES, "max_queue": 2, "ping_interval": None}
            options |= {"open_timeout": server.timeout, "close_timeout": 0.05, "sock": self._socket}  # type: ignore[dict-item]
            headers = {"Authorization": f"Api-Key {self._key}"} if self._key else None
            self._link = self._stack.enter_context(
                client.connect(server.address, additional_headers=headers, **options)
            )
            self.metadata = self._exchange(None)
        except PolicyFault:
            self.close()
            raise
        except (OSError, EOFError, ValueError, self._errors.WebSocketException) as error:
            self.close()
            refusal = self._fault(WRONG_SERVER, f"does not let openpi's protocol in ({error})")
            raise self._slow() if isinstance(error, TimeoutError) else refusal from error

    def _exchange(self, request: bytes | None) -> Any:
        try:
            if request is not None:
                # One that nobody asked for would be taken for the answer to the next request.
                with contextlib.suppress(TimeoutError):
                    self._link.recv(0)
                    raise self._fault(WRONG_SERVER, "answered twice")
                self._link.send(request)
            answer = self._link.recv(self._server.timeout)
        except TimeoutError as error:
            raise self._slow() from error
        except self._errors.ConnectionClosed as error:
            if error.sent and error.sent.code == _TOO_BIG and not error.rcvd_then_sent:
                raise self._fault(WRONG_SERVER, f"sent more than {MAX_BYTES} bytes") from error
            is_stuck = isinstance(error.__cause__, BlockingIOError)
            raise self._slow() if is_stuck else self._fault(SERVER_LOST, "closed the connection") from error
        if isinstance(answer, str):
            raise self._fault(WRONG_SERVER, f"failed with {answer.strip().rpartition(chr(10))[2]}")
        return self._read(answer)

    def infer(self, observation: dict[str, Any], resets: bool) -> Any:
        if resets and isinstance(self.metadata, dict) and self.metadata.get(TAKES_RESET) is True:
            observation = observation | {RESET: True}
        return self._exchange(packed(observation, "openpi"))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stack.close()
        self._socket.close()


class Groot(_Connection):
    def __init__(self, server: Server) -> None:
        super().__init__(server)
        zmq = self._zmq = library("zmq", "serve")
        link = self._link = zmq.Context.instance().socket(zmq.REQ)
        # ZeroMQ would connect again by itself, to a server that nobody has checked.
        link.reconnect_ivl, link.linger, link.maxmsgsize, link.sndtimeo = (
            -1,
            0,
            MAX_BYTES,
            round(server.timeout * 1e3),
        )
        link.ipv6 = "[" in server.address
        self._ended = link.get_monitor_socket(
            zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED, f"inproc://{uuid.uuid4()}"
        )
        self._poller, self._is_old = zmq.Poller(), server.protocol == "gr00t_n1.5"
        for each in (link, self._ended):
            self._poller.register(each, zmq.POLLIN)
        try:
            link.connect(server.address)
            self.metadata = self._call("get_modality_config")
        except (PolicyFault, zmq.ZMQError) as error:
            self.close()
            raise error if isinstance(error, PolicyFault) else self._fault(SERVER_LOST, str(error)) from error

    def _call(self, endpoint: str, **request: Any) -> Any:
        request |= {"endpoint": endpoint} | ({"api_token": self._key} if self._key else {})
        ready: dict[Any, int] = {self._ended: 1}
        with contextlib.suppress(self._zmq.Again):
            if not self._ended.poll(0):
                self._link.send(packed(request, self._server.protocol))
                ready = dict(self._poller.poll(self._server.timeout * 1e3))
        if self._link not in ready:
            lost = self._fault(SERVER_LOST, f"is gone, or sent more than {MAX_BYTES} bytes")
            raise lost if ready else self._slow()
        answer = self._read(self._link.recv())
        if self._link.rcvmore or (isinstance(answer, dict) and "error" in answer):
            raise self._fault(
                WRONG_SERVER, "answered in parts" if self._link.rcvmore else f"failed with {answer['error']}"
            )
        return answer

    def infer(self, observation: dict[str, Any], resets: bool) -> Any:
        if self._is_old:
            return self._call("get_action", data=observation)
        if resets:
            self._call("reset", data={"options": None})
        answer = self._call("get_action", data={"observation": observation, "options": None})
        return answer[0] if isinstance(answer, list) and answer else answer

    def close(self) -> None:
        self._link.disable_monitor()
        self._ended.close(0)
        self._link.close()


def connect(server: Server) -> Openpi | Groot:
    return Openpi(server) if server.protocol == "openpi" else Groot(server)
