"""Keeps a simulation where no robot can hear it."""

import os
import random
import socket
from collections.abc import Iterator, Mapping

from sim2real_ros.files.errors import InputError

# Their ports lie outside Linux's ephemeral range. People seldom pick the first run of them.
_DOMAIN_RUNS = (range(215, 233), range(70, 102))
# Each of these can lead discovery to another computer.
WAYS_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def _candidates() -> Iterator[int]:
    for domains in _DOMAIN_RUNS:
        yield from random.SystemRandom().sample(domains, len(domains))


class PrivateDomain:
    """A ROS domain on localhost that no other run on this computer has, until `release` or exit."""

    def __init__(self) -> None:
        inherited = os.environ.get("ROS_DOMAIN_ID", "").strip()
        for number in _candidates():
            if str(number) == inherited:
                continue
            # The kernel frees an abstract socket with its process, so no stale lock is ever left.
            self._lock = socket.socket(socket.AF_UNIX)
            try:
                self._lock.bind(f"\0sim2real_ros.domain.{number}")
            except OSError:
                self._lock.close()
                continue
            self.number = number
            return
        raise InputError("Every private ROS domain on this computer is in use. Wait for a run to end.")

    def release(self) -> None:
        self._lock.close()


def on_localhost(environment: Mapping[str, str], domain: int) -> dict[str, str]:
    kept = {name: value for name, value in environment.items() if name not in WAYS_OUT}
    return kept | {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
