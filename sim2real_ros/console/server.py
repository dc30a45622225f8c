"""The console's web server. It answers from what the watch has heard, so a request reaches no robot."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, Finish, RequestHandler

from sim2real_ros.console.access import Access
from sim2real_ros.console.requests import EPISODE_VERBS, UNDONE_BY
from sim2real_ros.console.stored import Stored
from sim2real_ros.console.views import live_view
from sim2real_ros.console.watch import FLEET_VERBS, ROBOT_VERBS, Watch
from sim2real_ros.files.errors import InputError

_STATIC = {
    "": "text/html",
    "console.js": "text/javascript",
    "panels.js": "text/javascript",
    "console.css": "text/css",
}
_COOKIE = "sim2real_console"
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
# A report has scripts of its own, which must not reach the buttons.
_POLICY_OF_A_REPORT = "sandbox allow-scripts; frame-ancestors 'none'"
_STORED_SECONDS, _MOST_REPORTS_AT_ONCE, _TOO_OLD_TO_ARM = 1.0, 4, 1.0


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    namespace: str


class Console:
    def __init__(self, watch: Watch, stored: Stored, access: Access) -> None:
        self.watch, self.access, self._stored = watch, access, stored
        self._reader = ThreadPoolExecutor(1)
        self._view: asyncio.Future[Any] | None = None
        self._viewed_at, self.reports_awaited = 0.0, 0

    def stored_view(self) -> asyncio.Future[Any]:
        """However many ask, the disk is looked at once a second."""
        if self._view is None or (self._view.done() and time.monotonic() - self._viewed_at > _STORED_SECONDS):
            self._view, self._viewed_at = (
                asyncio.wrap_future(self._reader.submit(self._stored.view)),
                time.monotonic(),
            )
        return self._view

    async def report(self, name: str) -> bytes:
        self.reports_awaited += 1
        try:
            return await asyncio.wrap_future(self._reader.submit(self._stored.report, name))
        finally:
            self.reports_awaited -= 1


class _Handler(RequestHandler):
    def initialize(self, console: Console) -> None:
        self.console = console

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Content-Type-Options", "nosniff")

    def compute_etag(self) -> None:
        return None

    def refuse(self, status: int, why: str) -> Finish:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        return Finish(why.encode(errors="replace"))

    def answer(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(msgspec.json.encode(value))

    def prepare(self) -> None:
        request, access = self.request, self.console.access
        is_the_page = request.path == "/" and request.method == "GET"
        if why := access.refusal(request.host_name, request.headers, is_the_page):
            raise self.refuse(403, why)
        # A cookie is shared by all ports of a host, and each console has its own token.
        cookie = f"{_COOKIE}_{request.host.rpartition(':')[2] if request.host[-1].isdigit() else ''}"
        in_the_link = self.get_query_argument("token", "") if is_the_page else ""
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not access.admits(in_the_link or bearer or self.get_cookie(cookie) or ""):
            raise self.refuse(401, "Open the link with the token, which `sim2real console` printed.")
        if in_the_link and access.token:
            self.set_cookie(cookie, access.token, httponly=True, samesite="Strict")


class _Static(_Handler):
    def get(self, name: str) -> None:
        if name not in _STATIC:
            raise self.refuse(404, "There is no such page.")
        self.set_header("Content-Type", f"{_STATIC[name]}; charset=utf-8")
        self.finish((Path(__file__).with_name("static") / (name or "console.html")).read_bytes())


class _Live(_Handler):
    def get(self) -> None:
        chosen, with_fleets = self.get_query_argument("robot", None), "fleets" in self.request.query_arguments
        self.answer(live_view(self.console.watch, chosen, with_fleets, time.monotonic()))


class _Stored(_Handler):
    async def get(self) -> None:
        self.answer(await self.console.stored_view())


class _Report(_Handler):
    async def get(self, name: str) -> None:
        if self.console.reports_awaited >= _MOST_REPORTS_AT_ONCE:
            raise self.refuse(429, "Too many reports are being read. Try again.")
        try:
            page = await self.console.report(name)
        except InputError as error:
            raise self.refuse(404, str(error)) from error
        self.set_header("Content-Security-Policy", _POLICY_OF_A_REPORT)
        self.finish(page)


class _Request(_Handler):
    def post(self, verb: str) -> None:
        # A form on another site cannot send this type.
        if self.request.headers.get("Content-Type", "").partition(";")[0] != "application/json":
            raise self.refuse(415, "Send application/json.")
        try:
            namespace = msgspec.json.decode(self.request.body, type=_Order).namespace
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self.refuse(400, f"Send the `namespace` alone: {error}.") from error
        watch = self.console.watch
        if (target := (watch.fleets if verb in FLEET_VERBS else watch.robots).get(namespace)) is None:
            raise self.refuse(404, "The console does not know that namespace.")
        now = time.monotonic()
        is_silent = target.heard_at is None or now - target.heard_at > _TOO_OLD_TO_ARM
        if (verb in UNDONE_BY and is_silent) or not target.requests.send(verb, now):
            raise self.refuse(503, "It cannot be reached, and nothing was sent.")
        self.set_status(202)


def listening_on(address: str, port: int) -> list[socket.socket]:
    try:
        return bind_sockets(port, address)
    except (OSError, UnicodeError) as error:
        problem = f"The console cannot listen on {address}, port {port}: {error}"
        raise InputError(f"{problem}. Give another --port or --address.") from error


async def _serve(console: Console, sockets: list[socket.socket], goes_on: Callable[[], bool]) -> None:
    verbs = "|".join((*ROBOT_VERBS, *EPISODE_VERBS, *FLEET_VERBS))
    routes = {"/api/live": _Live, "/api/stored": _Stored, f"/api/({verbs})": _Request}
    routes |= {"/report/([0-9a-f]{32})": _Report, "/(.*)": _Static}
    application = Application(
        [(path, kind, {"console": console}) for path, kind in routes.items()], log_function=lambda _: None
    )
    limits: Any = {
        "max_body_size": 1024,
        "max_header_size": 2**14,
        "idle_connection_timeout": 10,
        "body_timeout": 5,
    }
    HTTPServer(application, **limits).add_sockets(sockets)
    while goes_on():
        await asyncio.sleep(0.2)


def serve(console: Console, sockets: list[socket.socket], tend: Callable[[], None] = lambda: None) -> None:
    """Until a signal ends it. `tend` is called five times a second."""
    # A flood of bad requests must not fill a disk.
    logging.getLogger("tornado.general").setLevel(logging.ERROR)
    over = threading.Event()

    def listen() -> None:
        while not over.is_set():
            console.watch.turn()

    def goes_on() -> bool:
        tend()
        return listener.is_alive()

    (listener := threading.Thread(target=listen)).start()
    try:
        asyncio.run(_serve(console, sockets, goes_on))
    finally:
        over.set()
        listener.join()
    raise InputError("The console no longer hears the robots. Start it again.")
