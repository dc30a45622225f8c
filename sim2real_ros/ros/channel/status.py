"""The supervisor's status for its own user on its own computer, with no wait for discovery.

It only tells. Every request goes over DDS, where the site's access rules apply.
"""

import hashlib
import os
import select
from collections.abc import Callable
from contextlib import closing, suppress

from sim2real_ros.ros.channel import sockets
from sim2real_ros.stages.domain import WAYS_OUT

# The supervisor answers with its housekeeping. One that takes longer is asked over DDS.
_PATIENCE = 0.5
_MOST_BYTES = 2**20
_DDS_SETTINGS = (
    *WAYS_OUT,
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    *(f"ROS_SECURITY_{each}" for each in ("ENABLE", "STRATEGY", "KEYSTORE", "ENCLAVE_OVERRIDE")),
)


def _address(service: str) -> sockets.Address:
    """Only with the supervisor's own DDS settings, so that `status` never answers where `stop` would not."""
    where = [service, os.environ.get("ROS_DOMAIN_ID") or "0", *(os.environ.get(e, "") for e in _DDS_SETTINGS)]
    where.append(os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp")
    return sockets.PREFIX + hashlib.sha256(ascii(where).encode()).hexdigest()[:32]


class StatusSocket:
    def __init__(self, service: str) -> None:
        """`service` is the full name of the status service."""
        self._listener: sockets.Listener | None = None
        # A second supervisor goes without.
        with suppress(OSError):
            self._listener = sockets.Listener(_address(service))

    def answer(self, status: Callable[[], str]) -> None:
        """Tells those who wait, and never waits for them."""
        askers = self._listener.accept_all() if self._listener else []
        text = status().encode() if askers else b""
        for asker in askers:
            with asker:
                sockets.send(asker, text)


def local_status(namespace: str) -> bytes | None:
    """As JSON. None if the supervisor is elsewhere, is another user's, or does not answer."""
    service = "/".join(["", *filter(None, [namespace.strip("/")]), "canary_supervisor/status"])
    if (link := sockets.connect(_address(service))) is None:
        return None
    with closing(link), suppress(OSError):
        select.select((link,), (), (), _PATIENCE)
        return link.recv(_MOST_BYTES) or None
    return None
