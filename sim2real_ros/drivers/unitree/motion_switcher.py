"""The requests and replies of the service that starts and ends the maker's controller."""

import json
import struct
from typing import NamedTuple

from sim2real_ros.drivers.unitree.layout import BYTES, TEXT, struct_of
from sim2real_ros.wire.cdr import LITTLE_ENDIAN, Malformed

REQUEST_TOPIC, REPLY_TOPIC = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
_IDENTITY = ("identity", struct_of("unitree_api/RequestIdentity", ("id", "<i8"), ("api_id", "<i8")))
_REQUEST_HEADER = struct_of(
    "unitree_api/RequestHeader",
    _IDENTITY,
    ("lease", struct_of("unitree_api/RequestLease", ("id", "<i8"))),
    ("policy", struct_of("unitree_api/RequestPolicy", ("priority", "<i4"), ("noreply", "?"))),
)
_STATUS = ("status", struct_of("unitree_api/ResponseStatus", ("code", "<i4")))
_REPLY_HEADER = struct_of("unitree_api/ResponseHeader", _IDENTITY, _STATUS)
REQUEST_TYPE = struct_of(
    "unitree_api/Request", ("header", _REQUEST_HEADER), ("parameter", TEXT), ("binary", BYTES)
)
REPLY_TYPE = struct_of("unitree_api/Response", ("header", _REPLY_HEADER), ("data", TEXT), ("binary", BYTES))
CHECK_MODE, RELEASE_MODE = 1001, 1003
# Its number, the API, a lease, a priority and `noreply`.
_REQUEST = struct.Struct("<qqqi?3x")
# The request's number and API, a status, and the length of the text.
_REPLY = struct.Struct("<qqiI")


class Request(NamedTuple):
    number: int
    api: int


class Reply(NamedTuple):
    request: Request
    code: int
    # Of the controller that runs, or empty. None if the reply does not say.
    controller: str | None = None


def _text_and_no_binary(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return struct.pack("<I", len(encoded)) + encoded + bytes(-len(encoded) % 4 + 4)


def _head(layout: struct.Struct, data: bytes) -> tuple[int, ...]:
    if data[:2] != LITTLE_ENDIAN[:2]:
        raise Malformed("it is not little-endian CDR")
    return layout.unpack_from(data, 4)


def write_request(request: Request) -> bytes:
    return LITTLE_ENDIAN + _REQUEST.pack(*request, 0, 0, False) + _text_and_no_binary("{}")


def read_request(data: bytes) -> Request:
    return Request(*_head(_REQUEST, data)[:2])


def write_reply(reply: Reply) -> bytes:
    text = "" if reply.controller is None else json.dumps({"form": "0", "name": reply.controller})
    return LITTLE_ENDIAN + struct.pack("<qqi", *reply.request, reply.code) + _text_and_no_binary(text)


def read_reply(data: bytes) -> Reply:
    number, api, code, length = _head(_REPLY, data)
    try:
        name = json.loads(data[4 + _REPLY.size :][: max(length - 1, 0)])["name"]
    except (ValueError, TypeError, KeyError):
        name = None
    return Reply(Request(number, api), code, name if code == 0 and isinstance(name, str) else None)
