"""The server's side of openpi's protocol."""

import contextlib
import hmac
import socket
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.policy.served.arrays import packed, unpacked

MAX_REQUEST_BYTES, _MOST_CLIENTS, _FAILED = 2**26, 16, 1011
# Raises ValueError for an observation that does not fit.
Infer = Callable[[dict[Any, Any]], NDArray[Any]]


class Served(Protocol):
    metadata: dict[str, Any]

    def session(self) -> Infer:
        """For one connection, which has the model's state to itself."""


def numbers_in(observation: dict[Any, Any], *names: str) -> NDArray[Any]:
    """Under the first of these names that it has."""
    for name in (name for name in names if name in observation):
        try:
            values = np.asarray(observation[name])
        except ValueError:
            values = np.array("")
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise ValueError(f"`{name}` is not an array of finite numbers")
        return values
    raise ValueError(
        f"the observation lacks `{names[0]}`; it has {', '.join(map(str, list(observation)[:10]))}"
    )


def _talk(link: Any, served: Served) -> None:
    infer = served.session()
    link.send(packed(served.metadata, "openpi"))
    for message in link:
        began = time.perf_counter()
        try:
            if not isinstance(observation := isinstance(message, bytes) and unpacked(message), dict):
                raise ValueError("a request is a map in msgpack")
            actions = infer(observation).astype(np.float32)
        except ValueError as error:
            # As openpi does: text, and then the end.
            link.send(str(error))
            link.close(_FAILED)
            return
        timing = {"infer_ms": 1e3 * (time.perf_counter() - began)}
        link.send(packed({"actions": actions, "server_timing": timing}, "openpi"))


def listen(served: Served, address: str, port: int, key: str | None) -> Any:
    """Its `serve_forever` answers each client in a thread."""
    closed, places = (
        library("websockets.exceptions", "serve").ConnectionClosed,
        threading.Semaphore(_MOST_CLIENTS),
    )

    def screen(link: Any, request: Any) -> Any:
        if request.path == "/healthz":
            return link.respond(HTTPStatus.OK, "OK\n")
        given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if key and not hmac.compare_digest(given, f"Api-Key {key}".encode()):
            return link.respond(HTTPStatus.UNAUTHORIZED, "The key is missing or wrong.\n")
        return None

    def handle(link: Any) -> None:
        if not places.acquire(blocking=False):
            link.close(_FAILED, f"It has {_MOST_CLIENTS} clients already.")
            return
        try:
            with contextlib.suppress(closed):
                _talk(link, served)
        finally:
            places.release()

    # No page in a browser gets in, since those send an Origin.
    options = {"compression": None, "max_size": MAX_REQUEST_BYTES, "max_queue": 2, "origins": [None]}
    options |= {"family": socket.AF_INET6} if ":" in address else {}
    try:
        return library("websockets.sync.server", "serve").serve(
            handle, address, port, process_request=screen, **options
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}:{port}: {error.strerror}. Give another --port or --address."
        ) from error
